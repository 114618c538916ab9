//! Tests of steps that are defined outside the library, with only its public API.

use std::fs;
use std::path::PathBuf;
use std::sync::atomic::{AtomicI64, Ordering};

use delvegen::extend::*;
use delvegen::live::{LiveWorld, Options};
use delvegen::store::{Bake, WorldFile};
use delvegen::{
    BitPlane, CellMismatch, Error, FLOOR, Generator, InvarianceError, LayerValue, MemoryAssets, Point,
    Recipe, Rect, Size, StepRegistry, build_schema, build_step_reference, check_invariance,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::common::*;

const WINDOW: Rect = Rect { x0: -70, y0: -50, x1: 90, y1: 60 };
const WORLD: &str = "step = [{ op = 'squares' }, { op = 'shift' }]";

parameters! {
    /// Sets every nth column.
    Stripes {
        /// The distance between set columns.
        #[schemars(range(min = 2, max = 16))]
        period: u32 = 4,
    }
}

impl StepDefinition for Stripes {
    const OP: &'static str = "stripes";

    fn compile_step(&self, context: &mut CompileContext) -> Result<(), CompileError> {
        let (floor, period) = (context.write_plane(FLOOR)?, i64::from(self.period));
        context.add_op(Reach::Cell, move |op| {
            for Point { x, y } in op.area.iter_points() {
                op.canvas.get_plane_mut(floor).set(x, y, x % period == 0);
            }
            Ok(())
        });
        Ok(())
    }
}

parameters! {
    /// Moves the floor three cells to the left.
    Shift {
        /// The declared reach, which is correct from 3.
        reach: u32 = 3,
    }
}

impl StepDefinition for Shift {
    const OP: &'static str = "shift";

    fn compile_step(&self, context: &mut CompileContext) -> Result<(), CompileError> {
        let floor = context.edit_plane(FLOOR)?;
        context.add_op(Reach::Local(self.reach.into()), move |op| {
            let input = op.canvas.get_plane(floor).clone();
            for Point { x, y } in op.area.iter_points() {
                op.canvas.get_plane_mut(floor).set(x, y, input.get(x + 3, y));
            }
            Ok(())
        });
        Ok(())
    }
}

parameters! {
    /// Writes a square of 13x13 cells around one random cell of each sector.
    Squares {
        /// Whether the op reads the adjacent sectors without declaring them.
        omits_radius: bool = false,
    }
}

#[derive(Clone, Default)]
struct Center(Option<Point>);

impl SectorData for Center {}

impl StepDefinition for Squares {
    const OP: &'static str = "squares";

    fn compile_step(&self, context: &mut CompileContext) -> Result<(), CompileError> {
        let grid = SectorGrid::new(context.get_bounds(), 16)?;
        let centers = context.declare_data::<Center>(Partition::Sectors(grid));
        context.add_pass(centers, 0, |op, center| {
            center.0 = Some(op.get_sector_seed().to_stream().sample_cell(op.area));
            Ok(())
        });
        let omits_radius = self.omits_radius;
        let input = context.read_data(centers, if omits_radius { 0 } else { 1 })?;
        let floor = context.write_plane(FLOOR)?;
        context.add_op(Reach::Sector(grid), move |mut op| {
            if omits_radius {
                op.area = op.area.with_margin(6);
            }
            for center in op.iter_data(input).filter_map(|center| center.0) {
                for Point { x, y } in Rect::from(center).with_margin(6).iter_points() {
                    op.canvas.get_plane_mut(floor).set(x, y, true);
                }
            }
            Ok(())
        });
        Ok(())
    }
}

/// Its variants are partly documented, which changes the schema that is derived for them.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Fault {
    /// The random stream is seeded with the origin of the op's area.
    AreaSeed,
    Counter,
    PartialWrite,
    NoOp,
}

parameters! {
    /// Writes the field `height` incorrectly.
    Faulty {
        /// The fault.
        fault: Fault = Fault::AreaSeed,
    }
}

impl StepDefinition for Faulty {
    const OP: &'static str = "faulty";

