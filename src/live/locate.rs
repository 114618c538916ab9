//! Finds the nearest sites, rooms and entities of a live world.

use super::LiveWorld;
use super::base::BaseSource;
use crate::{LocateQuery, Location, Result};

impl LiveWorld {
    /// Returns the sites, rooms and entities that match `query`, ordered by distance and then by id. Edits do not
    /// affect the result, and the search neither uses nor evicts the cached chunks.
    ///
    /// # Errors
    ///
    /// As [`Generator::locate`](crate::Generator::locate), or as
    /// [`WorldFile::locate`](crate::store::WorldFile::locate) if the world is baked.
    pub fn locate(&self, query: &LocateQuery) -> Result<Vec<Location>> {
        match &self.cache.worker.base {
            BaseSource::Generated(base) => base.generator.locate(self.get_seed(), query),
            BaseSource::Baked(file) => file.locate(query),
        }
    }
}
