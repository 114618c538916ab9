//! Decodes the elements of a NumPy array in a file or in memory.

use super::classifier::{CellClassifier, CellGrid, list_array_conventions};
use super::{Asset, CellValue, IndexGrid};
use crate::error::DecodeError;
use crate::{Field, Rect};

/// The maximum magnitude up to which an `f32` represents every integer exactly.
const MAX_EXACT_INTEGER: f64 = (1 << f32::MANTISSA_DIGITS) as f64;

/// An array of `SIZE`-byte elements in file order. For a Fortran-order array, each row of this grid is a column of
/// the array.
struct ArrayGrid<'a, const SIZE: usize> {
    elements: &'a [[u8; SIZE]],
    layout: ArrayLayout,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct ArrayLayout {
    pub rect: Rect,
    /// NumPy's type code: `b`, `i`, `u` or `f`.
    pub type_code: u8,
    pub element_size: u8,
    is_big_endian: bool,
    is_transposed: bool,
}

impl ArrayLayout {
    /// Parses `shape` and the NumPy type string `dtype`, such as `<f4`. Returns an error message if either is
    /// unsupported.
    pub fn parse_description(dtype: &str, shape: &[u64], is_transposed: bool) -> Result<Self, String> {
        let [height @ 1..=u64::MAX, width @ 1..=u64::MAX] = *shape else {
            return Err(format!(
                "the array has the shape {shape:?}; expected [height, width], both at least 1"
            ));
        };
        let [byte_order, type_code @ (b'b' | b'i' | b'u' | b'f'), digit @ (b'1' | b'2' | b'4' | b'8')] =
            *dtype.as_bytes()
        else {
            return Err(format!(
                "the array has the dtype {dtype}; expected booleans or numbers that are real and at most 64 bits wide"
            ));
        };
        let rect =
            if is_transposed { Rect::new(0, 0, height, width) } else { Rect::new(0, 0, width, height) };
        Ok(Self {
            rect,
            type_code,
            element_size: digit - b'0',
            is_big_endian: byte_order == b'>',
            is_transposed,
        })
    }

    /// Decodes a layer from `bytes`, which must have one element for each cell.
    pub fn decode_elements(self, bytes: &[u8], classifier: CellClassifier<'_>) -> Result<Asset, DecodeError> {
        match self.element_size {
            1 => classify_elements::<1>(bytes, self, classifier),
            2 => classify_elements::<2>(bytes, self, classifier),
            4 => classify_elements::<4>(bytes, self, classifier),
            _ => classify_elements::<8>(bytes, self, classifier),
        }
    }
}

impl<const SIZE: usize> CellGrid for ArrayGrid<'_, SIZE> {
    const FIELD_VALUES: &'static str = "a finite 32-bit number, or an integer from -16777216 to 16777216";

    fn get_rect(&self) -> Rect {
        self.layout.rect
    }

    fn iter_row_keys(&self, row: usize) -> impl Iterator<Item = u64> {
        let width = self.layout.rect.width() as usize;
        self.elements[row * width..][..width].iter().map(|element| {
            let mut bytes = [0; 8];
            bytes[..SIZE].copy_from_slice(element);
            u64::from_le_bytes(bytes)
        })
    }

    fn get_byte_row(&self, row: usize) -> Option<&[u8]> {
        let width = self.layout.rect.width() as usize;
        (SIZE == 1).then(|| self.elements[row * width..][..width].as_flattened())
    }

    fn decode_value(&self, key: u64) -> CellValue<'_> {
        let unused_bits = 64 - 8 * SIZE;
        let bits = if self.layout.is_big_endian { key.swap_bytes() >> unused_bits } else { key };
        CellValue::from_number(match (self.layout.type_code, SIZE) {
            (b'f', 2) => decode_binary16(bits as u16),
            (b'f', 4) => f32::from_bits(bits as u32).into(),
            (b'f', _) => f64::from_bits(bits),
            (b'i', _) => ((bits << unused_bits) as i64 >> unused_bits) as f64,
            (b'b', _) => (bits != 0).into(),
            _ => bits as f64,
        })
    }

    fn decode_number(&self, key: u64) -> Option<f32> {
        let CellValue::Number(number) = self.decode_value(key) else { return None };
        (self.layout.type_code == b'f' || number.abs() <= MAX_EXACT_INTEGER).then_some(number as f32)
    }

    fn describe_position(&self, row: usize, column: usize) -> String {
        if self.layout.is_transposed {
            format!("at [{column}, {row}]")
        } else {
            format!("at [{row}, {column}]")
        }
    }
}

/// Converts the `bits` of an IEEE 754 binary16 number to an `f64`.
fn decode_binary16(bits: u16) -> f64 {
    let (exponent, fraction) = (bits >> 10 & 31, u64::from(bits & 1023));
    let magnitude = match exponent {
        31 if fraction == 0 => f64::INFINITY,
        31 => f64::NAN,
        0 => fraction as f64 / f64::from(1 << 24),
        _ => ((1024 + fraction) << exponent) as f64 / f64::from(1 << 25),
    };
    if bits >> 15 == 1 { -magnitude } else { magnitude }
}

fn classify_elements<const SIZE: usize>(
    bytes: &[u8],
    layout: ArrayLayout,
    classifier: CellClassifier<'_>,
) -> Result<Asset, DecodeError> {
    let layer = classifier
        .decode_cells(&ArrayGrid::<SIZE> { elements: bytes.as_chunks().0, layout }, list_array_conventions)?;
    Ok(if layout.is_transposed { transpose_layer(&layer)? } else { layer })
}

fn transpose_layer(layer: &Asset) -> crate::Result<Asset> {
    let (width, height) = (layer.get_rect().width(), layer.get_rect().height());
    let source_indices = (0..width).flat_map(|x| (0..height).map(move |y| (y * width + x) as usize));
    Ok(match layer {
        Asset::Plane(plane) => plane.to_transposed()?.into(),
        Asset::Field(field) => {
            let mut transposed = Field::new(Rect::new(0, 0, height, width))?;
            for (value, index) in transposed.as_mut_slice().iter_mut().zip(source_indices) {
                *value = field.as_slice()[index];
            }
            transposed.into()
        }
        Asset::Materials(grid) => {
            IndexGrid::new(height, width, source_indices.map(|index| grid.as_slice()[index]).collect())?
                .into()
        }
    })
}
