//! Prints the shortest path from the centre of a cave to its farthest cell, and the field of view at the start.

use delvegen::paths::{Distances, Moves, Pathfinder, field_of_view, nearest_floor};
use delvegen::{Generator, Point};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let map = Generator::preset("cave-dense")?.generate(1)?;
    let floor = map.floor()?;
    let start = nearest_floor(floor, Point::new(40, 30))
        .ok_or("preset `cave-dense` with seed 1 has no floor cells")?;
    let (exit, _) = Distances::of(floor, [start])?
        .farthest()
        .ok_or_else(|| format!("`start` = {start:?} is not a floor cell"))?;
    let path = Pathfinder::new(floor, Moves::Octile)?
        .path(start, exit)
        .ok_or_else(|| format!("no path exists from `start` = {start:?} to `exit` = {exit:?}"))?;
    let path_cells: Vec<Point> = path.cells().collect();
    let visible_cells = field_of_view(floor, start, 20)?;

    for y in map.rect().ys() {
        let get_symbol = |x| match (floor.get(x, y), visible_cells.get(x, y)) {
            _ if path_cells.contains(&Point::new(x, y)) => '*',
            (true, true) => '.',
            (true, false) => ' ',
            (false, _) => '#',
        };
        println!("{}", map.rect().xs().map(get_symbol).collect::<String>());
    }
    println!("length {:.2}", path.length());
    Ok(())
}
