//! Parallel loops on rayon, which run sequentially without the feature `parallel`.

#[cfg(feature = "parallel")]
use rayon::prelude::*;

#[cfg(feature = "parallel")]
use crate::cancellation::get_current_token;
#[cfg(feature = "parallel")]
use crate::cancellation::run_with_token;

/// Returns the number of threads that a parallel loop would use.
pub fn get_thread_count() -> usize {
    #[cfg(feature = "parallel")]
    return rayon::current_num_threads();
    #[cfg(not(feature = "parallel"))]
    1
}

/// Calls `work` with the index of each item and the item, as one task for each. Tasks inherit the caller's
/// [`CancellationToken`](crate::CancellationToken). A single item is processed on the calling thread.
///
/// # Errors
///
/// Returns the error of the lowest index for which `work` fails, whatever the order in which the tasks ran.
#[inline]
pub fn try_for_each<T: Send, E: Send>(
    items: &mut [T],
    work: impl Fn(usize, &mut T) -> Result<(), E> + Sync,
) -> Result<(), E> {
    #[cfg(feature = "parallel")]
    if items.len() > 1 {
        let token = get_current_token();
        let run_task = |(index, item)| run_with_token(token.clone(), || work(index, item)).err();
        // A worker that waits here may steal an unrelated task, which must not see this token.
        let error = run_with_token(None, || {
            items.par_iter_mut().with_max_len(1).enumerate().find_map_first(run_task)
        });
        return error.map_or(Ok(()), Err);
    }
    items.iter_mut().enumerate().try_for_each(|(index, item)| work(index, item))
}

/// As [`try_for_each`], for `work` that cannot fail.
pub fn for_each<T: Send>(items: &mut [T], work: impl Fn(usize, &mut T) + Sync) {
    let Ok(()) = try_for_each::<_, std::convert::Infallible>(items, |index, item| {
        work(index, item);
        Ok(())
    });
}

/// Calls `first` and `second`, in parallel if a thread is idle. Both inherit the caller's
/// [`CancellationToken`](crate::CancellationToken).
pub fn join_tasks<A: Send, B: Send>(
    first: impl FnOnce() -> A + Send,
    second: impl FnOnce() -> B + Send,
) -> (A, B) {
    #[cfg(feature = "parallel")]
    {
        let (first_token, second_token) = (get_current_token(), get_current_token());
        // A worker that waits here may steal an unrelated task, which must not see this token.
        run_with_token(None, || {
            rayon::join(|| run_with_token(first_token, first), || run_with_token(second_token, second))
        })
    }
    #[cfg(not(feature = "parallel"))]
    (first(), second())
}

/// The thread pool that parallel loops run on. By default that is the caller's: rayon's global pool, or the pool
/// that the calling thread belongs to.
#[derive(Clone, Debug, Default)]
pub struct Scheduler {
    #[cfg(feature = "parallel")]
    thread_pool: Option<std::sync::Arc<rayon::ThreadPool>>,
}

impl Scheduler {
    /// Creates a scheduler that uses `thread_pool`.
    #[cfg(feature = "parallel")]
    pub fn with_thread_pool(thread_pool: std::sync::Arc<rayon::ThreadPool>) -> Self {
        Self { thread_pool: Some(thread_pool) }
    }

    /// Calls `work` in the thread pool, with the caller's [`CancellationToken`](crate::CancellationToken).
    #[inline]
    pub fn run_job<T: Send>(&self, work: impl FnOnce() -> T + Send) -> T {
        #[cfg(feature = "parallel")]
        if let Some(thread_pool) = &self.thread_pool {
            let token = get_current_token();
            // A worker of another pool that waits here may steal an unrelated task, which must not see this token.
            return run_with_token(None, || thread_pool.install(|| run_with_token(token, work)));
        }
        work()
    }
}
