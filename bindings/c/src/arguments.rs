//! Argument and result types of the C ABI. Only the C caller constructs the argument types that contain
//! pointers, and it guarantees that those pointers are valid for the duration of the call.

use std::ffi::{CStr, c_char, c_void};
use std::mem::MaybeUninit;

use delvegen::{ArgumentError, Buffer, Point, Rect, Result};

/// Unwraps a nullable pointer argument.
///
/// # Errors
///
/// Returns an error that names `parameter` if `pointer` is null.
pub fn require_non_null<T>(pointer: Option<T>, parameter: &str) -> Result<T> {
    pointer.ok_or_else(|| ArgumentError::new_invalid_value(parameter, "null", "a non-null pointer").into())
}

/// Boxes the result of `construct` and writes the handle to `out`.
///
/// # Errors
///
/// Returns an error if `out` is null, or if `construct` fails, in which case `*out` is set to null.
pub fn create_handle<T>(
    out: Option<&mut MaybeUninit<Option<Box<T>>>>,
    construct: impl FnOnce() -> Result<T>,
) -> Result<()> {
    let out = require_non_null(out, "out")?.write(None);
    *out = Some(Box::new(construct()?));
    Ok(())
}

/// Writes the result of `compute` to `out`.
///
/// # Errors
///
/// Returns an error without calling `compute` if `out` is null, and otherwise any error from `compute`.
pub fn write_output<T>(out: Option<&mut MaybeUninit<T>>, compute: impl FnOnce() -> Result<T>) -> Result<()> {
    let out = require_non_null(out, "out")?;
    out.write(compute()?);
    Ok(())
}

/// Converts a pointer and an element count to a slice.
///
/// # Errors
///
/// Returns an error that names `parameter` if `pointer` is null and `count` is not 0.
///
/// # Safety
/// Unless `pointer` is null or `count` is 0, `pointer` must point to `count` elements that outlive the slice.
pub unsafe fn borrow_slice<'a, T>(pointer: *const T, count: usize, parameter: &str) -> Result<&'a [T]> {
    if count == 0 {
        return Ok(&[]);
    }
    let pointer = require_non_null((!pointer.is_null()).then_some(pointer), parameter)?;
    // SAFETY: `pointer` is not null, and the caller guarantees that it points to `count` elements.
    Ok(unsafe { std::slice::from_raw_parts(pointer, count) })
}

/// A NUL-terminated UTF-8 string.
#[repr(transparent)]
pub struct DgText(*const c_char);

impl DgText {
    /// Returns the string, or `None` if the pointer is null.
    ///
    /// # Errors
    ///
    /// Returns an error that names `parameter` if the string is not valid UTF-8.
    pub fn to_optional_str(&self, parameter: &str) -> Result<Option<&str>> {
        if self.0.is_null() {
            return Ok(None);
        }
        // SAFETY: the C caller guarantees that a non-null pointer points to a NUL-terminated string.
        let text = unsafe { CStr::from_ptr(self.0) };
        match text.to_str() {
            Ok(text) => Ok(Some(text)),
            Err(_) => {
                Err(ArgumentError::new_invalid_value(parameter, format!("{text:?}"), "valid UTF-8").into())
            }
        }
    }

    /// Returns the string.
    ///
    /// # Errors
    ///
    /// Returns an error that names `parameter` if the pointer is null or the string is not valid UTF-8.
    pub fn to_str(&self, parameter: &str) -> Result<&str> {
        require_non_null(self.to_optional_str(parameter)?, parameter)
    }
}

/// A caller-owned buffer that receives cells in row-major order.
#[repr(C)]
pub struct DgBuffer {
    data: *mut c_void,
    /// The size of `data` in bytes.
    bytes: usize,
    /// The offset in bytes between the starts of consecutive rows, or 0 for rows without padding.
    stride: usize,
    /// Whether rows are written from bottom to top.
    flip_y: bool,
}

impl DgBuffer {
    /// Borrows the memory that `buffer` describes.
    ///
    /// # Errors
    ///
    /// Returns an error if `buffer` or `buffer.data` is null.
    pub fn to_buffer(buffer: Option<&Self>) -> Result<Buffer<'_>> {
        let &Self { data, bytes, stride, flip_y } = require_non_null(buffer, "buffer")?;
        let data = require_non_null((!data.is_null()).then_some(data), "buffer.data")?;
        // SAFETY: the C caller guarantees exclusive access to `bytes` bytes at `data` during the call.
        let bytes = unsafe { std::slice::from_raw_parts_mut(data.cast(), bytes.min(isize::MAX as usize)) };
        Ok(Buffer { bytes, stride, flip_y })
    }
}

/// The coordinates of a cell. `x` increases to the right and `y` increases downward.
#[repr(C)]
pub struct DgPoint {
    x: i64,
    y: i64,
}

impl From<Point> for DgPoint {
    fn from(Point { x, y }: Point) -> Self {
        Self { x, y }
    }
}

impl From<&DgPoint> for Point {
    fn from(&DgPoint { x, y }: &DgPoint) -> Self {
        Self { x, y }
    }
}

/// A rectangle of cells, where `x` and `y` are the coordinates of the top-left cell.
#[repr(C)]
pub struct DgRect {
    x: i64,
    y: i64,
    width: u64,
    height: u64,
}

impl DgRect {
    pub fn to_rect(&self) -> Rect {
        Rect::new(self.x, self.y, self.width, self.height)
    }
}

impl From<Rect> for DgRect {
    fn from(rect: Rect) -> Self {
        Self { x: rect.get_origin().x, y: rect.get_origin().y, width: rect.width(), height: rect.height() }
    }
}

/// An array of `count` elements that a handle owns. The function that returns it documents the element type.
#[repr(C)]
pub struct DgList {
    items: *const c_void,
    count: usize,
}

impl DgList {
    pub fn from_slice<T>(items: &[T]) -> Self {
        Self { items: items.as_ptr().cast(), count: items.len() }
    }

    /// Replaces the contents of `storage` with `items`, and returns a list that points into `storage`.
    pub fn collect_items_into<T>(storage: &mut Vec<T>, items: impl IntoIterator<Item: Into<T>>) -> Self {
        storage.clear();
        storage.extend(items.into_iter().map(Into::into));
        Self::from_slice(storage)
    }
}
