//! Conversion between NumPy arrays and layers.

use delvegen::{BitPlane, Layer, LayerKind, NumberArray, Point, Rect};
use numpy::ndarray::{ArrayView2, Axis};
use numpy::prelude::*;
use numpy::{Element, PyArray1, PyArrayDyn, PyReadonlyArray2, PyUntypedArray};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use crate::calls::{RequestError, run_interruptible, to_py_error};

pub type Array<'py> = Bound<'py, PyAny>;

/// Calls `write` on the bytes of `out`, or of a new array if `out` is `None`, and returns that array.
///
/// # Errors
///
/// Returns an error if `out` is read-only or has the wrong dtype or shape, or if allocation or `write` fails.
pub fn fill_array<'py, T: Element>(
    py: Python<'py>,
    shape: &[u64],
    out: Option<Array<'py>>,
    write: impl FnOnce(&mut [u8]) -> PyResult<()>,
) -> PyResult<Array<'py>> {
    let array = match &out {
        Some(out) => out
            .cast::<PyArrayDyn<T>>()
            .ok()
            .filter(|array| array.shape().iter().map(|&len| len as u64).eq(shape.iter().copied()))
            .cloned()
            .ok_or_else(|| {
                RequestError::new_err(format!(
                    "`out` is invalid: expected a NumPy array with dtype {} and shape {shape:?}",
                    T::get_dtype(py)
                ))
            })?,
        None => allocate_array(py, shape)?,
    };
    if !array.is_c_contiguous() {
        array.set_item(py.Ellipsis(), fill_array::<T>(py, shape, None, write)?)?;
        return Ok(array.into_any());
    }
    let borrowed = array
        .try_readwrite()
        .map_err(|error| RequestError::new_err(format!("`out` is not writable: {error}")))?;
    // SAFETY: the array is contiguous, writable and exclusively borrowed. Its elements are numbers, or booleans
    // to which `write` assigns only 0 or 1.
    write(unsafe {
        std::slice::from_raw_parts_mut(borrowed.data().cast(), borrowed.len() * size_of::<T>())
    })?;
    drop(borrowed);
    Ok(array.into_any())
}

fn allocate_array<'py, T: Element>(py: Python<'py>, shape: &[u64]) -> PyResult<Bound<'py, PyArrayDyn<T>>> {
    if shape.iter().fold(1, |cell_count, &len| len.max(1).saturating_mul(cell_count)) <= 1 << 20 {
        return Ok(PyArrayDyn::zeros(py, shape.iter().map(|&len| len as usize).collect::<Vec<_>>(), false));
    }
    // `numpy.empty` is slower, but raises `MemoryError` if the allocation fails.
    Ok(py.import("numpy")?.call_method1("empty", (shape, T::get_dtype(py)))?.cast_into()?)
}

/// Calls [`fill_array`] with the element type that corresponds to `kind`.
///
/// # Errors
///
/// Returns the errors of [`fill_array`].
pub fn fill_layer_array<'py>(
    py: Python<'py>,
    kind: LayerKind,
    shape: &[u64],
    out: Option<Array<'py>>,
    write: impl FnOnce(&mut [u8]) -> PyResult<()>,
) -> PyResult<Array<'py>> {
    match kind {
        LayerKind::Field => fill_array::<f32>(py, shape, out, write),
        LayerKind::Plane if !out.as_ref().is_some_and(|out| out.is_instance_of::<PyArrayDyn<u8>>()) => {
            fill_array::<bool>(py, shape, out, write)
        }
        _ => fill_array::<u8>(py, shape, out, write),
    }
}

pub fn get_shape(rect: Rect) -> [u64; 2] {
    [rect.height(), rect.width()]
}

/// Copies `layer` into `out`, or into a new array if `out` is `None`.
///
/// # Errors
///
/// Returns the errors of [`fill_array`].
pub fn copy_layer_to_array<'py>(
    py: Python<'py>,
    layer: Layer<'_>,
    out: Option<Array<'py>>,
) -> PyResult<Array<'py>> {
    // Releasing the GIL takes longer than copying fewer than 64 KiB.
    let write = |bytes: &mut [u8]| {
        if bytes.len() < 1 << 16 {
            layer.copy_to_buffer(bytes).map_err(to_py_error)
        } else {
            run_interruptible(py, || Ok(layer.copy_to_buffer(bytes)?))
        }
    };
    fill_layer_array(py, layer.get_kind(), &get_shape(layer.get_rect()), out, write)
}

