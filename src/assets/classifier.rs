//! Classifies the cells of a map file as floor or wall, with the same algorithm for every format.
//!
//! If `floor_values` is set, exactly those values are floor. Otherwise the format provides conventions, and those that
//! classify every value in the file apply. If no convention applies, or if two conflict, the file is ambiguous.

use std::cell::LazyCell;
use std::path::Path;

use delvegen_core::grid::complete_palette;

use super::layers::{decode_field, decode_materials};
use crate::assets::{Asset, AssetKind, CellValue, FloorValue};
use crate::error::DecodeError;
use crate::theme::build_class_palette;
use crate::{BitPlane, Error, Material, Rect};

/// The maximum number of distinct values to collect. It exceeds the number of values in any convention.
const MAX_DISTINCT_VALUES: usize = 300;
/// The maximum number of distinct values that an error message lists.
const MAX_LISTED_VALUES: usize = 12;

/// The error for an ambiguous file. [`convert_read_error`] converts it to [`crate::Error::AmbiguousMap`] by adding the
/// path.
#[derive(Debug, thiserror::Error)]
#[error("it is ambiguous which cells are floor: the file contains {values}")]
pub(crate) struct AmbiguityError {
    pub values: String,
    pub format_hint: &'static str,
}

/// The cells of a file. Each cell has an integer key, and cells with equal keys have equal values.
pub(crate) trait CellGrid {
    /// A hint that is appended to the error message for an ambiguous file.
    const AMBIGUITY_HINT: &str = "";
    /// A description of the values that are valid in a field, for an error message.
    const FIELD_VALUES: &str = "a finite 32-bit number";
    /// Whether each cell is one character, so that a digit may be a symbol.
    const HAS_SYMBOLS: bool = false;

    fn get_rect(&self) -> Rect;

    /// Returns the keys of `row`, from left to right.
    fn iter_row_keys(&self, row: usize) -> impl Iterator<Item = u64>;

    /// Returns the keys of `row` as a slice, if each key is one byte. Such rows are classified by table lookup.
    fn get_byte_row(&self, _row: usize) -> Option<&[u8]> {
        None
    }

    fn decode_value(&self, key: u64) -> CellValue<'_>;

    /// Returns the field value of `key`, or `None` if the cell is not a valid number.
    fn decode_number(&self, key: u64) -> Option<f32> {
        if let CellValue::Number(number) = self.decode_value(key) { Some(number as f32) } else { None }
    }

    /// Formats the position of a cell for an error message.
    fn describe_position(&self, row: usize, column: usize) -> String {
        format!("x = {column}, y = {row}")
    }
}

/// A distinct value in a file, with the row and column of its first occurrence.
pub(crate) type DistinctValue<'a> = (CellValue<'a>, (usize, usize));

/// A default classification of cell values as floor or wall.
#[derive(Clone, Default)]
pub(crate) struct FloorConvention<'a> {
    pub floor: Vec<CellValue<'a>>,
    pub wall: Vec<CellValue<'a>>,
}

impl FloorConvention<'_> {
    pub fn from_symbols(floor: &str, wall: &str) -> Self {
        let [floor, wall] =
            [floor, wall].map(|symbols| symbols.chars().map(CellValue::from_symbol).collect());
        Self { floor, wall }
    }

    /// Creates a convention in which the solid materials of `palette` are wall and the others are floor.
    fn from_palette(palette: &[Material], get_value: fn(&Material) -> Option<CellValue<'static>>) -> Self {
        let [floor, wall] = [false, true].map(|solid| {
            palette.iter().filter(|material| material.solid == solid).filter_map(get_value).collect()
        });
        Self { floor, wall }
    }

    /// Returns whether each of `distinct_values` is either floor or wall, but not both.
    pub fn covers_all_values(&self, distinct_values: &[DistinctValue<'_>]) -> bool {
        distinct_values.iter().all(|(value, _)| self.floor.contains(value) != self.wall.contains(value))
    }
}

/// Converts the cell values of a file to a layer.
#[derive(Clone, Copy)]
pub(crate) struct CellClassifier<'a> {
    /// The kind of layer to produce.
    pub kind: AssetKind,
    pub floor_values: &'a [FloorValue],
    /// The materials whose symbols and colours the file may use.
    pub materials: &'a [Material],
}