    fn compile_step(&self, context: &mut CompileContext) -> Result<(), CompileError> {
        let (height, fault, counter) = (context.write_field("height")?, self.fault, AtomicI64::new(0));
        if fault == Fault::NoOp {
            return Ok(());
        }
        context.add_op(Reach::Cell, move |op| {
            for Point { x, y } in op.area.iter_points() {
                let index = match fault {
                    Fault::AreaSeed => op.area.x0,
                    Fault::Counter => counter.fetch_add(1, Ordering::Relaxed),
                    _ if x % 5 == 0 => continue,
                    _ => 0,
                };
                op.canvas.get_field_mut(height).set_value(x, y, (op.seed.mix_index(index).0 % 1000) as f32);
            }
            Ok(())
        });
        Ok(())
    }
}

parameters! {
    /// Declares the floor as its output, and writes none of its cells.
    Unwritten {}
}

impl StepDefinition for Unwritten {
    const OP: &'static str = "unwritten";

    fn compile_step(&self, context: &mut CompileContext) -> Result<(), CompileError> {
        context.write_plane(FLOOR)?;
        context.add_op(Reach::Local(0), |_| Ok(()));
        Ok(())
    }
}

/// Sets a range of rows or columns.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Band {
    axis: Axis,
    /// The indices to set.
    extent: IndexRange,
    gap: Option<i64>,
    second_axis: Option<Axis>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Axis {
    Rows,
    Columns,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct IndexRange {
    start: i64,
    #[schemars(range(min = 1, max = 9))]
    length: i64,
}

impl StepDefinition for Band {
    const OP: &'static str = "band";

    fn compile_step(&self, context: &mut CompileContext) -> Result<(), CompileError> {
        let indices = self.extent.start..self.extent.start.saturating_add(self.extent.length);
        if let Some(gap) = self.gap.filter(|gap| !indices.contains(gap)) {
            return Err(CompileError::new_invalid_parameter("gap", gap, "an index within `extent`"));
        }
        let (floor, Self { axis, second_axis, gap, .. }) = (context.write_plane(FLOOR)?, self.clone());
        context.add_op(Reach::Cell, move |op| {
            for Point { x, y } in op.area.iter_points() {
                let get_index = |axis| if axis == Axis::Rows { y } else { x };
                let mut cell_indices = [axis].into_iter().chain(second_axis).map(get_index);
                let is_set = cell_indices.any(|index| indices.contains(&index) && Some(index) != gap);
                op.canvas.get_plane_mut(floor).set(x, y, is_set);
            }
            Ok(())
        });
        Ok(())
    }
}

parameters! {
    /// Repeats an asset over the world.
    Repeat {
        /// The path of the asset.
        path: PathBuf = PathBuf::new(),
    }
}

impl Repeat {
    fn to_request(&self) -> AssetRequest {
        AssetRequest { path: self.path.clone(), ..AssetRequest::default() }
    }
}

impl StepDefinition for Repeat {
    const OP: &'static str = "repeat";

    fn declare_shared_state(&self, _step_id: &str, state: &mut SharedState) {
        declare_asset(state, self.to_request());
    }

    fn compile_step(&self, context: &mut CompileContext) -> Result<(), CompileError> {
        let Asset::Plane(pattern) = load_asset(context, &self.to_request())? else { unreachable!() };
        let (floor, [width, height]) = (context.write_plane(FLOOR)?, pattern.rect().get_size());
        context.add_op(Reach::Cell, move |op| {
            for Point { x, y } in op.area.iter_points() {
                op.canvas.get_plane_mut(floor).set(
                    x,
                    y,
                    pattern.get(x.rem_euclid(width), y.rem_euclid(height)),
                );
            }
            Ok(())
        });
        Ok(())
    }
}

parameters! {
    /// Sets one random cell of each sector, and fails unless its `x` is a multiple of 4.
    AlignedCell {
        /// Whether a failed sector is retried.
        is_retried: bool = true,
        /// Whether every attempt fails.
        always_fails: bool = false,
    }
}

impl StepDefinition for AlignedCell {
    const OP: &'static str = "aligned_cell";

    fn compile_step(&self, context: &mut CompileContext) -> Result<(), CompileError> {
        let grid = SectorGrid::new(context.get_bounds(), 16)?;
        let (floor, always_fails) = (context.write_plane(FLOOR)?, self.always_fails);
        let step_id = context.get_step_id().to_owned();
        let op = context.add_op(Reach::Sector(grid), move |op| {
            let Point { x, y } = op.get_sector_seed().to_stream().sample_cell(op.area);
            op.canvas.get_plane_mut(floor).set(x, y, true);
            if always_fails || x % 4 != 0 {
                return Err(ConstraintViolation::new(&step_id, "alignment", format!("x = {x} is rejected")));
            }
            Ok(())
        });
        op.set_retry_policy(if self.is_retried { RetryPolicy::Reseed } else { RetryPolicy::Never });
        Ok(())
    }
}

fn create_registry() -> StepRegistry {
    let register_steps = || {
        let registry =
            StepRegistry::new().with_step::<Stripes>()?.with_step::<Shift>()?.with_step::<Squares>()?;
        let registry = registry.with_step::<Faulty>()?.with_step::<Unwritten>()?.with_step::<Band>()?;
        registry.with_step::<Repeat>()?.with_step::<AlignedCell>()
    };
    register_steps().unwrap()
}

fn parse_recipe(text: &str) -> delvegen::Result<Recipe> {
    Recipe::parse_with_registry(text, &create_registry())
}

fn plan_recipe(text: &str) -> delvegen::Result<Generator> {
    Generator::new(&parse_recipe(text)?)
}

fn render_floor(recipe: &Recipe) -> BitPlane {
    Generator::new(recipe).unwrap().window(1, WINDOW).unwrap().floor().unwrap().clone()
}

#[track_caller]
fn assert_floor(recipe: &Recipe, is_set: impl FnMut(i64, i64) -> bool) {
    assert_eq!(render_floor(recipe), BitPlane::from_fn(WINDOW, is_set).unwrap());
}

#[track_caller]
fn assert_error_contains<T>(result: delvegen::Result<T>, fragments: &[&str]) {
    let message = result.err().expect("expected an error").to_string();
    assert!(fragments.iter().all(|fragment| message.contains(fragment)), "{message}\nexpected {fragments:?}");
}

fn get_foreground_options() -> Options {
    Options { background: false, ..Options::default() }
}

fn find_mismatch(text: &str) -> CellMismatch {
    match check_invariance(&plan_recipe(text).unwrap(), 1, WINDOW) {
        Err(InvarianceError::CellMismatch(mismatch)) => *mismatch,
        other => panic!("{text}: expected a cell mismatch, but the result is {other:?}"),
    }
}

#[test]
fn toml_errors_have_line_and_suggestion() {
    assert_error_contains(parse_recipe("[[step]]\nop = 'strips'"), &["line 2", "did you mean `stripes`"]);
    assert_error_contains(
        parse_recipe("[[step]]\nop = 'stripes'\nperiud = 3"),
        &["line 3", "did you mean `period`"],
    );
    assert_error_contains(
        parse_recipe("[[step]]\nop = 'stripes'\n\nperiod = 17"),
        &["line 4", "2 to 16", "17"],
    );
    assert_error_contains("step = [{ op = 'stripes' }]".parse::<Recipe>(), &["unknown op", "stripes"]);
}

#[test]
fn overrides_and_tiers_change_parameters_within_their_range() {
    let mut recipe =
        parse_recipe("step = [{ op = 'stripes' }]\ntier = [{ from = 2, stripes.period = 7 }]").unwrap();
    assert_floor(&recipe.clone().at_level(1).unwrap(), |x, _| x % 4 == 0);
    assert_floor(&recipe.clone().at_level(2).unwrap(), |x, _| x % 7 == 0);
    recipe.set("stripes.period=5").unwrap();
    assert_floor(&recipe, |x, _| x % 5 == 0);
    assert_error_contains(recipe.set("stripes.period=1"), &["`period`", "2 to 16"]);
    assert_error_contains(
        Generator::new(&Recipe::new(Size::ENDLESS).step(Stripes { period: 0 })),
        &["2 to 16"],
    );
}

#[test]
fn schema_and_reference_describe_custom_steps() {
    let schema = build_schema(&create_registry());
    let steps = schema["properties"]["step"]["items"]["oneOf"].as_array().unwrap();
    let find_step = |op: &str| steps.iter().find(|step| step["title"] == op).unwrap();
    assert_eq!(find_step("stripes")["properties"]["period"]["maximum"], 16);
    assert_eq!(find_step("band")["required"], json!(["op", "axis", "extent"]));
    let reference = build_step_reference(&create_registry());
    for expected in ["## `stripes`\n\nSets every nth column.", "| `period` | `4` |", "one of rows, columns"] {
        assert!(reference.contains(expected), "{expected}");
    }
    assert!(!build_step_reference(&StepRegistry::new()).contains("stripes"));
}

#[test]
fn mask_confines_cell_local_and_sector_steps() {
    let prefix = "{ op = 'fill', id = 'zone', into = 'zone' }, { op = 'fill' }";
    let before = plan_recipe(&format!("keep = ['floor', 'zone']\nstep = [{prefix}]")).unwrap();
    let before = before.window(1, WINDOW).unwrap();
    for op in ["stripes", "shift", "squares"] {
        let unmasked = render_floor(&parse_recipe(&format!("step = [{prefix}, {{ op = '{op}' }}]")).unwrap());
        let masked = parse_recipe(&format!("step = [{prefix}, {{ op = '{op}', mask = 'zone' }}]")).unwrap();
        assert_floor(&masked, |x, y| {
            if before.plane("zone").unwrap().get(x, y) {
                unmasked.get(x, y)
            } else {
                before.floor().unwrap().get(x, y)
            }
        });
    }
}

#[test]
fn derived_parameters_may_be_required_optional_enumerated_or_nested() {
    let parse_band = |parameters: &str| parse_recipe(&format!("step = [{{ op = 'band', {parameters} }}]"));
    let mut recipe = parse_band("axis = 'rows', extent = { start = 2, length = 3 }").unwrap();
    assert_floor(&recipe, |_, y| [2, 3, 4].contains(&y));
    assert_error_contains(recipe.set("band.extent.length=10"), &["`length`", "1 to 9"]);
    assert_error_contains(recipe.set("band.extent.lenght=2"), &["did you mean `length`"]);
    assert_error_contains(recipe.set("band.axis=colums"), &["did you mean `columns`"]);
    assert_error_contains(recipe.set("band.second_axis=colums"), &["did you mean `columns`"]);
    assert_floor(&parse_recipe(&recipe.to_toml().unwrap()).unwrap(), |_, y| [2, 3, 4].contains(&y));
    for assignment in ["band.extent.length=4", "band.gap=3", "band.second_axis=columns"] {
        recipe.set(assignment).unwrap();
    }
    assert_floor(&parse_recipe(&recipe.to_toml().unwrap()).unwrap(), |x, y| {
        [2, 4, 5].contains(&x) || [2, 4, 5].contains(&y)
    });
    recipe.set("band.gap=40").unwrap();
    assert_error_contains(Generator::new(&recipe), &["step `band`", "gap", "40", "within `extent`"]);
    assert_error_contains(parse_band("axis = 'rows'"), &["step `band`", "missing", "`extent`"]);
}

/// A plane's rows end in padding bits, which `BitPlane::set` does not write.
#[test]
fn writing_cell_by_cell_leaves_no_stale_padding() {
    let generator = plan_recipe("step = [{ op = 'stripes' }]").unwrap();
    for width in [1, 64, 70] {
        with_scratch(|canvas: &mut Canvas| {
            *canvas.get_plane_mut(PlaneId(0)) =
                BitPlane::from_fn(Rect::new(0, 0, 500, 50), |_, _| true).unwrap();
        });
        let map = generator.window(1, Rect::new(0, 0, width, 10)).unwrap();
        assert_eq!(map.floor().unwrap().count(), width.div_ceil(4) * 10);
    }
}

#[test]
fn cells_are_independent_of_thread_count() {
    let generator = plan_recipe(WORLD).unwrap();
    let maps = [1, 4].map(|thread_count| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(thread_count).build().unwrap();
        pool.install(|| generator.window(1, Rect::new(-4090, -60, 4300, 140)).unwrap())
    });
    assert!(maps[0] == maps[1]);
    let unshifted = generator.create_frame(0, None).unwrap().unwrap().generator;
    let unshifted = unshifted.window(1, WINDOW.with_margin(3)).unwrap();
    let expected = BitPlane::from_fn(WINDOW, |x, y| unshifted.floor().unwrap().get(x + 3, y)).unwrap();
    assert!((1..WINDOW.count_cells()).contains(&expected.count()));
    assert_eq!(maps[1].floor().unwrap().crop_to_rect(WINDOW).unwrap(), expected);
}

