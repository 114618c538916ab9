//! The relative neighbourhood graph of sites, in which two sites are linked if no third is nearer to both.

use delvegen_core::{Point, Rect};
use delvegen_dungeon::features::{Road, Site};
use delvegen_engine::{OpContext, PassResult};

use super::RoadStyle;
use crate::ids::derive_pair_id;
use crate::sites::SiteList;

/// The maximum length of a segment of a road that is not routed, in cells. It bounds the probes that verify the road.
const MAX_SEGMENT_LENGTH: i64 = 32;

/// Calls `add_road` for each link of at most `max_length` cells whose midpoint is in the sector of `op`. A road of the
/// style `Routed` has only its two ends.
///
/// A site that is nearer to both ends is within `max_length` of the midpoint, so `sites` must be read with that margin.
pub fn link_sites(
    op: &OpContext<'_>,
    sites: PassResult<SiteList>,
    max_length: i64,
    style: RoadStyle,
    width: u32,
    mut add_road: impl FnMut(Road),
) {
    let Rect { x0, y0, x1, y1 } = op.area;
    let square = Rect::from_ranges(x0 * op.scale..x1 * op.scale, y0 * op.scale..y1 * op.scale);
    let is_relevant = |site: &&Site| square.with_margin(max_length).contains_point(site.position);
    let mut sites: Vec<&Site> = op.iter_data(sites).flat_map(|sites| &sites.0).filter(is_relevant).collect();
    sites.sort_unstable_by_key(|site| site.position);
    let mut neighbors: Vec<(i64, &Site)> = Vec::new();
    for &from in
        sites.iter().filter(|site| square.with_margin(max_length / 2 + 1).contains_point(site.position))
    {
        let nearby =
            sites[sites.partition_point(|site| site.position.x < from.position.x - max_length)..].iter();
        let nearby = nearby.take_while(|site| site.position.x <= from.position.x + max_length);
        let distances = nearby.map(|&site| (site.position.compute_squared_distance(from.position), site));
        neighbors.clear();
        neighbors.extend(distances.filter(|(distance, _)| (1..=max_length * max_length).contains(distance)));
        for &(length, to) in neighbors.iter().filter(|(_, to)| from.position < to.position) {
            let [a, b] = [from.position, to.position];
            let is_nearer_to_both = |&(distance, site): &(i64, &Site)| {
                distance < length && site.position.compute_squared_distance(b) < length
            };
            if square.contains_point(a.with_offset((b.x - a.x) / 2, (b.y - a.y) / 2))
                && !neighbors.iter().any(is_nearer_to_both)
            {
                let sites = [from.id, to.id];
                let id = derive_pair_id(op.seed, sites);
                let corner = if id.is_multiple_of(2) { Point::new(a.x, b.y) } else { Point::new(b.x, a.y) };
                let points = match style {
                    RoadStyle::Routed => vec![a, b],
                    RoadStyle::Straight => subdivide_polyline(&[a, b]),
                    RoadStyle::L => subdivide_polyline(&[a, corner, b]),
                };
                add_road(Road { id, sites, width, points });
            }
        }
    }
}

/// Returns `corners` with points between them that are at most [`MAX_SEGMENT_LENGTH`] apart, and without duplicates.
fn subdivide_polyline(corners: &[Point]) -> Vec<Point> {
    let mut points = vec![corners[0]];
    for &[a, b] in corners.array_windows() {
        let count = (a.compute_manhattan_distance(b) + MAX_SEGMENT_LENGTH - 1) / MAX_SEGMENT_LENGTH;
        points.extend(
            (1..=count).map(|index| a.with_offset((b.x - a.x) * index / count, (b.y - a.y) * index / count)),
        );
    }
    points
}
