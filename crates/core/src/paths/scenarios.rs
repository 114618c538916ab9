//! Start and goal pairs for benchmarking pathfinders. All cells are in the map's largest region.

use std::collections::HashSet;

use super::distance::iter_by_octile_cost;
use super::{Moves, Pathfinder, STRAIGHT_COST};
use crate::error::{ArgumentError, InsufficientCellsError};
use crate::grid::BitPlane;
use crate::seed::RandomStream;
use crate::topology::keep_largest_region;
use crate::{Point, Result, Seed, limits};

/// The width of the path length interval of one bucket.
const BUCKET_WIDTH: u64 = 4;
/// The approximate number of distinct starts in a set. Goals share starts because each start requires a search
/// of the entire map.
const TARGET_START_COUNT: usize = 200;

/// A start, a goal and the optimal octile length between them.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Scenario {
    /// The start cell.
    pub start: Point,
    /// The goal cell.
    pub goal: Point,
    /// The length of a shortest path.
    pub length: f64,
}

impl Scenario {
    /// Returns the bucket index, which is `length / 4` rounded down.
    pub fn get_bucket(&self) -> u64 {
        self.length as u64 / BUCKET_WIDTH
    }
}

/// Generates `count` distinct pairs, sorted by bucket and distributed evenly over the buckets up to
/// approximately the map's longest path. If a bucket has too few pairs, its remaining count is reassigned to lower
/// buckets.
///
/// # Errors
///
/// Returns an error if `count` exceeds [`limits::MAX_SCENARIOS`] or the number of distinct pairs in the largest
/// region, or if [`Pathfinder::new`] rejects `floor`.
pub fn generate_scenarios(floor: &BitPlane, count: usize, seed: impl Into<Seed>) -> Result<Vec<Scenario>> {
    let mut pathfinder = Pathfinder::new(floor, Moves::Octile)?;
    let cells = collect_largest_region(floor, count)?;
    if count as u64 > cells.len() as u64 * (cells.len() as u64).saturating_sub(1) {
        return Err(InsufficientCellsError { count, item: "distinct pairs", cell_count: cells.len() }.into());
    }
    let mut random = seed.into().mix_name("scenarios").to_stream();
    let get_bucket_index = |&(_, cost): &(Point, u64)| (cost / (BUCKET_WIDTH * STRAIGHT_COST)) as usize;
    let Some((endpoint, _)) = cells.first().and_then(|&cell| iter_by_octile_cost(floor, [cell]).last())
    else {
        return Ok(Vec::new());
    };
    let cells_from_endpoint: Vec<_> = iter_by_octile_cost(floor, [endpoint]).collect();
    let mut reached = Vec::new();
    let mut remaining_counts = vec![0; cells_from_endpoint.last().map_or(0, get_bucket_index) + 1];
    let bucket_count = remaining_counts.len();
    for index in 0..count {
        remaining_counts[(2 * index + 1) * bucket_count / (2 * count)] += 1;
    }

    let mut pairs = Vec::new();
    let mut selected_pairs = HashSet::new();
    // A miss is a start that yields no new pair.
    let mut total_misses = 0;
    let mut consecutive_misses = 0;
    while let Some(highest_bucket) = remaining_counts.iter().rposition(|&count| count > 0) {
        // Starts are sampled uniformly for the first 8 misses. Subsequent starts are sampled from the cells that
        // are far enough from `endpoint` to have a goal in `highest_bucket`.
        let candidates = &cells_from_endpoint
            [cells_from_endpoint.partition_point(|cell| get_bucket_index(cell) < highest_bucket)..];
        let start = match random.sample_below(4) {
            _ if total_misses < 8 => *random.choose_item(&cells),
            0 if consecutive_misses > 0 => endpoint,
            _ => random.choose_item(candidates).0,
        };
        reached.clear();
        reached.extend(
            iter_by_octile_cost(floor, [start]).take_while(|cell| get_bucket_index(cell) <= highest_bucket),
        );
        let previous_pair_count = pairs.len();
        let mut buckets = (0..=reached.last().map_or(0, get_bucket_index)).rev().cycle();
        for _ in 0..count.div_ceil(TARGET_START_COUNT) {
            let Some(bucket) =
                buckets.by_ref().take(highest_bucket + 1).find(|&bucket| remaining_counts[bucket] > 0)
            else {
                break;
            };
            let bucket_start = reached.partition_point(|cell| get_bucket_index(cell) < bucket).max(1);
            let bucket_end = reached.partition_point(|cell| get_bucket_index(cell) <= bucket);
            let bucket_cells = &reached[bucket_start..bucket_end];
            let offset = random.sample_below(bucket_cells.len() as u64) as usize;
            if let Some(&(goal, _)) = bucket_cells[offset..]
                .iter()
                .chain(&bucket_cells[..offset])
                .find(|(goal, _)| selected_pairs.insert((start, *goal)))
            {
                remaining_counts[bucket] -= 1;
                pairs.push((start, goal));
            }
        }
        total_misses += usize::from(pairs.len() == previous_pair_count);
        consecutive_misses =
            if pairs.len() > previous_pair_count || total_misses < 8 { 0 } else { consecutive_misses + 1 };
        if highest_bucket > 0 && consecutive_misses >= 8 {
            remaining_counts[highest_bucket - 1] += remaining_counts[highest_bucket];
            remaining_counts[highest_bucket] = 0;
            consecutive_misses = 0;
        } else if consecutive_misses >= 64 {
            // `count` is close to the number of possible pairs, so the remaining pairs are enumerated.
            let all_pairs = cells.iter().flat_map(|&start| cells.iter().map(move |&goal| (start, goal)));
            pairs.extend(
                all_pairs
                    .filter(|&pair| pair.0 != pair.1 && selected_pairs.insert(pair))
                    .take(std::mem::take(&mut remaining_counts[0])),
            );
        }
    }
    // There are more distinct goals than distinct starts, so each pair is reversed with probability 1/2.
    for pair in &mut pairs {
        if random.sample_below(2) == 0 && selected_pairs.insert((pair.1, pair.0)) {
            *pair = (pair.1, pair.0);
        }
    }
    let mut solved = solve_pairs(&mut pathfinder, pairs);
    solved.sort_by_key(Scenario::get_bucket);
    Ok(solved)
}