#[test]
fn bake_is_readable_without_the_registry() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("world.dlv");
    let generator = plan_recipe(WORLD).unwrap();
    Bake::new(&generator, 1).with_window(WINDOW).run(&path).unwrap();
    assert!(
        WorldFile::open(&path).unwrap().load_window(WINDOW).unwrap() == generator.window(1, WINDOW).unwrap()
    );
}

#[test]
fn save_reopens_with_the_registry_and_otherwise_names_missing_steps() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("game.dls");
    let recipe = parse_recipe(WORLD).unwrap();
    let mut expected = render_floor(&recipe);
    let mut world = LiveWorld::new(&recipe, 1, get_foreground_options()).unwrap();
    assert_eq!(world.floor(WINDOW).unwrap(), expected);
    let wall = WINDOW.iter_points().find(|cell| !expected.get(cell.x, cell.y)).unwrap();
    world.dig(wall).unwrap();
    expected.set(wall.x, wall.y, true);
    world.save(&path).unwrap();

    let open_save = |registry| LiveWorld::open_save_with_registry(&path, get_foreground_options(), &registry);
    assert_eq!(open_save(create_registry()).unwrap().floor(WINDOW).unwrap(), expected);
    for (registry, expected_ops) in [
        (StepRegistry::new(), vec!["shift", "squares"]),
        (StepRegistry::new().with_step::<Shift>().unwrap(), vec!["squares"]),
    ] {
        let Err(Error::MissingSteps { mut ops, .. }) = open_save(registry) else {
            panic!("expected `MissingSteps`")
        };
        ops.sort();
        assert_eq!(ops, expected_ops);
    }
}

