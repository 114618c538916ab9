//! Cooperative cancellation of long-running jobs.

use std::cell::RefCell;
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::error::{Error, Result};

thread_local! {
    static CURRENT_TOKEN: RefCell<Option<CancellationToken>> = const { RefCell::new(None) };
}

/// A thread-safe cancellation flag for the jobs that are passed to [`Self::run_job`]. Clones share the flag.
///
/// ```
/// use delvegen_core::{CancellationToken, check_cancellation};
///
/// let token = CancellationToken::new();
/// assert!(token.run_job(check_cancellation).is_ok());
/// token.clone().cancel();
/// assert!(token.run_job(check_cancellation).is_err());
/// ```
#[derive(Clone, Default)]
pub struct CancellationToken(Arc<TokenState>);

#[derive(Default)]
struct TokenState {
    is_cancelled: AtomicBool,
    poll: Option<Box<dyn Fn() -> bool + Send + Sync>>,
}

impl CancellationToken {
    /// Creates a token that is not cancelled.
    pub fn new() -> Self {
        Self::default()
    }

    /// Creates a token that also cancels itself once `poll` returns `true`. Use it for a host that must be polled,
    /// such as an interpreter with pending signals. `poll` is called on every cancellation check, from any thread.
    pub fn with_poll(poll: impl Fn() -> bool + Send + Sync + 'static) -> Self {
        Self(Arc::new(TokenState { is_cancelled: AtomicBool::new(false), poll: Some(Box::new(poll)) }))
    }

    /// Sets the cancellation flag, which cannot be reset.
    pub fn cancel(&self) {
        self.0.is_cancelled.store(true, Ordering::Relaxed);
    }

    /// Returns whether cancellation has been requested.
    pub fn is_cancelled(&self) -> bool {
        if self.0.poll.as_ref().is_some_and(|poll| poll()) {
            self.cancel();
        }
        self.0.is_cancelled.load(Ordering::Relaxed)
    }

    /// Calls `work` with `self` as the current thread's token. Long-running jobs that `work` starts check the token
    /// periodically, including on worker threads, and return a `Cancelled` error after cancellation.
    pub fn run_job<T>(&self, work: impl FnOnce() -> T) -> T {
        run_with_token(Some(self.clone()), work)
    }
}

impl fmt::Debug for CancellationToken {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CancellationToken")
            .field("is_cancelled", &self.0.is_cancelled)
            .finish_non_exhaustive()
    }
}

/// Checks whether cancellation was requested on the current thread's token, if one is installed.
///
/// # Errors
///
/// Returns [`Error::Cancelled`] if the token is cancelled.
#[inline]
pub fn check_cancellation() -> Result<()> {
    // The token is cloned because its `poll` may run code that installs another token.
    match get_current_token() {
        Some(token) if token.is_cancelled() => Err(Error::Cancelled),
        _ => Ok(()),
    }
}

#[inline]
pub(crate) fn get_current_token() -> Option<CancellationToken> {
    CURRENT_TOKEN.with_borrow(Clone::clone)
}

/// Calls `work` with `token` as the current thread's token, and then restores the previous token.
pub(crate) fn run_with_token<T>(token: Option<CancellationToken>, work: impl FnOnce() -> T) -> T {
    struct RestoreOnDrop(Option<CancellationToken>);
    impl Drop for RestoreOnDrop {
        fn drop(&mut self) {
            CURRENT_TOKEN.set(self.0.take());
        }
    }
    let _previous = RestoreOnDrop(CURRENT_TOKEN.replace(token));
    work()
}
