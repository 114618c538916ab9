//! The `roads` step.
//!
//! Three passes run for each sector: one links neighbouring sites, one routes each link on a coarse grid, and one
//! discards the roads that touch a forbidden cell between the nodes of that grid.

mod links;
mod routing;

use std::sync::Arc;

use delvegen_core::grid::PlaneId;
use delvegen_core::topology::iter_line_cells;
use delvegen_core::{LayerKind, Point, Rect};
use delvegen_dungeon::features::{Road, compute_line_bounds};
use delvegen_engine::{
    CompileContext, CompileError, DataId, OpContext, Partition, PassResult, Reach, SectorData, SectorGrid,
    StepDefinition, parameters,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::links::link_sites;
use self::routing::Router;
use crate::raster::{Brush, SampleArea};
use crate::sites::{SiteSource, SiteSources};

/// The default and the maximum of `max_length`, as multiples of the sites' spacing.
const LENGTH_SPACINGS: (u32, u32) = (3, 8);
/// The number of nodes along the longest road by default, and at most.
const NODES_PER_LENGTH: (u32, u32) = (96, 512);
/// The minimum side of a sector, in cells.
const MIN_SECTOR_CELLS: u32 = 256;
/// The number of cells of a road's centre line that one probe verifies.
const CELLS_PER_PROBE: usize = 64;

/// The shape of a road between two sites.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum RoadStyle {
    /// The cheapest route over the terrain, as a smooth curve. Roads that run close together merge.
    Routed,
    /// One straight line.
    Straight,
    /// One horizontal and one vertical line, like a corridor.
    L,
}

parameters! {
    /// Joins neighbouring sites of an earlier `sites` step with roads. Two sites are neighbours if no third site is
    /// nearer to both. Each road is a feature, and a 4-connected line of cells from one site to the other.
    Roads {
        /// The id of the `sites` step. The default is the latest one.
        #[serde(skip_serializing_if = "Option::is_none")]
        sites: Option<String> = None,
        /// The plane in which the cells of the roads are set. If it exists, its other cells are kept.
        into: String = "road".into(),
        /// The width of a road, in cells.
        #[schemars(range(min = 1, max = 32))]
        width: u32 = 2,
        /// The shape of a road.
        style: RoadStyle = RoadStyle::Routed,
        /// The maximum distance between the two sites of a road, in cells: from their `spacing` to 8 times that. The
        /// default is 3 times.
        #[schemars(range(min = 1, max = 524_288))]
        #[serde(skip_serializing_if = "Option::is_none")]
        max_length: Option<u32> = None,
        /// The planes that no cell of a road may be in. Two sites get no road if none is found around them. The default is
        /// `water`, if that plane exists.
        #[schemars(length(max = 16))]
        #[serde(skip_serializing_if = "Option::is_none")]
        avoid: Option<Vec<String>> = None,
        /// The planes that a routed road crosses only briefly. The default is `river`, if that plane exists.
        #[schemars(length(max = 16))]
        #[serde(skip_serializing_if = "Option::is_none")]
        bridge: Option<Vec<String>> = None,
        /// The field in whose valleys a routed road stays. The default is `height`, if that field exists.
        #[serde(skip_serializing_if = "Option::is_none")]
        height: Option<String> = None,
        /// A field that is added to the cost of each cell of a routed road, where open ground costs 1.
        #[serde(skip_serializing_if = "Option::is_none")]
        cost: Option<String> = None,
        /// The distance between the nodes of the grid on which roads are routed, in cells. The default is `max_length`
        /// / 96, and the minimum `max_length` / 512.
        #[schemars(range(min = 1, max = 65_536))]
        #[serde(skip_serializing_if = "Option::is_none")]
        node_spacing: Option<u32> = None,
    }
}

/// The roads whose two sites have their midpoint in one sector, each with its bounds.
#[derive(Clone, Default)]
pub(crate) struct RoadList(pub Vec<(Road, Rect)>);

impl RoadList {
    fn push_road(&mut self, road: Road) {
        let bounds = road.compute_bounds();
        self.0.push((road, bounds));
    }

    /// Iterates over the roads of `pass` in the sector of `op`.
    fn iter_roads<'a>(
        op: &OpContext<'a>,
        pass: PassResult<Self>,
    ) -> impl Iterator<Item = &'a Road> + use<'a> {
        op.iter_data(pass).flat_map(|roads| &roads.0).map(|(road, _)| road)
    }
}

impl SectorData for RoadList {
    fn count_heap_bytes(&self) -> u64 {
        let point_count: usize = self.0.iter().map(|(road, _)| road.points.capacity()).sum();
        (self.0.capacity() * size_of::<(Road, Rect)>() + point_count * size_of::<Point>()) as u64
    }
}