#[test]
fn asset_is_loaded_from_memory_or_file_and_stored_in_saves() {
    let text = "step = [{ op = 'repeat', path = 'pattern.txt' }]";
    let is_floor = |x: i64, y: i64| x.rem_euclid(3) == y.rem_euclid(2);
    let assets = MemoryAssets::new().with_asset("pattern.txt", parse_plane(".## #.#"));
    assert_floor(&parse_recipe(text).unwrap().with_asset_loader(assets), is_floor);

    let directory = tempfile::tempdir().unwrap();
    let (recipe_path, asset_path) = (directory.path().join("a.toml"), directory.path().join("pattern.txt"));
    fs::write(&recipe_path, text).unwrap();
    fs::write(&asset_path, ".##\n#.#\n").unwrap();
    let recipe = Recipe::open_with_registry(&recipe_path, &create_registry()).unwrap();
    let bytes = LiveWorld::new(&recipe, 1, get_foreground_options()).unwrap().snapshot().to_bytes().unwrap();
    fs::remove_file(&asset_path).unwrap();
    assert_error_contains(Generator::new(&recipe), &["step `repeat`", "pattern.txt"]);
    let mut world =
        LiveWorld::open_bytes_with_registry(&bytes, get_foreground_options(), &create_registry()).unwrap();
    assert_eq!(world.floor(WINDOW).unwrap(), BitPlane::from_fn(WINDOW, is_floor).unwrap());
}

