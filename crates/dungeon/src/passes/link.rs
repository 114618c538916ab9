//! Plans which pairs of rooms to connect.

use std::hint::select_unpredictable;

use delvegen_core::scratch::with_scratch;
use delvegen_core::seed::RandomStream;
use delvegen_core::topology::iter_line_cells;
use delvegen_core::{BitPlane, Point, Rect, Seed};
use delvegen_engine::OpResult;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::bsp::partition_in_place;
use super::graph::DisjointSets;
use super::layout::{IndexPair, NONE, Room, UNASSIGNED};
use super::{KindTable, Layout, assign_kinds, create_violation_error, loops};

/// The method that chooses the initial links. Any remaining components are then connected by the cheapest
/// links.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum LinkMethod {
    /// A minimum spanning tree over the Delaunay edges between rooms.
    Tree,
    /// A pair of nearby rooms across each split of `bsp`. Rooms that `bsp` did not separate are split
    /// recursively at the median.
    Siblings,
    /// A link from each room to the previous room in the list.
    Chain,
    /// A link from each room to the next, in left-to-right order.
    Sorted,
    /// Links from each room to its `nearest` closest neighbours in the Delaunay triangulation.
    Nearest,
}

pub struct LinkPlanner {
    pub step_id: String,
    pub method: LinkMethod,
    pub nearest_count: u32,
    pub loop_count: u32,
    pub loop_fraction: f64,
    pub avoid_cost: u32,
    /// The number of locks for which chokepoints must be preserved.
    pub lock_count: u32,
    /// Whether the corridor router may have to replace a planned link with a candidate link.
    pub may_reroute: bool,
}

#[derive(Default)]
struct LinkScratch {
    order: Vec<u32>,
    components: DisjointSets,
}

impl LinkPlanner {
    /// Fills `layout.planned_links` with links that connect all rooms, followed by the loops. A link costs
    /// `avoid_cost` more for each cell of `avoid` that it crosses.
    ///
    /// # Errors
    ///
    /// Returns a violation if a kind's `count` cannot be satisfied, or if the kind rules and template sockets
    /// allow no connected graph.
    pub fn plan_links(
        &self,
        layout: &mut Layout,
        kinds: &KindTable,
        avoid: Option<&BitPlane>,
        seed: Seed,
    ) -> OpResult {
        if layout.is_allowed_empty_sector() {
            return Ok(());
        }
        let room_count = layout.rooms.len();
        let has_rules = !kinds.get_declared_kinds().is_empty();
        let loops = self.loop_count as usize + (self.loop_fraction * room_count as f64 + 0.5) as usize;
        let is_tree = matches!(self.method, LinkMethod::Siblings | LinkMethod::Chain | LinkMethod::Sorted);
        let is_final = is_tree && !has_rules && loops == 0 && !self.may_reroute;
        if !is_final {
            triangulate_centers(layout);
            self.sort_candidates_by_cost(layout, kinds, avoid);
        }
        if has_rules {
            assign_kinds::assign_kinds_before_linking(
                layout,
                kinds,
                &mut seed.mix_name("kinds").to_stream(),
            )?;
            if kinds.has_link_costs() {
                self.sort_candidates_by_cost(layout, kinds, avoid);
            }
        }
        with_scratch(|LinkScratch { order, components }: &mut LinkScratch| {
            self.propose_links(layout, order, &mut seed.to_stream());
            if is_final || room_count == 0 {
                return Ok(());
            }
            self.connect_rooms(layout, kinds, components)?;
            loops::add_loops(layout, kinds, components, loops, self.lock_count);
            Ok(())
        })
    }

    /// Sorts `layout.candidate_links` in ascending order of cost.
    fn sort_candidates_by_cost(&self, layout: &mut Layout, kinds: &KindTable, avoid: Option<&BitPlane>) {
        let Layout { rooms, candidate_links, .. } = layout;
        let has_link_costs = kinds.has_link_costs();
        let compute_cost = |[a, b]: IndexPair| {
            let (a, b) = (&rooms[a as usize], &rooms[b as usize]);
            let avoided_cell_count = avoid.map_or(0, |plane| {
                iter_line_cells(a.center, b.center).filter(|&cell| plane.contains_cell(cell)).count()
            });
            let get_multiplier = |kind: u8, other: u8| {
                if other == UNASSIGNED { 1.0 } else { kinds.get_kind(kind).link_costs[other as usize] }
            };
            let length = compute_link_cost(a.bounds, b.bounds)
                + 4 * avoided_cell_count as i64 * i64::from(self.avoid_cost);
            if has_link_costs {
                (length as f64 * 16.0 * get_multiplier(a.kind, b.kind) * get_multiplier(b.kind, a.kind))
                    as u64
            } else {
                length as u64
            }
        };
        // Pack each link into one `u64`, which sorts several times faster than a tuple.
        let bits = rooms.len().next_power_of_two().ilog2().max(1);
        with_scratch(|keys: &mut Vec<u64>| {
            let pack_link = |[a, b]: IndexPair| {
                (compute_cost([a, b]).min(u64::MAX >> (2 * bits)) << bits | u64::from(a)) << bits
                    | u64::from(b)
            };
            keys.clear();
            keys.extend(candidate_links.drain(..).map(pack_link));
            keys.sort_unstable();
            candidate_links
                .extend(keys.iter().map(|&key| [key >> bits, key].map(|room| (room % (1 << bits)) as u32)));
        });
    }

