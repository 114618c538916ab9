//! The `LiveWorld` class.

use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use delvegen::live::{self, Channel, DestroyedCell, Options, SpreadRule, StreamingCounters};
use delvegen::paths::Sight;
use delvegen::{LayerKind, Result, Source};
use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyDict};

use crate::arguments::{AreaArg, PointArg, Seed, WindowArg, convert_rect_to_array, parse_choice, parse_rect};
use crate::arrays::{Array, collect_coordinates, convert_rows_to_array, fill_layer_array, get_shape};
use crate::calls::{RequestError, get_fork_depth, run_uninterruptible, to_py_error};
use crate::generator::Generator;
use crate::locate::{LocationDict, run_query};
use crate::map::{Map, convert_palette};

#[pyclass(frozen, module = "delvegen")]
pub struct LiveWorld {
    /// The native world, which is `None` only during `drop`.
    world: Option<Mutex<live::LiveWorld>>,
    /// The value of [`get_fork_depth`] when the world was created.
    fork_depth: u32,
    /// Whether `poll` generates the chunks. After a fork, a background thread would block on a thread pool
    /// whose workers no longer exist.
    generates_in_poll: bool,
}

impl Drop for LiveWorld {
    /// Leaks the world in a forked process, where the background thread that it would join does not exist.
    fn drop(&mut self) {
        std::mem::forget(self.world.take_if(|_| self.fork_depth != get_fork_depth()));
    }
}

impl LiveWorld {
    fn open_with_options(
        py: Python<'_>,
        chunk: Option<u32>,
        margin: Option<u32>,
        budget: Option<u64>,
        background: bool,
        open: impl FnOnce(Options) -> Result<live::LiveWorld> + Send,
    ) -> PyResult<Self> {
        let defaults = Options::default();
        let fork_depth = get_fork_depth();
        let options = Options {
            chunk: chunk.unwrap_or(defaults.chunk),
            margin: margin.unwrap_or(defaults.margin),
            budget: budget.unwrap_or(defaults.budget),
            background: background && fork_depth == 0,
        };
        Ok(Self {
            world: Some(run_uninterruptible(py, || open(options))?.into()),
            fork_depth,
            generates_in_poll: background && fork_depth > 0,
        })
    }

    fn with_world<T: Send>(
        &self,
        py: Python<'_>,
        operation: impl FnOnce(&mut live::LiveWorld) -> Result<T> + Send,
    ) -> PyResult<T> {
        let world = self.world.as_ref().filter(|_| self.fork_depth == get_fork_depth());
        let world = world.ok_or_else(|| {
            RequestError::new_err(
                "this LiveWorld was created before a fork; create or open it again in the child process",
            )
        })?;
        run_uninterruptible(py, || operation(&mut world.lock().unwrap_or_else(PoisonError::into_inner)))
    }
}

fn convert_destroyed_cells(cells: &[DestroyedCell]) -> Vec<[i64; 3]> {
    cells.iter().map(|cell| [cell.position.x, cell.position.y, cell.material.into()]).collect()
}

#[derive(FromPyObject)]
enum MaterialArg {
    #[pyo3(annotation = "int from 0 to 255")]
    Index(u8),
    #[pyo3(annotation = "str")]
    Name(String),
}

impl MaterialArg {
    fn resolve_index(&self, world: &live::LiveWorld) -> Result<u8> {
        match self {
            Self::Index(index) => Ok(*index),
            Self::Name(name) => world.find_material(name),
        }
    }
}

#[derive(IntoPyObject)]
struct Cell {
    is_floor: bool,
    material: u8,
    health: Option<u32>,
    full_health: Option<u32>,
    stage: u8,
}

#[pymethods]
impl LiveWorld {
    #[new]
    #[pyo3(signature = (generator, seed, *, chunk=None, margin=None, budget=None, background=true))]
    fn new(
        py: Python<'_>,
        generator: &Generator,
        seed: Seed,
        chunk: Option<u32>,
        margin: Option<u32>,
        budget: Option<u64>,
        background: bool,
    ) -> PyResult<Self> {
        Self::open_with_options(py, chunk, margin, budget, background, |options| {
            live::LiveWorld::new(generator.get_generator().get_recipe(), seed.0, options)
        })
    }

