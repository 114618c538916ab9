//! Prints a window of an endless cave.

fn main() -> delvegen::Result<()> {
    let world = delvegen::Generator::preset("cave-world")?;
    let map = world.window(1, delvegen::Rect::new(-40, -12, 80, 24))?;
    print!("{}", map.floor()?);
    Ok(())
}
