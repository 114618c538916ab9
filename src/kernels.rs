//! The SIMD kernels. Each is written once and dispatched at run time.

pub use delvegen_core::kernels::{
    AutomatonRule, FractalNoise, FractalStyle, NoiseKind, fill_random_cells, step_automaton, threshold_field,
    write_autotile_indices,
};
