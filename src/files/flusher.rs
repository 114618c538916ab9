//! Syncs large output files on a background thread.

use std::fs::File;
use std::io;
use std::sync::mpsc::{self, SyncSender};
use std::thread::{self, JoinHandle};

use super::PartialFile;
use crate::{Error, Result};

/// Syncs a large file while it is written, so that the final sync has little data to flush.
pub(crate) struct Flusher {
    sync_requests: SyncSender<()>,
    thread: JoinHandle<io::Result<()>>,
    unflushed_bytes: u64,
}

impl Flusher {
    const SYNC_INTERVAL_BYTES: u64 = 16 << 20;

    /// Starts the background thread that syncs `partial`.
    pub fn spawn_thread(partial: &PartialFile) -> Result<Self> {
        let (sync_requests, receiver) = mpsc::sync_channel(1);
        // The thread opens a separate handle, so that it never holds the file's lock.
        let spawn_worker = |file: File| {
            thread::Builder::new()
                .spawn(move || receiver.iter().try_for_each(|()| sync_and_evict_pages(&file)))
        };
        let thread = File::options()
            .write(true)
            .open(&partial.path)
            .and_then(spawn_worker)
            .map_err(Error::from_io_error(&partial.output))?;
        Ok(Self { sync_requests, thread, unflushed_bytes: 0 })
    }

    /// Records that `byte_count` bytes were written, and requests a sync after every `SYNC_INTERVAL_BYTES`.
    pub fn record_write(&mut self, byte_count: u64) {
        self.unflushed_bytes += byte_count;
        if self.unflushed_bytes >= Self::SYNC_INTERVAL_BYTES && self.sync_requests.try_send(()).is_ok() {
            self.unflushed_bytes = 0;
        }
    }

    /// Waits for the pending syncs, and returns the first error that the thread encountered.
    pub fn join_thread(self) -> io::Result<()> {
        drop(self.sync_requests);
        self.thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}

fn sync_and_evict_pages(file: &File) -> io::Result<()> {
    file.sync_data()?;
    // Evicting the synced pages lets the kernel reuse them, which is much cheaper than allocating new pages.
    #[cfg(target_os = "linux")]
    let _ = rustix::fs::fadvise(file, 0, None, rustix::fs::Advice::DontNeed);
    Ok(())
}