impl CellClassifier<'_> {
    pub fn has_floor_values(self) -> bool {
        !self.floor_values.is_empty()
    }

    /// Returns the conventions for text formats: `.` and `#`, 1 and 0, `self.materials`, and the cell classes.
    pub(crate) fn list_text_conventions(
        self,
        distinct_values: &[DistinctValue<'_>],
    ) -> Vec<FloorConvention<'static>> {
        let get_symbol = |material: &Material| material.symbol.map(CellValue::from_symbol);
        let mut conventions = vec![
            FloorConvention::from_symbols(".", "#"),
            FloorConvention::from_symbols("1", "0"),
            FloorConvention::from_palette(&complete_palette(self.materials), get_symbol),
        ];
        // The cell classes apply only if they classify some value as floor. Otherwise a maze of `#` and spaces would
        // be read as all wall instead of being reported as ambiguous.
        let classes = FloorConvention::from_palette(&build_class_palette(&Default::default()), get_symbol);
        if distinct_values.iter().any(|(value, _)| classes.floor.contains(value)) {
            conventions.push(classes);
        }
        for convention in &mut conventions {
            convention.wall.push(CellValue::EMPTY);
        }
        conventions
    }

    /// Returns the convention that classifies the colours of `self.materials`.
    pub(crate) fn build_color_convention(self) -> FloorConvention<'static> {
        FloorConvention::from_palette(&complete_palette(self.materials), |material| {
            Some(CellValue::Color(material.color.0))
        })
    }

    /// Decodes `grid` as a layer of `self.kind`. For a plane with no `floor_values`, calls `list_conventions` with the
    /// distinct values of `grid` to obtain the candidate conventions.
    pub(crate) fn decode_cells<'g, Grid: CellGrid>(
        self,
        grid: &'g Grid,
        list_conventions: impl FnOnce(&[DistinctValue<'g>]) -> Vec<FloorConvention<'g>>,
    ) -> Result<Asset, DecodeError> {
        if grid.get_rect().is_empty() {
            return Err("the file has no cells; expected at least one row and one column".into());
        }
        BitPlane::check_size(grid.get_rect())?;
        Ok(match self.kind {
            AssetKind::Plane => self.classify_floor(grid, list_conventions)?.into(),
            AssetKind::Field => decode_field(grid)?.into(),
            AssetKind::Materials => decode_materials(grid, &complete_palette(self.materials))?.into(),
        })
    }

    fn classify_floor<'g, Grid: CellGrid>(
        self,
        grid: &'g Grid,
        list_conventions: impl FnOnce(&[DistinctValue<'g>]) -> Vec<FloorConvention<'g>>,
    ) -> Result<BitPlane, DecodeError> {
        if self.has_floor_values() {
            let floor_values: Vec<_> =
                self.floor_values.iter().flat_map(|value| value.to_cell_values()).collect();
            let floor = select_cells(grid, &floor_values)?;
            if floor.count() == 0 {
                let listed: Vec<String> = self.floor_values.iter().map(ToString::to_string).collect();
                let distinct_values = describe_values(grid, &find_distinct_values(grid));
                return Err(format!(
                    "no cell has any of `floor_values` = [{}]; the file contains {distinct_values}",
                    listed.join(", ")
                )
                .into());
            }
            return Ok(floor);
        }
        let distinct_values = find_distinct_values(grid);
        let conventions = list_conventions(&distinct_values);
        let mut applicable =
            conventions.iter().filter(|convention| convention.covers_all_values(&distinct_values));
        let are_equivalent = |a: &FloorConvention<'_>, b: &FloorConvention<'_>| {
            distinct_values.iter().all(|(value, _)| a.floor.contains(value) == b.floor.contains(value))
        };
        match applicable.next().filter(|first| applicable.all(|other| are_equivalent(first, other))) {
            Some(convention) => select_cells(grid, &convention.floor),
            None => Err(AmbiguityError {
                values: describe_values(grid, &distinct_values),
                format_hint: Grid::AMBIGUITY_HINT,
            }
            .into()),
        }
    }
}

/// A direct-mapped cache of a predicate on keys. A map has few distinct keys, so nearly every lookup is one
/// predictable comparison.
struct KeyCache([(u64, u8); 256]);

impl KeyCache {
    const VACANT: u8 = u8::MAX;

    fn new() -> Self {
        Self([(0, Self::VACANT); 256])
    }

    #[inline(always)]
    fn get_or_compute(&mut self, key: u64, compute: impl FnOnce() -> bool) -> u8 {
        let entry = &mut self.0[(key.wrapping_mul(delvegen_core::seed::GOLDEN_GAMMA) >> 56) as usize];
        if entry.0 != key || entry.1 == Self::VACANT {
            *entry = (key, compute().into());
        }
        entry.1
    }
}

/// Returns up to `MAX_DISTINCT_VALUES` distinct values of `grid`, in order of first occurrence.
pub(crate) fn find_distinct_values(grid: &impl CellGrid) -> Vec<DistinctValue<'_>> {
    let mut cache = KeyCache::new();
    let mut distinct_values = Vec::<DistinctValue<'_>>::new();
    let mut is_byte_seen = [false; 256];
    for row in 0..grid.get_rect().height() as usize {
        if let Some(bytes) = grid.get_byte_row(row) {
            if bytes.iter().fold(true, |all, &byte| all & is_byte_seen[usize::from(byte)]) {
                continue;
            }
            for &byte in bytes {
                is_byte_seen[usize::from(byte)] = true;
            }
        }
        for (column, key) in grid.iter_row_keys(row).enumerate() {
            cache.get_or_compute(key, || {
                let value = grid.decode_value(key);
                let is_new = distinct_values.len() < MAX_DISTINCT_VALUES
                    && distinct_values.iter().all(|(known, _)| *known != value);
                if is_new {
                    distinct_values.push((value, (row, column)));
                }
                is_new
            });
        }
        if distinct_values.len() == MAX_DISTINCT_VALUES {
            break;
        }
    }
    distinct_values
}