/// Generates `count` random pairs for multi-agent pathfinding. All starts are distinct, and all goals are
/// distinct.
///
/// # Errors
///
/// Returns an error if `count` exceeds [`limits::MAX_SCENARIOS`], if the largest region has too few cells for
/// `count` agents, or if [`Pathfinder::new`] rejects `floor`.
pub fn generate_agent_scenarios(
    floor: &BitPlane,
    count: usize,
    seed: impl Into<Seed>,
) -> Result<Vec<Scenario>> {
    let mut pathfinder = Pathfinder::new(floor, Moves::Octile)?;
    let mut cells = collect_largest_region(floor, count)?;
    if count > cells.len() || count > 0 && cells.len() < 2 {
        return Err(InsufficientCellsError { count, item: "agents", cell_count: cells.len() }.into());
    }
    let mut random = seed.into().mix_name("agents").to_stream();
    let starts = sample_cells(&mut cells, count, &mut random);
    // Rejection sampling: a sample is accepted if every goal differs from its start, which has a probability above 1/3.
    let mut samples = std::iter::repeat_with(|| sample_cells(&mut cells, count, &mut random));
    let goals = samples
        .find(|goals| goals.iter().zip(&starts).all(|(goal, start)| goal != start))
        .unwrap_or_default();
    Ok(solve_pairs(&mut pathfinder, starts.into_iter().zip(goals)))
}

/// Samples `count` distinct cells by a partial Fisher-Yates shuffle of `cells`.
fn sample_cells(cells: &mut [Point], count: usize, random: &mut RandomStream) -> Vec<Point> {
    for index in 0..count {
        cells.swap(index, index + random.sample_below((cells.len() - index) as u64) as usize);
    }
    cells[..count].to_vec()
}

/// Checks that `count` is a valid number of scenarios.
///
/// # Errors
///
/// Returns [`ArgumentError::LimitExceeded`] if `count` exceeds [`limits::MAX_SCENARIOS`].
pub fn check_scenario_count(count: usize) -> Result<()> {
    Ok(ArgumentError::check_limit("the scenario count", count as u64, limits::MAX_SCENARIOS as u64)?)
}

fn collect_largest_region(floor: &BitPlane, count: usize) -> Result<Vec<Point>> {
    check_scenario_count(count)?;
    let mut region = floor.clone();
    keep_largest_region(&mut region);
    Ok(region.cells().collect())
}

fn solve_pairs(
    pathfinder: &mut Pathfinder,
    pairs: impl IntoIterator<Item = (Point, Point)>,
) -> Vec<Scenario> {
    let solve_pair =
        |(start, goal)| Some(Scenario { start, goal, length: pathfinder.path(start, goal)?.length() });
    pairs.into_iter().filter_map(solve_pair).collect()
}
