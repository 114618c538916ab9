//! The stages that some layers depend on, and the margin within which each must be computed.

use std::collections::BTreeSet;

use delvegen_core::Rect;
use delvegen_core::grid::Slot;

use super::Stage;
use crate::contract::{Op, Reach, SectorGrid};

/// The fixed allocations of a cached sector, expressed as a number of cells.
const MIN_SECTOR_MEMORY_CELLS: u64 = 256;

/// A stage that a program runs.
pub(crate) struct ProgramStage {
    pub stage: usize,
    /// The number of samples around the requested rectangle in which its output must be valid.
    pub margin: i64,
    /// If the stage cannot run at the program's scale: the program that computes its outputs at its own scale, from
    /// which they are resampled.
    pub source: Option<Box<Program>>,
}

impl ProgramStage {
    /// Returns the op that the program runs or copies, or `None` if its outputs are resampled.
    #[inline]
    pub fn get_op<'a>(&self, stages: &'a [Stage]) -> Option<&'a Op> {
        self.source.is_none().then(|| &stages[self.stage].op)
    }

    /// Returns the slots of the program's canvas that the entry writes.
    #[inline]
    pub fn get_writes<'a>(&'a self, stages: &'a [Stage]) -> &'a [Slot] {
        self.source.as_ref().map_or(&stages[self.stage].op.writes, |source| &source.outputs)
    }

    #[inline]
    pub fn is_per_cell(&self, stages: &[Stage]) -> bool {
        self.get_op(stages).is_some_and(|op| op.reach == Reach::Cell)
    }
}

/// The stages that run on one block. A sector or whole-map stage appears only as a copy from the cache, so the stages before
/// it are not part of the program: they are in that stage's own `input`.
#[derive(Default)]
pub(crate) struct Program {
    /// The distance between the samples of its canvas, in cells.
    pub scale: i64,
    /// Each run of stages of [`Reach::Cell`], and each other stage alone.
    pub groups: Vec<Vec<ProgramStage>>,
    /// The number of cells by which the canvas extends beyond the requested rectangle.
    pub margin: i64,
    pub outputs: Vec<Slot>,
    /// The fields that only one run of per-cell stages uses. They are stored one strip at a time.
    pub transient_fields: Vec<Slot>,
    /// The number of fields that span the whole canvas.
    pub persistent_field_count: u64,
    /// The largest ratio, over its sector stages, of a sector's memory in cells to the cells of its square. It is at
    /// least 1.
    pub sector_overhead: u64,
    /// The number of cells in the smallest sector of its sector stages, if it has any.
    pub min_sector_cells: Option<u64>,
    /// Whether it only copies its outputs from the cache, and so needs no canvas of its own.
    pub is_copy_only: bool,
}

