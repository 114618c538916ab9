//! An array in memory, with any element type that a `.npy` file can have.

use std::path::Path;

use delvegen_core::memory::{catch_allocation_failure, reserve_capacity};

use super::ArrayLayout;
use super::classifier::{CellClassifier, convert_read_error};
use crate::assets::{Asset, AssetKind};
use crate::{ArgumentError, BitPlane, Error, Result};

/// A two-dimensional array of booleans, integers or floats, which is decoded with the same rules as a `.npy` file.
///
/// ```
/// use delvegen::{MapBuilder, NumberArray};
///
/// let floor = NumberArray::from_bytes("floor", "|u1", &[1, 3], 0, &[0, 255, 255])?;
/// assert_eq!(MapBuilder::default().with_array("floor", floor).build_map(1)?.floor()?.count(), 2);
/// # Ok::<(), delvegen::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct NumberArray {
    layout: ArrayLayout,
    bytes: Vec<u8>,
}

impl NumberArray {
    /// Copies an array of the shape `[height, width]` from `bytes`, whose rows start `stride` bytes apart. A `stride`
    /// of 0 means that the rows have no padding. `dtype` is a NumPy type string, such as `|b1`, `|u1`, `<i4` or
    /// `>f8`. `name` identifies the array in error messages.
    ///
    /// # Errors
    ///
    /// Returns an error if `dtype` or `shape` is not supported, if `stride` is less than the length of a row, if
    /// `bytes` ends before the last row does, or if the array does not fit in memory.
    pub fn from_bytes(name: &str, dtype: &str, shape: &[u64], stride: usize, bytes: &[u8]) -> Result<Self> {
        let layout = ArrayLayout::parse_description(dtype, shape, false).map_err(|_| {
            ArgumentError::new_invalid_value(
                name,
                format!("an array of shape {shape:?} and dtype {dtype}"),
                "a non-empty [height, width] array of booleans, integers or floats of at most 64 bits",
            )
        })?;
        BitPlane::check_size(layout.rect)?;
        let row_count = u128::from(layout.rect.height());
        let row_bytes = u128::from(layout.rect.width()) * u128::from(layout.element_size);
        let stride = if stride == 0 { row_bytes } else { stride as u128 };
        if stride < row_bytes {
            let expected = format!("0, or at least {row_bytes} for the rows of `{name}`");
            return Err(ArgumentError::new_invalid_value("stride", stride, expected).into());
        }
        let expected_bytes = (row_count - 1) * stride + row_bytes;
        if (bytes.len() as u128) < expected_bytes {
            let expected = format!("at least {expected_bytes} bytes for the shape {shape:?}");
            return Err(
                ArgumentError::new_invalid_value(name, format!("{} bytes", bytes.len()), expected).into()
            );
        }
        catch_allocation_failure(|| {
            let mut elements = Vec::new();
            reserve_capacity(&mut elements, (row_count * row_bytes) as usize);
            for row in bytes.chunks(stride as usize).take(row_count as usize) {
                elements.extend_from_slice(&row[..row_bytes as usize]);
            }
            Ok(Self { layout, bytes: elements })
        })
    }

    /// Returns the layer kind that corresponds to the array's element type.
    pub(crate) fn infer_kind(&self) -> AssetKind {
        match self.layout.type_code {
            b'b' => AssetKind::Plane,
            b'f' => AssetKind::Field,
            _ => AssetKind::Materials,
        }
    }

    /// Decodes the array as a layer with `classifier`. `path` identifies the array in error messages.
    pub(crate) fn decode_layer(&self, path: &Path, classifier: CellClassifier<'_>) -> Result<Asset> {
        catch_allocation_failure::<_, Error>(|| {
            self.layout
                .decode_elements(&self.bytes, classifier)
                .map_err(|error| convert_read_error(error, path))
        })
    }
}
