//! Reads a layer from formats with one character per cell: `.txt` and MovingAI `.map`.

use super::csv;
use crate::Rect;
use crate::assets::classifier::{CellClassifier, CellGrid, FloorConvention};
use crate::assets::{Asset, CellValue};
use crate::error::DecodeError;

/// The MovingAI map types whose cells are squares with one symbol each.
const MAP_TYPES: [&str; 3] = ["octile", "octile_unicost", "tile"];

/// The hint that is appended to a row length error if the lines have different indentation.
const INDENTATION_HINT: &str = "; the lines are indented differently and a space is a wall cell, so align them or pad them to equal length";

/// The 1-based number of a line and its text.
type NumberedLine<'a> = (usize, &'a str);

/// Rows of symbols. A row shorter than `width` is padded with spaces.
struct SymbolGrid<'a> {
    rows: Vec<NumberedLine<'a>>,
    width: usize,
}

impl CellGrid for SymbolGrid<'_> {
    const HAS_SYMBOLS: bool = true;

    fn get_rect(&self) -> Rect {
        Rect::new(0, 0, self.width as u64, self.rows.len() as u64)
    }

    fn iter_row_keys(&self, row: usize) -> impl Iterator<Item = u64> {
        let mut symbols = self.rows[row].1.chars();
        (0..self.width).map(move |_| symbols.next().unwrap_or(' ').into())
    }

    fn get_byte_row(&self, row: usize) -> Option<&[u8]> {
        let text = self.rows[row].1;
        (text.len() == self.width && text.is_ascii()).then_some(text.as_bytes())
    }

    fn decode_value(&self, key: u64) -> CellValue<'_> {
        CellValue::from_symbol(char::from_u32(key as u32).unwrap_or_default())
    }

    fn describe_position(&self, row: usize, column: usize) -> String {
        format!("line {}, column {}", self.rows[row].0, column + 1)
    }
}

impl<'a> SymbolGrid<'a> {
    /// Creates a grid from `rows`, or returns an error message if they differ in length.
    fn from_equal_rows(rows: Vec<NumberedLine<'a>>) -> Result<Self, String> {
        let (first_line_number, width) = match rows.first() {
            Some(&(line_number, text)) => (line_number, count_cells(text)),
            None => (0, 0),
        };
        let Some(index) = rows.iter().position(|(_, text)| count_cells(text) != width) else {
            return Ok(Self { rows, width });
        };
        let (line_number, text) = rows[index];
        let hint = if index == 1 {
            format!("; if line {first_line_number} is a title or a header, remove it")
        } else {
            String::new()
        };
        Err(format!(
            "line {line_number} has {} cells, but line {first_line_number} has {width}{hint}",
            count_cells(text)
        ))
    }

    /// Parses the `text` of a `.txt` file, and infers whether leading and trailing white space is margin or wall.
    fn from_plain_text(text: &'a str) -> Result<Self, String> {
        // A line of spaces is a row of wall only if it has the length of the first non-blank line.
        let width = text.lines().find(|line| !line.trim().is_empty()).map(count_cells);
        let is_row =
            |(_, line): &NumberedLine<'_>| !line.trim().is_empty() || Some(count_cells(line)) == width;
        let lines: Vec<NumberedLine<'a>> = (1..).zip(text.lines()).filter(is_row).collect();
        let iter_non_blank_lines = || lines.iter().filter(|(_, line)| !line.trim().is_empty());
        let mut indents = iter_non_blank_lines().map(|(_, line)| line.len() - line.trim_start().len());
        let is_aligned = indents.next().is_none_or(|first| indents.all(|indent| indent == first));
        let trimmed = Self::from_equal_rows(trim_lines(lines.iter().copied()));
        let is_rectangle = is_aligned && trimmed.is_ok();
        match Self::from_equal_rows(lines.clone()) {
            // The lines have equal lengths, and their spaces are not only a uniform left and right margin.
            Ok(verbatim) if !is_rectangle || iter_non_blank_lines().count() < lines.len() => Ok(verbatim),
            _ if is_aligned => trimmed,
            // An editor has removed the trailing spaces of an irregular shape.
            _ if trimmed.is_err() => {
                let (first, last) = (lines[0].0, lines[lines.len() - 1].0);
                let rows: Vec<_> =
                    (first..=last).zip(text.lines().skip(first - 1).map(str::trim_end)).collect();
                Ok(Self { width: rows.iter().map(|(_, line)| count_cells(line)).max().unwrap_or(0), rows })
            }
            verbatim => verbatim.map_err(|message| message + INDENTATION_HINT),
        }
    }
}

