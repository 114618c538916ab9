//! The SIMD kernels. Each kernel has one generic implementation, which is dispatched to a backend at run time.
//!
//! # Memory layout
//!
//! The bit-parallel kernels rely on the layout of a [`BitPlane`](crate::BitPlane):
//!
//! - Bit `i` of word `w` of a row is the cell in column `64 * w + i`. Rows are `stride` words apart.
//! - Every row ends in at least one zero bit, and there is a zero row above the first row and below the last.
//!
//! A kernel can therefore process a plane as one flat array of words, with no special case for the edges: the
//! vertical neighbors of a word are `stride` words away, the horizontal neighbors are a 1-bit shift away, and
//! cells outside the plane read as 0. To preserve the layout, a kernel that can set padding bits ANDs its
//! output with the plane's edge mask, and it clears the words that it stored past the last row.

mod automaton;
mod autotiling;
mod cell_counts;
mod fields;
mod fill;
mod masks;
mod morphology;
mod noise;
mod threshold;
mod variants;

pub use automaton::{AutomatonRule, step_automaton};
pub use autotiling::Autotiling;
pub(crate) use cell_counts::{CellCounts, measure_longest_corridor};
pub use fields::{
    LinearCurve, clamp_field_value, combine_blocks, fill_blocks, fill_from_axes, fill_white_noise,
};
pub use fill::fill_random_cells;
pub use masks::{compute_autotile_planes, count_index_planes, write_autotile_indices};
pub(crate) use morphology::dilate_plane_within_mask;
pub use morphology::{dilate_one_sided, dilate_plane_orthogonally, erode_plane_orthogonally, trim_dead_ends};
pub use noise::{FractalNoise, FractalStyle, NoiseKind};
pub use threshold::{
    Comparison, retain_cells_by_comparison, retain_cells_in_range, retain_cells_with_new_maximum,
    threshold_field,
};
pub use variants::{VARIANT_TABLE_LEN, build_variant_table, compute_row_samples};