#[test]
fn failed_sectors_follow_the_retry_policy() {
    let render_map = |parameters: &str| {
        plan_recipe(&format!("step = [{{ op = 'aligned_cell', {parameters} }}]"))?
            .window(1, Rect::new(0, 0, 80, 80))
    };
    let map = render_map("is_retried = true").unwrap();
    // A failed attempt sets a cell too, which must not remain.
    assert_eq!(map.floor().unwrap().count(), 25);
    assert!(map.floor().unwrap().cells().all(|cell| cell.x % 4 == 0));
    let Err(Error::OpFailed(failure)) = render_map("is_retried = false") else {
        panic!("expected `OpFailed`")
    };
    assert_eq!(failure.step_id, "aligned_cell");
    let Err(Error::ConstraintViolated(failure)) = render_map("always_fails = true") else {
        panic!("expected `ConstraintViolated`")
    };
    assert_eq!(failure.violation.rule, "aligned_cell.alignment");
    assert!(failure.attempt_count > 1);
}

#[test]
fn invalid_definitions_are_rejected() {
    macro_rules! implement_empty_step {
        ($name:ident, $op:literal) => {
            impl StepDefinition for $name {
                const OP: &'static str = $op;

                fn compile_step(&self, _: &mut CompileContext) -> Result<(), CompileError> {
                    Ok(())
                }
            }
        };
    }
    parameters! { SecondFill {} }
    parameters! { InvalidName {} }
    parameters! { ReservedParameter { mask: bool = false, } }
    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
    struct UnitStruct;
    implement_empty_step!(SecondFill, "fill");
    implement_empty_step!(InvalidName, "a.b");
    implement_empty_step!(ReservedParameter, "reserved");
    implement_empty_step!(UnitStruct, "unit");

    assert_error_contains(create_registry().with_step::<Stripes>(), &["stripes", "not registered yet"]);
    assert_error_contains(StepRegistry::new().with_step::<SecondFill>(), &["fill", "not registered yet"]);
    assert_error_contains(StepRegistry::new().with_step::<InvalidName>(), &["a.b", "ASCII letters"]);
    assert_error_contains(StepRegistry::new().with_step::<ReservedParameter>(), &["\"mask\""]);
    assert_error_contains(StepRegistry::new().with_step::<UnitStruct>(), &["unit", "named fields"]);
    assert_error_contains(
        Generator::new(&Recipe::new(Size::ENDLESS).step(SecondFill {})),
        &["no other step has"],
    );
    assert_error_contains(
        plan_recipe("step = [{ op = 'faulty', fault = 'no_op' }]"),
        &["`height`", "no op writes it"],
    );
}

