//! The `sites` step.

mod filter;
mod placement;

use std::collections::BTreeMap;
use std::sync::Arc;

use delvegen_core::error::format_unknown_name;
use delvegen_core::simd::run_vectorized;
use delvegen_dungeon::features::Site;
use delvegen_engine::{
    CompileContext, CompileError, DataId, Partition, PassResult, Reach, SectorData, SectorGrid,
    StepDefinition, parameters,
};

use self::filter::SiteFilter;
use self::placement::SitePlacer;
use crate::raster::SampleArea;

/// The minimum side of a sector, in cells and in lattice squares.
const MIN_SECTOR_SIDE: (u32, u32) = (256, 4);

parameters! {
    /// Places points of interest, such as villages or dungeon entrances, at least `spacing` cells apart. Each is a
    /// feature with a stable id and a seed of its own. A `mask` restricts their positions.
    Sites {
        /// The kind of the sites. The default is the step's id.
        #[serde(skip_serializing_if = "Option::is_none")]
        kind: Option<String> = None,
        /// The minimum distance between two sites of this step, in cells. Where the conditions allow, there is about
        /// one site for every 3 * `spacing`^2 cells.
        #[schemars(range(min = 2, max = 65_536))]
        spacing: u32 = 256,
        /// The probability that a site is kept.
        #[schemars(range(min = 0, max = 1))]
        chance: f64 = 1.0,
        /// The number of positions that are tested in each square of side `spacing`. Raise it if few cells meet the
        /// conditions.
        #[schemars(range(min = 1, max = 64))]
        tries: u32 = 4,
        /// The materials on which a site may be, such as biomes. By default it may be on any.
        #[schemars(length(max = 256))]
        on: Vec<String> = Vec::new(),
        /// The inclusive `[min, max]` range of each named field at a site, such as `{ height = [0.5, 0.6] }`.
        when: BTreeMap<String, [f64; 2]> = BTreeMap::new(),
        /// The maximum slope of each named field at a site, as its change per cell over 8 cells.
        max_slope: BTreeMap<String, f64> = BTreeMap::new(),
        /// For each named plane, the distance within which it must have a set cell, such as `{ water = 30 }`. It is at
        /// most 128. For more, test a coarse `distance` field in `when`.
        near: BTreeMap<String, u32> = BTreeMap::new(),
        /// For each named plane, the distance within which it must have no set cell. It is at most 128.
        away: BTreeMap<String, u32> = BTreeMap::new(),
        /// For each id of an earlier `sites` step, the distance within which one of its sites must be, such as
        /// `{ village = 60 }` for houses.
        around: BTreeMap<String, u32> = BTreeMap::new(),
        /// A field to write. It is 1 at each site, and falls linearly to 0 at `radius`.
        #[serde(skip_serializing_if = "Option::is_none")]
        into: Option<String> = None,
        /// The distance at which `into` reaches 0, in cells. The default is half of `spacing`, and the limit is twice
        /// `spacing`.
        #[schemars(range(min = 1, max = 131_072))]
        #[serde(skip_serializing_if = "Option::is_none")]
        radius: Option<u32> = None,
    }
}

/// The sites of one sector.
#[derive(Clone, Default)]
pub(crate) struct SiteList(pub Vec<Site>);

impl SectorData for SiteList {
    fn count_heap_bytes(&self) -> u64 {
        (self.0.capacity() * size_of::<Site>()) as u64
    }
}

/// A compiled `sites` step.
#[derive(Clone)]
pub(crate) struct SiteSource {
    pub step_id: String,
    pub kind: Arc<str>,
    pub spacing: u32,
    pub data: DataId<SiteList>,
    pub pass: PassResult<SiteList>,
}

/// The `sites` steps that have been compiled, in order.
#[derive(Default)]
pub(crate) struct SiteSources(pub Vec<SiteSource>);

impl SiteSources {
    /// Returns the earlier `sites` step whose id is `step_id`, or the latest if that is `None`. `parameter` is the name of
    /// the parameter that refers to it.
    pub fn find_source(
        context: &mut CompileContext,
        parameter: &str,
        step_id: Option<&str>,
    ) -> Result<SiteSource, CompileError> {
        let sources = &context.get_state::<Self>().0;
        let found = sources.iter().rfind(|source| step_id.is_none_or(|step_id| source.step_id == step_id));
        found.cloned().ok_or_else(|| match step_id {
            Some(step_id) if !sources.is_empty() => {
                let step_ids = sources.iter().map(|source| source.step_id.as_str());
                format!("`{parameter}`: {}", format_unknown_name("`sites` step", step_id, step_ids)).into()
            }
            _ => format!("`{parameter}` needs an earlier `sites` step").into(),
        })
    }
}

