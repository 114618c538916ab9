//! Conversion of errors and panics to status codes and messages.

use std::cell::RefCell;
use std::ffi::{CString, c_char};
use std::panic::{AssertUnwindSafe, catch_unwind};

use delvegen::{Error, ErrorKind, Result};

/// The status code of a call.
#[repr(C)]
#[allow(clippy::enum_variant_names, reason = "C has no namespaces")]
pub enum DgStatus {
    DgOk = 0,
    /// An argument is a null pointer, an undersized buffer, an unknown name or a value out of range.
    DgBadArgument = 1,
    /// The recipe is invalid.
    DgBadRecipe = 2,
    /// The window does not fit in memory.
    DgTooLarge = 3,
    /// No map for this seed satisfies the recipe's constraints. A different seed may succeed.
    DgNoMap = 4,
    /// A file could not be read or written.
    DgIo = 5,
    /// A file is corrupt or incomplete, has the wrong format, or belongs to a different world.
    DgBadFile = 6,
    /// An internal panic occurred in delvegen. Free the handles that were passed to the call.
    DgPanic = 7,
}

thread_local! {
    static LAST_ERROR: RefCell<CString> = RefCell::default();
}

/// Converts `text` to a C string, replacing each NUL byte with U+FFFD.
pub fn to_c_string(text: &str) -> CString {
    CString::new(text.replace('\0', "\u{fffd}")).unwrap_or_default()
}

/// Runs `operation`. If it fails or panics, stores the message for `dg_last_error` and returns the status code.
pub fn catch_errors(operation: impl FnOnce() -> Result<()>) -> DgStatus {
    let (status, message) = match catch_unwind(AssertUnwindSafe(operation)) {
        Ok(Ok(())) => return DgStatus::DgOk,
        Ok(Err(error)) => (to_status(&error), error.to_string()),
        Err(panic) => {
            let panic_message =
                panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
            (DgStatus::DgPanic, format!("internal panic in delvegen: {}", panic_message.unwrap_or_default()))
        }
    };
    let _ = LAST_ERROR.try_with(|last_error| last_error.replace(to_c_string(&message)));
    status
}

fn to_status(error: &Error) -> DgStatus {
    match error.kind() {
        ErrorKind::Request => DgStatus::DgBadArgument,
        ErrorKind::Recipe => DgStatus::DgBadRecipe,
        ErrorKind::TooLarge => DgStatus::DgTooLarge,
        ErrorKind::NoMap => DgStatus::DgNoMap,
        ErrorKind::Io => DgStatus::DgIo,
        ErrorKind::File => DgStatus::DgBadFile,
    }
}

/// Returns the message of the calling thread's last error. The string is valid until that thread's next error.
#[unsafe(no_mangle)]
pub extern "C" fn dg_last_error() -> *const c_char {
    LAST_ERROR.try_with(|last_error| last_error.borrow().as_ptr()).unwrap_or(c"".as_ptr())
}

/// Returns the library version, such as "1.2.3".
#[unsafe(no_mangle)]
pub extern "C" fn dg_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}
