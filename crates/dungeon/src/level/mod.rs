//! The compile-time state that the layout steps share, and its accessors for recipes and other steps.

mod collector;
mod feature_kinds;
mod finish;
mod layers;
mod templates;

use std::collections::BTreeSet;
use std::sync::Arc;

pub use collector::FeatureCollector;
use delvegen_core::grid::{Canvas, PlaneId};
use delvegen_core::{Rect, Seed, memory};
use delvegen_engine::{
    CompileContext, CompileError, DataId, OpResult, Partition, PassResult, Plan, RetryPolicy, SectorData,
    SectorGrid, SharedState, Stage, Step,
};
pub use feature_kinds::collect_feature_kinds;
pub(crate) use finish::{draw_zones, finalize_floor};
pub use finish::{finish_level, validate_plan};
pub use layers::{CELLS, ROOM, add_derived_layers};
pub use templates::{
    declare_clearance, has_placed_templates, prepare_templates_for_clearance, protect_templates,
};

pub use crate::passes::KindTable;
use crate::passes::collect_features::FeatureIdMapper;
use crate::passes::corridor::CorridorStyle;
use crate::passes::{Layout, TemplatePattern};

/// An upper bound, in bytes per room, on the infallible allocations of one pass, such as the triangulation.
const PASS_BYTES_PER_ROOM: u64 = 320;

impl SectorData for Layout {
    /// Does nothing: the first pass resets the layout, because `reset_for_sector` requires the sector's bounds.
    fn reset_to_default(&mut self) {}

    fn copy_from(&mut self, source: &Self) {
        Layout::copy_from(self, source);
    }

    fn count_heap_bytes(&self) -> u64 {
        self.count_heap_bytes()
    }
}

/// The arguments of one run of a pass over a layout.
pub(crate) struct LayoutContext<'a> {
    pub canvas: &'a mut Canvas,
    pub layout: &'a mut Layout,
    /// The step's seed for this sector and attempt.
    pub seed: Seed,
    /// The step's seed that all sectors share.
    pub world_seed: Seed,
    /// The step's seed that all storeys and attempts share.
    pub root_seed: Seed,
}

/// The purpose of a pass. Consecutive `Build` passes are fused and retried as one, and so are `Populate` passes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum PassPhase {
    /// A pass that generates the level's geometry, and may fail.
    Build,
    /// A pass that adds entities, and may fail.
    Populate,
    /// A pass that computes data that only features require, and cannot fail.
    Describe,
}

/// The constraints that the recipe and its later steps impose on earlier steps. Each step adds its own in
/// `declare_shared_state`.
#[derive(Clone, Default)]
pub(crate) struct LayoutRequirements {
    pub kinds: Arc<KindTable>,
    pub storey: u32,
    pub has_rooms: bool,
    pub has_templates: bool,
    /// The largest `clearance` of a `connect` step that follows a step with templates, or 0.
    pub template_clearance: i64,
    /// The style of the corridors, and their maximum width.
    pub corridors: Option<(CorridorStyle, i64)>,
    pub lock_count: u32,
    /// For each pinned room, the area around it in which no other room fits.
    pub pin_areas: Vec<Rect>,
}

impl LayoutRequirements {
    pub fn has_routed_corridors(&self) -> bool {
        matches!(self.corridors, Some((CorridorStyle::Routed, _)))
    }

    pub fn get_max_corridor_width(&self) -> i64 {
        self.corridors.map_or(1, |(_, width)| width)
    }
}

/// The names that the layout steps of a recipe define. Each step adds its own in `declare_shared_state`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct DeclaredNames {
    /// The kinds of entity that steps spawn.
    pub entity_kinds: BTreeSet<String>,
    /// The asset keys and template markers, which a style can refer to.
    pub style_keys: BTreeSet<String>,
    /// The id and parameters of each `stairs` step.
    pub stairs_steps: Vec<(String, Step)>,
}

