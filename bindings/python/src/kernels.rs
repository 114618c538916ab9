//! Kernels and queries that operate on caller-supplied arrays.

use std::sync::Mutex;

use delvegen::kernels::{self, AutomatonRule, FractalNoise};
use delvegen::paths::{self, Distances, Moves, Sight};
use delvegen::topology::{self, Adjacency, Regions};
use delvegen::{BitPlane, Layer, Measure, Result, Survey, geometry};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::arguments::{PointArg, Seed, WindowArg, convert_rect_to_array, parse_choice};
use crate::arrays::{
    Array, FloorArg, collect_coordinates, convert_rows_to_array, copy_layer_to_array, fill_array, get_shape,
    move_values_into_array,
};
use crate::calls::{RequestError, run_interruptible, to_py_error};

fn compute_plane<'py>(
    py: Python<'py>,
    out: Option<Array<'py>>,
    compute: impl FnOnce() -> Result<BitPlane> + Send,
) -> PyResult<Array<'py>> {
    copy_layer_to_array(py, Layer::Plane(&run_interruptible(py, compute)?), out)
}

fn transform_floor<'py>(
    py: Python<'py>,
    FloorArg(mut floor): FloorArg,
    out: Option<Array<'py>>,
    transform: impl FnOnce(&mut BitPlane) + Send,
) -> PyResult<Array<'py>> {
    compute_plane(py, out, || {
        transform(&mut floor);
        Ok(floor)
    })
}

#[pyfunction]
#[pyo3(signature = (floor, rule=None, iterations=1, *, out=None))]
pub fn automaton<'py>(
    py: Python<'py>,
    floor: FloorArg,
    rule: Option<&str>,
    iterations: u32,
    out: Option<Array<'py>>,
) -> PyResult<Array<'py>> {
    let rule = rule.map_or(Ok(AutomatonRule::CAVE), str::parse).map_err(to_py_error)?;
    let FloorArg(mut floor) = floor;
    let mut next_floor = BitPlane::default();
    compute_plane(py, out, || {
        for _ in 0..iterations {
            delvegen::check_cancellation()?;
            kernels::step_automaton(&floor, &mut next_floor, rule);
            std::mem::swap(&mut floor, &mut next_floor);
        }
        Ok(floor)
    })
}

#[pyfunction]
#[pyo3(signature = (seed, window, *, kind="perlin", frequency=0.05, octaves=4, gain=0.5, lacunarity=2.0, fractal="fbm", warp=0.0, out=None))]
pub fn noise<'py>(
    py: Python<'py>,
    seed: Seed,
    window: WindowArg,
    kind: &str,
    frequency: f64,
    octaves: u32,
    gain: f64,
    lacunarity: f64,
    fractal: &str,
    warp: f64,
    out: Option<Array<'py>>,
) -> PyResult<Array<'py>> {
    let mut noise = FractalNoise::new(parse_choice(kind)?, frequency, octaves);
    noise.gain = gain;
    noise.lacunarity = lacunarity;
    noise.style = parse_choice(fractal)?;
    noise.warp = warp;
    fill_array::<f32>(py, &get_shape(window.0), out, |bytes| {
        let values = bytemuck::try_cast_slice_mut(bytes).map_err(|_| {
            RequestError::new_err("`out` is misaligned: expected 4-byte alignment for float32")
        })?;
        run_interruptible(py, || Ok(noise.fill_window(seed.0, window.0, values)?))
    })
}

#[pyfunction]
#[pyo3(signature = (floor, set="blob", *, out=None))]
pub fn autotile<'py>(
    py: Python<'py>,
    floor: FloorArg,
    set: &str,
    out: Option<Array<'py>>,
) -> PyResult<Array<'py>> {
    let set = parse_choice(set)?;
    fill_array::<u8>(py, &get_shape(floor.0.rect()), out, |bytes| {
        run_interruptible(py, || Ok(kernels::write_autotile_indices(&floor.0, set, bytes)?))
    })
}

