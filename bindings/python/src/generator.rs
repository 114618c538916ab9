//! The `Generator` class, which generates maps, batches and baked worlds from a recipe.

use std::path::PathBuf;

use delvegen::store::{Bake, Shard};
use delvegen::{Batch, BatchDestination, FLOOR, MemoryAssets, Recipe, Rect, SharedRenderer};
use pyo3::prelude::*;

use crate::arguments::{PointArg, Seed, WindowArg, parse_rect};
use crate::arrays::{Array, copy_named_arrays, fill_layer_array};
use crate::calls::{RecipeError, remove_line_number, run_interruptible, to_py_error};
use crate::locate::{LocationDict, run_query};
use crate::map::Map;

#[pyclass(frozen, subclass, module = "delvegen._native")]
pub struct Generator {
    renderer: SharedRenderer,
}

/// Converts `json` to TOML text: a document if `is_document` is true, and otherwise an inline value.
#[pyfunction]
pub fn toml_value(json: &str, is_document: bool) -> PyResult<String> {
    let value: toml::Value = serde_json::from_str(json).map_err(|_| {
        RecipeError::new_err(
            "None, NaN and infinity are invalid recipe values; omit the key, or use \"endless\" for an endless axis",
        )
    })?;
    Ok(match value {
        toml::Value::Table(table) if is_document => table.to_string(),
        value => value.to_string(),
    })
}

#[derive(FromPyObject)]
enum RecipeSource {
    Toml(String),
    Packed(Vec<u8>),
}

impl Generator {
    pub fn get_generator(&self) -> &delvegen::Generator {
        self.renderer.get_generator()
    }

    fn render_map(&self, py: Python<'_>, seed: Seed, window: Option<Rect>) -> PyResult<Map> {
        let mut map = delvegen::Map::default();
        run_interruptible(py, || self.renderer.render_into(seed.0, window, &mut map))?;
        Ok(map.into())
    }
}

fn create_batch(seed: Seed, count: u64, first: u64, window: Option<WindowArg>) -> Batch {
    let mut batch = Batch::new(seed.0, count);
    batch.first = first;
    batch.window = window.map(|window| window.0);
    batch
}

#[pymethods]
impl Generator {
    #[new]
    fn new(
        py: Python<'_>,
        path: PathBuf,
        text: Option<RecipeSource>,
        settings: Vec<String>,
        arrays: &Bound<'_, PyAny>,
    ) -> PyResult<Self> {
        let mut assets = MemoryAssets::new();
        for (name, array) in copy_named_arrays(arrays)? {
            assets = assets.with_array(name, array);
        }
        run_interruptible(py, || {
            let recipe = match &text {
                None => Recipe::open(path),
                Some(RecipeSource::Toml(text)) => text.parse(),
                Some(RecipeSource::Packed(bytes)) => Recipe::from_bytes(bytes),
            };
            let generator = recipe.and_then(|recipe| {
                delvegen::Generator::new(&recipe.with_settings(&settings)?.pack_assets(assets)?)
            });
            let generator = if text.is_some() { generator.map_err(remove_line_number)? } else { generator? };
            Ok(Self { renderer: SharedRenderer::new(generator) })
        })
    }

    fn _packed(&self) -> PyResult<Vec<u8>> {
        self.get_generator().get_recipe().to_bytes().map_err(to_py_error)
    }

    #[getter]
    fn size(&self) -> (Option<u64>, Option<u64>) {
        (self.get_generator().size().width, self.get_generator().size().height)
    }

    #[getter]
    fn layers(&self) -> Vec<&str> {
        self.get_generator().layers().map(|(name, _)| name).collect()
    }

    #[getter]
    fn toml(&self) -> PyResult<String> {
        self.get_generator().get_recipe().to_toml().map_err(to_py_error)
    }

    #[getter]
    fn warnings(&self) -> Vec<String> {
        self.get_generator().collect_warnings()
    }

    fn generate(&self, py: Python<'_>, seed: Seed) -> PyResult<Map> {
        self.render_map(py, seed, None)
    }

    fn window(&self, py: Python<'_>, seed: Seed, x: i64, y: i64, width: i64, height: i64) -> PyResult<Map> {
        self.render_map(py, seed, Some(parse_rect([x, y, width, height])?))
    }

    #[pyo3(signature = (seed, kind, near, count=1, *, max_distance=None))]
    fn locate(
        &self,
        py: Python<'_>,
        seed: Seed,
        kind: &str,
        near: PointArg,
        count: usize,
        max_distance: Option<u64>,
    ) -> PyResult<Vec<LocationDict>> {
        run_query(kind, near, count, max_distance, |query| {
            run_interruptible(py, || self.get_generator().locate(seed.0, query))
        })
    }

    #[pyo3(signature = (seed, count, *, first=0, layer=FLOOR, window=None, out=None))]
    fn batch<'py>(
        &self,
        py: Python<'py>,
        seed: Seed,
        count: u64,
        first: u64,
        layer: &str,
        window: Option<WindowArg>,
        out: Option<Array<'py>>,
    ) -> PyResult<Array<'py>> {
        let batch = create_batch(seed, count, first, window);
        let layer_generator = self.renderer.select_layer(layer).map_err(to_py_error)?;
        let rect = batch.resolve_window(&layer_generator).map_err(to_py_error)?;
        let (_, kind) = layer_generator.get_first_layer();
        fill_layer_array(py, kind, &[count, rect.height(), rect.width()], out, |bytes| {
            if count == 0 {
                Ok(())
            } else {
                run_interruptible(py, || batch.fill_buffer(&layer_generator, bytes))
            }
        })
    }

    #[staticmethod]
    fn batch_seed(seed: Seed, index: u64) -> u64 {
        Batch::new(seed.0, 1).derive_candidate_seed(index).0
    }

    #[pyo3(signature = (seed, count, path, *, first=0, layer=FLOOR, window=None, packed=false, unique=false, split_orientations=false))]
    fn save_batch(
        &self,
        py: Python<'_>,
        seed: Seed,
        count: u64,
        path: PathBuf,
        first: u64,
        layer: &str,
        window: Option<WindowArg>,
        packed: bool,
        unique: bool,
        split_orientations: bool,
    ) -> PyResult<()> {
        let mut batch = create_batch(seed, count, first, window);
        batch.unique = unique;
        batch.split_orientations = split_orientations;
        run_interruptible(py, || {
            batch
                .write_files(
                    &Batch::add_floor_layer(self.renderer.select_layer(layer)?),
                    BatchDestination::Array { path: &path, packed },
                    |_| {},
                )
                .map(drop)
        })
    }

    #[pyo3(signature = (seed, path, *, window=None, shard=None, resume=false))]
    fn bake(
        &self,
        py: Python<'_>,
        seed: Seed,
        path: PathBuf,
        window: Option<WindowArg>,
        shard: Option<[u32; 2]>,
        resume: bool,
    ) -> PyResult<()> {
        run_interruptible(py, || {
            let shard = shard.map(|[index, count]| Shard::new(index, count)).transpose()?;
            Bake::new(self.get_generator(), seed.0)
                .with_window(window.map(|window| window.0))
                .with_shard(shard)
                .with_resume(resume)
                .run(path)
                .map(drop)
        })
    }
}