/// The last layout phase that the steps compiled so far have completed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum LayoutProgress {
    #[default]
    Empty,
    Placed,
    Linked,
    Carved,
}

/// The area that the layouts cover, and its division into sectors.
#[derive(Clone, Copy)]
pub(crate) struct LayoutGrid {
    /// The rectangle that the layouts cover.
    pub area: Rect,
    /// The sectors of `area`, or `None` if it has a single layout.
    pub sectors: Option<SectorGrid>,
    data: DataId<Layout>,
}

/// The state of the level after the steps that have been compiled.
#[derive(Default)]
pub(crate) struct LevelState {
    pub requirements: LayoutRequirements,
    pub grid: Option<LayoutGrid>,
    pub progress: LayoutProgress,
    /// Whether the floor consists only of rooms and corridors.
    pub has_only_layout_floor: bool,
    /// The rectangle that must contain the stairs, if the recipe has a `stairs` step.
    pub stair_area: Option<Rect>,
    /// The kinds of the rooms that contain the stairs.
    pub stair_kinds: Vec<u8>,
    /// The qualified name of the `loops` parameter of `link`. The `corridors` step reports its actual value.
    pub loops_parameter: Arc<str>,
    /// The name and the unrotated pattern of each template of the steps compiled so far.
    pub templates: Vec<(String, Arc<TemplatePattern>)>,
    /// The width of the bypass corridor around a template that the current step carves into. `None` means 1.
    pub bypass_width: Option<i64>,
    pub has_locks: bool,
    pub has_obstacles: bool,
    /// The id of the step that finalized the floor.
    pub finalized_by: Option<String>,
    /// The plane of each zone, with the index of its room kind.
    pub zones: Vec<(u8, PlaneId)>,
    /// Whether the current step is defined in this crate.
    is_layout_step: bool,
    passes: Vec<(PassResult<Layout>, PassPhase)>,
    /// The first pass whose layout contains the extracted links, if a step of the recipe finalized the floor.
    links_pass: Option<PassResult<Layout>>,
}

/// Stores the recipe's room kinds and its storey index in the initial state of a plan.
pub fn configure_level(state: &mut SharedState, kinds: KindTable, storey: u32) {
    let requirements = &mut state.get_value_or_default::<LevelState>().requirements;
    requirements.kinds = Arc::new(kinds);
    requirements.storey = storey;
}

/// Calls `compile` with the level's state, for a step of this crate.
pub(crate) fn compile_layout_step(
    context: &mut CompileContext,
    compile: impl FnOnce(&mut CompileContext, &mut LevelState) -> Result<(), CompileError>,
) -> Result<(), CompileError> {
    if context.get_scale() > 1 {
        let expected = "1, because rooms, corridors and entities are placed on cells";
        return Err(CompileError::new_invalid_parameter("scale", context.get_scale(), expected));
    }
    context.with_state(|context, level: &mut LevelState| {
        level.is_layout_step = true;
        compile(context, level)
    })
}

/// Returns whether a layout is declared, and either its corridors are not yet carved or it has templates that later
/// steps must preserve.
pub fn is_layout_in_progress(context: &mut CompileContext) -> bool {
    let level = context.get_state::<LevelState>();
    level.grid.is_some() && (level.progress != LayoutProgress::Carved || level.requirements.has_templates)
}

/// Returns whether a step of the plan places rooms.
pub fn has_rooms(plan: &Plan) -> bool {
    plan.state.get_value::<LevelState>().is_some_and(|level| level.requirements.has_rooms)
}

/// Returns the rectangle that must contain the stairs of `plan`, or `None` if it has no stairs.
pub fn get_stair_area(plan: &Plan) -> Option<Rect> {
    plan.state.get_value::<LevelState>()?.stair_area
}

/// Returns whether a stage of the plan modifies or draws a layout.
pub fn uses_layout(plan: &Plan, stage: &Stage) -> bool {
    plan.state
        .get_value::<LevelState>()
        .and_then(|level| level.grid)
        .is_some_and(|grid| stage.uses_data(grid.data))
}

