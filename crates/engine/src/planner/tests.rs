use delvegen_core::{FLOOR, Rect};

use crate::test_steps::{CompileFunction, create_plan, create_schedule};
use crate::{
    CompileContext, CompileError, ConnectivityEffect, DataId, Partition, Reach, RetryPolicy, SectorData,
    SectorGrid,
};

#[derive(Clone, Default)]
struct EmptyData;

impl SectorData for EmptyData {}

fn write_floor(context: &mut CompileContext) -> Result<(), CompileError> {
    context.write_plane(FLOOR)?;
    context.add_op(Reach::Local(0), |_| Ok(()));
    Ok(())
}

fn edit_floor<const REACH: i64>(context: &mut CompileContext) -> Result<(), CompileError> {
    context.edit_plane(FLOOR)?;
    context.add_op(Reach::Local(REACH), |_| Ok(()));
    Ok(())
}

fn connect_floor(context: &mut CompileContext) -> Result<(), CompileError> {
    context.set_connectivity_effect(ConnectivityEffect::Connects);
    context.edit_plane(FLOOR)?;
    let grid = SectorGrid::new(context.get_bounds(), 64)?.with_halo(4);
    context.add_op(Reach::Sector(grid), |_| Ok(()));
    Ok(())
}

fn write_height(context: &mut CompileContext) -> Result<(), CompileError> {
    context.write_field("height")?;
    context.add_op(Reach::Cell, |_| Ok(()));
    Ok(())
}

fn threshold_height(context: &mut CompileContext) -> Result<(), CompileError> {
    context.read_field("height")?;
    context.write_plane(FLOOR)?;
    context.add_op(Reach::Cell, |_| Ok(()));
    Ok(())
}

fn add_fusable_pass(context: &mut CompileContext) -> Result<(), CompileError> {
    let grid = SectorGrid::new(context.get_bounds(), 32)?;
    let data = match *context.get_state::<Option<DataId<EmptyData>>>() {
        Some(data) => data,
        None => context.declare_data(Partition::Sectors(grid)),
    };
    *context.get_state() = Some(data);
    context.add_pass(data, 0, |_, _| Ok(())).set_retry_policy(RetryPolicy::Reseed).fuse_with_previous();
    Ok(())
}

fn get_error_message(functions: &[CompileFunction]) -> String {
    create_plan(Rect::ENDLESS, functions)
        .err()
        .expect("expected `create_plan` to return an error")
        .to_string()
}

#[test]
fn margins_are_the_sum_of_the_later_reaches() {
    let plan = create_plan(Rect::ENDLESS, &[write_floor, edit_floor::<3>, edit_floor::<4>]).unwrap();
    let program = create_schedule(&plan, FLOOR).program;
    assert_eq!(program.iter_stages().map(|entry| entry.margin).collect::<Vec<_>>(), [7, 4, 0]);
    assert_eq!(program.margin, 7);
}

#[test]
fn a_sector_stage_ends_the_program_and_has_its_own_input() {
    let plan = create_plan(Rect::ENDLESS, &[write_floor, edit_floor::<3>, connect_floor]).unwrap();
    let schedule = create_schedule(&plan, FLOOR);
    assert_eq!(
        schedule.program.iter_stages().map(|entry| (entry.stage, entry.margin)).collect::<Vec<_>>(),
        [(2, 0)]
    );
    assert_eq!(plan.stages[2].input.margin, 3);
    assert!(plan.is_connected && (0..3).all(|index| schedule.is_stage_required(index)));
}

#[test]
fn stages_not_required_by_an_output_are_skipped() {
    let plan = create_plan(Rect::ENDLESS, &[write_floor, write_height, write_floor]).unwrap();
    let schedule = create_schedule(&plan, FLOOR);
    assert_eq!([0, 1, 2].map(|index| schedule.is_stage_required(index)), [false, false, true]);
}

#[test]
fn a_field_is_transient_unless_it_is_an_output() {
    let plan = create_plan(Rect::ENDLESS, &[write_height, threshold_height]).unwrap();
    let [floor, height] = [FLOOR, "height"].map(|layer| create_schedule(&plan, layer).program);
    assert_eq!((floor.groups.len(), floor.transient_fields.len(), floor.persistent_field_count), (1, 1, 0));
    assert_eq!((height.transient_fields.len(), height.persistent_field_count), (0, 1));
}

#[test]
fn only_consecutive_passes_are_fused() {
    let plan =
        create_plan(Rect::ENDLESS, &[add_fusable_pass, add_fusable_pass, write_floor, add_fusable_pass])
            .unwrap();
    assert_eq!(
        plan.stages.iter().map(|stage| stage.is_fused).collect::<Vec<_>>(),
        [true, false, false, false]
    );
    assert_eq!(plan.stages[1].first_fused, 0);
    assert_eq!(plan.stages[3].previous_pass.map(|previous| previous.stage), Some(1));
    assert_eq!(plan.count_executed_stages(Some(1)), 2);
}

#[test]
fn splitting_a_connected_floor_is_rejected() {
    let message = get_error_message(&[write_floor, connect_floor, edit_floor::<1>]);
    assert!(
        message.starts_with("step `step2`: the step may split the floor that step `step1`"),
        "expected an error that names `step2` and `step1`, got: {message}"
    );
    assert!(
        create_plan(Rect::ENDLESS, &[write_floor, connect_floor, edit_floor::<1>, connect_floor]).is_ok()
    );
}

#[test]
fn read_before_write_error_names_the_writing_step() {
    let message = get_error_message(&[threshold_height, write_floor, write_height]);
    assert!(
        message.contains("reads `height` before step `step2` writes it"),
        "expected an error that names `height` and `step2`, got: {message}"
    );
}

#[test]
fn invalid_op_declarations_are_rejected() {
    let cases: [(CompileFunction, &str); 5] = [
        (edit_floor::<-1>, "`reach` = Local(-1) is invalid"),
        (edit_floor::<{ i64::MAX }>, "exceeds the limit of 8192"),
        (
            |context| {
                context.add_op(Reach::Whole, |_| Ok(()));
                Ok(())
            },
            "`size` is endless",
        ),
        (
            |context| {
                context.add_op(Reach::Cell, |_| Ok(())).set_retry_policy(RetryPolicy::Reseed);
                Ok(())
            },
            "cannot be retried",
        ),
        (
            |context| {
                context.write_field("height")?;
                context.add_op(Reach::Sector(SectorGrid::new(Rect::ENDLESS, 8)?.with_halo(1)), |_| Ok(()));
                Ok(())
            },
            "`merge_mode` = Or is invalid",
        ),
    ];
    for (function, expected) in cases {
        let message = get_error_message(&[write_floor, function]);
        assert!(message.contains(expected), "expected {expected:?} in the error: {message}");
    }
}

#[test]
fn an_op_cannot_read_a_layer_that_it_creates() {
    let result = create_plan(
        Rect::ENDLESS,
        &[|context| {
            context.write_field("height")?;
            context.read_field("height")?;
            context.add_op(Reach::Cell, |_| Ok(()));
            Ok(())
        }],
    );
    assert!(
        result.is_err_and(|error| error
            .to_string()
            .contains("reads the layer `height` before any op writes it"))
    );
}
