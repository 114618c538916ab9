//! Graph data structures over room indices.

use delvegen_core::topology::find_root;

use super::layout::{IndexPair, NONE};

/// A list of `u32` items for each key, in compressed sparse row format.
#[derive(Default)]
pub(super) struct AdjacencyList {
    offsets: Vec<u32>,
    items: Vec<u32>,
}

impl AdjacencyList {
    /// Rebuilds the lists from `[key, item]` entries, where every key is less than `key_count`.
    pub fn build_from_entries(&mut self, key_count: usize, entries: impl Iterator<Item = IndexPair> + Clone) {
        self.offsets.clear();
        self.offsets.resize(key_count + 2, 0);
        // `entries` is a `flat_map`, on which `for_each` is faster than a `for` loop.
        entries.clone().for_each(|[key, _]| self.offsets[key as usize + 2] += 1);
        for key in 1..key_count + 2 {
            self.offsets[key] += self.offsets[key - 1];
        }
        self.items.resize(self.offsets[key_count + 1] as usize, 0);
        entries.for_each(|[key, item]| {
            let next = &mut self.offsets[key as usize + 1];
            self.items[*next as usize] = item;
            *next += 1;
        });
    }

    /// Rebuilds the lists as the neighbours of each room in the undirected graph of `links`.
    pub fn build_from_links(&mut self, room_count: usize, links: impl Iterator<Item = IndexPair> + Clone) {
        self.build_from_entries(room_count, links.flat_map(|[a, b]| [[a, b], [b, a]]));
    }

    #[inline]
    pub fn get_items(&self, key: u32) -> &[u32] {
        &self.items[self.offsets[key as usize] as usize..self.offsets[key as usize + 1] as usize]
    }
}

/// A breadth-first search tree. Unreachable rooms have a parent and a depth of [`NONE`].
#[derive(Default)]
pub(super) struct BfsTree {
    pub parents: Vec<u32>,
    pub depths: Vec<u32>,
    /// The reachable rooms, in ascending order of depth.
    pub order: Vec<u32>,
}

impl BfsTree {
    pub fn build_from_root(&mut self, neighbors: &AdjacencyList, room_count: usize, root: u32) {
        for list in [&mut self.parents, &mut self.depths] {
            list.clear();
            list.resize(room_count, NONE);
        }
        self.depths[root as usize] = 0;
        self.order.clear();
        self.order.push(root);
        let mut next = 0;
        while let Some(&room) = self.order.get(next) {
            next += 1;
            for &other in neighbors.get_items(room) {
                if self.depths[other as usize] == NONE {
                    self.parents[other as usize] = room;
                    self.depths[other as usize] = self.depths[room as usize] + 1;
                    self.order.push(other);
                }
            }
        }
    }

    /// Returns the rooms on the path from `room` to the root, inclusive.
    pub fn iter_path_to_root(&self, room: u32) -> impl Iterator<Item = u32> {
        std::iter::successors(Some(room), |&room| {
            Some(self.parents[room as usize]).filter(|&parent| parent != NONE)
        })
    }
}

/// A union-find structure over rooms, which also tracks the number of links of each room.
#[derive(Default)]
pub(super) struct DisjointSets {
    parents: Vec<u32>,
    /// The number of rooms in each root's set. Links are added in arbitrary order, so union by size is used.
    sizes: Vec<u32>,
    pub degrees: Vec<u32>,
    pub set_count: usize,
}

impl DisjointSets {
    pub fn reset_sets(&mut self, room_count: usize) {
        self.parents.clear();
        self.parents.extend(0..room_count as u32);
        self.sizes.clear();
        self.sizes.resize(room_count, 1);
        self.degrees.clear();
        self.degrees.resize(room_count, 0);
        self.set_count = room_count;
    }

    pub fn find_root(&mut self, room: u32) -> u32 {
        find_root(&mut self.parents, room)
    }

    pub fn are_disjoint(&mut self, [a, b]: IndexPair) -> bool {
        self.find_root(a) != self.find_root(b)
    }

    pub fn add_link(&mut self, [a, b]: IndexPair) {
        let (first, second) = (self.find_root(a) as usize, self.find_root(b) as usize);
        if first != second {
            let (small, large) =
                if self.sizes[first] < self.sizes[second] { (first, second) } else { (second, first) };
            self.parents[small] = large as u32;
            self.sizes[large] += self.sizes[small];
            self.set_count -= 1;
        }
        self.degrees[a as usize] += 1;
        self.degrees[b as usize] += 1;
    }
}
