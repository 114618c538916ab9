//! Reads and writes MovingAI scenario files, which have a version line followed by rows that each specify
//! a start, a goal and a path length.

use std::io::{self, Write};
use std::path::Path;

use delvegen_core::paths::Scenario;

use crate::text::decode_text;
use crate::{ArgumentError, Error, Point, Rect, Result, files};

/// Reads a `.scen` file for the map that covers `rect`. Coordinates in the file are relative to the top-left
/// cell of `rect`.
///
/// # Errors
///
/// Returns an error if the file is unreadable or empty, or if a row is malformed, specifies another map size or has
/// a position outside `rect`.
pub fn read_scenarios(path: impl AsRef<Path>, rect: Rect) -> Result<Vec<Scenario>> {
    Ok(read_numbered_rows(path.as_ref(), rect)?.into_iter().map(|(_, scenario)| scenario).collect())
}

/// Returns each scenario in the file with its 1-based line number.
pub(crate) fn read_numbered_rows(path: &Path, rect: Rect) -> Result<Vec<(usize, Scenario)>> {
    let bytes = std::fs::read(path).map_err(Error::from_io_error(path))?;
    let text = decode_text(&bytes);
    let build_error = |message: String| Error::Format { path: path.into(), message };
    let mut lines = (1..).zip(text.lines()).filter(|(_, line)| !line.trim().is_empty()).peekable();
    if lines.peek().is_none() {
        return Err(build_error("the file is empty; expected a version line and scenario rows".into()));
    }
    lines.next_if(|(_, line)| {
        matches!(line.to_lowercase().split_whitespace().collect::<Vec<_>>()[..], ["version", _])
    });
    let parse_line = |(line_number, line)| match parse_row(line, rect) {
        Ok(scenario) => Ok((line_number, scenario)),
        Err(message) => Err(build_error(format!("line {line_number}: {message}"))),
    };
    lines.map(parse_line).collect()
}

/// Parses one row of a `.scen` file for the map that covers `rect`.
fn parse_row(line: &str, rect: Rect) -> Result<Scenario, String> {
    let fields: Vec<&str> = line.split_whitespace().collect();
    // The map name may contain spaces, so the numeric fields are matched from the end of the line.
    let [_bucket, _name, .., width, height, start_x, start_y, goal_x, goal_y, length] = fields[..] else {
        return Err(format!(
            "the row has {} fields; expected 9: bucket, map name, width, height, start x, start y, goal x, goal y \
             and length",
            fields.len()
        ));
    };
    let parse_integer = |text: &str| {
        text.parse::<u32>()
            .map(i64::from)
            .map_err(|_| format!("`{text}` is not an integer from 0 to {}", u32::MAX))
    };
    let map_size = format!("{}x{}", rect.width(), rect.height());
    if [parse_integer(width)? as u64, parse_integer(height)? as u64] != [rect.width(), rect.height()] {
        return Err(format!("the row is for a {width}x{height} map, but the map is {map_size}"));
    }
    let parse_position = |x: &str, y: &str| -> Result<Point, String> {
        let position = rect.get_origin().with_offset(parse_integer(x)?, parse_integer(y)?);
        if rect.contains(position.x, position.y) {
            Ok(position)
        } else {
            Err(format!("column {x}, row {y} is out of bounds: expected a cell of the {map_size} map"))
        }
    };
    let length = length.parse().map_err(|_| format!("the length `{length}` is not a number"))?;
    Ok(Scenario { start: parse_position(start_x, start_y)?, goal: parse_position(goal_x, goal_y)?, length })
}

/// Writes `scenarios` to a `.scen` file, for the map that is named `map_name` and covers `rect`.
///
/// # Errors
///
/// Returns an error if the extension of `path` is not `.scen`, or if the file cannot be written.
pub fn save_scenarios(
    scenarios: &[Scenario],
    map_name: &str,
    rect: Rect,
    path: impl AsRef<Path>,
) -> Result<()> {
    let path = path.as_ref();
    if !files::has_extension(path, "scen") {
        return Err(ArgumentError::new_invalid_value("path", path.display(), "the extension `.scen`").into());
    }
    files::save_file(path, |writer| write_scenarios(scenarios, map_name, rect, writer))
}

pub(crate) fn write_scenarios(
    scenarios: &[Scenario],
    map_name: &str,
    rect: Rect,
    writer: &mut impl Write,
) -> io::Result<()> {
    // Other parsers split rows at any white space, so the map name must not contain any.
    let map_name = map_name.replace(char::is_whitespace, "_");
    let (width, height) = (rect.width(), rect.height());
    writeln!(writer, "version 1")?;
    for scenario @ Scenario { start, goal, length } in scenarios {
        let [start, goal] = [start, goal].map(|cell| format!("{}\t{}", cell.x - rect.x0, cell.y - rect.y0));
        writeln!(
            writer,
            "{}\t{map_name}\t{width}\t{height}\t{start}\t{goal}\t{length:.8}",
            scenario.get_bucket()
        )?;
    }
    Ok(())
}
