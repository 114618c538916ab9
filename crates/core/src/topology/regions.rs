//! Connected-component labelling: the regions of a plane, with their areas, bounds and cells.

use std::ops::Range;

use super::pieces::PieceForest;
use super::strip_plane::StripPlane;
use crate::grid::BitPlane;
use crate::memory::{ensure_len, reserve_capacity};
use crate::simd::dispatch;
use crate::{Point, Rect};

/// The piece index that terminates a linked list of pieces.
const NO_PIECE: u32 = 0;

/// The neighbourhood that defines which cells are connected.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Adjacency {
    /// Cells are connected if they share a side.
    Four,
    /// Cells are connected if they share a side or a corner.
    Eight,
}

/// The size and extent of one connected component.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Region {
    /// The number of cells.
    pub area: u64,
    /// The bounding box of the cells.
    pub bounds: Rect,
}

/// A connected set of cells in one block of a [`StripPlane`]. `columns` are the columns in which it has a cell, and the
/// block has no other set cell in them.
#[derive(Clone, Copy, Default)]
pub(super) struct Piece {
    pub columns: u64,
    pub block: u32,
    /// The index of the previous piece in the linked list of its region, or [`NO_PIECE`].
    previous: u32,
}

#[derive(Clone, Copy)]
struct FragmentStats {
    /// The columns of its strip in which it has a cell.
    columns: u64,
    area: u32,
    first_piece: u32,
    last_piece: u32,
    /// The index of the last word of the strip plane in which it has a cell.
    last_word: u32,
}

/// The statistics of a region. Rows and columns are relative to the plane's origin.
#[derive(Clone, Copy)]
struct RegionStats {
    /// `row << 32 | column` of its first cell in row-major order.
    first_cell: u64,
    area: u32,
    left: u32,
    right: u32,
    bottom: u32,
    last_piece: u32,
    /// The root of its fragments in the union-find forest.
    root_fragment: u32,
}

/// The connected regions of a plane's set cells, numbered from 0 in the row-major order of their first cells.
#[derive(Clone, Default)]
pub struct Regions {
    forest: PieceForest,
    pieces: Vec<Piece>,
    fragment_stats: Vec<FragmentStats>,
    /// The region index of each fragment.
    fragment_regions: Vec<u32>,
    unsorted_stats: Vec<RegionStats>,
    sort_keys: Vec<u64>,
    region_stats: Vec<RegionStats>,
}

impl Regions {
    /// Labels the regions of the set cells of `plane`.
    pub fn of(plane: &BitPlane, adjacency: Adjacency) -> Self {
        let mut regions = Self::default();
        regions.label_plane(plane, adjacency);
        regions
    }

    /// Labels `plane` like [`Self::of`], replacing the previous result and reusing its allocations.
    pub fn label_plane(&mut self, plane: &BitPlane, adjacency: Adjacency) {
        self.forest.load_plane(plane.as_view(), adjacency);
        let pieces = ensure_len(&mut self.pieces, self.forest.piece_count + 1);
        let store_piece = move |index: u32, block, columns| {
            pieces[index as usize] = Piece { columns, block, previous: NO_PIECE }
        };
        let region_count = dispatch!(|_| self.forest.build_forest(store_piece));
        dispatch!(|_| self.measure_fragments());
        self.region_stats.clear();
        reserve_capacity(&mut self.region_stats, region_count);
        self.unsorted_stats.clear();
        reserve_capacity(&mut self.unsorted_stats, region_count);
        dispatch!(|_| self.combine_fragments());
        self.sort_regions();
    }

    /// Computes the statistics and the linked list of pieces of each fragment.
    #[inline(always)]
    fn measure_fragments(&mut self) {
        let empty =
            FragmentStats { columns: 0, area: 0, first_piece: u32::MAX, last_piece: NO_PIECE, last_word: 0 };
        self.fragment_stats.clear();
        reserve_capacity(&mut self.fragment_stats, self.forest.parents.len());
        self.fragment_stats.resize(self.forest.parents.len(), empty);
        let fragment_stats = &mut self.fragment_stats[..];
        let blocks = self.forest.strips.as_blocks();
        let pieces =
            self.pieces[1..=self.forest.piece_count].iter_mut().zip(&self.forest.piece_fragments[1..]);
        for (offset, (piece, &fragment)) in pieces.enumerate() {
            let index = offset as u32 + 1;
            let [upper, lower] = blocks[piece.block as usize].map(|row| row & piece.columns);
            let stats = &mut fragment_stats[fragment as usize];
            (piece.columns, piece.previous) = (upper | lower, stats.last_piece);
            stats.columns |= upper | lower;
            stats.area += upper.count_ones() + lower.count_ones();
            stats.first_piece = stats.first_piece.min(index);
            stats.last_piece = index;
            stats.last_word = stats.last_word.max(2 * piece.block + u32::from(lower != 0));
        }
    }