    fn propose_links(&self, layout: &mut Layout, order: &mut Vec<u32>, random: &mut RandomStream) {
        order.clear();
        order.extend(layout.iter_room_indices());
        match self.method {
            LinkMethod::Tree => {}
            LinkMethod::Siblings => propose_sibling_links(layout, order, random),
            LinkMethod::Chain | LinkMethod::Sorted => {
                if self.method == LinkMethod::Sorted {
                    order.sort_unstable_by_key(|&room| layout.get_room(room).center);
                }
                layout.planned_links.extend(order.windows(2).map(|pair| [pair[0], pair[1]]));
            }
            LinkMethod::Nearest => {
                let visit_counts = order;
                visit_counts.fill(0);
                let is_near = |pair: &IndexPair| {
                    for &room in pair {
                        visit_counts[room as usize] += 1;
                    }
                    visit_counts[pair[0] as usize].min(visit_counts[pair[1] as usize]) <= self.nearest_count
                };
                layout.planned_links.clone_from(&layout.candidate_links);
                let near_count = partition_in_place(&mut layout.planned_links, is_near);
                layout.planned_links.truncate(near_count);
            }
        }
    }

    /// Keeps the proposed links that the rules allow, and connects the remaining components with candidate
    /// links.
    fn connect_rooms(
        &self,
        layout: &mut Layout,
        kinds: &KindTable,
        components: &mut DisjointSets,
    ) -> OpResult {
        components.reset_sets(layout.rooms.len());
        with_scratch(|accepted_links: &mut Vec<IndexPair>| {
            accepted_links.clear();
            // Process links in ascending order of their number of dead ends, so that a dead end attaches to a
            // room that is not one.
            let count_dead_ends = |pair: IndexPair| {
                pair.iter().filter(|&&room| kinds.get_max_links(layout.get_room(room)) == 1).count()
            };
            let has_rules = !kinds.get_declared_kinds().is_empty() || !layout.patterns.is_empty();
            let pass_count = if has_rules { 3 } else { 1 };
            for dead_end_count in 0..pass_count {
                let proposed = layout.planned_links.iter().map(|&pair| (pair, true));
                for (pair, is_proposed) in
                    proposed.chain(layout.candidate_links.iter().map(|&pair| (pair, false)))
                {
                    if components.set_count == 1 && !is_proposed {
                        break;
                    }
                    let may_loop = is_proposed && dead_end_count == 0 && self.lock_count == 0;
                    if (may_loop || components.are_disjoint(pair))
                        && (!has_rules
                            || count_dead_ends(pair) == dead_end_count
                                && kinds.can_link_rooms(layout, &components.degrees, pair))
                    {
                        components.add_link(pair);
                        accepted_links.push(pair);
                    }
                }
            }
            layout.planned_links.clone_from(accepted_links);
        });
        if components.set_count == 1 {
            return Ok(());
        }
        let message = format!(
            "the links that the kind rules and sockets allow leave the {} rooms in {} connected components; expected 1",
            layout.rooms.len(),
            components.set_count
        );
        let find_violation = |&pair| {
            components
                .are_disjoint(pair)
                .then(|| kinds.find_violated_link_rule(layout, &components.degrees, pair))?
        };
        match layout.candidate_links.iter().find_map(find_violation) {
            Some((kind, rule)) if kind.has_link_rules() => {
                create_violation_error(&kind.name, rule.as_str(), message)
            }
            _ => create_violation_error(&self.step_id, "method", message),
        }
    }
}

/// Returns the cost of a link between rooms with bounds `a` and `b`, in quarter cells. It is mainly the
/// corridor's length, plus a penalty if the corridor must turn.
#[inline]
pub(super) fn compute_link_cost(a: Rect, b: Rect) -> i64 {
    let [gap_x, gap_y] = a.compute_gaps(b);
    let turn_penalty = 16 * i64::from(gap_x.min(gap_y) > -3);
    4 * (gap_x.max(0) + gap_y.max(0))
        + turn_penalty
        + a.get_center().compute_manhattan_distance(b.get_center())
}

