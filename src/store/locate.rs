//! Finds the nearest sites, rooms and entities in the feature records of a world file.

use super::WorldFile;
use crate::map::SearchArea;
use crate::{LocateQuery, Location, Result, Source};

/// The minimum side of a window of the search, in cells.
const MIN_WINDOW_SIDE: u64 = 512;

impl WorldFile {
    /// Returns the stored sites, rooms and entities that match `query` and whose position is in the baked rectangle,
    /// ordered by distance and then by id. It reads no cells. The result is empty if no feature of the kind is stored.
    ///
    /// # Errors
    ///
    /// Returns an error if `query` is invalid, if the file is unreadable or corrupt, or if the job is
    /// [cancelled](crate::CancellationToken).
    pub fn locate(&self, query: &LocateQuery) -> Result<Vec<Location>> {
        query.validate_arguments()?;
        let area = SearchArea {
            bounds: self.get_rect(),
            min_window_side: MIN_WINDOW_SIDE,
            spacing: MIN_WINDOW_SIDE,
        };
        query.find_nearest(area, |window| Ok(self.read(window, &[], true)?.into_owned().features))
    }
}
