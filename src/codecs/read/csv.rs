//! Reads a layer from delimited text, as written by spreadsheets, pandas, NumPy and Tiled.

use std::ops::Range;

use delvegen_core::grid::complete_palette;
use delvegen_core::memory;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::Rect;
use crate::assets::classifier::{CellClassifier, CellGrid};
use crate::assets::{Asset, AssetKind, CellValue};
use crate::error::DecodeError;

/// The delimiters in order of preference. The comma is last, because it may be a decimal separator if another
/// delimiter is present.
const DELIMITERS: [u8; 4] = *b";\t|,";
/// The maximum number of lines that are examined to detect the delimiter.
const SAMPLED_LINE_COUNT: usize = 100;
/// The minimum length of a sequence of consecutive integers that starts at 0 for it to be treated as row or column
/// labels. A shorter sequence could be cell values.
const MIN_ZERO_BASED_LABEL_COUNT: usize = 4;
/// The minimum length of a label sequence that starts at a number other than 0.
const MIN_LABEL_COUNT: usize = 8;
/// The key of an empty field. The key of a field with one ASCII character is its character code.
const EMPTY_KEY: u32 = 0;

pub(super) fn read_cells(text: &str, classifier: CellClassifier<'_>) -> Result<Asset, DecodeError> {
    let mut table = CsvTable::from_text(text)?;
    let has_unnamed_column = table.remove_titles();
    table.remove_empty_margin()?;
    table.remove_labels(has_unnamed_column, classifier)?;
    // A semicolon is the delimiter of the locales in which a comma is the decimal separator.
    if classifier.kind == AssetKind::Field && detect_delimiter(text) != b';' {
        table.check_commas_are_decimal()?;
    }
    classifier.decode_cells(&table, |distinct_values| classifier.list_text_conventions(distinct_values))
}

struct CsvRow {
    line_number: u64,
    /// For each field, its index in [`CsvTable::field_texts`].
    keys: Vec<u32>,
}

struct CsvTable {
    rows: Vec<CsvRow>,
    /// The range of columns that contain cells, excluding margins and labels.
    columns: Range<usize>,
    /// The interned text of each distinct field.
    field_texts: Vec<String>,
}

impl CellGrid for CsvTable {
    const AMBIGUITY_HINT: &str = " If the table has a header or an index column, remove it first.";

    fn get_rect(&self) -> Rect {
        Rect::new(0, 0, self.columns.len() as u64, self.rows.len() as u64)
    }

    fn iter_row_keys(&self, row: usize) -> impl Iterator<Item = u64> {
        self.rows[row].keys[self.columns.clone()].iter().map(|&key| key.into())
    }

    fn decode_value(&self, key: u64) -> CellValue<'_> {
        CellValue::from_text(&self.field_texts[key as usize])
    }

    fn describe_position(&self, row: usize, column: usize) -> String {
        format!("line {}, column {}", self.rows[row].line_number, self.columns.start + column + 1)
    }
}

/// Returns the delimiter that a first line such as `sep=;` declares, or otherwise the first of `DELIMITERS` that at
/// least half of the sampled lines contain. The default is a space.
fn detect_delimiter(text: &str) -> u8 {
    let lines: Vec<&str> =
        text.lines().filter(|line| !line.trim().is_empty()).take(SAMPLED_LINE_COUNT).collect();
    if let Some(&[declared]) = lines.first().and_then(|line| line.strip_prefix("sep=")).map(str::as_bytes) {
        return declared;
    }
    let is_common = |delimiter: &u8| {
        2 * lines.iter().filter(|line| line.as_bytes().contains(delimiter)).count() >= lines.len()
    };
    DELIMITERS.into_iter().find(is_common).unwrap_or(b' ')
}

impl CsvTable {
    fn from_text(text: &str) -> Result<Self, DecodeError> {
        let delimiter = detect_delimiter(text);
        // Each field requires a 4-byte key, and is followed by a delimiter or a newline.
        memory::require_available_memory(
            4 * text.bytes().filter(|&byte| byte == delimiter || byte == b'\n').count() as u64,
        );
        let mut reader = csv::ReaderBuilder::new()
            .has_headers(false)
            .flexible(true)
            .delimiter(delimiter)
            .from_reader(text.as_bytes());
        let mut field_texts: Vec<String> = (0..128u8).map(|code| char::from(code).into()).collect();
        field_texts[EMPTY_KEY as usize].clear();
        let mut known_keys = FxHashMap::<String, u32>::default();
        let mut intern_field = |field: &str| match field.as_bytes() {
            [] => EMPTY_KEY,
            &[code @ 1..=127] => code.into(),
            _ => known_keys.get(field).copied().unwrap_or_else(|| {
                field_texts.push(field.into());
                *known_keys.entry(field.into()).or_insert(field_texts.len() as u32 - 1)
            }),
        };
        let mut rows = Vec::new();
        let mut record = csv::StringRecord::new();
        while reader.read_record(&mut record)? {
            let get_key = |(index, bytes): (usize, &[u8])| match bytes {
                // Most fields are one visible character, which needs no trimming.
                &[code @ b'!'..=b'~'] => code.into(),
                _ => intern_field(record[index].trim()),
            };
            let mut keys = Vec::with_capacity(record.len());
            keys.extend(record.as_byte_record().iter().enumerate().map(get_key));
            if delimiter == b' ' {
                keys.retain(|&key| key != EMPTY_KEY);
            }
            // Skip a line of only white space. Unlike a row of empty cells, it contains no delimiter.
            if !matches!(keys[..], [] | [EMPTY_KEY]) {
                rows.push(CsvRow {
                    line_number: record.position().map_or(0, |position| position.line()),
                    keys,
                });
            }
        }
        Ok(Self { rows, columns: 0..0, field_texts })
    }