impl Program {
    /// Walks `stages` backwards from `outputs`, adding each stage's reach to the margin that its inputs need.
    pub fn new(stages: &[Stage], outputs: &[Slot], scale: i64) -> Self {
        let mut outputs = outputs.to_vec();
        outputs.sort_unstable();
        outputs.dedup();
        let mut required: Vec<(Slot, i64)> = outputs.iter().map(|&slot| (slot, 0)).collect();
        let mut entries = Vec::new();
        let mut canvas_margin = 0;
        for (index, stage) in stages.iter().enumerate().rev() {
            let supplied = required.extract_if(.., |(slot, _)| stage.op.writes.contains(slot));
            let (supplied_slots, margins): (Vec<Slot>, Vec<i64>) = supplied.unzip();
            let Some(margin) = margins.into_iter().max() else { continue };
            // Between its samples, the output of a coarse op is interpolated, even if the op could run at any scale.
            if stage.op.scale != scale && !(scale % stage.op.scale == 0 && stage.op.allows_any_scale) {
                let source = Self::new(&stages[..=index], &supplied_slots, stage.op.scale);
                entries.push(ProgramStage { stage: index, margin, source: Some(source.into()) });
                continue;
            }
            entries.push(ProgramStage { stage: index, margin, source: None });
            let input_margin = match stage.op.reach {
                Reach::Cell => margin,
                Reach::Local(cells) => margin.saturating_add(cells),
                Reach::Sector(_) | Reach::Whole => continue,
            };
            required.extend(stage.op.reads.iter().map(|&slot| (slot, input_margin)));
            canvas_margin = canvas_margin.max(input_margin);
        }
        entries.reverse();

        let mut groups: Vec<Vec<ProgramStage>> = Vec::new();
        for entry in entries {
            match groups.last_mut() {
                Some(group) if group[0].is_per_cell(stages) && entry.is_per_cell(stages) => group.push(entry),
                _ => groups.push(vec![entry]),
            }
        }
        let entries = || groups.iter().flatten();
        let uses_slot = |entry: &ProgramStage, slot: &Slot| {
            entry.get_op(stages).is_some_and(|op| op.reads.contains(slot))
                || entry.get_writes(stages).contains(slot)
        };
        let written_slots = entries().flat_map(|entry| entry.get_writes(stages));
        let fields: BTreeSet<Slot> =
            written_slots.copied().filter(|slot| matches!(slot, Slot::Field(_))).collect();
        let is_transient = |slot: &Slot| {
            let users = groups.iter().filter(|group| group.iter().any(|entry| uses_slot(entry, slot)));
            !outputs.contains(slot) && users.map(|group| group[0].is_per_cell(stages)).eq([true])
        };
        let transient_fields: Vec<Slot> = fields.iter().copied().filter(is_transient).collect();
        let grids = || {
            entries().filter_map(|entry| match entry.get_op(stages)?.reach {
                Reach::Sector(grid) => Some(grid),
                _ => None,
            })
        };
        let count_square_cells = |grid: SectorGrid| grid.get_size().pow(2) as u64;
        let get_overhead = |grid: SectorGrid| {
            grid.count_view_cells().max(MIN_SECTOR_MEMORY_CELLS) / count_square_cells(grid)
        };
        let is_copied_output =
            |op: &Op| op.reach.is_cached() && op.writes.iter().all(|slot| outputs.contains(slot));
        Self {
            scale,
            is_copy_only: entries().all(|entry| entry.get_op(stages).is_some_and(is_copied_output)),
            min_sector_cells: grids().map(count_square_cells).min(),
            sector_overhead: grids().map(get_overhead).max().unwrap_or(1),
            groups,
            margin: canvas_margin,
            outputs,
            persistent_field_count: (fields.len() - transient_fields.len()) as u64,
            transient_fields,
        }
    }

    pub fn iter_stages(&self) -> impl Iterator<Item = &ProgramStage> {
        self.groups.iter().flatten()
    }

    /// Calls `visit` with this program, and with each program from which it resamples, at any depth.
    pub fn visit_programs<'a>(&'a self, visit: &mut dyn FnMut(&'a Self)) {
        visit(self);
        for source in self.iter_stages().filter_map(|entry| entry.source.as_ref()) {
            source.visit_programs(visit);
        }
    }

    /// Returns the samples of this program from which `rect` is resampled, in a world of `bounds`. `rect` is in samples of
    /// `scale`.
    pub fn get_source_rect(&self, rect: Rect, scale: i64, bounds: Rect) -> Rect {
        let cells = rect.to_sampled_cells(scale).intersect_rect(bounds);
        let samples = cells.to_block_coordinates(self.scale);
        let next = i64::from(scale % self.scale != 0);
        Rect { x1: samples.x1 + next, y1: samples.y1 + next, ..samples }
            .intersect_rect(bounds.to_inner_samples(self.scale))
    }

    pub fn has_fields(&self) -> bool {
        self.persistent_field_count > 0 || !self.transient_fields.is_empty()
    }
}