impl LevelState {
    /// Declares the layout data for `area`, and registers the hooks that run before and after each later step.
    pub fn declare_grid(
        &mut self,
        context: &mut CompileContext,
        area: Rect,
        sectors: Option<SectorGrid>,
    ) -> LayoutGrid {
        context.add_hooks(&finish::LevelHooks);
        let data = context.declare_data(sectors.map_or(Partition::Whole, Partition::Sectors));
        *self.grid.insert(LayoutGrid { area, sectors, data })
    }

    pub fn has_sector_grid(&self) -> bool {
        self.grid.is_some_and(|grid| grid.sectors.is_some())
    }

    /// Returns the sectors of the level, if it has more than one.
    pub fn get_multi_sector_grid(&self) -> Option<SectorGrid> {
        self.grid?.sectors.filter(|sectors| !sectors.has_single_sector())
    }

    fn require_grid(&self) -> Result<LayoutGrid, CompileError> {
        self.grid.ok_or_else(|| "the step requires a layout; add `bsp` or `rooms` before it".into())
    }

    /// Adds `pass`, which runs on the layout of each sector and can read `halo` cells around the sector.
    pub fn add_pass(
        &mut self,
        context: &mut CompileContext,
        mut phase: PassPhase,
        halo: u32,
        pass: impl Fn(LayoutContext<'_>) -> OpResult + Send + Sync + 'static,
    ) -> Result<(), CompileError> {
        let grid = self.require_grid()?;
        let previous_phase =
            self.passes.last().filter(|_| context.is_latest_op_pass(grid.data)).map(|pass| pass.1);
        // A `Populate` pass that reads no other sector becomes a `Build` pass, so it is retried with the rooms.
        if (previous_phase, phase) == (Some(PassPhase::Build), PassPhase::Populate)
            && (halo == 0 || grid.sectors.is_none())
        {
            phase = PassPhase::Build;
        }
        let (is_first, bounds, storey) =
            (self.passes.is_empty(), context.get_bounds(), self.requirements.storey);
        let op = context.add_pass(grid.data, halo, move |op, layout| {
            if is_first {
                let square = if grid.sectors.is_some() { op.area } else { grid.area };
                layout.reset_for_sector(
                    square,
                    grid.area,
                    FeatureIdMapper::new(op.get_sector(), bounds, storey),
                );
            }
            layout.seed = op.get_shared_sector_seed();
            let (seed, root_seed) = (op.get_sector_seed(), op.get_root_seed());
            memory::with_headroom(layout.rooms.len() as u64 * PASS_BYTES_PER_ROOM, || {
                pass(LayoutContext { canvas: op.canvas, layout, seed, world_seed: op.seed, root_seed })
            })
        });
        if phase != PassPhase::Describe {
            op.set_retry_policy(RetryPolicy::ReseedThenRelax);
            if previous_phase == Some(phase) {
                op.fuse_with_previous();
            }
        }
        self.passes.extend(context.get_latest_pass(grid.data).map(|pass| (pass, phase)));
        Ok(())
    }

    /// Adds an op that draws the layout of each sector, up to `halo` cells beyond the sector.
    pub fn add_draw_op(
        &self,
        context: &mut CompileContext,
        halo: u32,
        draw: impl Fn(&mut Canvas, &Layout) + Send + Sync + 'static,
    ) -> Result<(), CompileError> {
        let data = self.require_grid()?.data;
        let layouts = context.read_data(data, 0)?;
        context.add_op(data.get_partition().to_reach(halo), move |op| {
            for layout in op.iter_data(layouts) {
                draw(op.canvas, layout);
            }
            Ok(())
        });
        Ok(())
    }

    /// Returns the first cached pass output of `plan` whose layout contains the extracted links.
    fn find_links_pass(&self, plan: &Plan) -> Option<PassResult<Layout>> {
        self.links_pass.or(self.passes.last().map(|pass| pass.0)).map(|pass| plan.find_fused_result(pass))
    }
}
