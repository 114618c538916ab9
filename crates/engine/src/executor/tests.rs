use delvegen_core::{CancellationToken, FLOOR, Rect, Seed};

use crate::test_steps::{CompileFunction, create_plan, create_schedule, render_layer};
use crate::{
    Cache, CompileContext, CompileError, ConstraintViolation, Error, Executor, MergeMode, Partition, Reach,
    RetryPolicy, Sector, SectorData, SectorGrid,
};

const WINDOW: Rect = Rect { x0: -21, y0: -9, x1: 50, y1: 30 };
const MERGE_MODES: [MergeMode; 3] = [MergeMode::Replace, MergeMode::Min, MergeMode::Max];

fn get_sector_value((column, row): Sector) -> f32 {
    (7 * column + 3 * row).rem_euclid(11) as f32 - 5.0
}

/// Adds an op that sets `height` to `get_sector_value` in each 8x8 sector and its 3-cell halo, and sets those
/// cells to floor if the value is positive.
fn fill_sectors<const MODE: usize>(context: &mut CompileContext) -> Result<(), CompileError> {
    let (height, floor) = (context.write_field("height")?, context.write_plane(FLOOR)?);
    let grid = SectorGrid::new(Rect::ENDLESS, 8)?.with_offset(2, -1).with_halo(3);
    let op = context.add_op(Reach::Sector(grid), move |op| {
        let value = get_sector_value(op.get_sector());
        op.canvas.get_field_mut(height).as_mut_slice().fill(value);
        if value > 0.0 {
            op.canvas.get_plane_mut(floor).invert();
        }
        Ok(())
    });
    op.set_merge_mode(MERGE_MODES[MODE]);
    Ok(())
}

#[test]
fn merge_modes_match_a_per_cell_oracle() {
    let functions: [CompileFunction; 3] = [fill_sectors::<0>, fill_sectors::<1>, fill_sectors::<2>];
    for (mode, function) in MERGE_MODES.into_iter().zip(functions) {
        let plan = create_plan(Rect::ENDLESS, &[function]).unwrap();
        let [height, floor] = ["height", FLOOR].map(|layer| render_layer(&plan, layer, WINDOW).unwrap());
        for cell in WINDOW.iter_points() {
            let get_value = |dx: i64, dy: i64| {
                get_sector_value(((cell.x + dx - 2).div_euclid(8), (cell.y + dy + 1).div_euclid(8)))
            };
            let overlapping = [(-3, -3), (3, -3), (-3, 3), (3, 3)].map(|(dx, dy)| get_value(dx, dy));
            let expected = match mode {
                MergeMode::Min => overlapping.into_iter().fold(f32::MAX, f32::min),
                MergeMode::Max => overlapping.into_iter().fold(f32::MIN, f32::max),
                _ => get_value(0, 0),
            };
            assert_eq!(height.fields[0].get_value(cell.x, cell.y), Some(expected), "{mode:?} at {cell:?}");
            assert_eq!(floor.planes[1].get(cell.x, cell.y), expected > 0.0, "{mode:?} at {cell:?}");
        }
    }
}

#[derive(Clone, Default)]
struct SectorSum(f32);

impl SectorData for SectorSum {}