    /// Combines the statistics and the lists of the fragments of each region, and points each fragment to its root.
    ///
    /// A parent precedes its child, so one forward pass suffices. No cell is above the first cell of a region, so that
    /// cell is in the first piece of one of its fragments.
    #[inline(always)]
    fn combine_fragments(&mut self) {
        let PieceForest { strips, parents, .. } = &mut self.forest;
        let fragment_regions = ensure_len(&mut self.fragment_regions, parents.len());
        let strip_len = strips.strip_len as u32;
        // Fragments are ordered by strip. These are the first word and the first column of the current strip.
        let (mut strip_start, mut strip_left) = (strip_len, 0);
        for (fragment, stats) in self.fragment_stats[..parents.len()].iter().enumerate() {
            let root_fragment = parents[parents[fragment] as usize];
            parents[fragment] = root_fragment;
            if root_fragment == fragment as u32 {
                fragment_regions[fragment] = self.unsorted_stats.len() as u32;
                self.unsorted_stats.push(RegionStats {
                    first_cell: u64::MAX,
                    area: 0,
                    left: u32::MAX,
                    right: 0,
                    bottom: 0,
                    last_piece: NO_PIECE,
                    root_fragment,
                });
            }
            while stats.last_word >= strip_start + strip_len {
                (strip_start, strip_left) = (strip_start + strip_len, strip_left + 64);
            }
            let first_piece = &mut self.pieces[stats.first_piece as usize];
            let [upper, lower] = strips.as_blocks()[first_piece.block as usize];
            let cells =
                u128::from(lower & first_piece.columns) << 64 | u128::from(upper & first_piece.columns);
            let first_row = 2 * first_piece.block - strip_start + cells.trailing_zeros() / 64;
            let first_column = strip_left + cells.trailing_zeros() % 64;

            let region = &mut self.unsorted_stats[fragment_regions[root_fragment as usize] as usize];
            first_piece.previous = std::mem::replace(&mut region.last_piece, stats.last_piece);
            region.first_cell = region.first_cell.min(u64::from(first_row) << 32 | u64::from(first_column));
            region.area += stats.area;
            region.left = region.left.min(strip_left + stats.columns.trailing_zeros());
            region.right = region.right.max(strip_left + (64 - stats.columns.leading_zeros()));
            region.bottom = region.bottom.max(stats.last_word - strip_start + 1);
        }
    }

    /// Orders the regions by their first cells, and gives each fragment its region's index.
    fn sort_regions(&mut self) {
        // Sorting integers is faster than sorting the statistics. Cell indices and region indices fit in 32 bits.
        let width = self.get_rect().width();
        let to_key = |(index, stats): (u64, &RegionStats)| {
            ((stats.first_cell >> 32) * width + stats.first_cell % (1 << 32)) << 32 | index
        };
        self.sort_keys.clear();
        reserve_capacity(&mut self.sort_keys, self.unsorted_stats.len());
        self.sort_keys.extend((0..).zip(&self.unsorted_stats).map(to_key));
        self.sort_keys.sort_unstable();
        self.region_stats.extend(self.sort_keys.iter().map(|&key| self.unsorted_stats[key as u32 as usize]));
        for (region, stats) in (0..).zip(&self.region_stats) {
            self.fragment_regions[stats.root_fragment as usize] = region;
        }
        for (fragment, &root) in self.forest.parents.iter().enumerate() {
            self.fragment_regions[fragment] = self.fragment_regions[root as usize];
        }
    }

    /// Returns the rectangle of the labelled plane.
    #[inline]
    pub fn get_rect(&self) -> Rect {
        self.forest.strips.rect
    }

    /// Returns the number of regions.
    #[inline]
    pub fn len(&self) -> usize {
        self.region_stats.len()
    }

