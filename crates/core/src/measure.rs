//! Metrics of a floor plane, and requirements on their values.

use std::fmt;
use std::str::FromStr;

use crate::error::ArgumentError;
use crate::grid::{BitPlane, Field};
use crate::kernels::{CellCounts, measure_longest_corridor};
use crate::paths::{Distances, find_diameter_endpoints};
use crate::scratch::with_scratch;
use crate::topology::{Adjacency, Regions};
use crate::{Error, Result};

/// A metric of a floor plane. All metrics use 4-way moves.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Measure {
    /// The number of floor cells divided by the number of all cells.
    FloorShare,
    /// The number of floor cells with exactly one floor neighbour.
    DeadEnds,
    /// The fraction of floor cells that are corridor cells, which belong to no 2x2 block of floor.
    CorridorShare,
    /// The length of the longest straight line of floor cells that each have wall on both sides.
    LongestCorridor,
    /// The number of connected regions.
    Regions,
    /// The number of independent cycles, which equals the number of wall components that floor encloses.
    Loops,
    /// The approximate diameter of the largest region in steps, from two successive farthest-cell searches.
    PathLength,
    /// The path length divided by the Manhattan distance between the path's endpoints.
    Detour,
}

impl Measure {
    /// Every measure, in ascending order of computation cost.
    pub const ALL: [Self; 8] = [
        Self::FloorShare,
        Self::DeadEnds,
        Self::CorridorShare,
        Self::LongestCorridor,
        Self::Regions,
        Self::Loops,
        Self::PathLength,
        Self::Detour,
    ];

    /// Returns the name that recipes and reports use for the measure.
    pub fn get_name(self) -> &'static str {
        [
            "floor_share",
            "dead_ends",
            "corridor_share",
            "longest_corridor",
            "regions",
            "loops",
            "path_length",
            "detour",
        ][self as usize]
    }

    /// Returns whether the value of the measure is always an integer.
    pub fn is_count(self) -> bool {
        !matches!(self, Self::FloorShare | Self::CorridorShare | Self::Detour)
    }
}

impl fmt::Display for Measure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.get_name())
    }
}

impl FromStr for Measure {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let measure = Self::ALL.into_iter().find(|measure| measure.get_name() == name);
        measure.ok_or_else(|| {
            ArgumentError::new_unknown_name("measure", name, Self::ALL.map(Self::get_name)).into()
        })
    }
}

/// Computes the [`Measure`]s of one floor plane. Region labelling and path searches run on demand, and their
/// results are cached.
#[derive(Debug)]
pub struct Survey<'a> {
    floor: &'a BitPlane,
    counts: CellCounts,
    region_count: Option<u64>,
    /// The cached path length, and the Manhattan distance between the path's endpoints.
    path_lengths: Option<(u32, i64)>,
}

impl<'a> Survey<'a> {
    /// Creates a survey of `floor`.
    ///
    /// # Errors
    ///
    /// Returns [`MemoryError::TooLarge`](crate::MemoryError::TooLarge) if `floor` exceeds the size limit of a
    /// [`Field`].
    pub fn from_floor(floor: &'a BitPlane) -> Result<Self> {
        Field::check_size(floor.rect())?;
        Ok(Self::new(floor, false))
    }

    /// Creates a survey of `floor`, which must be within the size limit of a [`Field`]. If `is_one_region` is
    /// true, the region count is assumed to be 1 without labelling.
    pub fn new(floor: &'a BitPlane, is_one_region: bool) -> Self {
        Self {
            floor,
            counts: CellCounts::from_floor(floor),
            region_count: is_one_region.then_some(1),
            path_lengths: None,
        }
    }

    /// Returns the value of `measure`. Every measure is 0 on a plane with no floor.
    pub fn compute_measure(&mut self, measure: Measure) -> f64 {
        let CellCounts { cell_count, dead_end_count, corridor_cell_count, adjacent_pair_count, block_count } =
            self.counts;
        let compute_ratio = |numerator: f64, denominator: f64| numerator / denominator.max(1.0);
        match measure {
            Measure::FloorShare => compute_ratio(cell_count as f64, self.floor.rect().count_cells() as f64),
            Measure::DeadEnds => dead_end_count as f64,
            Measure::CorridorShare => compute_ratio(corridor_cell_count as f64, cell_count as f64),
            Measure::LongestCorridor => measure_longest_corridor(self.floor) as f64,
            Measure::Regions => self.count_regions() as f64,
            // By Euler's formula, holes = components + edges - vertices - faces, where a face is a 2x2 block.
            Measure::Loops => (self.count_regions() + adjacent_pair_count - cell_count - block_count) as f64,
            Measure::PathLength => self.compute_path_lengths().0.into(),
            Measure::Detour => {
                compute_ratio(self.compute_path_lengths().0.into(), self.compute_path_lengths().1 as f64)
            }
        }
    }

    fn count_regions(&mut self) -> u64 {
        *self.region_count.get_or_insert_with(|| {
            with_scratch(|regions: &mut Regions| {
                regions.label_plane(self.floor, Adjacency::Four);
                regions.len() as u64
            })
        })
    }

    fn compute_path_lengths(&mut self) -> (u32, i64) {
        *self.path_lengths.get_or_insert_with(|| {
            with_scratch(|(regions, distances): &mut (Regions, Distances)| {
                regions.label_plane(self.floor, Adjacency::Four);
                let endpoints = regions.find_largest().and_then(|largest| {
                    find_diameter_endpoints(self.floor, regions.get_first_cell(largest), distances)
                });
                match endpoints {
                    Some((first, second, length)) => (length, first.compute_manhattan_distance(second)),
                    None => (0, 0),
                }
            })
        })
    }
}

/// A constraint that the value of `measure` is in `min..=max`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Requirement {
    /// The constrained measure.
    pub measure: Measure,
    /// The minimum accepted value.
    pub min: f64,
    /// The maximum accepted value, which may be infinite.
    pub max: f64,
}

impl fmt::Display for Requirement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} = [{}, {}]", self.measure, self.min, self.max)
    }
}
