//! Distance maps, pathfinding and visibility on a generated or loaded floor plane.

pub use delvegen_core::paths::{
    Distances, Moves, Path, Pathfinder, Scenario, Sight, cheapest_path, cheapest_path_over, chokepoints,
    clearance, field_of_view, generate_agent_scenarios, generate_scenarios, line_of_sight, nearest_floor,
    octile_distances,
};