/// Sets `layout.candidate_links` to the edges of the Delaunay triangulation of the rooms' centres.
fn triangulate_centers(layout: &mut Layout) {
    if layout.rooms.len() <= 3 {
        let room_count = layout.rooms.len() as u32;
        layout
            .candidate_links
            .extend([[0, 1], [0, 2], [1, 2]].into_iter().filter(|pair| pair[1] < room_count));
        return;
    }
    // Perturb the centres so that no three are collinear and no four are cocircular. The triangulation is
    // then unique, and independent of the implementation.
    let get_perturbed_center = |(index, room): (i64, &Room)| {
        let noise = Seed(0).mix_index(index).0;
        let origin = layout.square.get_origin();
        let to_jitter = |bits: u64| (bits & 0xf_ffff) as f64 / f64::from(1 << 22);
        delaunator::Point {
            x: (room.center.x - origin.x) as f64 + to_jitter(noise),
            y: (room.center.y - origin.y) as f64 + to_jitter(noise >> 32),
        }
    };
    let points: Vec<_> = (0..).zip(&layout.rooms).map(get_perturbed_center).collect();
    let delaunator::Triangulation { triangles, halfedges, .. } = delaunator::triangulate(&points);
    // An interior edge appears as two half-edges. To avoid a branch, each is written, and `count` advances
    // only for the first of the two.
    let edges = &mut layout.candidate_links;
    let mut count = 0;
    edges.resize(triangles.len() + 1, [0; 2]);
    for (index, (corners, twins)) in
        triangles.as_chunks::<3>().0.iter().zip(halfedges.as_chunks::<3>().0).enumerate()
    {
        for side in 0..3 {
            let (a, b) = (corners[side] as u32, corners[(side + 1) % 3] as u32);
            edges[count] = [a.min(b), a.max(b)];
            count += usize::from(3 * index + side < twins[side]);
        }
    }
    edges.truncate(count);
}

fn propose_sibling_links(layout: &mut Layout, order: &mut [u32], random: &mut RandomStream) {
    let Layout { rooms, splits, planned_links, .. } = layout;
    let is_in_order = layout.leaf_ordered_room_count == rooms.len();
    let get_center = |room: &u32| rooms[*room as usize].center;
    let get_coordinate = |point: Point, axis: usize| select_unpredictable(axis == 0, point.x, point.y);
    let find_nearest_room = |group: &[u32], to: Point| {
        group
            .iter()
            .map(|room| (get_center(room).compute_manhattan_distance(to) as u64) << 32 | u64::from(*room))
            .fold(u64::MAX, u64::min) as u32
    };
    with_scratch(|stack: &mut Vec<(usize, usize, u32)>| {
        stack.push((0, order.len(), 0));
        while let Some((start, end, split)) = stack.pop() {
            let group = &mut order[start..end];
            let (middle, target, children) = match splits.get(split as usize) {
                _ if group.len() <= 2 => {
                    planned_links.extend(IndexPair::try_from(&*group));
                    continue;
                }
                Some(split) => {
                    let axis = usize::from(split.axis);
                    let line = split.line;
                    let is_first = |room: &u32| {
                        get_coordinate(get_center(room), axis) < get_coordinate(line.get_origin(), axis)
                    };
                    let middle = if is_in_order {
                        group.partition_point(is_first)
                    } else {
                        partition_in_place(group, is_first)
                    };
                    let offset = random.sample_below(line.width().max(line.height())) as i64;
                    (
                        middle,
                        line.get_origin().with_offset(offset * axis as i64, offset * (1 - axis as i64)),
                        split.children,
                    )
                }
                None => {
                    let extent = group
                        .iter()
                        .map(|room| Rect::new_square(get_center(room), 1))
                        .reduce(Rect::union_rect)
                        .unwrap_or_default();
                    let axis = usize::from(extent.height() > extent.width());
                    group.sort_unstable_by_key(|room| (get_coordinate(get_center(room), axis), *room));
                    (group.len() / 2, get_center(&group[group.len() / 2]), [NONE; 2])
                }
            };
            let (first, second) = group.split_at(middle);
            if !first.is_empty() && !second.is_empty() {
                let room = find_nearest_room(first, target);
                planned_links.push([room, find_nearest_room(second, get_center(&room))]);
            }
            for half in [(start + middle, end, children[1]), (start, start + middle, children[0])] {
                stack.push(half);
                stack.truncate(stack.len() - usize::from(half.1 - half.0 < 2));
            }
        }
    });
}
