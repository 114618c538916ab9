//! Runs engine calls with the GIL released, and handles error conversion, signals and forks.

use std::cell::{Cell, RefCell};
use std::sync::atomic::{AtomicU32, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use delvegen::{CancellationToken, Error, ErrorKind};
use pyo3::exceptions::PyOSError;
use pyo3::import_exception;
use pyo3::prelude::*;

import_exception!(delvegen._errors, FileError);
import_exception!(delvegen._errors, NoMapError);
import_exception!(delvegen._errors, RecipeError);
import_exception!(delvegen._errors, RequestError);

const SIGNAL_CHECK_INTERVAL: Duration = Duration::from_millis(50);

/// The number of forks between the process that loaded the module and this process.
static FORK_DEPTH: AtomicU32 = AtomicU32::new(0);

thread_local! {
    static NEXT_SIGNAL_CHECK: Cell<Option<Instant>> = const { Cell::new(None) };
    /// The exception that a signal handler raised during the current call.
    static SIGNAL_EXCEPTION: RefCell<Option<PyErr>> = const { RefCell::new(None) };
}

#[pyfunction]
pub fn note_fork() {
    FORK_DEPTH.fetch_add(1, Ordering::Relaxed);
}

pub fn get_fork_depth() -> u32 {
    FORK_DEPTH.load(Ordering::Relaxed)
}

pub fn to_py_error(error: impl Into<Error>) -> PyErr {
    let error = error.into();
    let message = error.to_string();
    match (error.kind(), error) {
        (_, Error::Io { source, .. }) => std::io::Error::new(source.kind(), message).into(),
        (ErrorKind::Io, _) => PyOSError::new_err(message),
        (ErrorKind::Recipe, _) => RecipeError::new_err(message),
        (ErrorKind::Request | ErrorKind::TooLarge, _) => RequestError::new_err(message),
        (ErrorKind::NoMap, _) => NoMapError::new_err(message),
        (ErrorKind::File, _) => FileError::new_err(message),
    }
}

/// Removes the line number from `error`, because it refers to generated TOML text and not to a user's file.
pub fn remove_line_number(mut error: Error) -> Error {
    if let Error::Recipe { location, .. } = &mut error {
        location.line = None;
    }
    error
}

/// Runs `operation` with the GIL released, and cancels it if a signal handler raises an exception, as on
/// Ctrl-C. `operation` must leave no partial state when it is cancelled.
///
/// # Errors
///
/// Returns the signal handler's exception if there is one, and otherwise the errors of [`run_uninterruptible`].
pub fn run_interruptible<T: Send>(
    py: Python<'_>,
    operation: impl FnOnce() -> delvegen::Result<T> + Send,
) -> PyResult<T> {
    NEXT_SIGNAL_CHECK.set(None);
    let calling_thread = thread::current().id();
    let token =
        CancellationToken::with_poll(move || thread::current().id() == calling_thread && poll_signals());
    let result = run_uninterruptible(py, || token.run_job(operation));
    match SIGNAL_EXCEPTION.take() {
        Some(exception) => Err(exception),
        None => result,
    }
}

/// Runs `operation` with the GIL released, without checking for signals.
///
/// # Errors
///
/// Returns the error of `operation`, or an `OSError` if a forked process cannot create its thread pool.
pub fn run_uninterruptible<T: Send>(
    py: Python<'_>,
    operation: impl FnOnce() -> delvegen::Result<T> + Send,
) -> PyResult<T> {
    // A forked process does not inherit the pool's worker threads. A pool that contains only the current thread
    // needs no workers, so it remains usable after further forks.
    if get_fork_depth() > 0 && rayon::current_thread_index().is_none() {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(1).use_current_thread().build();
        std::mem::forget(pool.map_err(|error| PyOSError::new_err(error.to_string()))?);
    }
    py.detach(operation).map_err(to_py_error)
}

/// Runs Python's signal handlers at most once per `SIGNAL_CHECK_INTERVAL`, and returns whether a handler has
/// raised an exception.
fn poll_signals() -> bool {
    let now = Instant::now();
    let deadline = NEXT_SIGNAL_CHECK.get().unwrap_or(now + SIGNAL_CHECK_INTERVAL);
    NEXT_SIGNAL_CHECK.set(Some(if now < deadline { deadline } else { now + SIGNAL_CHECK_INTERVAL }));
    if now >= deadline && SIGNAL_EXCEPTION.with_borrow(Option::is_none) {
        SIGNAL_EXCEPTION.set(Python::try_attach(|py| py.check_signals().err()).flatten());
    }
    SIGNAL_EXCEPTION.with_borrow(Option::is_some)
}