impl Sites {
    /// Adds the op that writes the field `name`, which falls from 1 at each site of `data` to 0 at `radius`.
    fn add_field_op(
        &self,
        context: &mut CompileContext,
        name: &str,
        data: DataId<SiteList>,
    ) -> Result<(), CompileError> {
        let radius = self.radius.unwrap_or(self.spacing / 2);
        if radius > 2 * self.spacing {
            return Err(CompileError::new_invalid_parameter(
                "radius",
                radius,
                format!("at most twice `spacing` = {}", self.spacing),
            ));
        }
        let sites = context.read_data_within(data, radius)?;
        let field_id = context.write_field(name)?;
        context
            .add_op(Reach::Cell, move |op| {
                let area = SampleArea::new(&op);
                let sites = op.iter_data(sites).flat_map(|sites| &sites.0);
                let mut rows = op.canvas.get_field_mut(field_id).as_view_mut().into_band(op.area);
                rows.items.fill(0.0);
                for center in sites.map(|site| site.position) {
                    let samples = area.get_samples_around(center, radius.into());
                    for y in samples.ys().filter(|_| !samples.is_empty()) {
                        let values = &mut rows.get_subview_mut(samples.with_offset(0, y - samples.y0)).items
                            [..samples.width() as usize];
                        let offset = [samples.x0 * area.scale - center.x, y * area.scale - center.y];
                        raise_to_cone(
                            values,
                            offset.map(|offset| offset as i32),
                            area.scale as i32,
                            radius as f32,
                        );
                    }
                }
                Ok(())
            })
            .allow_any_scale();
        Ok(())
    }
}

/// Raises each of `values` to `1 - distance / radius`. They are `scale` cells apart, and the first is at the offset
/// (`dx`, `dy`) from the cone's centre.
fn raise_to_cone(values: &mut [f32], [dx, dy]: [i32; 2], scale: i32, radius: f32) {
    run_vectorized(
        #[inline(always)]
        move || {
            for (index, value) in values.iter_mut().enumerate() {
                let (dx, dy) = ((dx + index as i32 * scale) as f32, dy as f32);
                let cone = 1.0 - (dx * dx + dy * dy).sqrt() / radius;
                *value = if cone > *value { cone } else { *value };
            }
        },
    );
}

impl StepDefinition for Sites {
    const OP: &'static str = "sites";

    fn compile_step(&self, context: &mut CompileContext) -> Result<(), CompileError> {
        let kind: Arc<str> = self.kind.as_deref().unwrap_or(context.get_step_id()).into();
        if kind.is_empty() || kind.contains(char::is_control) {
            return Err(CompileError::new_invalid_parameter(
                "kind",
                format!("{kind:?}"),
                "a non-empty name without control characters",
            ));
        }
        context.warn_if_ignored(self.into.is_none() && self.radius.is_some(), "radius", "without `into`");
        let step_scale = context.get_scale();
        context.set_scale(1)?;
        let placer = Arc::new(SitePlacer {
            kind: kind.clone(),
            spacing: self.spacing.into(),
            chance: self.chance,
            try_count: self.tries,
            bounds: context.get_floor_area(),
            filter: SiteFilter::compile(self, context)?,
            parents: SitePlacer::compile_parents(self, context)?,
        });
        // One sample of this scale is one square of the lattice of candidates.
        context.set_scale(self.spacing)?;
        let sector_side = (MIN_SECTOR_SIDE.0 / self.spacing).max(MIN_SECTOR_SIDE.1);
        let half_side = sector_side as i32 / 2;
        let grid = SectorGrid::new(context.get_bounds(), sector_side)?.with_offset(half_side, half_side);
        let data = context.declare_data(Partition::Sectors(grid));
        let (probe_estimate, probe_placer) = (placer.estimate_probes(sector_side), placer.clone());
        context.add_pass(data, 0, move |op, sites| placer.place_sites(op, sites)).set_probes(
            1,
            probe_estimate,
            move |op| probe_placer.list_probes(op),
        );
        context.set_scale(step_scale)?;
        if let Some(pass) = context.get_latest_pass(data) {
            let source =
                SiteSource { step_id: context.get_step_id().into(), kind, spacing: self.spacing, data, pass };
            context.get_state::<SiteSources>().0.push(source);
        }
        self.into.as_ref().map_or(Ok(()), |name| self.add_field_op(context, name, data))
    }
}
