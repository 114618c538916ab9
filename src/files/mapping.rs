//! Memory-maps byte ranges of a file. Callers map one batch at a time, so resident memory does not grow with
//! the file size.

use std::fs::File;
use std::io;
use std::ops::Range;

use memmap2::{Mmap, MmapMut, MmapOptions};

fn build_mmap_options(byte_range: Range<u64>) -> MmapOptions {
    let mut options = MmapOptions::new();
    options.offset(byte_range.start).len((byte_range.end - byte_range.start) as usize);
    options
}

/// Maps `byte_range` of `file` for reading. Returns an error if the file ends before the end of the range.
#[allow(unsafe_code)]
pub(crate) fn map_range(file: &File, byte_range: Range<u64>) -> io::Result<Mmap> {
    // Another process may have truncated the file since it was opened, and reading a mapped page beyond the end
    // of the file raises SIGBUS.
    let file_len = file.metadata()?.len();
    if file_len < byte_range.end {
        let message = format!(
            "the file was truncated to {file_len} bytes while it was open; expected at least {} bytes",
            byte_range.end
        );
        return Err(io::Error::new(io::ErrorKind::UnexpectedEof, message));
    }
    // SAFETY: the mapped bytes must not change while they are mapped. delvegen never modifies a complete world file,
    // and maps a partial file only while holding its lock. A concurrent write by another program cannot be prevented.
    unsafe { build_mmap_options(byte_range).map(file) }
}

/// Maps `byte_range` of `file` for writing.
#[allow(unsafe_code)]
pub(super) fn map_range_mut(file: &File, byte_range: Range<u64>) -> io::Result<MmapMut> {
    // SAFETY: the caller holds the file's exclusive lock, has reserved its full length, and never has
    // two mappings of the same bytes at the same time.
    unsafe { build_mmap_options(byte_range).map_mut(file) }
}
