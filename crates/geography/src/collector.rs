//! Collects the sites, roads, rivers and stamp markers of a window from the data of their passes.

use delvegen_core::{Rect, memory};
use delvegen_dungeon::features::Features;
use delvegen_engine::{DataLoader, Error, PassResult, Plan};

use crate::rivers::{RiverNetwork, RiverSources};
use crate::roads::{RoadList, RoadSources};
use crate::sites::{SiteSource, SiteSources};
use crate::stamp::{MarkerSource, MarkerSources};

/// Reads the features of a plan's `sites`, `stamp`, `roads` and `rivers` steps. It needs no cells.
#[derive(Clone, Default)]
pub struct GeographyCollector {
    sites: Vec<SiteSource>,
    markers: Vec<MarkerSource>,
    /// A marker outside this rectangle is in the wall of a border, so it places no entity.
    floor_area: Rect,
    roads: Vec<(PassResult<RoadList>, u32)>,
    rivers: Vec<(PassResult<RiverNetwork>, u32)>,
}

impl GeographyCollector {
    /// Creates a collector for the first `stage_limit` stages of `plan`, or returns `None` if they have no such step.
    pub fn new(plan: &Plan, stage_limit: Option<usize>) -> Option<Self> {
        let is_executed = |stage_index: usize| stage_limit.is_none_or(|limit| stage_index < limit);
        let mut collector = Self {
            floor_area: plan.get_floor_area(stage_limit),
            sites: plan.state.get_value::<SiteSources>().map(|sources| sources.0.clone()).unwrap_or_default(),
            markers: plan
                .state
                .get_value::<MarkerSources>()
                .map(|sources| sources.0.clone())
                .unwrap_or_default(),
            roads: plan.state.get_value::<RoadSources>().map(|sources| sources.0.clone()).unwrap_or_default(),
            rivers: plan
                .state
                .get_value::<RiverSources>()
                .map(|sources| sources.0.clone())
                .unwrap_or_default(),
        };
        collector.sites.retain(|source| is_executed(source.pass.get_stage_index()));
        collector.markers.retain(|source| is_executed(source.stage_index));
        collector.roads.retain(|(pass, _)| is_executed(pass.get_stage_index()));
        collector.rivers.retain(|(pass, _)| is_executed(pass.get_stage_index()));
        let has_passes = collector.iter_stage_indices().next().is_some();
        has_passes.then_some(collector)
    }

    /// Returns a collector of only the sites and the stamp markers of `kind`. It may also collect other markers of the
    /// same stamps.
    #[must_use]
    pub fn select_kind(&self, kind: &str) -> Self {
        let has_kind = |source: &&MarkerSource| {
            source.stamper.iter_entity_kinds().any(|marker_kind| marker_kind == kind)
        };
        Self {
            sites: self.sites.iter().filter(|source| *source.kind == *kind).cloned().collect(),
            markers: self.markers.iter().filter(has_kind).cloned().collect(),
            floor_area: self.floor_area,
            ..Self::default()
        }
    }

    /// Iterates over the kind of each `sites` step and of each stamp marker, with the spacing of its sites.
    pub fn iter_kinds(&self) -> impl Iterator<Item = (&str, u32)> {
        let markers = self
            .markers
            .iter()
            .flat_map(|source| source.stamper.iter_entity_kinds().map(|kind| (kind, source.spacing)));
        self.sites.iter().map(|source| (&*source.kind, source.spacing)).chain(markers)
    }

    /// Iterates over the indices of the stages whose data the collector reads. The schedule must include them.
    pub fn iter_stage_indices(&self) -> impl Iterator<Item = usize> {
        let sites =
            self.sites.iter().map(|source| source.pass).chain(self.markers.iter().map(|source| source.sites));
        let roads = self.roads.iter().map(|(pass, _)| pass.get_stage_index());
        sites
            .map(PassResult::get_stage_index)
            .chain(roads)
            .chain(self.rivers.iter().map(|(pass, _)| pass.get_stage_index()))
    }

    /// Appends the features that overlap `window` to `features`, in no particular order. `window` must be inside the world.
    ///
    /// # Errors
    ///
    /// Returns an error if an op fails, or if the job is cancelled.
    pub fn collect_features(
        &self,
        loader: &mut DataLoader<'_>,
        window: Rect,
        features: &mut Features,
    ) -> Result<(), Error> {
        for source in &self.sites {
            let sites = loader.load_data_in(source.pass, window)?.flat_map(|sites| &sites.0);
            for site in sites.filter(|site| window.contains_point(site.position)) {
                memory::push_item(&mut features.sites, site.clone());
            }
        }
        for MarkerSource { stamper, sites, .. } in &self.markers {
            for site in
                loader.load_data_in(*sites, window.with_margin(stamper.radius))?.flat_map(|sites| &sites.0)
            {
                stamper.collect_entities(
                    site,
                    window.intersect_rect(self.floor_area),
                    &mut features.entities,
                );
            }
        }
        for &(pass, margin) in &self.roads {
            let roads =
                loader.load_data_in(pass, window.with_margin(margin.into()))?.flat_map(|roads| &roads.0);
            for (road, _) in roads.filter(|(_, bounds)| bounds.overlaps_rect(window)) {
                memory::push_item(&mut features.roads, road.clone());
            }
        }
        for &(pass, margin) in &self.rivers {
            let channels = loader
                .load_data_in(pass, window.with_margin(margin.into()))?
                .flat_map(|network| network.iter_channels_in(window));
            for channel in channels {
                memory::push_item(&mut features.rivers, channel.river.clone());
            }
        }
        Ok(())
    }
}
