//! Builds the recipe of an endless world from typed steps, and generates it one chunk at a time, as a game would.

use delvegen::steps::{Automaton, Connect, Cull, Fill};
use delvegen::{Generator, Recipe, Rect, Size};

fn main() -> delvegen::Result<()> {
    let recipe = Recipe::new(Size::ENDLESS)
        .step(Fill { wall: 0.52.into(), ..Default::default() })
        .step(Automaton::default())
        .step(Cull { min_area: 12, ..Default::default() })
        .step(Connect::default());
    let mut renderer = Generator::new(&recipe)?.renderer();
    for chunk in Rect::new(-32, 0, 64, 32).tiles(16, 16) {
        let floor = renderer.window("deep mine", chunk)?.floor()?;
        println!("chunk {chunk}: {} floor cells", floor.count());
    }
    Ok(())
}
