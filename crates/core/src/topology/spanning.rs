//! Connection of regions by a minimum spanning tree of tunnels.
//!
//! ```text
//! start with one group per region
//! while more than one required group remains:
//!     dilate the smallest required group, 64 cells per word, until it intersects other floor
//!     record a link between the two nearest cells, and merge their groups
//! remove the links that lead only to regions outside the sector
//! dig a tunnel for each link
//! ```
//!
//! By the cut property, the shortest link out of any group is an edge of a minimum spanning tree. Processing
//! the smallest group first keeps most searches within a few words.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::dominant_component::find_dominant_component;
use super::gaps::for_each_gap;
use super::nearest_floor::{NearestFloorSearch, SavedSources, SearchBuffers};
use super::partial_labeling::PartialLabeling;
use super::strip_plane::StripPlane;
use super::tunnel::{TunnelShape, dig_tunnels};
use super::union_find::{find_root, merge_sets};
use super::{Region, Regions};
use crate::grid::BitPlane;
use crate::scratch::with_scratch;
use crate::simd::{Simd, dispatch};
use crate::{Point, Rect, Seed, memory};

/// The minimum number of pieces that a search adds as sources one by one, for the sources to be saved as a bitmap.
const MIN_SAVED_PIECE_COUNT: usize = 32;
/// The number of sector cells per required group below which all one-cell gaps are linked before any search. This
/// affects tie-breaking among tunnels of equal length, so changing this value would change saved worlds.
const SMALL_REGION_CELLS: u64 = 256;
/// An upper bound on the bytes per region in the vectors that [`SpanningForest::init_groups`] fills, including
/// unused capacity.
const FOREST_BYTES_PER_REGION: u64 = 144;

/// Connects all floor into one 4-connected region by digging a minimum spanning tree of tunnels.
pub fn connect_regions(floor: &mut BitPlane, seed: impl Into<Seed>, tunnels: TunnelShape) {
    let rect = floor.rect();
    join_regions(floor, rect, rect, seed.into(), tunnels);
}

/// Connects all floor in `sector`, through the rest of the plane where that is shorter. All floor must be
/// inside `floor_bounds`, and tunnels stay inside it.
pub(super) fn join_regions(
    floor: &mut BitPlane,
    sector: Rect,
    floor_bounds: Rect,
    seed: Seed,
    tunnels: TunnelShape,
) {
    with_scratch(|forest: &mut SpanningForest| {
        with_scratch(|labeling: &mut PartialLabeling| {
            let has_dominant = find_dominant_component(floor, sector, &mut forest.dominant_component);
            labeling.label_unclassified_cells(floor, has_dominant.then_some(&forest.dominant_component));
            forest.links.clear();
            if labeling.regions.len() + usize::from(has_dominant) > 1 {
                let new_region_count = labeling.regions.len().saturating_sub(forest.groups.capacity());
                memory::require_available_memory(new_region_count as u64 * FOREST_BYTES_PER_REGION);
                forest.init_groups(labeling, has_dominant, sector);
                if forest.required_group_count as u64 * SMALL_REGION_CELLS > sector.count_cells() {
                    forest.link_gaps(&labeling.regions, floor, sector);
                }
                if forest.required_group_count > 1 {
                    with_scratch(|(strips, buffers): &mut (StripPlane, SearchBuffers)| {
                        let floor_strips = if has_dominant {
                            strips.load_plane(floor.as_view());
                            &*strips
                        } else {
                            labeling.regions.get_strips()
                        };
                        let mut search = NearestFloorSearch::new(floor_strips, buffers);
                        dispatch!(|simd| forest.merge_groups(simd, &labeling.regions, &mut search));
                    });
                }
                forest.prune_links();
            }
        });
        dig_tunnels(floor, floor_bounds, forest.links.iter().map(|link| link.cells), seed, tunnels);
    });
}

/// A set of regions that are connected by the recorded links.
#[derive(Clone, Copy)]
struct RegionGroup {
    bounds: Rect,
    area: u64,
    /// Whether the group has floor in the sector.
    is_required: bool,
}

/// A subset of a group's cells: the region with the same index, or a saved bitmap of several regions.
#[derive(Clone, Copy)]
struct GroupPart {
    next: u32,
    /// The index of its bitmap in [`SpanningForest::saved_sources`].
    saved_index: Option<u32>,
}

