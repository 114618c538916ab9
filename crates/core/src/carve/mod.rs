//! Sequential algorithms that carve one sector, or one bounded map, cell by cell.

mod maze;
mod trees;
mod walk;

pub use maze::MazeCarver;
pub use trees::MazeAlgorithm;
pub use walk::{MapSide, RandomWalkCarver, WalkerStart};
