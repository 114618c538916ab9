//! The extension module of the Python package. `delvegen/_native.pyi` documents its API.

mod arguments;
mod arrays;
mod calls;
mod generator;
mod kernels;
mod live;
mod locate;
mod map;
mod world;

use std::ffi::OsString;

use pyo3::prelude::*;

#[pyfunction]
fn presets() -> Vec<&'static str> {
    delvegen::Preset::ALL.iter().map(|preset| preset.name).collect()
}

#[pyfunction]
fn command(py: Python<'_>, arguments: Vec<OsString>) -> u8 {
    py.detach(|| delvegen::cli::run_command(arguments))
}

#[pymodule]
mod _native {
    #[pymodule_export]
    use super::calls::note_fork;
    #[pymodule_export]
    use super::command;
    #[pymodule_export]
    use super::generator::Generator;
    #[pymodule_export]
    use super::generator::toml_value;
    #[pymodule_export]
    use super::kernels::Pathfinder;
    #[pymodule_export]
    use super::kernels::automaton;
    #[pymodule_export]
    use super::kernels::autotile;
    #[pymodule_export]
    use super::kernels::chokepoints;
    #[pymodule_export]
    use super::kernels::clearance;
    #[pymodule_export]
    use super::kernels::connect;
    #[pymodule_export]
    use super::kernels::cull;
    #[pymodule_export]
    use super::kernels::despeckle;
    #[pymodule_export]
    use super::kernels::distances;
    #[pymodule_export]
    use super::kernels::field_of_view;
    #[pymodule_export]
    use super::kernels::flood;
    #[pymodule_export]
    use super::kernels::keep_largest;
    #[pymodule_export]
    use super::kernels::line_of_sight;
    #[pymodule_export]
    use super::kernels::measure;
    #[pymodule_export]
    use super::kernels::nearest_floor;
    #[pymodule_export]
    use super::kernels::noise;
    #[pymodule_export]
    use super::kernels::outlines;
    #[pymodule_export]
    use super::kernels::rectangles;
    #[pymodule_export]
    use super::kernels::regions;
    #[pymodule_export]
    use super::live::LiveWorld;
    #[pymodule_export]
    use super::map::Map;
    #[pymodule_export]
    use super::presets;
    #[pymodule_export]
    use super::world::World;
    #[pymodule_export]
    use super::world::merge;

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
