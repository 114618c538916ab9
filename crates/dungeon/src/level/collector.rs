//! Collects the features and report entries of a window from the layouts of its sectors.

use delvegen_core::{Rect, memory, parallel};
use delvegen_engine::{DataLoader, Error, LoadedData, PassResult, Plan, Sector};

use super::{LevelState, PassPhase};
use crate::features::{Facing, Features, ReportEntry};
use crate::passes::Layout;

/// The number of sectors whose features one parallel task collects.
const SECTORS_PER_TASK: usize = 8;

/// Reads the final layouts of a plan while a window is rendered.
#[derive(Clone, Copy)]
pub struct FeatureCollector {
    /// The last pass whose stage is executed and whose layout is collected.
    final_pass: PassResult<Layout>,
    /// The first pass whose layout contains the extracted links, or `None` if there are no rooms or `stage_limit`
    /// excludes that pass.
    links_pass: Option<PassResult<Layout>>,
    /// Whether `stage_limit` is set, in which case links may be planned but not yet carved.
    is_partial: bool,
}

impl FeatureCollector {
    /// Creates a collector for the first `stage_limit` stages of `plan`, or returns `None` if they have no layout.
    /// If `needs_features` is false, the collector skips the `Describe` passes.
    pub fn new(plan: &Plan, stage_limit: Option<usize>, needs_features: bool) -> Option<Self> {
        let level = plan.state.get_value::<LevelState>()?;
        let stage_count = plan.count_executed_stages(stage_limit);
        let &(final_pass, _) = level.passes.iter().rfind(|(pass, phase)| {
            pass.get_stage_index() < stage_count && (needs_features || *phase != PassPhase::Describe)
        })?;
        let is_executed =
            |pass: &PassResult<Layout>| stage_limit.is_none_or(|limit| pass.get_stage_index() < limit);
        let links_pass =
            level.find_links_pass(plan).filter(|pass| level.requirements.has_rooms && is_executed(pass));
        Some(Self { final_pass, links_pass, is_partial: stage_limit.is_some() })
    }

    /// Returns the index of the stage whose data the collector reads. The schedule must include that stage.
    pub fn get_stage_index(&self) -> usize {
        self.final_pass.get_stage_index()
    }

    /// Appends the report entries of the layouts that overlap `part` to `report_entries`, each with its layout's
    /// `square`. Appends the features of those layouts to `features` if it is `Some`.
    ///
    /// # Errors
    ///
    /// Returns an error if generating the layout of an uncached sector fails.
    pub fn collect_features(
        &self,
        mut loader: DataLoader<'_>,
        part: Rect,
        features: Option<&mut Features>,
        report_entries: &mut Vec<(Rect, ReportEntry)>,
    ) -> Result<(), Error> {
        let plan = loader.get_plan();
        let Some(level) = plan.state.get_value::<LevelState>() else { return Ok(()) };
        let kinds = &level.requirements.kinds;
        let Some(grid) = level.grid.and_then(|grid| grid.sectors) else {
            let Some(LoadedData { value: layout, .. }) = loader.get_data(self.final_pass, (0, 0)) else {
                return Ok(());
            };
            report_entries.extend(layout.get_report_entries().map(|entry| (plan.bounds, entry)));
            if let Some(features) = features {
                layout.collect_features(kinds, part, |_| None, features);
                self.collect_planned_links(layout, features);
            }
            return Ok(());
        };

        // A zone extends beyond its room, so it may overlap adjacent sectors.
        let zone_margin =
            kinds.iter_zones().map(|(_, zone)| zone.margin).max().filter(|_| features.is_some());
        let expanded_part = part.with_margin(zone_margin.unwrap_or(0));
        loader.load_sectors(self.final_pass, grid.iter_overlapping_sectors(expanded_part))?;
        // Cross-sector links require the rooms of the adjacent sectors, but not their entities.
        let links_pass = self.links_pass.filter(|_| features.is_some());
        if let Some(links_pass) = links_pass
            && let Some(squares) = grid
                .iter_overlapping_sectors(part)
                .map(|sector| grid.get_square(sector))
                .reduce(Rect::union_rect)
        {
            let shares_side = |sector: &Sector| {
                grid.get_square(*sector).compute_gaps(squares).into_iter().any(|gap| gap < 0)
            };
            loader.load_sectors(
                links_pass,
                grid.iter_overlapping_sectors(squares.with_margin(1)).filter(shares_side),
            )?;
        }
        let mut layouts = Vec::new();
        for sector in grid.iter_overlapping_sectors(expanded_part) {
            let Some(LoadedData { value: layout, relaxed_rules }) = loader.get_data(self.final_pass, sector)
            else {
                continue;
            };
            if layout.square.overlaps_rect(part) {
                let entries = relaxed_rules
                    .iter()
                    .cloned()
                    .map(ReportEntry::Relaxed)
                    .chain(layout.get_report_entries());
                report_entries.extend(entries.map(|entry| (layout.square, entry)));
            }
            layouts.push((sector, layout));
        }
        let Some(features) = features else { return Ok(()) };
        let collect_group = |group: &[(Sector, &Layout)], features: &mut Features| {
            for &(sector, layout) in group {
                let find_neighbor = |direction: Facing| {
                    let (dx, dy) = direction.to_offset();
                    Some(loader.get_data(links_pass?, (sector.0 + dx, sector.1 + dy))?.value)
                };
                layout.collect_features(kinds, part, find_neighbor, features);
                self.collect_planned_links(layout, features);
            }
        };
        if layouts.len() <= SECTORS_PER_TASK || parallel::get_thread_count() == 1 {
            collect_group(&layouts, features);
            return Ok(());
        }
        let mut tasks: Vec<_> =
            layouts.chunks(SECTORS_PER_TASK).map(|group| (group, Features::default())).collect();
        parallel::for_each(&mut tasks, |_, (group, features)| {
            memory::with_headroom(0, || collect_group(group, features))
        });
        for (_, group_features) in tasks {
            features.append_features(group_features);
        }
        Ok(())
    }

    /// Appends the planned links of `layout` to `features` if `is_partial` is set. A complete map has only the
    /// links that were extracted from its floor.
    fn collect_planned_links(&self, layout: &Layout, features: &mut Features) {
        if self.is_partial {
            layout.collect_planned_links(features);
        }
    }
}