/// The final pass of each `roads` step that has been compiled, with the distance that its roads may extend beyond their
/// sector.
#[derive(Default)]
pub(crate) struct RoadSources(pub Vec<(PassResult<RoadList>, u32)>);

/// Declares that the next op reads the planes `names`, or by default the plane `default_name` if it exists.
fn read_planes(
    context: &mut CompileContext,
    names: Option<&Vec<String>>,
    default_name: &str,
) -> Result<Vec<PlaneId>, CompileError> {
    let is_plane =
        context.iter_layers().any(|layer| layer.name == default_name && layer.kind == LayerKind::Plane);
    let default_names = Vec::from_iter(is_plane.then(|| default_name.to_owned()));
    names.unwrap_or(&default_names).iter().map(|name| context.read_plane(name)).collect()
}

/// Returns the cells of the centre line of `road`, from one end to the other.
fn list_center_cells(road: &Road) -> Vec<Point> {
    let mut cells = Vec::new();
    for &[a, b] in road.points.array_windows() {
        let start = cells.len();
        cells.extend(iter_line_cells(a.min(b), a.max(b)));
        if a > b {
            cells[start..].reverse();
        }
    }
    cells
}

/// Returns the rectangle that a road covers around each run of [`CELLS_PER_PROBE`] cells of its centre line.
fn list_probes(road: &Road) -> Vec<Rect> {
    list_center_cells(road)
        .chunks(CELLS_PER_PROBE)
        .map(|cells| compute_line_bounds(cells, road.width))
        .collect()
}

impl Roads {
    /// Returns `max_length` and `node_spacing`, or their defaults.
    fn resolve_lengths(&self, source: &SiteSource) -> Result<(u32, u32), CompileError> {
        let max_length = self.max_length.unwrap_or(LENGTH_SPACINGS.0 * source.spacing);
        if !(source.spacing..=LENGTH_SPACINGS.1 * source.spacing).contains(&max_length) {
            let expected = format!(
                "{} to {}, for sites whose `spacing` = {0}",
                source.spacing,
                LENGTH_SPACINGS.1 * source.spacing
            );
            return Err(CompileError::new_invalid_parameter("max_length", max_length, expected));
        }
        let node_spacing = self.node_spacing.unwrap_or(max_length.div_ceil(NODES_PER_LENGTH.0));
        let allowed_spacings = max_length.div_ceil(NODES_PER_LENGTH.1)..=max_length;
        if !allowed_spacings.contains(&node_spacing) {
            let expected =
                format!("{} to {max_length}, for `max_length` = {max_length}", allowed_spacings.start());
            return Err(CompileError::new_invalid_parameter("node_spacing", node_spacing, expected));
        }
        Ok((max_length, node_spacing))
    }

    fn warn_about_ignored_parameters(&self, context: &mut CompileContext) {
        let routing_parameters = [
            ("bridge", self.bridge.is_some()),
            ("height", self.height.is_some()),
            ("cost", self.cost.is_some()),
            ("node_spacing", self.node_spacing.is_some()),
        ];
        for (name, is_set) in routing_parameters {
            context.warn_if_ignored(
                is_set && self.style != RoadStyle::Routed,
                name,
                "unless style = \"routed\"",
            );
        }
    }

    /// Adds the pass that replaces each straight road of `links` with its cheapest route.
    fn add_routing_pass(
        &self,
        context: &mut CompileContext,
        links: DataId<RoadList>,
        (max_length, node_spacing): (u32, u32),
    ) -> Result<DataId<RoadList>, CompileError> {
        let has_height =
            context.iter_layers().any(|layer| layer.name == "height" && layer.kind == LayerKind::Field);
        let height = self.height.as_deref().or(has_height.then_some("height"));
        let router = Arc::new(Router {
            node_spacing: node_spacing.into(),
            bounds: context.get_cell_bounds(),
            avoided: read_planes(context, self.avoid.as_ref(), "water")?,
            bridged: read_planes(context, self.bridge.as_ref(), "river")?,
            height: height.map(|name| context.read_field(name)).transpose()?,
            cost: self.cost.as_ref().map(|name| context.read_field(name)).transpose()?,
        });
        let routes = context.declare_data(links.get_partition());
        let links = context.read_data(links, 0)?;
        let probe_router = router.clone();
        context
            .add_pass(routes, 0, move |mut op, routes: &mut RoadList| {
                let links = RoadList::iter_roads(&op, links);
                router.route_roads(&mut op, links, |road| routes.push_road(road))
            })
            .set_probes(node_spacing, (16, u64::from(max_length / node_spacing)), move |op| {
                RoadList::iter_roads(op, links).map(|link| probe_router.get_search_area(link)).collect()
            });
        Ok(routes)
    }

