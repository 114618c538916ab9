//! The background thread of a live world or a level queue.

use std::thread::{self, JoinHandle};

use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::{LiveError, Result};

/// A thread that runs one job in a dedicated single-threaded rayon pool.
///
/// The job's parallel work never waits for the host's pool, whose threads may all be blocked on the job. Dropping
/// this value joins the thread, so that the thread cannot outlive an unloaded dynamic library.
pub(super) struct BackgroundThread {
    pool: Option<ThreadPool>,
    join_handle: Option<JoinHandle<()>>,
}

impl BackgroundThread {
    pub fn spawn_job(job: impl FnOnce() + Send + 'static) -> Result<Self> {
        let mut join_handle = None;
        let pool = ThreadPoolBuilder::new()
            .num_threads(1)
            // Without a panic handler, a panic in the job would abort the host process.
            .panic_handler(drop)
            .spawn_handler(|worker| {
                join_handle = Some(thread::Builder::new().name("delvegen".into()).spawn(|| worker.run())?);
                Ok(())
            })
            .build()
            .map_err(|error| LiveError::ThreadSpawnFailed { reason: error.to_string() })?;
        pool.spawn(job);
        Ok(Self { pool: Some(pool), join_handle })
    }
}

impl Drop for BackgroundThread {
    fn drop(&mut self) {
        // The thread exits once its pool is dropped and its job has returned.
        self.pool = None;
        if let Some(join_handle) = self.join_handle.take() {
            let _ = join_handle.join();
        }
    }
}