#[test]
fn invariance_check_accepts_correct_steps() {
    for text in [WORLD, "size = [50, 40]\nstep = [{ op = 'stripes' }, { op = 'shift' }, { op = 'connect' }]"]
    {
        check_invariance(&plan_recipe(text).unwrap(), 1, WINDOW).unwrap();
    }
}

#[test]
fn invariance_check_rejects_window_outside_the_world() {
    let result = check_invariance(&create_generator("cave", &[]), 1, Rect::new(-99, 0, 9, 9));
    assert!(matches!(result, Err(InvarianceError::Render(Error::Argument(_)))), "{result:?}");
}

#[test]
fn invariance_check_reports_insufficient_reach() {
    // `connect` always requests the same rectangles, so the finished map alone would not show the fault.
    let steps = "{ op = 'fill', wall = 0 }, { op = 'shift', reach = 2 }, { op = 'connect', sector = 64 }";
    let mismatch = find_mismatch(&format!("step = [{steps}]"));
    assert_eq!((mismatch.step_id.as_deref(), &*mismatch.layer), (Some("shift"), FLOOR));
    // Only the last column reads beyond a margin of 2 cells.
    let Point { x, y } = mismatch.position;
    assert_eq!((x, y), (mismatch.subwindow.x1 - 1, mismatch.subwindow.y0));
    assert_eq!((mismatch.expected, mismatch.actual), (LayerValue::Plane(true), LayerValue::Plane(false)));
    let expected = format!(
        "after step `shift`, the layer `floor` at x = {x}, y = {y} is set in the whole window, but clear"
    );
    assert!(mismatch.to_string().starts_with(&expected), "{mismatch}");
}

#[test]
fn invariance_check_reports_faults_in_layers_that_are_not_kept() {
    for fault in ["area_seed", "counter", "partial_write"] {
        let mismatch =
            find_mismatch(&format!("step = [{{ op = 'faulty', fault = '{fault}' }}, {{ op = 'fill' }}]"));
        assert_eq!((mismatch.step_id.as_deref(), &*mismatch.layer), (Some("faulty"), "height"), "{fault}");
        assert!(fault != "partial_write" || mismatch.position.x % 5 == 0, "{mismatch}");
    }
}

