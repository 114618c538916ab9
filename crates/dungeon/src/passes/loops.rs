//! Adds loops to a spanning tree of links, choosing the links that shorten the longest detours.

use std::collections::BinaryHeap;

use delvegen_core::scratch::with_scratch;

use super::graph::{AdjacencyList, BfsTree, DisjointSets};
use super::layout::IndexPair;
use super::link::compute_link_cost;
use super::{KindTable, Layout, locks};

/// The maximum number of links that are measured for one detour. The limit keeps the running time linear.
const MAX_DETOUR_LINKS: usize = 32;

/// The number of bits in a candidate link's index. A triangulation has at most three edges for each room.
const INDEX_BITS: u32 = crate::limits::MAX_ROOMS.ilog2() + 2;

/// The edge from a room to its parent. It is compact, so that a large tree fits in the CPU cache.
#[derive(Clone, Copy)]
struct TreeEdge {
    parent: u32,
    depth: u32,
    /// The distance between the two rooms' centres, or 0 once the edge is part of a loop.
    distance: u32,
}

#[derive(Default)]
struct LoopScratch {
    links: AdjacencyList,
    tree: BfsTree,
    edges: Vec<TreeEdge>,
    /// A max-heap of candidate links. The high bits store the score, and the low bits the complement of the link's
    /// index, so that ties are broken by lowest cost.
    queue: BinaryHeap<u64>,
}

/// Adds up to `count` loops, and any further links that a kind's minimum `links` requires. Preserves up to
/// `lock_count` chokepoints on the main route.
pub(super) fn add_loops(
    layout: &mut Layout,
    kinds: &KindTable,
    components: &mut DisjointSets,
    count: usize,
    lock_count: u32,
) {
    if count == 0 && lock_count == 0 && kinds.get_declared_kinds().iter().all(|kind| kind.links.min < 2) {
        return;
    }
    with_scratch(|LoopScratch { links, tree, edges, queue }: &mut LoopScratch| {
        links.build_from_links(layout.rooms.len(), layout.planned_links.iter().copied());
        tree.build_from_root(links, layout.rooms.len(), layout.find_entrance());
        if lock_count > 0 {
            layout.mark_main_route(tree);
            locks::choose_chokepoints(
                &mut layout.rooms,
                layout.planned_links.iter().copied(),
                lock_count,
                |_| {},
            );
        }
        edges.clear();
        edges.extend(layout.rooms.iter().zip(&tree.parents).zip(&tree.depths).map(
            |((room, &parent), &depth)| {
                let distance = layout
                    .rooms
                    .get(parent as usize)
                    .map_or(0, |parent| parent.center.compute_manhattan_distance(room.center));
                TreeEdge { parent, depth, distance: distance as u32 }
            },
        ));
        queue.clear();
        let mut entries = std::mem::take(queue).into_vec();
        for index in 0..layout.candidate_links.len() {
            let pair @ [a, b] = layout.candidate_links[index];
            let needs_more_links = |&room: &u32| {
                components.degrees[room as usize] < kinds.get_kind(layout.get_room(room).kind).links.min
            };
            let is_eligible = !links.get_items(a).contains(&b)
                && layout.get_room(a).lock_depth == layout.get_room(b).lock_depth;
            if is_eligible
                && !(pair.iter().any(needs_more_links) && try_add_link(layout, kinds, components, pair))
                && count > 0
            {
                entries.push(
                    (compute_score(layout, edges, pair) << INDEX_BITS) | (!index as u64 % (1 << INDEX_BITS)),
                );
            }
        }
        *queue = entries.into();
        // Scores only decrease as loops are added, so it is sufficient to recompute the top entry (lazy
        // greedy selection).
        let mut remaining_count = count;
        while let Some(entry) = queue.pop().filter(|_| remaining_count > 0) {
            let pair = layout.candidate_links[!entry as usize % (1 << INDEX_BITS)];
            let updated_entry =
                (compute_score(layout, edges, pair) << INDEX_BITS) | (entry % (1 << INDEX_BITS));
            if updated_entry < entry {
                queue.push(updated_entry);
            } else if try_add_link(layout, kinds, components, pair) {
                visit_tree_path(edges, pair, |edge| edge.distance = 0);
                remaining_count -= 1;
            }
        }
        layout.loop_counts = [count, count - remaining_count];
    });
}

fn try_add_link(
    layout: &mut Layout,
    kinds: &KindTable,
    components: &mut DisjointSets,
    pair: IndexPair,
) -> bool {
    let is_allowed = kinds.can_link_rooms(layout, &components.degrees, pair);
    if is_allowed {
        components.add_link(pair);
        layout.planned_links.push(pair);
    }
    is_allowed
}

/// Returns the path length that the link `pair` saves, divided by `cost * (cost + 64)`. The quadratic term
/// penalizes long corridors.
fn compute_score(layout: &Layout, edges: &mut [TreeEdge], pair: IndexPair) -> u64 {
    let cost = compute_link_cost(layout.get_room(pair[0]).bounds, layout.get_room(pair[1]).bounds);
    let mut saved_distance = 0;
    visit_tree_path(edges, pair, |edge| saved_distance += i64::from(edge.distance));
    (((saved_distance << 24) / (cost * (cost + 64))) as u64).min(u64::MAX >> INDEX_BITS)
}

/// Calls `visit` on each edge of the tree path between rooms `a` and `b`, up to [`MAX_DETOUR_LINKS`] edges.
#[inline]
fn visit_tree_path(edges: &mut [TreeEdge], [mut a, mut b]: IndexPair, mut visit: impl FnMut(&mut TreeEdge)) {
    for _ in 0..MAX_DETOUR_LINKS {
        if a == b {
            break;
        }
        (a, b) = std::hint::select_unpredictable(
            edges[a as usize].depth >= edges[b as usize].depth,
            (a, b),
            (b, a),
        );
        visit(&mut edges[a as usize]);
        a = edges[a as usize].parent;
    }
}