    #[staticmethod]
    #[pyo3(signature = (path, *, chunk=None, margin=None, budget=None, background=true))]
    fn open(
        py: Python<'_>,
        path: PathBuf,
        chunk: Option<u32>,
        margin: Option<u32>,
        budget: Option<u64>,
        background: bool,
    ) -> PyResult<Self> {
        Self::open_with_options(py, chunk, margin, budget, background, |options| {
            live::LiveWorld::open(path, options)
        })
    }

    #[getter]
    fn materials<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        convert_palette(py, &self.with_world(py, |world| Ok(world.materials().to_vec()))?)
    }

    #[getter]
    fn seed(&self, py: Python<'_>) -> PyResult<u64> {
        self.with_world(py, |world| Ok(world.get_seed().0))
    }

    #[getter]
    fn counters<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let StreamingCounters { hits, misses, waits, queued, block_bytes, sector_bytes, edit_bytes, .. } =
            self.with_world(py, |world| Ok(world.counters()))?;
        [
            ("hits", hits),
            ("misses", misses),
            ("waits", waits),
            ("queued", queued),
            ("cached_bytes", block_bytes + sector_bytes),
            ("edit_bytes", edit_bytes),
        ]
        .into_py_dict(py)
    }

    #[getter]
    fn host_data(&self, py: Python<'_>) -> PyResult<Vec<u8>> {
        self.with_world(py, |world| Ok(world.host_data().into()))
    }

    #[setter]
    fn set_host_data(&self, py: Python<'_>, data: &[u8]) -> PyResult<()> {
        self.with_world(py, |world| {
            world.set_host_data(data);
            Ok(())
        })
    }

    fn set_view(&self, py: Python<'_>, view: WindowArg) -> PyResult<()> {
        self.with_world(py, |world| world.set_view(view.0))
    }

    fn poll<'py>(&self, py: Python<'py>) -> PyResult<(Array<'py>, Array<'py>)> {
        let [arrived, left] = self.with_world(py, |world| {
            if self.generates_in_poll {
                world.work(u32::MAX);
            }
            world.poll().map(|changes| {
                [changes.arrived, changes.left]
                    .map(|chunks| chunks.iter().map(|chunk| convert_rect_to_array(chunk.rect)).collect())
            })
        })?;
        Ok((convert_rows_to_array(py, arrived)?, convert_rows_to_array(py, left)?))
    }

    #[pyo3(signature = (blocks=1))]
    fn work(&self, py: Python<'_>, blocks: u32) -> PyResult<bool> {
        self.with_world(py, |world| Ok(world.work(blocks)))
    }

    #[pyo3(signature = (area, channel="floor", *, out=None))]
    fn fill<'py>(
        &self,
        py: Python<'py>,
        area: AreaArg,
        channel: &str,
        out: Option<Array<'py>>,
    ) -> PyResult<Array<'py>> {
        let channel = channel.parse().map_err(to_py_error)?;
        let kind = if channel == Channel::Floor { LayerKind::Plane } else { LayerKind::Materials };
        fill_layer_array(py, kind, &get_shape(area.0), out, |bytes| {
            self.with_world(py, |world| world.fill(area.0, channel, bytes))
        })
    }

    fn window(&self, py: Python<'_>, x: i64, y: i64, width: i64, height: i64) -> PyResult<Map> {
        let window = parse_rect([x, y, width, height])?;
        self.with_world(py, |world| Ok(world.read(window, &[], true)?.into_owned())).map(Into::into)
    }

    fn cell(&self, py: Python<'_>, at: PointArg) -> PyResult<Cell> {
        let live::Cell { is_floor, material, health, stage, .. } =
            self.with_world(py, |world| world.cell(at.0))?;
        let (health, full_health) = health.map(Into::into).unzip();
        Ok(Cell { is_floor, material, health, full_health, stage })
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
        run_query(kind, near, count, max_distance, |query| self.with_world(py, |world| world.locate(query)))
    }

    fn damage<'py>(&self, py: Python<'py>, area: AreaArg, amount: i64) -> PyResult<Array<'py>> {
        convert_rows_to_array(
            py,
            self.with_world(py, |world| world.damage(area.0, amount).map(convert_destroyed_cells))?,
        )
    }

    fn dig<'py>(&self, py: Python<'py>, area: AreaArg) -> PyResult<Array<'py>> {
        convert_rows_to_array(
            py,
            self.with_world(py, |world| world.dig(area.0).map(convert_destroyed_cells))?,
        )
    }

    fn blast<'py>(
        &self,
        py: Python<'py>,
        center: PointArg,
        radius: u32,
        amount: i64,
    ) -> PyResult<Array<'py>> {
        convert_rows_to_array(
            py,
            self.with_world(py, |world| world.blast(center.0, radius, amount).map(convert_destroyed_cells))?,
        )
    }

    fn build(&self, py: Python<'_>, area: AreaArg, material: MaterialArg) -> PyResult<()> {
        self.with_world(py, |world| world.build(area.0, material.resolve_index(world)?))
    }

    #[pyo3(signature = (turns, area, tick, *, min_neighbors=SpreadRule::default().min_neighbors, chance=SpreadRule::default().chance))]
    fn spread(
        &self,
        py: Python<'_>,
        turns: Vec<[MaterialArg; 2]>,
        area: AreaArg,
        tick: u64,
        min_neighbors: u32,
        chance: f64,
    ) -> PyResult<u64> {
        self.with_world(py, |world| {
            let turns = turns
                .iter()
                .map(|[from, into]| Ok([from.resolve_index(world)?, into.resolve_index(world)?]))
                .collect::<Result<_>>()?;
            world.spread(&SpreadRule { turns, min_neighbors, chance }, area.0, tick)
        })
    }

    fn take_dirty<'py>(&self, py: Python<'py>) -> PyResult<(Array<'py>, Array<'py>)> {
        let (cells, rects) = self.with_world(py, |world| {
            let dirty = world.take_dirty();
            Ok((
                collect_coordinates(dirty.cells.iter().copied()),
                dirty.rects.iter().copied().map(convert_rect_to_array).collect(),
            ))
        })?;
        Ok((convert_rows_to_array(py, cells)?, convert_rows_to_array(py, rects)?))
    }

    #[pyo3(signature = (start, goal, *, moves="octile", bound=64))]
    fn path<'py>(
        &self,
        py: Python<'py>,
        start: PointArg,
        goal: PointArg,
        moves: &str,
        bound: u32,
    ) -> PyResult<Option<Array<'py>>> {
        let moves = parse_choice(moves)?;
        self.with_world(py, |world| world.path(start.0, goal.0, moves, bound))?
            .map(|path| convert_rows_to_array(py, collect_coordinates(path.cells())))
            .transpose()
    }

    #[pyo3(signature = (eye, radius, *, block_diagonals=false))]
    fn field_of_view<'py>(
        &self,
        py: Python<'py>,
        eye: PointArg,
        radius: u32,
        block_diagonals: bool,
    ) -> PyResult<Array<'py>> {
        let sight = Sight { block_diagonals };
        convert_rows_to_array(
            py,
            self.with_world(py, |world| {
                Ok(collect_coordinates(world.compute_field_of_view(eye.0, radius, sight)?.cells()))
            })?,
        )
    }

    #[pyo3(signature = (area, reach=16))]
    fn would_cut<'py>(
        &self,
        py: Python<'py>,
        area: AreaArg,
        reach: u32,
    ) -> PyResult<(bool, Option<Array<'py>>)> {
        let cut = self.with_world(py, |world| world.would_cut(area.0, reach))?;
        Ok((
            cut.is_some(),
            cut.and_then(|cut| cut.repair_cells)
                .map(|cells| convert_rows_to_array(py, collect_coordinates(cells)))
                .transpose()?,
        ))
    }

    fn save(&self, py: Python<'_>, path: PathBuf) -> PyResult<()> {
        let save = self.with_world(py, |world| Ok(world.snapshot()))?;
        run_uninterruptible(py, || save.write_file(path))
    }

    fn load(&self, py: Python<'_>, path: PathBuf) -> PyResult<()> {
        self.with_world(py, |world| world.load(path))
    }
}
