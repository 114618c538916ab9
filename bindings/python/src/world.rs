//! The `World` class, which reads baked world files.

use std::path::PathBuf;

use delvegen::Source;
use delvegen::store::{self, WorldFile};
use pyo3::prelude::*;
use pyo3::types::PyType;

use crate::arguments::{PointArg, RectTuple, convert_rect_to_array, parse_rect};
use crate::calls::{FileError, run_interruptible};
use crate::locate::{LocationDict, run_query};
use crate::map::Map;

#[pyclass(frozen, module = "delvegen")]
pub struct World {
    file: WorldFile,
    path: PathBuf,
}

impl World {
    fn format_identity(&self) -> String {
        format!("{} {} {}", self.file.get_seed(), self.file.get_rect(), self.file.get_recipe_text())
    }
}

#[pymethods]
impl World {
    #[new]
    fn new(py: Python<'_>, path: PathBuf) -> PyResult<Self> {
        Ok(Self { file: run_interruptible(py, || WorldFile::open(&path))?, path: std::path::absolute(path)? })
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> (Bound<'py, PyType>, (&PathBuf,), String) {
        (py.get_type::<Self>(), (&self.path,), self.format_identity())
    }

    fn __setstate__(&self, identity: &str) -> PyResult<()> {
        if identity == self.format_identity() {
            return Ok(());
        }
        Err(FileError::new_err(format!(
            "cannot unpickle the World: {} now has a different seed, bounds or recipe",
            self.path.display()
        )))
    }

    #[getter]
    fn rect(&self) -> RectTuple {
        convert_rect_to_array(self.file.get_rect()).into()
    }

    #[getter]
    fn seed(&self) -> u64 {
        self.file.get_seed().0
    }

    #[getter]
    fn layers(&self) -> Vec<&str> {
        self.file.iter_layers().map(|(name, _)| name).collect()
    }

    #[getter]
    fn toml(&self) -> &str {
        self.file.get_recipe_text()
    }

    #[pyo3(signature = (x, y, width, height, *, layer=None))]
    fn window(
        &self,
        py: Python<'_>,
        x: i64,
        y: i64,
        width: i64,
        height: i64,
        layer: Option<&str>,
    ) -> PyResult<Map> {
        let window = parse_rect([x, y, width, height])?;
        let layers = layer.map_or_else(|| self.layers(), |layer| vec![layer]);
        run_interruptible(py, || Ok(self.file.read(window, &layers, layer.is_none())?.into_owned()))
            .map(Into::into)
    }

    #[pyo3(signature = (kind, near, count=1, *, max_distance=None))]
    fn locate(
        &self,
        py: Python<'_>,
        kind: &str,
        near: PointArg,
        count: usize,
        max_distance: Option<u64>,
    ) -> PyResult<Vec<LocationDict>> {
        run_query(kind, near, count, max_distance, |query| run_interruptible(py, || self.file.locate(query)))
    }

    fn verify(&self, py: Python<'_>) -> PyResult<()> {
        run_interruptible(py, || self.file.verify_integrity())
    }
}

#[pyfunction]
pub fn merge(py: Python<'_>, shards: Vec<PathBuf>, path: PathBuf) -> PyResult<()> {
    run_interruptible(py, || store::merge_shards(&shards, path).map(drop))
}