    /// Adds the pass that copies those of `roads` that have no cell in `avoid`, if there are such planes.
    fn add_verification_pass(
        &self,
        context: &mut CompileContext,
        roads: DataId<RoadList>,
        max_length: u32,
    ) -> Result<DataId<RoadList>, CompileError> {
        let avoided = read_planes(context, self.avoid.as_ref(), "water")?;
        if avoided.is_empty() {
            return Ok(roads);
        }
        let verified = context.declare_data(roads.get_partition());
        let roads = context.read_data(roads, 0)?;
        let brush = Brush::new(self.width);
        // A sector has about 16 roads, of half of `max_length`.
        let estimate = (
            u64::from(8 * max_length) / CELLS_PER_PROBE as u64 + 16,
            CELLS_PER_PROBE as u64 / 2 + u64::from(self.width),
        );
        context
            .add_pass(verified, 0, move |mut op, verified: &mut RoadList| {
                let mut probe_indices = 0..;
                for road in RoadList::iter_roads(&op, roads) {
                    let mut is_blocked = false;
                    for (centers, probe_index) in
                        list_center_cells(road).chunks(CELLS_PER_PROBE).zip(&mut probe_indices)
                    {
                        let cells = op.render_probe(probe_index)?;
                        for &center in centers {
                            brush.visit_samples(
                                SampleArea { samples: cells, scale: 1, cells },
                                center,
                                |cell| {
                                    is_blocked |= avoided
                                        .iter()
                                        .any(|&plane| op.canvas.get_plane(plane).contains_cell(cell));
                                },
                            );
                        }
                    }
                    if !is_blocked {
                        verified.push_road(road.clone());
                    }
                }
                Ok(())
            })
            .set_probes(1, estimate, move |op| {
                RoadList::iter_roads(op, roads).flat_map(list_probes).collect()
            });
        Ok(verified)
    }

    fn add_drawing_op(
        &self,
        context: &mut CompileContext,
        roads: DataId<RoadList>,
        margin: u32,
    ) -> Result<(), CompileError> {
        let is_new = !context.has_layer(&self.into);
        let plane_id = if is_new { context.write_plane(&self.into) } else { context.edit_plane(&self.into) }?;
        let roads = context.read_data_within(roads, margin)?;
        let brush = Brush::new(self.width);
        context
            .add_op(Reach::Cell, move |op| {
                let area = SampleArea::new(&op);
                let roads = op.iter_data(roads).flat_map(|roads| &roads.0);
                let mut cells = op.canvas.get_plane_mut(plane_id).as_view_mut().into_band(op.area);
                if is_new {
                    cells.items.fill(0);
                }
                for (road, _) in roads.filter(|(_, bounds)| bounds.overlaps_rect(area.cells)) {
                    brush.trace_polyline(area, &road.points, i64::from(road.width / 2), |sample| {
                        _ = cells.insert_cell(sample)
                    });
                }
                Ok(())
            })
            .allow_any_scale();
        Ok(())
    }
}

impl StepDefinition for Roads {
    const OP: &'static str = "roads";

    fn compile_step(&self, context: &mut CompileContext) -> Result<(), CompileError> {
        let source = SiteSources::find_source(context, "sites", self.sites.as_deref())?;
        let lengths @ (max_length, node_spacing) = self.resolve_lengths(&source)?;
        self.warn_about_ignored_parameters(context);
        let step_scale = context.get_scale();
        context.set_scale(source.spacing)?;
        let sector_side = max_length.max(MIN_SECTOR_CELLS).div_ceil(source.spacing);
        let mut roads =
            context.declare_data(Partition::Sectors(SectorGrid::new(context.get_bounds(), sector_side)?));
        let sites = context.read_data_within(source.data, max_length)?;
        let Self { style, width, .. } = *self;
        context.add_pass(roads, 0, move |op, roads: &mut RoadList| {
            link_sites(&op, sites, max_length.into(), style, width, |road| roads.push_road(road));
            Ok(())
        });
        let mut margin = max_length / 2 + 1 + width;
        if style == RoadStyle::Routed {
            roads = self.add_routing_pass(context, roads, lengths)?;
            margin += Router::compute_detour(max_length.into(), node_spacing.into()) as u32;
        }
        roads = self.add_verification_pass(context, roads, max_length)?;
        if let Some(pass) = context.get_latest_pass(roads) {
            context.get_state::<RoadSources>().0.push((pass, margin));
        }
        context.set_scale(step_scale)?;
        self.add_drawing_op(context, roads, margin)
    }
}
