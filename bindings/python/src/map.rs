//! The `Map` class, which contains the layers and features of a generated window.

use std::path::PathBuf;

use delvegen::formats::{Export, serialize_features};
use delvegen::picture::{Overlay, Picture, Zoom};
use delvegen::tiles::Tiler;
use delvegen::{Field, Layer, MapBuilder, Material, Recipe};
use numpy::PyArray2;
use numpy::ndarray::ArrayView2;
use numpy::prelude::*;
use pyo3::exceptions::PyKeyError;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{IntoPyDict, PyIterator, PyList};

use crate::arguments::{RectTuple, Seed, WindowArg, convert_rect_to_array, parse_json};
use crate::arrays::{Array, copy_layer_to_array, copy_named_arrays, fill_array, get_shape};
use crate::calls::{RequestError, remove_line_number, run_interruptible, to_py_error};

/// The length of the longer side of a notebook preview image.
const PREVIEW_SIDE_PIXELS: u32 = 640;

#[pyclass(frozen, mapping, module = "delvegen")]
pub struct Map {
    map: delvegen::Map,
    features: PyOnceLock<Py<PyAny>>,
}

impl From<delvegen::Map> for Map {
    fn from(map: delvegen::Map) -> Self {
        Self { map, features: PyOnceLock::new() }
    }
}

/// Converts `palette` to a Python list of dicts.
///
/// # Errors
///
/// Returns the errors of [`parse_json`].
pub fn convert_palette<'py>(py: Python<'py>, palette: &[Material]) -> PyResult<Bound<'py, PyAny>> {
    parse_json(py, &serde_json::json!(palette).to_string())
}

fn borrow_field<'py>(field: &Field, owner: &Bound<'py, Map>) -> PyResult<Array<'py>> {
    let values =
        ArrayView2::from_shape(get_shape(field.get_rect()).map(|len| len as usize), field.as_slice());
    let values = values.map_err(|error| RequestError::new_err(error.to_string()))?;
    // SAFETY: the array holds a reference to `owner`, which is frozen, so `field` is never moved or mutated.
    let array = unsafe { PyArray2::borrow_from_array(&values, owner.clone().into_any()) };
    array.readwrite().make_nonwriteable();
    Ok(array.into_any())
}

#[pymethods]
impl Map {
    #[staticmethod]
    #[pyo3(signature = (layers, *, materials=None, theme=None, seed=Seed(delvegen::Seed(0))))]
    #[pyo3(text_signature = "(layers, *, materials=None, theme=None, seed=0)")]
    fn from_arrays(
        py: Python<'_>,
        layers: &Bound<'_, PyAny>,
        materials: Option<Bound<'_, PyAny>>,
        theme: Option<PathBuf>,
        seed: Seed,
    ) -> PyResult<Self> {
        let arrays = copy_named_arrays(layers)?;
        let document = materials.map(|materials| ("material", materials)).into_py_dict(py)?;
        let style_text: String =
            py.import("delvegen._toml")?.call_method1("format_document", (document,))?.extract()?;
        run_interruptible(py, || {
            let mut style: Recipe = style_text.parse().map_err(remove_line_number)?;
            if let Some(theme) = theme {
                style.set_theme(theme)?;
            }
            let mut builder = MapBuilder::new(&style);
            for (name, array) in arrays {
                builder = builder.with_array(&name, array);
            }
            builder.build_map(seed.0).map(Self::from)
        })
    }

    fn __getitem__<'py>(this: &Bound<'py, Self>, name: &str) -> PyResult<Array<'py>> {
        match this.get().map.layer(name).map_err(|error| PyKeyError::new_err(error.to_string()))? {
            Layer::Field(field) => borrow_field(field, this),
            layer => copy_layer_to_array(this.py(), layer, None),
        }
    }

    #[pyo3(signature = (name, *, out=None))]
    fn layer<'py>(&self, py: Python<'py>, name: &str, out: Option<Array<'py>>) -> PyResult<Array<'py>> {
        copy_layer_to_array(py, self.map.layer(name).map_err(to_py_error)?, out)
    }

    fn keys(&self) -> Vec<&str> {
        self.map.layers().map(|(name, _)| name).collect()
    }

    fn __iter__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyIterator>> {
        PyList::new(py, self.keys())?.try_iter()
    }

    fn __len__(&self) -> usize {
        self.map.layers().count()
    }

    #[getter]
    fn rect(&self) -> RectTuple {
        convert_rect_to_array(self.map.rect()).into()
    }

    #[getter]
    fn seed(&self) -> Option<u64> {
        self.map.get_seed().map(|seed| seed.0)
    }

    #[getter]
    fn features(&self, py: Python<'_>) -> PyResult<&Py<PyAny>> {
        self.features.get_or_try_init(py, || {
            Ok(parse_json(py, &run_interruptible(py, || serialize_features(&self.map))?)?.unbind())
        })
    }

    fn materials<'py>(&self, py: Python<'py>, layer: &str) -> PyResult<Bound<'py, PyAny>> {
        convert_palette(py, self.map.materials(layer).map_err(to_py_error)?.get_palette())
    }

    #[pyo3(signature = (layer, *, window=None, out=None))]
    fn tiles<'py>(
        &self,
        py: Python<'py>,
        layer: &str,
        window: Option<WindowArg>,
        out: Option<Array<'py>>,
    ) -> PyResult<Array<'py>> {
        let map = &self.map;
        let window = window.map_or(map.rect(), |window| window.0);
        fill_array::<u16>(py, &get_shape(window), out, |bytes| {
            run_interruptible(py, || Tiler::new(map)?.copy_to(map, window, layer.parse()?, bytes))
        })
    }

    #[pyo3(signature = (path, *, layer=None, tiles=false, geometry=false, scale=None, overlays=Vec::new(), value_range=None))]
    fn save(
        &self,
        py: Python<'_>,
        path: PathBuf,
        layer: Option<String>,
        tiles: bool,
        geometry: bool,
        scale: Option<u32>,
        overlays: Vec<String>,
        value_range: Option<[f64; 2]>,
    ) -> PyResult<()> {
        run_interruptible(py, || {
            let overlays = overlays.iter().map(|name| name.parse()).collect::<Result<_, _>>()?;
            let picture = Picture { zoom: scale.map(Zoom::Enlarge), overlays, ..Picture::default() };
            Export { layer, picture, tiles, geometry, value_range, ..Export::default() }.save(
                &self.map,
                self.map.rect(),
                path,
            )
        })
    }

    fn _repr_png_(&self, py: Python<'_>) -> PyResult<Vec<u8>> {
        let map = &self.map;
        let mut png = Vec::new();
        let is_small = map.rect().width().max(map.rect().height()) <= PREVIEW_SIDE_PIXELS.into();
        let overlays = if is_small { vec![Overlay::Entities, Overlay::Locks] } else { Vec::new() };
        let picture = Picture { zoom: Some(Zoom::Fit(PREVIEW_SIDE_PIXELS)), overlays, ..Picture::default() };
        run_interruptible(py, || picture.write_png(map, map.rect(), map.get_preview_layer(), &mut png))?;
        Ok(png)
    }

    fn __str__(&self) -> String {
        self.map.floor().map_or_else(|_| self.__repr__(), ToString::to_string)
    }

    fn __repr__(&self) -> String {
        format!("<delvegen.Map {} of {}>", self.map.rect(), self.keys().join(", "))
    }
}
