//! Limits on a field that are given as a share of the world's cells.
//!
//! One pass samples the field at positions that depend only on the seed and the world's bounds, so the limit is the
//! same in every window.

use delvegen_core::grid::{FieldId, Slot};
use delvegen_engine::{
    CompileContext, CompileError, ConstraintViolation, DataId, OpContext, Partition, PassResult, SectorData,
    SectorGrid,
};

use crate::{Point, Rect, Seed};

/// The number of samples up to which a bounded world is measured completely.
const MAX_EXACT_SAMPLES: u64 = 1 << 20;
/// The number of probes of a larger world, and the side of each in samples.
const PROBE_COUNT: i64 = 256;
const PROBE_SIDE: u64 = 32;
/// The distance between the samples of a pointwise field in a large world. It is prime, so that it resonates with no
/// noise frequency.
const SPARSE_SCALE: u64 = 127;
/// The distance from the origin within which an endless axis is sampled, in samples. It bounds the number of sectors
/// that the probes need.
const ENDLESS_RADIUS: i64 = 1 << 14;

/// The value that a share of a field's cells exceed.
#[derive(Clone, Default)]
pub(super) struct ShareLimit(f32);

impl SectorData for ShareLimit {}

/// Adds a pass that finds the value that about `share` of the cells of the field `name` exceed. No layer may have been
/// declared for the next op.
pub(super) fn add_share_pass(
    context: &mut CompileContext,
    name: &str,
    share: f64,
) -> Result<DataId<ShareLimit>, CompileError> {
    let field_id = context.read_field(name)?;
    let cells = context.get_cell_bounds();
    let scale = if cells.count_cells() > MAX_EXACT_SAMPLES && context.is_pointwise(Slot::Field(field_id)) {
        // The shorter side has at least 256 samples.
        (cells.width().min(cells.height()) / 256).clamp(1, SPARSE_SCALE) as u32
    } else {
        1
    };
    let samples = limit_endless_axes(cells.to_inner_samples(scale.into()));
    // Every cell is in the only sector of this grid.
    let grid = SectorGrid::new(Rect::new(0, 0, 1, 1), 1)?;
    let data = context.declare_data(Partition::Sectors(grid));
    let find_limit = move |mut op: OpContext<'_>, limit: &mut ShareLimit| {
        limit.0 = compute_limit(&mut op, field_id, samples, share)?;
        Ok(())
    };
    context
        .add_pass(data, 0, find_limit)
        .set_probes(scale, (PROBE_COUNT as u64, PROBE_SIDE), move |op| list_probes(samples, op.seed));
    Ok(data)
}

/// Returns the limit that [`add_share_pass`] found.
pub(super) fn get_share_limit(op: &OpContext<'_>, pass: PassResult<ShareLimit>) -> f32 {
    op.iter_data(pass).next().map_or(0.0, |limit| limit.0)
}

fn limit_endless_axes(bounds: Rect) -> Rect {
    let limit_axis = |range: std::ops::Range<i64>| {
        if range.end == Rect::ENDLESS.x1 { -ENDLESS_RADIUS..ENDLESS_RADIUS } else { range }
    };
    Rect::from_ranges(limit_axis(bounds.xs()), limit_axis(bounds.ys()))
}

/// Returns all of `samples` if they are few, and otherwise tiles of them that cover each row and each column about
/// equally often (Latin hypercube sampling).
fn list_probes(samples: Rect, seed: Seed) -> Vec<Rect> {
    if samples.count_cells() <= MAX_EXACT_SAMPLES {
        return vec![samples];
    }
    let mut rows: Vec<i64> = (0..PROBE_COUNT).collect();
    seed.to_stream().shuffle_items(&mut rows);
    let find_tile_start = |index: i64, length: u64| {
        let center = u128::from(length) * (2 * index + 1) as u128 / (2 * PROBE_COUNT) as u128;
        (center as u64 / PROBE_SIDE * PROBE_SIDE) as i64
    };
    let create_probe = |(column, row)| {
        let Point { x, y } = samples
            .get_origin()
            .with_offset(find_tile_start(column, samples.width()), find_tile_start(row, samples.height()));
        Rect::new(x, y, PROBE_SIDE, PROBE_SIDE)
    };
    (0..).zip(rows).map(create_probe).collect()
}

fn compute_limit(
    op: &mut OpContext<'_>,
    field_id: FieldId,
    samples: Rect,
    share: f64,
) -> Result<f32, ConstraintViolation> {
    let mut values = Vec::new();
    for index in 0..list_probes(samples, op.seed).len() {
        op.render_probe(index)?;
        values.extend_from_slice(op.canvas.get_field(field_id).as_slice());
    }
    let count_above = (share * values.len() as f64).round() as usize;
    Ok(match values.len().checked_sub(count_above + 1) {
        _ if share == 0.0 => f32::MAX,
        Some(index) => *values.select_nth_unstable_by(index, f32::total_cmp).1,
        None => f32::MIN,
    })
}