#[derive(Clone, Copy)]
struct RegionLink {
    regions: [usize; 2],
    cells: [Point; 2],
}

impl RegionLink {
    /// Creates the link between two floor cells. An unlabelled cell belongs to the dominant component, whose
    /// index is `regions.len()`.
    #[inline(always)]
    fn from_cells([from, to]: [Point; 2], regions: &Regions) -> Self {
        let get_region = |cell: Point| regions.get_region_at(cell.x, cell.y).unwrap_or(regions.len());
        Self { regions: [get_region(from), get_region(to)], cells: [from, to] }
    }
}

/// Returns the area and the root index of each required group.
fn iter_required_roots(parents: &[u32], groups: &[RegionGroup]) -> impl Iterator<Item = (u64, u32)> {
    let roots =
        (0..).zip(groups).filter(|&(root, group)| group.is_required && parents[root as usize] == root);
    roots.map(|(root, group)| (group.area, root))
}

#[derive(Default)]
struct SpanningForest {
    parents: Vec<u32>,
    /// The groups, indexed by root region. Entries of other regions are stale.
    groups: Vec<RegionGroup>,
    /// The nodes of each group's circular linked list of parts, indexed by region. A root is in its group's list.
    parts: Vec<GroupPart>,
    saved_sources: Vec<SavedSources>,
    /// For each region, its number of links, plus 2 if it is required. A value below 2 identifies a leaf to
    /// prune.
    degrees: Vec<u32>,
    /// The number of groups for which `is_required` is true.
    required_group_count: usize,
    /// The keys of the required groups before any search, in descending order of area. Sorting them once is faster
    /// than a heap.
    initial_groups: Vec<Reverse<u64>>,
    /// The keys of the groups that links have created. Either queue may have stale keys.
    merged_groups: BinaryHeap<Reverse<u64>>,
    links: Vec<RegionLink>,
    dominant_component: BitPlane,
}

impl SpanningForest {
    /// Creates one group per region, and a final group for the dominant component and every region adjacent to
    /// it.
    fn init_groups(
        &mut self,
        PartialLabeling { regions, touches_classified, .. }: &PartialLabeling,
        has_dominant: bool,
        sector: Rect,
    ) {
        let dominant = regions.len() as u32;
        self.parents.clear();
        self.parents.extend(
            (0..)
                .zip(touches_classified)
                .map(|(region, &touches_classified)| if touches_classified { dominant } else { region }),
        );
        self.parents.push(dominant);
        self.parts.clear();
        self.parts.extend((0..=dominant).map(|next| GroupPart { next, saved_index: None }));
        self.saved_sources.clear();
        self.groups.clear();
        self.groups.extend(regions.iter().enumerate().map(|(index, Region { area, bounds })| {
            // If `area` exceeds the number of cells outside `sector`, no search is required.
            let has_cell_in_sector = || {
                area + sector.count_cells() > regions.get_rect().count_cells()
                    || regions.iter_words_within(index, sector).next().is_some()
            };
            let is_required = touches_classified[index]
                || sector.contains_rect(bounds)
                || !bounds.intersect_rect(sector).is_empty() && has_cell_in_sector();
            RegionGroup { bounds, area, is_required }
        }));
        // The dominant component's group has the maximum area, so no search ever starts from it.
        self.groups.push(RegionGroup {
            bounds: sector,
            area: regions.get_rect().count_cells(),
            is_required: has_dominant,
        });
        self.degrees.clear();
        self.degrees.extend(self.groups.iter().map(|group| 2 * u32::from(group.is_required)));
        self.required_group_count = iter_required_roots(&self.parents, &self.groups).count();
    }

    /// Links groups across one-cell gaps. These links have the minimum length, so each link that merges two groups
    /// belongs to a minimum spanning tree.
    fn link_gaps(&mut self, regions: &Regions, floor: &BitPlane, sector: Rect) {
        for_each_gap(floor, sector, |cells| _ = self.add_link(RegionLink::from_cells(cells, regions)));
    }