/// Moves `values` into a NumPy array of the given `shape` without copying.
///
/// # Errors
///
/// Returns an error if `shape` does not match the length of `values`.
pub fn move_values_into_array<T: Element>(
    py: Python<'_>,
    values: Vec<T>,
    shape: [u64; 2],
) -> PyResult<Array<'_>> {
    Ok(PyArray1::from_vec(py, values).reshape(shape.map(|len| len as usize))?.into_any())
}

/// Moves `rows` into an array of shape `[rows.len(), N]`.
///
/// # Errors
///
/// Returns the errors of [`move_values_into_array`].
pub fn convert_rows_to_array<const N: usize>(py: Python<'_>, rows: Vec<[i64; N]>) -> PyResult<Array<'_>> {
    let row_count = rows.len() as u64;
    move_values_into_array(py, rows.into_flattened(), [row_count, N as u64])
}

pub fn collect_coordinates(cells: impl IntoIterator<Item = Point>) -> Vec<[i64; 2]> {
    cells.into_iter().map(|cell| [cell.x, cell.y]).collect()
}

/// Copies each array of the mapping `arrays`, whose keys are strings or paths, in the order of the keys.
///
/// # Errors
///
/// Returns an error if `arrays` is not such a mapping, if an array has masked elements, or if
/// [`NumberArray::from_bytes`] fails.
pub fn copy_named_arrays(arrays: &Bound<'_, PyAny>) -> PyResult<Vec<(String, NumberArray)>> {
    let py = arrays.py();
    let numpy = py.import("numpy")?;
    if !arrays.hasattr("keys")? {
        let type_name = arrays.get_type().name()?;
        return Err(PyTypeError::new_err(format!(
            "an argument of type {type_name} is invalid: expected a mapping from names to arrays"
        )));
    }
    let mut copies = Vec::new();
    for key in arrays.call_method0("keys")?.try_iter()? {
        let key = key?;
        let name: String = py.import("os")?.call_method1("fspath", (&key,))?.extract()?;
        let value = arrays.get_item(key)?;
        // `asarray` would discard the mask, and the masked placeholder values would be read as cells.
        if numpy.getattr("ma")?.call_method1("is_masked", (&value,))?.is_truthy()? {
            return Err(RequestError::new_err(format!(
                "`{name}` has masked elements: expected a value for every cell; call `filled()` on the array"
            )));
        }
        let array = numpy.call_method1("asarray", (value,))?;
        let dtype: String = array.getattr("dtype")?.getattr("str")?.extract()?;
        let shape: Vec<u64> = array.getattr("shape")?.extract()?;
        let bytes: Bound<'_, PyBytes> = array.call_method0("tobytes")?.cast_into()?;
        let copy =
            NumberArray::from_bytes(&name, &dtype, &shape, 0, bytes.as_bytes()).map_err(to_py_error)?;
        copies.push((name, copy));
    }
    Ok(copies)
}

/// A two-dimensional array argument, converted to a bit plane in which the nonzero elements are set.
pub struct FloorArg(pub BitPlane);

impl FromPyObject<'_, '_> for FloorArg {
    type Error = PyErr;

    fn extract(cells: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        let py = cells.py();
        let array: Bound<'_, PyUntypedArray> =
            py.import("numpy")?.call_method1("asarray", (cells,))?.cast_into()?;
        let dtype = array.dtype();
        if array.ndim() != 2 || array.is_empty() || !b"biuf".contains(&dtype.kind()) {
            return Err(RequestError::new_err(format!(
                "the input array has shape {:?} and dtype {dtype}: expected a non-empty [height, width] array of booleans or numbers",
                array.shape()
            )));
        }
        let bytes =
            if dtype.itemsize() == 1 { array.into_any() } else { array.call_method1("astype", ("bool",))? };
        let bytes: PyReadonlyArray2<'_, u8> = bytes.call_method1("view", ("uint8",))?.extract()?;
        let view = bytes.as_array();
        run_interruptible(py, || pack_bits(view)).map(Self)
    }
}

fn pack_bits(cells: ArrayView2<'_, u8>) -> delvegen::Result<BitPlane> {
    if cells.strides()[0] == 1 && cells.strides()[1] != 1 {
        return Ok(pack_bits(cells.reversed_axes())?.to_transposed()?);
    }
    let rect = Rect::new(0, 0, cells.ncols() as u64, cells.nrows() as u64);
    let rows = cells
        .axis_iter(Axis(0))
        .map(|row| row.to_slice().map_or_else(|| std::borrow::Cow::from(row.to_vec()), Into::into));
    Ok(BitPlane::from_rows(rect, rows)?)
}