    fn iter_non_empty_values<'a>(&'a self, row: &'a CsvRow) -> impl Iterator<Item = CellValue<'a>> {
        row.keys.iter().filter(|&&key| key != EMPTY_KEY).map(|&key| self.decode_value(key.into()))
    }

    /// Returns an error if every comma in a number could be a thousands separator.
    fn check_commas_are_decimal(&self) -> Result<(), String> {
        let is_number = |text: &&String| matches!(CellValue::from_text(text), CellValue::Number(_));
        let could_be_thousands = |(integer, fraction): (&str, &str)| {
            let digits = integer.trim_start_matches(['-', '+']);
            (1..=3).contains(&digits.len()) && !digits.starts_with('0') && fraction.len() == 3
        };
        let numbers: Vec<_> =
            self.field_texts.iter().filter(is_number).filter_map(|text| text.split_once(',')).collect();
        match numbers.first() {
            Some((integer, fraction)) if numbers.iter().copied().all(could_be_thousands) => Err(format!(
                "the value \"{integer},{fraction}\" is ambiguous: expected {integer}{fraction} or {integer}.{fraction}"
            )),
            _ => Ok(()),
        }
    }

    /// Removes the titles and the header above a table of numbers. Returns whether the header's first field is empty.
    fn remove_titles(&mut self) -> bool {
        let is_number = |value: CellValue<'_>| matches!(value, CellValue::Number(_));
        let is_numeric = |row: &CsvRow| {
            self.iter_non_empty_values(row).next().is_some() && self.iter_non_empty_values(row).all(is_number)
        };
        let Some(first_numeric) = self.rows.iter().position(is_numeric) else { return false };
        let (preamble, body) = self.rows.split_at(first_numeric);
        let is_title = |row: &CsvRow| self.iter_non_empty_values(row).next().is_some();
        if let Some(last_title) = preamble.iter().rposition(is_title)
            && !preamble.iter().any(|row| self.is_possible_cell_row(row, body))
        {
            let header = self.rows.drain(..=last_title).next_back();
            return header.is_some_and(|header| header.keys[0] == EMPTY_KEY);
        }
        false
    }

    /// Returns whether the text `row` above `body` may contain cells instead of column names. It may if it has the
    /// width of `body` and one of its values is a number or occurs more than once in the table.
    fn is_possible_cell_row(&self, row: &CsvRow, body: &[CsvRow]) -> bool {
        let mut keys = FxHashSet::default();
        let has_repeats = row.keys.iter().any(|&key| key != EMPTY_KEY && !keys.insert(key));
        row.keys.len() == body[0].keys.len()
            && (has_repeats
                || self.iter_non_empty_values(row).any(|value| matches!(value, CellValue::Number(_)))
                || body.iter().flat_map(|row| &row.keys).any(|key| keys.contains(key)))
    }

    /// Removes the empty rows and columns around the table, and sets `self.columns`. If the table has only one
    /// distinct non-empty value, they are kept, because its empty cells are walls.
    fn remove_empty_margin(&mut self) -> Result<(), String> {
        let is_filled = |key: &u32| *key != EMPTY_KEY;
        let filled_keys = || self.rows.iter().flat_map(|row| &row.keys).copied().filter(is_filled);
        let first_key = filled_keys().next();
        let has_margin = filled_keys().any(|key| Some(key) != first_key);
        let end = self
            .rows
            .iter()
            .filter_map(|row| row.keys.iter().rposition(is_filled))
            .max()
            .map_or(0, |last| last + 1);
        if has_margin {
            let start = self.rows.iter().filter_map(|row| row.keys.iter().position(is_filled)).min();
            self.columns = start.unwrap_or(0)..end;
            let is_filled_row = |row: &CsvRow| row.keys.iter().any(is_filled);
            self.rows.truncate(self.rows.iter().rposition(is_filled_row).map_or(0, |last| last + 1));
            self.rows.drain(..self.rows.iter().position(is_filled_row).unwrap_or(0));
        } else {
            let field_count = self.rows.iter().map(|row| row.keys.len()).min().unwrap_or(0);
            let is_full = |row: &CsvRow| row.keys.iter().take(end).all(is_filled);
            let has_trailing_delimiter = field_count == end + 1 && self.rows.iter().all(is_full);
            self.columns = 0..if has_trailing_delimiter { end } else { field_count.max(end) };
        }
        match self.rows.iter().find(|row| row.keys.len() < self.columns.end) {
            Some(CsvRow { line_number, keys }) => Err(format!(
                "line {line_number} has {} cells: expected {}, the width of the table",
                keys.len(),
                self.columns.end
            )),
            None => Ok(()),
        }
    }