    /// Adds shortest links until one group contains all required regions.
    #[inline(always)]
    fn merge_groups<S: Simd>(&mut self, simd: S, regions: &Regions, search: &mut NearestFloorSearch<'_>) {
        self.merged_groups.clear();
        memory::require_available_memory(24 * self.required_group_count as u64);
        // One integer compares faster than a pair. An area is below 2^33, and a region index below 2^31.
        let to_key = |(area, root): (u64, u32)| Reverse(area << 31 | u64::from(root));
        self.initial_groups.clear();
        self.initial_groups.extend(iter_required_roots(&self.parents, &self.groups).map(to_key));
        self.initial_groups.sort_unstable();
        while self.required_group_count > 1
            && let Some(Reverse(key)) = self.pop_smallest_group()
        {
            let (area, root) = (key >> 31, key as u32 & u32::MAX >> 1);
            if self.parents[root as usize] != root || self.groups[root as usize].area != area {
                continue;
            }
            self.add_group_as_sources::<S>(regions, search, root as usize);
            let cells = search.find_nearest_floor(simd, self.groups[root as usize].bounds);
            let Some(root) = cells.and_then(|cells| self.add_link(RegionLink::from_cells(cells, regions)))
            else {
                break;
            };
            self.merged_groups.push(to_key((self.groups[root as usize].area, root)));
        }
    }

    /// Removes and returns the key of the smallest group in either queue.
    #[inline(always)]
    fn pop_smallest_group(&mut self) -> Option<Reverse<u64>> {
        if self.initial_groups.last() > self.merged_groups.peek() {
            self.initial_groups.pop()
        } else {
            self.merged_groups.pop()
        }
    }

    /// Records `link`, which starts in a required group, merges its two groups, and returns their new root.
    /// Returns `None` if both endpoints are already in one group.
    #[inline(always)]
    fn add_link(&mut self, link: RegionLink) -> Option<u32> {
        let [a, b] = link.regions.map(|region| find_root(&mut self.parents, region as u32));
        if !merge_sets(&mut self.parents, a, b) {
            return None;
        }
        let (group, other) = (self.groups[a as usize], self.groups[b as usize]);
        let bounds = group.bounds.union_rect(other.bounds);
        let area = group.area + other.area;
        self.groups[a.min(b) as usize] = RegionGroup { bounds, area, is_required: true };
        // Exchanging two successors joins the two circular lists.
        let next = self.parts[a as usize].next;
        self.parts[a as usize].next = std::mem::replace(&mut self.parts[b as usize].next, next);
        self.required_group_count -= usize::from(other.is_required);
        for region in link.regions {
            self.degrees[region] += 1;
        }
        memory::push_item(&mut self.links, link);
        Some(a.min(b))
    }

    /// Removes the links that lead only to regions outside the sector, which other sectors connect.
    fn prune_links(&mut self) {
        loop {
            let previous_link_count = self.links.len();
            self.links.retain(|link| {
                let is_needed = link.regions.iter().all(|&region| self.degrees[region] >= 2);
                for region in link.regions {
                    self.degrees[region] -= u32::from(!is_needed);
                }
                is_needed
            });
            if self.links.len() == previous_link_count {
                break;
            }
        }
    }

    /// Adds the cells of the group `root` to the sources of the search.
    ///
    /// If that takes many pieces compared with the group's bounds, the result replaces the group's parts. Each piece is
    /// saved at most once, so the saved words are at most four times as many as the pieces.
    #[inline(always)]
    fn add_group_as_sources<S: Simd>(
        &mut self,
        regions: &Regions,
        search: &mut NearestFloorSearch<'_>,
        root: usize,
    ) {
        let mut piece_count = 0;
        let mut part = root;
        loop {
            match self.parts[part].saved_index {
                Some(index) => search.add_saved_sources(&self.saved_sources[index as usize]),
                None => piece_count += search.add_source_pieces(regions.iter_pieces(part)),
            }
            part = self.parts[part].next as usize;
            if part == root {
                break;
            }
        }
        let window = search.get_window::<S>(self.groups[root].bounds, 0);
        if piece_count >= MIN_SAVED_PIECE_COUNT.max(window.count_words() / 4) {
            self.parts[root] =
                GroupPart { next: root as u32, saved_index: Some(self.saved_sources.len() as u32) };
            memory::push_item(&mut self.saved_sources, search.save_sources(window));
        }
    }
}
