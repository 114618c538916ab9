//! Writes maps as lines of text: `.txt`, `.csv` and `.map`.

use std::io::{self, Write};

use super::{BitExpansionTable, LayerStream};
use crate::{ExportError, Layer, Material, Result};

/// Returns the `symbol` of `material`, or the first character of its name if it has none.
fn get_symbol(material: &Material) -> Option<char> {
    material.symbol.or(material.name.chars().next())
}

/// Returns an error if two materials of `palette` would be written as the same symbol.
pub(super) fn check_symbols(palette: &[Material]) -> Result<()> {
    for (index, material) in palette.iter().enumerate() {
        let symbol = get_symbol(material);
        if let Some(duplicate) = palette[..index].iter().find(|other| get_symbol(other) == symbol) {
            let materials = [duplicate.name.clone(), material.name.clone()];
            return Err(ExportError::DuplicateSymbol { materials, symbol: symbol.unwrap_or_default() }.into());
        }
    }
    Ok(())
}

/// Writes one symbol for each cell. A palette must first pass [`check_symbols`].
pub(super) fn write_plain_text(stream: LayerStream<'_>, writer: &mut dyn Write) -> io::Result<()> {
    let table = BitExpansionTable::<8>::new(b"#", b".");
    write_rows(stream, table, |_, material| get_symbol(material).into_iter().collect(), b"", writer)
}

pub(super) fn write_csv(stream: LayerStream<'_>, writer: &mut dyn Write) -> io::Result<()> {
    let table = BitExpansionTable::<16>::new(b"0,", b"1,");
    write_rows(stream, table, |index, _| format!("{index},"), b",", writer)
}

/// Writes `numbers` as CSV, with `width` numbers in each row.
pub(super) fn write_number_rows(numbers: &[u16], width: usize, writer: &mut impl Write) -> io::Result<()> {
    let mut digits = itoa::Buffer::new();
    for row in numbers.chunks(width) {
        for (column, &number) in row.iter().enumerate() {
            writer.write_all(digits.format(number).as_bytes())?;
            writer.write_all(if column + 1 == width { b"\n" } else { b"," })?;
        }
    }
    Ok(())
}

pub(super) fn write_moving_ai(stream: LayerStream<'_>, writer: &mut dyn Write) -> io::Result<()> {
    writeln!(writer, "type octile\nheight {}\nwidth {}\nmap", stream.rect.height(), stream.rect.width())?;
    write_rows(stream, BitExpansionTable::<8>::new(b"@", b"."), |_, _| String::new(), b"", writer)
}

/// Writes each row of `stream` as a line: a plane with `table`, materials with `format_material`, and a field as
/// CSV. The text of each cell must end with `separator`, which is removed from the end of the line.
fn write_rows<const N: usize>(
    stream: LayerStream<'_>,
    mut table: BitExpansionTable<N>,
    format_material: fn(usize, &Material) -> String,
    separator: &[u8],
    writer: &mut dyn Write,
) -> io::Result<()> {
    let write_line = |writer: &mut dyn Write, line: &[u8]| {
        writer.write_all(&line[..line.len() - separator.len()])?;
        writer.write_all(b"\n")
    };
    (stream.for_each_band)(&mut |band| match band {
        Layer::Plane(plane) => table.expand_rows(plane, |line| write_line(writer, line)),
        Layer::Materials(materials) => {
            let palette = materials.get_palette();
            let cell_texts: Vec<String> = (0..=255)
                .map(|index| format_material(index, palette.get(index).unwrap_or(&palette[0])))
                .collect();
            let format_row = |row: &[u8]| {
                row.iter().map(|&index| cell_texts[usize::from(index)].as_str()).collect::<String>()
            };
            materials.try_for_each_row(|row| write_line(writer, format_row(row).as_bytes()))
        }
        Layer::Field(field) => {
            let mut csv_writer = csv::Writer::from_writer(&mut *writer);
            for row in field.as_slice().chunks(field.get_rect().width() as usize) {
                csv_writer.serialize(row)?;
            }
            csv_writer.flush()
        }
    })
}