/// Returns a plane in which a cell is set if its value in `grid` is one of `values`.
fn select_cells(grid: &impl CellGrid, values: &[CellValue<'_>]) -> Result<BitPlane, DecodeError> {
    let rect = grid.get_rect();
    let mut cache = KeyCache::new();
    let byte_table = LazyCell::new(|| -> [u8; 256] {
        std::array::from_fn(|key| values.contains(&grid.decode_value(key as u64)).into())
    });
    let rows = (0..rect.height() as usize).map(|row| {
        if let Some(bytes) = grid.get_byte_row(row) {
            let byte_table = &*byte_table;
            return bytes.iter().map(|&byte| byte_table[usize::from(byte)]).collect();
        }
        let is_selected = |key| cache.get_or_compute(key, || values.contains(&grid.decode_value(key)));
        grid.iter_row_keys(row).map(is_selected).collect::<Vec<u8>>()
    });
    Ok(BitPlane::from_rows(rect, rows)?)
}

fn describe_values(grid: &impl CellGrid, distinct_values: &[DistinctValue<'_>]) -> String {
    let describe_value = |&(value, (row, column)): &DistinctValue<'_>| {
        format!("{value} ({})", grid.describe_position(row, column))
    };
    let listed: Vec<String> = distinct_values.iter().take(MAX_LISTED_VALUES).map(describe_value).collect();
    listed.join(", ") + if distinct_values.len() > MAX_LISTED_VALUES { " and more values" } else { "" }
}

/// Returns the single convention for arrays: zero is wall, and the first nonzero number is floor.
pub(crate) fn list_array_conventions<'a>(distinct_values: &[DistinctValue<'a>]) -> Vec<FloorConvention<'a>> {
    let is_nonzero = |value: &CellValue<'_>| matches!(value, CellValue::Number(number) if *number != 0.0);
    let floor = distinct_values.iter().map(|(value, _)| *value).filter(is_nonzero).take(1).collect();
    vec![FloorConvention { floor, wall: vec![CellValue::Number(0.0)] }]
}

/// Converts a decoding `error` to an [`Error`] that includes the file's `path`.
pub(crate) fn convert_read_error(error: DecodeError, path: &Path) -> Error {
    match error.downcast::<AmbiguityError>() {
        Ok(error) => {
            let AmbiguityError { values, format_hint } = *error;
            Error::AmbiguousMap { path: path.into(), values, format_hint }
        }
        Err(error) => Error::Format { path: path.into(), message: error.to_string() },
    }
}
