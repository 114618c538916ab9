//! Compares sink filling, routing and accumulation with naive implementations.

use delvegen_core::Seed;

use super::compute_drainage;
use super::routing::OUTLET;

struct TestGrid {
    width: usize,
    heights: Vec<f32>,
    sea_level: f32,
}

impl TestGrid {
    /// Generates white noise, terraces, a flat, a bowl, or values at the limits of `f32`.
    fn generate_random(seed: u64) -> Self {
        const SPECIAL_VALUES: [f32; 8] =
            [0.0, -0.0, 1e-45, -1e-45, f32::MAX, f32::MIN, f32::INFINITY, f32::NEG_INFINITY];
        let mut stream = Seed(seed).to_stream();
        let [width, height] = [(); 2].map(|()| *stream.choose_item(&[1, 2, 3, 4, 7, 19, 37]));
        let heights = (0..width * height).map(|index: usize| match seed % 5 {
            0 => stream.sample_fraction() as f32 - 0.3,
            1 => stream.sample_below(3) as f32,
            2 => 0.5,
            3 => {
                let distance = (index % width).abs_diff(width / 2) + (index / width).abs_diff(height / 2);
                (distance as f32 + 3.0 * stream.sample_fraction() as f32) / 37.0
            }
            _ => *stream.choose_item(&SPECIAL_VALUES),
        });
        let sea_level = if seed.is_multiple_of(3) { 0.05 } else { f32::NEG_INFINITY };
        Self { width, heights: heights.collect(), sea_level }
    }

    /// Returns the index of each neighbour of `index`, and whether it is diagonal.
    fn list_neighbors(&self, index: usize) -> Vec<(usize, bool)> {
        let (x, y) = (index % self.width, index / self.width);
        let xs = x.saturating_sub(1)..(x + 2).min(self.width);
        let ys = y.saturating_sub(1)..(y + 2).min(self.heights.len() / self.width);
        ys.flat_map(|row| xs.clone().map(move |column| (row * self.width + column, column != x && row != y)))
            .filter(|&(neighbor, _)| neighbor != index)
            .collect()
    }

    fn is_outlet(&self, index: usize) -> bool {
        self.list_neighbors(index).len() < 8 || self.heights[index] < self.sea_level
    }

    fn fill_by_priority_flood(&self) -> Vec<f32> {
        let mut filled = self.heights.clone();
        let mut is_visited: Vec<bool> = (0..filled.len()).map(|index| self.is_outlet(index)).collect();
        let mut queue: Vec<usize> = (0..filled.len()).filter(|&index| is_visited[index]).collect();
        while let Some(position) =
            (0..queue.len()).min_by(|&a, &b| filled[queue[a]].total_cmp(&filled[queue[b]]))
        {
            let index = queue.swap_remove(position);
            for (neighbor, _) in self.list_neighbors(index) {
                if !std::mem::replace(&mut is_visited[neighbor], true) {
                    filled[neighbor] = filled[neighbor].max(filled[index]);
                    queue.push(neighbor);
                }
            }
        }
        filled
    }

    /// Returns the distance from each cell to the nearest drained cell of its flat, by the Bellman-Ford algorithm.
    fn compute_flat_distances(&self, filled: &[f32]) -> Vec<u32> {
        let has_descent =
            |index| self.list_neighbors(index).iter().any(|&(other, _)| filled[other] < filled[index]);
        let mut distances: Vec<u32> = (0..filled.len())
            .map(|index| if self.is_outlet(index) || has_descent(index) { 0 } else { u32::MAX / 2 })
            .collect();
        loop {
            let previous = distances.clone();
            for index in 0..filled.len() {
                for (neighbor, is_diagonal) in self.list_neighbors(index) {
                    if filled[neighbor] == filled[index] {
                        distances[index] =
                            distances[index].min(distances[neighbor] + get_step_length(is_diagonal));
                    }
                }
            }
            if distances == previous {
                return distances;
            }
        }
    }

    /// Returns the filled heights, the receiver of each cell, and the flows from the implementation under test.
    fn run_drainage(&self) -> (Vec<f32>, Vec<Option<usize>>, Vec<u32>) {
        let mut filled = self.heights.clone();
        let (grid, flows) = compute_drainage(&mut filled, self.width, self.sea_level);
        let receivers = grid
            .directions
            .iter()
            .enumerate()
            .map(|(index, &direction)| (direction < OUTLET).then(|| grid.get_neighbor(index, direction)));
        (filled, receivers.collect(), flows)
    }
}

fn get_step_length(is_diagonal: bool) -> u32 {
    if is_diagonal { 7 } else { 5 }
}

#[test]
fn filled_heights_match_priority_flood() {
    for seed in 0..600 {
        let grid = TestGrid::generate_random(seed);
        assert_eq!(grid.run_drainage().0, grid.fill_by_priority_flood(), "seed {seed}");
    }
}

#[test]
fn cells_drain_by_steepest_descent_or_shortest_path() {
    for seed in 0..300 {
        let grid = TestGrid::generate_random(seed);
        let (filled, receivers, _) = grid.run_drainage();
        let distances = grid.compute_flat_distances(&filled);
        for (index, receiver) in receivers.into_iter().enumerate() {
            assert_eq!(receiver.is_none(), grid.is_outlet(index), "seed {seed}, cell {index}");
            let Some(receiver) = receiver else { continue };
            let neighbors = grid.list_neighbors(index);
            let &(_, is_diagonal) = neighbors.iter().find(|neighbor| neighbor.0 == receiver).unwrap();
            if distances[index] > 0 {
                assert_eq!(filled[receiver], filled[index], "seed {seed}, cell {index}");
                let expected = distances[receiver] + get_step_length(is_diagonal);
                assert_eq!(distances[index], expected, "seed {seed}, cell {index}");
            } else {
                let compute_slope = |(neighbor, is_diagonal): (usize, bool)| {
                    (filled[index] - filled[neighbor]) / if is_diagonal { 2f32.sqrt() } else { 1.0 }
                };
                let max_slope = neighbors.into_iter().map(compute_slope).fold(0.0, f32::max);
                assert!(
                    compute_slope((receiver, is_diagonal)) >= 0.9999 * max_slope,
                    "seed {seed}, cell {index}"
                );
            }
        }
    }
}

#[test]
fn flows_match_naive_accumulation() {
    for seed in 0..600 {
        let (_, receivers, flows) = TestGrid::generate_random(seed).run_drainage();
        let mut expected = vec![0; flows.len()];
        for source in 0..flows.len() {
            for (step_count, index) in
                std::iter::successors(Some(source), |&index| receivers[index]).enumerate()
            {
                assert!(step_count < flows.len(), "seed {seed}: the path from cell {source} has a cycle");
                expected[index] += 1;
            }
        }
        assert_eq!(flows, expected, "seed {seed}");
    }
}