#[test]
fn invariance_check_reports_unwritten_plane_and_undeclared_data_radius() {
    assert_eq!(find_mismatch("step = [{ op = 'unwritten' }]").step_id.unwrap(), "unwritten");
    assert_eq!(find_mismatch("step = [{ op = 'squares', omits_radius = true }]").step_id.unwrap(), "squares");
}

#[cfg(feature = "cli")]
mod command {
    use std::path::Path;
    use std::process::{Command, Output};

    use delvegen::cli::run_command_with_registry;
    use delvegen::formats::read_floor;

    use super::*;

    /// Splits `command_line` into arguments, and replaces the prefix `@` with `directory`.
    fn split_arguments(directory: &Path, command_line: &str) -> Vec<PathBuf> {
        let resolve = |word: &str| word.strip_prefix('@').map_or(word.into(), |name| directory.join(name));
        command_line.split(' ').map(resolve).collect()
    }

    fn run_custom_command(directory: &Path, command_line: &str) {
        let arguments = split_arguments(directory, &format!("custom {command_line}"));
        assert_eq!(run_command_with_registry(arguments, &create_registry()), 0, "{command_line}");
    }

    fn run_stock_command(directory: &Path, command_line: &str) -> Output {
        Command::new(env!("CARGO_BIN_EXE_delvegen"))
            .args(split_arguments(directory, command_line))
            .output()
            .unwrap()
    }

    #[test]
    fn subcommands_use_the_registry() {
        let directory = tempfile::tempdir().unwrap();
        let directory = directory.path();
        let text = "size = [40, 20]\nstep = [{ op = 'stripes' }]";
        fs::write(directory.join("a.toml"), text).unwrap();
        fs::write(directory.join("b.toml"), "step = [{ op = 'load', path = 'a.dls' }]").unwrap();
        let world = LiveWorld::new(&parse_recipe(text).unwrap(), 1, get_foreground_options()).unwrap();
        world.save(directory.join("a.dls")).unwrap();
        for command_line in [
            "generate @a.toml --seed 1 --set stripes.period=5 -o @set.txt -o @set.dlv",
            "generate @b.toml --seed 1 -o @loaded.txt",
            "bake @a.toml --seed 1 --shard 0/1 -o @shard.dlv",
            "merge @shard.dlv -o @merged.dlv",
            "batch @a.toml --seed 1 --count 2 -o @batch.npy",
            "sheet @a.toml --seed 1 --count 2 -o @sheet.png",
            "bench @a.toml --seconds 0",
            "explain @a.toml",
            "export @a.dls -o @save.txt",
            "check @a.dls",
            "scenarios @a.dls --seed 1 --count 1 -o @a.scen",
            "solve @a.dls @a.scen",
        ] {
            run_custom_command(directory, command_line);
        }
        for (name, period) in
            [("set.txt", 5), ("set.dlv", 5), ("loaded.txt", 4), ("merged.dlv", 4), ("save.txt", 4)]
        {
            let expected = BitPlane::from_fn(Rect::new(0, 0, 40, 20), |x, _| x % period == 0).unwrap();
            assert_eq!(read_floor(directory.join(name)).unwrap(), expected, "{name}");
        }
        let output = run_stock_command(directory, "check @a.dls");
        let message = String::from_utf8(output.stderr).unwrap();
        assert_eq!(output.status.code(), Some(1));
        assert!(message.contains("`stripes`") && message.contains("\nhint: "), "{message}");
    }

    #[test]
    fn stock_command_exports_a_bake_of_custom_steps() {
        let directory = tempfile::tempdir().unwrap();
        let directory = directory.path();
        fs::write(directory.join("a.toml"), "step = [{ op = 'stripes' }]").unwrap();
        run_custom_command(directory, "bake @a.toml --seed 1 --window 0,0,40x20 -o @a.dlv");
        for command_line in ["check @a.dlv", "export @a.dlv -o @a.txt -o @a.png -o @a.json -o @a.tmx"] {
            let output = run_stock_command(directory, command_line);
            assert!(output.status.success(), "{command_line}: {}", String::from_utf8_lossy(&output.stderr));
        }
        let expected = BitPlane::from_fn(Rect::new(0, 0, 40, 20), |x, _| x % 4 == 0).unwrap();
        assert_eq!(read_floor(directory.join("a.txt")).unwrap(), expected);
    }
}