    /// Returns whether there are no regions.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.region_stats.is_empty()
    }

    /// Returns the regions in index order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Region> {
        let Point { x, y } = self.get_rect().get_origin();
        self.region_stats.iter().map(move |stats| Region {
            area: stats.area.into(),
            bounds: Rect {
                x0: x + i64::from(stats.left),
                y0: y + (stats.first_cell >> 32) as i64,
                x1: x + i64::from(stats.right),
                y1: y + i64::from(stats.bottom),
            },
        })
    }

    /// Returns the index of the region with the most cells, or `None` if there are no regions. Ties resolve to
    /// the lowest index.
    pub fn find_largest(&self) -> Option<usize> {
        (0..self.len()).min_by_key(|&region| std::cmp::Reverse(self.get_area(region)))
    }

    /// Returns the first cell of `region` in row-major order.
    ///
    /// # Panics
    ///
    /// Panics if `region` is not less than [`Self::len`].
    pub fn get_first_cell(&self, region: usize) -> Point {
        let first_cell = self.region_stats[region].first_cell;
        self.get_rect().get_origin().with_offset((first_cell as u32).into(), (first_cell >> 32) as i64)
    }

    /// Returns the index of the region that contains the cell (`x`, `y`), or `None` if the cell is clear or
    /// outside the plane.
    #[inline(always)]
    pub fn get_region_at(&self, x: i64, y: i64) -> Option<usize> {
        let rect = self.get_rect();
        if !rect.contains(x, y) {
            return None;
        }
        let fragment = self.forest.find_fragment_at((x - rect.x0) as usize, (y - rect.y0) as usize)?;
        Some(self.fragment_regions[fragment as usize] as usize)
    }

    /// Returns the columns and the region index of each run of set cells in row `y`, which must be inside the plane.
    /// Columns are relative to the plane's left edge, and a run is split at each multiple of 64.
    pub fn iter_runs_in_row(&self, y: i64) -> impl Iterator<Item = (Range<usize>, usize)> {
        let runs = self.forest.iter_runs_in_row((y - self.get_rect().y0) as usize);
        runs.map(|(columns, fragment)| (columns, self.fragment_regions[fragment as usize] as usize))
    }

    /// Returns a label for each cell in row-major order: 0 for a clear cell, and otherwise its region index
    /// plus 1.
    pub fn to_label_image(&self) -> Vec<u32> {
        let rect = self.get_rect();
        let mut image = vec![0; rect.count_cells() as usize];
        for (y, labels) in rect.ys().zip(image.chunks_mut(rect.width().max(1) as usize)) {
            self.iter_runs_in_row(y).for_each(|(columns, region)| labels[columns].fill(region as u32 + 1));
        }
        image
    }

    pub(super) fn get_area(&self, region: usize) -> u64 {
        self.region_stats[region].area.into()
    }

    /// Returns the labelled plane.
    pub(super) fn get_strips(&self) -> &StripPlane {
        &self.forest.strips
    }

    /// Returns the pieces of `region`, in no particular order.
    #[inline(always)]
    pub(super) fn iter_pieces(&self, region: usize) -> impl Iterator<Item = Piece> {
        let mut index = self.region_stats[region].last_piece;
        std::iter::from_fn(move || {
            let piece = (index != NO_PIECE).then(|| self.pieces[index as usize])?;
            index = piece.previous;
            Some(piece)
        })
    }

    /// Returns the cells of `region` that are in `area`, as nonzero words, each with the cell of its bit 0.
    #[inline(always)]
    pub(super) fn iter_words_within(&self, region: usize, area: Rect) -> impl Iterator<Item = (Point, u64)> {
        let strips = self.get_strips();
        let words = self.iter_pieces(region).flat_map(move |Piece { columns, block, .. }| {
            let origin = strips.get_word_origin(2 * block as usize);
            let get_columns_from = |x: i64| u64::MAX.unbounded_shl((x - origin.x).clamp(0, 64) as u32);
            let columns = columns & get_columns_from(area.x0) & !get_columns_from(area.x1);
            let [upper, lower] = strips.as_blocks()[block as usize];
            [(origin, upper & columns), (origin.with_offset(0, 1), lower & columns)]
        });
        words.filter(move |&(origin, cells)| cells != 0 && area.ys().contains(&origin.y))
    }

    /// Returns the first cell of the last horizontal run, in row-major order, of the cells of `region` in `area`.
    pub(super) fn find_cell_within(&self, region: usize, area: Rect) -> Option<Point> {
        let words = self.iter_words_within(region, area);
        let (y, last_x) =
            words.map(|(origin, cells)| (origin.y, origin.x + i64::from(cells.ilog2()))).max()?;
        let x = (area.x0..=last_x).rev().take_while(|&x| self.get_region_at(x, y).is_some()).last()?;
        Some(Point::new(x, y))
    }

    /// Inverts the cells of each region for which `is_selected` returns true. `plane` must cover exactly the
    /// labelled rectangle.
    pub(super) fn toggle_regions(&self, plane: &mut BitPlane, is_selected: impl Fn(usize) -> bool) {
        let rect = self.get_rect();
        for region in (0..self.len()).filter(|&region| is_selected(region)) {
            self.iter_words_within(region, rect).for_each(|(origin, cells)| {
                plane.get_row_mut(origin.y)[(origin.x - rect.x0) as usize / 64] ^= cells;
            });
        }
    }
}