#[pyfunction]
#[pyo3(signature = (floor, min_area, *, out=None))]
pub fn cull<'py>(
    py: Python<'py>,
    floor: FloorArg,
    min_area: u64,
    out: Option<Array<'py>>,
) -> PyResult<Array<'py>> {
    transform_floor(py, floor, out, |floor| topology::remove_small_regions(floor, min_area))
}

#[pyfunction]
#[pyo3(signature = (floor, min_area, *, out=None))]
pub fn despeckle<'py>(
    py: Python<'py>,
    floor: FloorArg,
    min_area: u64,
    out: Option<Array<'py>>,
) -> PyResult<Array<'py>> {
    transform_floor(py, floor, out, |floor| topology::fill_small_holes(floor, min_area))
}

#[pyfunction]
#[pyo3(signature = (floor, *, out=None))]
pub fn keep_largest<'py>(py: Python<'py>, floor: FloorArg, out: Option<Array<'py>>) -> PyResult<Array<'py>> {
    transform_floor(py, floor, out, topology::keep_largest_region)
}

#[pyfunction]
#[pyo3(signature = (floor, seed, tunnels="winding", *, out=None))]
pub fn connect<'py>(
    py: Python<'py>,
    floor: FloorArg,
    seed: Seed,
    tunnels: &str,
    out: Option<Array<'py>>,
) -> PyResult<Array<'py>> {
    let tunnels = parse_choice(tunnels)?;
    transform_floor(py, floor, out, |floor| topology::connect_regions(floor, seed.0, tunnels))
}

#[pyfunction]
#[pyo3(signature = (floor, start, *, out=None))]
pub fn flood<'py>(
    py: Python<'py>,
    floor: FloorArg,
    start: PointArg,
    out: Option<Array<'py>>,
) -> PyResult<Array<'py>> {
    compute_plane(py, out, || Ok(topology::flood_fill(&floor.0, start.0.x, start.0.y, Adjacency::Four)))
}

#[pyfunction]
#[pyo3(signature = (floor, *, out=None))]
pub fn chokepoints<'py>(py: Python<'py>, floor: FloorArg, out: Option<Array<'py>>) -> PyResult<Array<'py>> {
    compute_plane(py, out, || Ok(paths::chokepoints(&floor.0)?))
}

#[pyfunction]
#[pyo3(signature = (floor, eye, radius, *, block_diagonals=false, out=None))]
pub fn field_of_view<'py>(
    py: Python<'py>,
    floor: FloorArg,
    eye: PointArg,
    radius: u32,
    block_diagonals: bool,
    out: Option<Array<'py>>,
) -> PyResult<Array<'py>> {
    compute_plane(py, out, || {
        Ok(Sight { block_diagonals }
            .compute_field_of_view(&floor.0, eye.0, radius)?
            .crop_to_rect(floor.0.rect())?)
    })
}

#[pyfunction]
#[pyo3(signature = (floor, start, goal, *, block_diagonals=false))]
pub fn line_of_sight(floor: FloorArg, start: PointArg, goal: PointArg, block_diagonals: bool) -> bool {
    Sight { block_diagonals }.is_visible(&floor.0, start.0, goal.0)
}

#[pyfunction]
pub fn nearest_floor(floor: FloorArg, cell: PointArg) -> Option<(i64, i64)> {
    paths::nearest_floor(&floor.0, cell.0).map(|cell| (cell.x, cell.y))
}

#[pyfunction]
#[pyo3(signature = (floor, *, diagonal=false))]
pub fn regions(py: Python<'_>, floor: FloorArg, diagonal: bool) -> PyResult<(Array<'_>, Array<'_>)> {
    let (labels, rows) = run_interruptible(py, || {
        let regions = Regions::of(&floor.0, if diagonal { Adjacency::Eight } else { Adjacency::Four });
        let region_to_row = |region: topology::Region| {
            let [x, y, width, height] = convert_rect_to_array(region.bounds);
            [x, y, width, height, region.area as i64]
        };
        Ok((regions.to_label_image(), regions.iter().map(region_to_row).collect()))
    })?;
    Ok((move_values_into_array(py, labels, get_shape(floor.0.rect()))?, convert_rows_to_array(py, rows)?))
}