#[test]
fn data_is_read_within_the_declared_radius_across_grids() {
    let plan = create_plan(
        Rect::ENDLESS,
        &[|context| {
            let data =
                context.declare_data::<SectorSum>(Partition::Sectors(SectorGrid::new(Rect::ENDLESS, 20)?));
            context.add_pass(data, 0, |op, sum| {
                sum.0 += get_sector_value(op.get_sector());
                Ok(())
            });
            // The second pass adds the first-pass values of the 3x3 sector neighbourhood to `sum`.
            let neighbors = context.read_data(data, 1)?;
            context.add_pass(data, 0, move |op, sum| {
                sum.0 += op.iter_data(neighbors).map(|other| other.0).sum::<f32>();
                Ok(())
            });
            let (sums, height) = (context.read_data(data, 0)?, context.write_field("height")?);
            context.add_op(Reach::Sector(SectorGrid::new(Rect::ENDLESS, 5)?), move |op| {
                let total = op.iter_data(sums).map(|sum| sum.0).sum();
                op.canvas.get_field_mut(height).as_mut_slice().fill(total);
                Ok(())
            });
            Ok(())
        }],
    )
    .unwrap();
    let canvas = render_layer(&plan, "height", WINDOW).unwrap();
    for cell in WINDOW.iter_points() {
        let (column, row) = (cell.x.div_euclid(20), cell.y.div_euclid(20));
        let neighbors = Rect::new(column - 1, row - 1, 3, 3)
            .iter_points()
            .map(|sector| get_sector_value((sector.x, sector.y)));
        let expected = get_sector_value((column, row)) + neighbors.sum::<f32>();
        assert_eq!(canvas.fields[0].get_value(cell.x, cell.y), Some(expected), "{cell:?}");
    }
}

/// Adds an op that sets `height` to the sector seed modulo 4, and returns a `ConstraintViolation` if that
/// value is at least `LIMIT`.
fn require_small_seed<const LIMIT: u64, const IS_RETRIED: bool>(
    context: &mut CompileContext,
) -> Result<(), CompileError> {
    let height = context.write_field("height")?;
    let op = context.add_op(Reach::Sector(SectorGrid::new(Rect::ENDLESS, 8)?), move |op| {
        let value = op.get_sector_seed().0 % 4;
        op.canvas.get_field_mut(height).as_mut_slice().fill(value as f32);
        if value < LIMIT { Ok(()) } else { Err(ConstraintViolation::new("step0", "limit", "too large")) }
    });
    op.set_retry_policy(if IS_RETRIED { RetryPolicy::Reseed } else { RetryPolicy::Never });
    Ok(())
}

#[test]
fn a_sector_is_retried_only_if_its_policy_allows() {
    let render_height =
        |function| render_layer(&create_plan(Rect::ENDLESS, &[function]).unwrap(), "height", WINDOW);
    let canvas = render_height(require_small_seed::<1, true>).unwrap();
    assert!(canvas.fields[0].as_slice().iter().all(|&value| value == 0.0));
    assert!(
        matches!(render_height(require_small_seed::<1, false>), Err(Error::OpFailed(error)) if error.step_id == "step0")
    );
    let Err(Error::ConstraintViolated(error)) = render_height(require_small_seed::<0, true>) else {
        panic!("expected `Error::ConstraintViolated` with `LIMIT` = 0")
    };
    assert_eq!((error.violation.rule.as_str(), error.attempt_count), ("step0.limit", 1000));
    assert_eq!(error.sector, Some(Rect::new(-24, -16, 8, 8)), "expected the first sector in row-major order");
}

#[test]
fn local_op_violation_returns_op_failed() {
    let add_failing_op: CompileFunction = |context| {
        context.write_plane(FLOOR)?;
        context.add_op(Reach::Local(0), |_| Err(ConstraintViolation::new("step0", "input", "unreadable")));
        Ok(())
    };
    let plan = create_plan(Rect::ENDLESS, &[add_failing_op]).unwrap();
    for window in [WINDOW, Rect::new(0, 0, 5000, 300)] {
        assert!(matches!(render_layer(&plan, FLOOR, window), Err(Error::OpFailed(_))));
    }
}

#[test]
fn cancellation_aborts_sector_retries() {
    let plan = create_plan(Rect::ENDLESS, &[require_small_seed::<0, true>]).unwrap();
    let token = CancellationToken::new();
    token.cancel();
    let result = token.run_job(|| render_layer(&plan, "height", WINDOW));
    assert!(matches!(result, Err(Error::Core(delvegen_core::Error::Cancelled))));
}

