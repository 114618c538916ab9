//! Converts the cells of a file to a field or to material indices.

use delvegen_core::memory;
use rustc_hash::FxHashMap;

use super::classifier::CellGrid;
use crate::assets::{CellValue, IndexGrid};
use crate::error::DecodeError;
use crate::{Field, Material};

/// Decodes `grid` as a field. Returns an error if a cell is not a finite number.
pub(crate) fn decode_field<Grid: CellGrid>(grid: &Grid) -> Result<Field, DecodeError> {
    let rect = grid.get_rect();
    let mut field = Field::new(rect)?;
    for (row, values) in field.as_mut_slice().chunks_mut(rect.width() as usize).enumerate() {
        for (column, (value, key)) in values.iter_mut().zip(grid.iter_row_keys(row)).enumerate() {
            *value = grid.decode_number(key).filter(|number| number.is_finite()).ok_or_else(|| {
                let (actual, position) = (grid.decode_value(key), grid.describe_position(row, column));
                format!(
                    "the value {actual} ({position}) cannot be read as a field: expected {}",
                    Grid::FIELD_VALUES
                )
            })?;
        }
    }
    Ok(field)
}

/// Returns the index in `palette` of each cell of `grid`.
pub(crate) fn decode_materials<Grid: CellGrid>(
    grid: &Grid,
    palette: &[Material],
) -> Result<IndexGrid, DecodeError> {
    let rect = grid.get_rect();
    memory::require_available_memory(rect.count_cells());
    let mut indices = Vec::with_capacity(rect.count_cells() as usize);
    let mut known_indices = FxHashMap::default();
    for row in 0..rect.height() as usize {
        for (column, key) in grid.iter_row_keys(row).enumerate() {
            let index = match known_indices.get(&key) {
                Some(&index) => index,
                None => {
                    let value = grid.decode_value(key);
                    let index = find_material(value, palette, Grid::HAS_SYMBOLS).map_err(|reason| {
                        format!("the value {value} ({}) {reason}", grid.describe_position(row, column))
                    })?;
                    *known_indices.entry(key).or_insert(index)
                }
            };
            indices.push(index);
        }
    }
    Ok(IndexGrid::new(rect.width(), rect.height(), indices)?)
}

/// Returns the index of the only material in `palette` that matches `value`. A digit is a symbol if `has_symbols` and
/// some material has a digit as its symbol, and otherwise an index.
fn find_material(value: CellValue<'_>, palette: &[Material], has_symbols: bool) -> Result<u8, String> {
    let has_digit_symbols = has_symbols
        && palette.iter().any(|material| material.symbol.is_some_and(|symbol| symbol.is_ascii_digit()));
    let is_match = |&(index, material): &(usize, &Material)| match value {
        CellValue::Number(number) if !has_digit_symbols => number == index as f64,
        CellValue::Number(_) | CellValue::Symbol(_) => {
            material.symbol.map(CellValue::from_symbol) == Some(value)
        }
        CellValue::Word(name) => name == material.name,
        CellValue::Color(color) => color == material.color.0,
        CellValue::Transparent => false,
    };
    let mut matches = palette.iter().enumerate().filter(is_match);
    match (matches.next(), matches.next()) {
        (Some((index, _)), None) => Ok(index as u8),
        (Some((_, first)), Some((_, second))) => Err(format!(
            "is ambiguous: both `{}` and `{}` match it; expected one material",
            first.name, second.name
        )),
        (None, _) => Err(format!(
            "is not a material: expected an index from 0 to {}, or the `symbol`, `name` or `color` of a `[[material]]` table",
            palette.len() - 1
        )),
    }
}