#[pyfunction]
#[pyo3(signature = (floor, sources, *, moves="four", out=None))]
pub fn distances<'py>(
    py: Python<'py>,
    floor: FloorArg,
    sources: Vec<PointArg>,
    moves: &str,
    out: Option<Array<'py>>,
) -> PyResult<Array<'py>> {
    let moves = parse_choice(moves)?;
    let sources = sources.into_iter().map(|source| source.0);
    let field = run_interruptible(py, || match moves {
        Moves::Four => Ok(Distances::of(&floor.0, sources)?.to_field()?),
        Moves::Octile => Ok(paths::octile_distances(&floor.0, sources)?),
    })?;
    copy_layer_to_array(py, Layer::Field(&field), out)
}

#[pyfunction]
#[pyo3(signature = (floor, *, out=None))]
pub fn clearance<'py>(py: Python<'py>, floor: FloorArg, out: Option<Array<'py>>) -> PyResult<Array<'py>> {
    copy_layer_to_array(py, Layer::Field(&run_interruptible(py, || Ok(paths::clearance(&floor.0)?))?), out)
}

#[pyfunction]
pub fn measure(py: Python<'_>, floor: FloorArg) -> PyResult<Bound<'_, PyDict>> {
    let values = run_interruptible(py, || {
        let mut survey = Survey::from_floor(&floor.0)?;
        Ok(Measure::ALL.map(|measure| survey.compute_measure(measure)))
    })?;
    let measures = PyDict::new(py);
    for (measure, value) in Measure::ALL.into_iter().zip(values) {
        if measure.is_count() {
            measures.set_item(measure.get_name(), value as u64)?;
        } else {
            measures.set_item(measure.get_name(), value)?;
        }
    }
    Ok(measures)
}

#[pyfunction]
pub fn rectangles(py: Python<'_>, cells: FloorArg) -> PyResult<Array<'_>> {
    convert_rows_to_array(
        py,
        run_interruptible(py, || {
            Ok(geometry::rectangles(&cells.0).into_iter().map(convert_rect_to_array).collect())
        })?,
    )
}

#[pyfunction]
pub fn outlines(py: Python<'_>, cells: FloorArg) -> PyResult<Vec<Vec<Array<'_>>>> {
    let outline_to_rings = |outline: geometry::Outline| {
        [outline.outer]
            .into_iter()
            .chain(outline.holes)
            .map(|ring| convert_rows_to_array(py, collect_coordinates(ring)))
            .collect()
    };
    run_interruptible(py, || Ok(geometry::trace_outlines(&cells.0)))?
        .into_iter()
        .map(outline_to_rings)
        .collect()
}

#[pyclass(frozen, module = "delvegen.kernels")]
pub struct Pathfinder {
    /// The instance that is cloned for searches. It never runs a search, so it has no search buffers to copy.
    prototype: paths::Pathfinder,
    cached: Mutex<Option<paths::Pathfinder>>,
}

#[pymethods]
impl Pathfinder {
    #[new]
    #[pyo3(signature = (floor, *, moves="octile"))]
    fn new(py: Python<'_>, floor: FloorArg, moves: &str) -> PyResult<Self> {
        let moves = parse_choice(moves)?;
        Ok(Self {
            prototype: run_interruptible(py, || Ok(paths::Pathfinder::new(&floor.0, moves)?))?,
            cached: Mutex::default(),
        })
    }

    fn path<'py>(&self, py: Python<'py>, start: PointArg, goal: PointArg) -> PyResult<Option<Array<'py>>> {
        let path = py.detach(|| match self.cached.try_lock() {
            Ok(mut cached) => cached.get_or_insert_with(|| self.prototype.clone()).path(start.0, goal.0),
            Err(_) => self.prototype.clone().path(start.0, goal.0),
        });
        path.map(|path| convert_rows_to_array(py, collect_coordinates(path.cells()))).transpose()
    }
}