#[test]
fn undeclared_data_is_empty_even_when_it_is_cached() {
    let read_twice: CompileFunction = |context| {
        let grid = SectorGrid::new(Rect::ENDLESS, 20)?;
        let data = context.declare_data::<SectorSum>(Partition::Sectors(grid));
        context.add_pass(data, 0, |_, _| Ok(()));
        let input = context.read_data(data, 1)?;
        for declare_field in [CompileContext::write_field, CompileContext::edit_field] {
            let height = declare_field(context, "height")?;
            context.add_op(Reach::Sector(grid), move |op| {
                let count = op.iter_data(input).count() as f32;
                for value in op.canvas.get_field_mut(height).as_mut_slice() {
                    *value += count;
                }
                Ok(())
            });
        }
        Ok(())
    };
    let canvas = render_layer(&create_plan(Rect::ENDLESS, &[read_twice]).unwrap(), "height", WINDOW).unwrap();
    assert!(canvas.fields[0].as_slice().iter().all(|&value| value == 9.0));
}

#[test]
fn a_sector_outside_a_bounded_world_has_empty_layers() {
    let count_floor: CompileFunction = |context| {
        let floor = context.write_plane(FLOOR)?;
        context.add_op(Reach::Cell, move |op| {
            op.canvas.get_plane_mut(floor).fill_rect(op.area);
            Ok(())
        });
        let grid = SectorGrid::new(Rect::ENDLESS, 8)?;
        let data = context.declare_data::<SectorSum>(Partition::Sectors(grid));
        context.read_plane(FLOOR)?;
        context.add_pass(data, 0, move |op, sum| {
            sum.0 = op.canvas.get_plane(floor).count() as f32;
            Ok(())
        });
        let (sums, height) = (context.read_data(data, 1)?, context.write_field("height")?);
        context.add_op(Reach::Sector(grid), move |op| {
            let total = op.iter_data(sums).map(|sum| sum.0).sum();
            op.canvas.get_field_mut(height).as_mut_slice().fill(total);
            Ok(())
        });
        Ok(())
    };
    let bounds = Rect::new(0, 0, 12, 10);
    let canvas = render_layer(&create_plan(bounds, &[count_floor]).unwrap(), "height", bounds).unwrap();
    assert!(canvas.fields[0].as_slice().iter().all(|&value| value == 120.0));
}

#[test]
fn a_failed_op_does_not_select_a_relaxed_plan() {
    fn write_floor<const FAILS: bool>(context: &mut CompileContext) -> Result<(), CompileError> {
        context.write_plane(FLOOR)?;
        context.add_op(Reach::Whole, |_| if FAILS { Err(ConstraintViolation::default()) } else { Ok(()) });
        Ok(())
    }
    let functions: [CompileFunction; 2] = [write_floor::<true>, write_floor::<false>];
    let plans = functions.map(|function| create_plan(Rect::new(0, 0, 8, 8), &[function]).unwrap());
    let schedule = create_schedule(&plans[0], FLOOR);
    let result = Executor::new(&plans, &schedule, &[]).find_attempt(&mut Cache::default(), Seed(1), Seed(1));
    assert!(matches!(result, Err(Error::OpFailed(_))));
}

#[test]
fn plans_with_different_reaches_cannot_share_a_cache() {
    fn write_floor<const RADIUS: i64>(context: &mut CompileContext) -> Result<(), CompileError> {
        context.write_plane(FLOOR)?;
        context.add_op(Reach::Local(RADIUS), |_| Ok(()));
        Ok(())
    }
    let functions: [CompileFunction; 3] = [write_floor::<2>, write_floor::<2>, write_floor::<6>];
    let [plan, same, wider] = functions.map(|function| create_plan(Rect::ENDLESS, &[function]).unwrap());
    assert!(plan.has_same_stages(&same));
    assert!(!plan.has_same_stages(&wider));
}