fn count_cells(text: &str) -> usize {
    text.chars().count()
}

/// Returns the non-blank `lines`, with leading and trailing white space removed.
fn trim_lines<'a>(lines: impl Iterator<Item = NumberedLine<'a>>) -> Vec<NumberedLine<'a>> {
    lines.map(|(line_number, line)| (line_number, line.trim())).filter(|(_, line)| !line.is_empty()).collect()
}

/// Returns whether the last line of `text` consists of delimited numbers, as `numpy.savetxt` writes them, instead of
/// one symbol per cell.
fn is_number_table(text: &str) -> bool {
    let line = text.trim_end().lines().next_back().unwrap_or_default();
    let iter_fields = || line.trim().split([' ', '\t', ',', ';']);
    iter_fields().filter(|field| !field.is_empty()).nth(1).is_some()
        && iter_fields().all(|field| field.is_empty() || field.parse::<f64>().is_ok())
}

pub(super) fn read_plain_text(text: &str, classifier: CellClassifier<'_>) -> Result<Asset, DecodeError> {
    if is_number_table(text) {
        return csv::read_cells(text, classifier);
    }
    classifier.decode_cells(&SymbolGrid::from_plain_text(text)?, |distinct_values| {
        classifier.list_text_conventions(distinct_values)
    })
}

/// Reads a MovingAI map. Ground, swamp and endpoint cells are floor; tree, water and out-of-bounds cells are wall.
pub(super) fn read_moving_ai(text: &str, classifier: CellClassifier<'_>) -> Result<Asset, DecodeError> {
    let mut lines = (1..).zip(text.lines());
    let [width, height] = read_moving_ai_header(&mut lines)?;
    let grid = SymbolGrid::from_equal_rows(trim_lines(lines))?;
    if [grid.width, grid.rows.len()] != [width, height] {
        let actual = format!("{}x{}", grid.width, grid.rows.len());
        return Err(format!("the header specifies {width}x{height} cells, but the grid has {actual}").into());
    }
    classifier.decode_cells(&grid, |_| vec![FloorConvention::from_symbols(".GSEgse", "@OTWotw")])
}

/// Consumes `lines` up to and including the line `map`, and returns the width and the height.
fn read_moving_ai_header<'a>(
    lines: &mut impl Iterator<Item = NumberedLine<'a>>,
) -> Result<[usize; 2], String> {
    let (mut width, mut height) = (None, None);
    for (line_number, line) in lines {
        let parse_side = |text: &str| {
            text.parse().map_err(|_| {
                format!("line {line_number}: the side length `{text}` is not a non-negative integer")
            })
        };
        match line.to_lowercase().split_whitespace().collect::<Vec<_>>()[..] {
            [] => {}
            ["map"] => {
                return width
                    .zip(height)
                    .map(Into::into)
                    .ok_or("the header must specify both `height` and `width`".into());
            }
            ["width", text] => width = Some(parse_side(text)?),
            ["height", text] => height = Some(parse_side(text)?),
            ["type", name] if MAP_TYPES.contains(&name) => {}
            ["type", name] => {
                return Err(format!(
                    "line {line_number}: the type `{name}` is not supported; expected one of {}",
                    MAP_TYPES.join(", ")
                ));
            }
            _ => {
                return Err(format!(
                    "line {line_number}: invalid header line; expected `type NAME`, `height N`, `width N` or `map`"
                ));
            }
        }
    }
    Err("the header is not terminated; expected the line `map` before the cells".into())
}