    /// Removes a first row and a first column that number the columns and the rows, as pandas and R write them.
    fn remove_labels(
        &mut self,
        has_unnamed_column: bool,
        classifier: CellClassifier<'_>,
    ) -> Result<(), String> {
        let Some((header, body)) = self.rows.split_first().filter(|_| self.columns.len() > 1) else {
            return Ok(());
        };
        let first_column = self.columns.start;
        let header = &header.keys[self.columns.clone()];
        let collect_index_keys =
            |rows: &[CsvRow]| -> Vec<u32> { rows.iter().map(|row| row.keys[first_column]).collect() };
        let has_header_and_index = !matches!(self.decode_value(header[0].into()), CellValue::Number(_))
            && header.len() + body.len() > 3
            && self.is_consecutive_sequence(&header[1..])
            && self.is_consecutive_sequence(&collect_index_keys(body));
        let index = collect_index_keys(&self.rows);
        let second_column: Vec<u32> = self.rows.iter().map(|row| row.keys[first_column + 1]).collect();
        let second_row = body.first().map_or(header, |row| &row.keys[self.columns.clone()]);
        if has_header_and_index {
            self.rows.remove(0);
            self.columns.start += 1;
        } else if has_unnamed_column && first_column == 0 && self.is_consecutive_sequence(&index)
            || self.detect_labels(&index, &second_column, "column", classifier)?
        {
            self.columns.start += 1;
        } else if self.detect_labels(header, second_row, "row", classifier)? {
            self.rows.remove(0);
        }
        Ok(())
    }

    /// Returns whether `keys`, the first row or column, are labels. `adjacent_keys` is the second row or column.
    ///
    /// In a plane, labels that are misclassified as cells cause an ambiguity error later. In a field or in materials
    /// they may be valid values, so a long sequence that could be either is an error here.
    fn detect_labels(
        &self,
        keys: &[u32],
        adjacent_keys: &[u32],
        axis_name: &str,
        classifier: CellClassifier<'_>,
    ) -> Result<bool, String> {
        let are_labels = match classifier.kind {
            AssetKind::Plane => return Ok(self.is_label_sequence(keys)),
            // If the adjacent cells are consecutive too, the table is a gradient.
            _ if !self.is_consecutive_sequence(keys) || self.is_consecutive_sequence(adjacent_keys) => {
                return Ok(false);
            }
            AssetKind::Field => self.is_label_sequence(keys),
            AssetKind::Materials => {
                let material_count = complete_palette(classifier.materials).len() as f64;
                let last_value = self.decode_value(keys[keys.len() - 1].into());
                matches!(last_value, CellValue::Number(index) if index >= material_count)
                    && self.is_label_sequence(keys)
            }
        };
        if are_labels || keys.len() < MIN_LABEL_COUNT {
            return Ok(are_labels);
        }
        let [first, last] = [keys[0], keys[keys.len() - 1]].map(|key| self.decode_value(key.into()));
        Err(format!(
            "the first {axis_name} counts from {first} to {last}, so it is ambiguous whether it contains labels or cells: \
             expected a table with both a header and an index, or a `.npy` file. Alternatively, remove the labels"
        ))
    }

    /// Returns whether `keys` is non-empty and its values are numbers that increase in steps of 1.
    fn is_consecutive_sequence(&self, keys: &[u32]) -> bool {
        let mut values = keys.iter().map(|&key| self.decode_value(key.into()));
        let Some(CellValue::Number(start)) = values.next() else { return false };
        values.zip(1..).all(|(value, offset)| value == CellValue::Number(start + f64::from(offset)))
    }

    /// Returns whether `keys` are probably row or column labels: a sufficiently long consecutive sequence whose last
    /// value occurs nowhere else in the table.
    fn is_label_sequence(&self, keys: &[u32]) -> bool {
        let count_occurrences =
            |key: &u32| self.rows.iter().flat_map(|row| &row.keys).filter(|other| *other == key).count();
        let min_count = if keys[0] == u32::from(b'0') { MIN_ZERO_BASED_LABEL_COUNT } else { MIN_LABEL_COUNT };
        keys.len() >= min_count
            && self.is_consecutive_sequence(keys)
            && keys.last().map(count_occurrences) == Some(1)
    }
}
