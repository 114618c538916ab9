//! A terminal game that digs in an endless mine, and restores its save on the next run:
//! `cargo run --release --example miner [SAVE.dls]`.

use std::error::Error;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use crossterm::event::{self, Event, KeyCode, KeyEventKind, KeyModifiers};
use crossterm::style::{Color, Stylize};
use crossterm::{cursor, execute, queue, terminal};
use delvegen::live::{LiveWorld, Options};
use delvegen::paths::nearest_floor;
use delvegen::{Point, Recipe, Rect};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn main() -> ExitCode {
    match run_game() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

fn run_game() -> Result<()> {
    let save_path = PathBuf::from(std::env::args_os().nth(1).unwrap_or("miner.dls".into()));
    let mut world = LiveWorld::new(&Recipe::preset("mine-world")?, 1, Options::default())?;
    let player = if save_path.exists() {
        world.load(&save_path)?;
        let [x, y] = serde_json::from_slice(world.host_data())?;
        Point::new(x, y)
    } else {
        nearest_floor(&world.floor(Rect::new(-256, -256, 512, 512))?, Point::default()).unwrap_or_default()
    };
    terminal::enable_raw_mode()?;
    execute!(io::stdout(), terminal::EnterAlternateScreen, cursor::Hide)?;
    let result = run_event_loop(&mut world, player, &save_path);
    execute!(io::stdout(), cursor::Show, terminal::LeaveAlternateScreen)?;
    terminal::disable_raw_mode()?;
    result?;
    println!("Saved in {}.", save_path.display());
    Ok(())
}

fn run_event_loop(world: &mut LiveWorld, mut player: Point, save_path: &Path) -> Result<()> {
    loop {
        world.set_host_data(serde_json::to_vec(&[player.x, player.y])?);
        // The save file is small enough to write on every iteration, so closing the terminal loses no edits.
        world.save(save_path)?;
        draw_frame(world, player)?;
        let Event::Key(key) = event::read()? else { continue };
        let (dx, dy) = match key.code {
            _ if key.kind == KeyEventKind::Release => continue,
            KeyCode::Left | KeyCode::Char('a') => (-1, 0),
            KeyCode::Right | KeyCode::Char('d') => (1, 0),
            KeyCode::Up | KeyCode::Char('w') => (0, -1),
            KeyCode::Down | KeyCode::Char('s') => (0, 1),
            KeyCode::Char('b') => {
                world.blast(player, 5, 120)?;
                continue;
            }
            KeyCode::Char('q') | KeyCode::Esc => return Ok(()),
            KeyCode::Char('c') if key.modifiers == KeyModifiers::CONTROL => return Ok(()),
            _ => continue,
        };
        let target = Point::new(player.x + dx, player.y + dy);
        if world.cell(target)?.is_floor {
            player = target;
        } else {
            world.damage(target, 40)?;
        }
    }
}

fn draw_frame(world: &mut LiveWorld, player: Point) -> Result<()> {
    let (columns, rows) = terminal::size()?;
    let width = columns / 2;
    let height = rows.saturating_sub(1);
    let view = Rect::new(
        player.x - i64::from(width / 2),
        player.y - i64::from(height / 2),
        width.into(),
        height.into(),
    );
    // A background thread generates a margin around `view`, so its cells are cached before the player moves.
    world.set_view(view)?;
    let mut frame_buffer = Vec::new();
    for (row, y) in (0..).zip(view.ys()) {
        queue!(frame_buffer, cursor::MoveTo(0, row))?;
        for position in view.xs().map(|x| Point::new(x, y)) {
            let cell = world.cell(position)?;
            let [r, g, b] = world.materials()[usize::from(cell.material)].color.0;
            let glyph = match cell.stage {
                _ if position == player => "@@",
                0 if !cell.is_floor => "##",
                stage => ["  ", "#:", "::", ":.", " ."][usize::from(stage)],
            };
            write!(frame_buffer, "{}", glyph.black().on(Color::Rgb { r, g, b }))?;
        }
    }
    queue!(frame_buffer, cursor::MoveTo(0, height), terminal::Clear(terminal::ClearType::CurrentLine))?;
    let status = format!(
        "{}, {} | {} dug | arrows walk and dig, b blasts, q quits",
        player.x,
        player.y,
        world.edited_cells()[0]
    );
    write!(frame_buffer, "{status:.0$}", columns.into())?;
    io::stdout().write_all(&frame_buffer)?;
    Ok(io::stdout().flush()?)
}
