//! The input files of a world, which no output may overwrite.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// The files that a world was read from. The paths are absolute, so they remain valid if the working
/// directory changes.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct InputFiles(Option<Arc<[PathBuf]>>);

impl InputFiles {
    pub fn get_paths(&self) -> &[PathBuf] {
        self.0.as_deref().unwrap_or_default()
    }

    /// Returns the union of these files and `paths`.
    #[must_use]
    pub fn with_paths(&self, paths: impl IntoIterator<Item: AsRef<Path>>) -> Self {
        let mut all_paths = self.get_paths().to_vec();
        all_paths.extend(paths.into_iter().filter_map(|path| std::path::absolute(path).ok()));
        all_paths.sort();
        all_paths.dedup();
        Self((!all_paths.is_empty()).then(|| all_paths.into()))
    }
}
