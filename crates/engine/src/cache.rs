//! The outputs of sector and whole-map stages for one attempt.

use std::collections::HashMap;

use delvegen_core::grid::Canvas;
use delvegen_core::scratch::with_scratch;

use crate::contract::{DataStore, ErasedData, Partition, Sector};

/// The cells that each stage keeps beyond those in use, so that a view that turns back finds its sectors cached.
const RETAINED_CELLS: u64 = 1 << 25;
const MAX_RETAINED_SECTORS: u64 = 256;

/// The index of a stage, and one of its sectors.
pub(crate) type SectorKey = (usize, Sector);

/// What a stage computed for a sector or for the whole map.
#[derive(Default)]
pub(crate) struct StageOutput {
    pub canvas: Canvas,
    /// The result of a pass. For any other op it is a leftover allocation.
    pub data: Option<Box<dyn ErasedData>>,
    /// The index of the most relaxed plan that the data needed, in this pass or an earlier one.
    pub plan_index: usize,
}

/// The input layers of an op that writes none.
#[derive(Default)]
struct TemporaryCanvas(Canvas);

impl StageOutput {
    /// Calls `compute` while `canvas` is a scratch buffer, so that the cache does not retain the op's input layers.
    pub fn with_temporary_canvas<T>(&mut self, compute: impl FnOnce(&mut Self) -> T) -> T {
        with_scratch(|TemporaryCanvas(canvas): &mut TemporaryCanvas| {
            std::mem::swap(canvas, &mut self.canvas);
            let result = compute(self);
            std::mem::swap(canvas, &mut self.canvas);
            result
        })
    }

    fn count_bytes(&self) -> u64 {
        size_of::<Self>() as u64
            + self.canvas.get_allocated_bytes()
            + self.data.as_ref().map_or(0, |data| data.count_bytes())
    }
}

struct SectorEntry {
    output: Box<StageOutput>,
    /// The epoch in which the sector was last used.
    epoch: u64,
}

/// The outputs of sector and whole-map stages, and their allocations for reuse. An [`Executor`](crate::Executor)
/// fills it; between windows of one attempt it saves recomputing the sectors that they share.
#[derive(Default)]
#[allow(clippy::vec_box, reason = "the outputs are large, and are moved in and out often")]
pub struct Cache {
    /// By stage index. An output is taken out while it is computed.
    whole_outputs: Vec<Option<Box<StageOutput>>>,
    sectors: HashMap<SectorKey, SectorEntry>,
    free_list: Vec<Box<StageOutput>>,
    /// Advances for each part of a window. Sectors that were used in the current epoch are never evicted by
    /// [`Self::evict_unused_sectors`].
    epoch: u64,
}

impl Cache {
    /// Returns the number of bytes that the cache has allocated.
    pub fn count_bytes(&self) -> u64 {
        let sectors = self.sectors.values().map(|entry| &entry.output);
        let outputs = sectors.chain(&self.free_list).chain(self.whole_outputs.iter().flatten());
        outputs.map(|output| output.count_bytes()).sum()
    }

    /// Frees unused allocations and then the least recently used sectors, until the cache has at most `max_bytes`
    /// or only whole-map outputs.
    pub fn shrink_to(&mut self, max_bytes: u64) {
        let mut bytes = self.count_bytes();
        while bytes > max_bytes {
            let Some(freed) = self.free_list.pop().or_else(|| self.remove_oldest_sector()) else { return };
            bytes -= freed.count_bytes();
        }
    }

    fn remove_oldest_sector(&mut self) -> Option<Box<StageOutput>> {
        let (&key, _) = self.sectors.iter().min_by_key(|(key, entry)| (entry.epoch, **key))?;
        self.sectors.remove(&key).map(|entry| entry.output)
    }

    pub(crate) fn clear_sectors(&mut self) {
        if !self.sectors.is_empty() {
            self.free_list.extend(self.sectors.drain().map(|(_, entry)| entry.output));
        }
    }

    pub(crate) fn begin_epoch(&mut self) {
        self.epoch += 1;
    }

    /// Marks a sector as used in this epoch, and returns whether it is cached.
    pub(crate) fn pin_sector(&mut self, key: SectorKey) -> bool {
        let Some(entry) = self.sectors.get_mut(&key) else { return false };
        entry.epoch = self.epoch;
        true
    }

    /// Evicts the least recently used sectors of `stage`, each of `sector_cells` cells, beyond those in use and
    /// [`RETAINED_CELLS`].
    pub(crate) fn evict_unused_sectors(&mut self, stage: usize, sector_cells: u64) {
        let unused = self.sectors.iter().filter(|(key, entry)| key.0 == stage && entry.epoch != self.epoch);
        let mut unused: Vec<(u64, SectorKey)> = unused.map(|(&key, entry)| (entry.epoch, key)).collect();
        unused.sort_unstable();
        for (_, key) in
            unused.iter().rev().skip((RETAINED_CELLS / sector_cells).min(MAX_RETAINED_SECTORS) as usize)
        {
            self.free_list.extend(self.sectors.remove(key).map(|entry| entry.output));
        }
    }

    /// Returns an output with unspecified contents.
    pub(crate) fn allocate_output(&mut self) -> Box<StageOutput> {
        self.free_list.pop().unwrap_or_default()
    }

    pub(crate) fn insert_sector(&mut self, key: SectorKey, output: Box<StageOutput>) {
        self.sectors.insert(key, SectorEntry { output, epoch: self.epoch });
    }

    pub(crate) fn get_sector(&self, key: SectorKey) -> Option<&StageOutput> {
        self.sectors.get(&key).map(|entry| &*entry.output)
    }

    /// Removes the output of a whole-map stage, to be recomputed and [inserted](Self::insert_whole_map_output) again.
    pub(crate) fn take_whole_map_output(&mut self, stage: usize) -> Box<StageOutput> {
        if self.whole_outputs.len() <= stage {
            self.whole_outputs.resize_with(stage + 1, || None);
        }
        self.whole_outputs[stage].take().unwrap_or_default()
    }

    pub(crate) fn insert_whole_map_output(&mut self, stage: usize, output: Box<StageOutput>) {
        self.whole_outputs[stage] = Some(output);
    }

    pub(crate) fn get_whole_map_output(&self, stage: usize) -> Option<&StageOutput> {
        self.whole_outputs.get(stage)?.as_deref()
    }

    pub(crate) fn get_pass_output(
        &self,
        stage: usize,
        partition: Partition,
        sector: Sector,
    ) -> Option<&StageOutput> {
        match partition {
            Partition::Whole => self.get_whole_map_output(stage),
            Partition::Sectors(_) => self.get_sector((stage, sector)),
        }
    }
}

impl DataStore for Cache {
    fn get_data(&self, stage: usize, partition: Partition, sector: Sector) -> Option<&dyn ErasedData> {
        self.get_pass_output(stage, partition, sector)?.data.as_deref()
    }
}

#[cfg(test)]
mod tests {
    use delvegen_core::Rect;
    use delvegen_core::grid::{PlaneId, Slot};

    use super::*;

    /// Inserts sector `(column, 0)` of `stage`, with a 64x64 plane, in an epoch of its own.
    fn insert_in_new_epoch(cache: &mut Cache, stage: usize, column: i64) {
        cache.begin_epoch();
        let mut output = cache.allocate_output();
        output.canvas.set_slot_rect(Slot::Plane(PlaneId(0)), Rect::new(0, 0, 64, 64));
        cache.insert_sector((stage, (column, 0)), output);
    }

    fn list_cached_columns(cache: &Cache, stage: usize) -> Vec<i64> {
        (0..10).filter(|&column| cache.get_sector((stage, (column, 0))).is_some()).collect()
    }

    #[test]
    fn eviction_keeps_pinned_sectors_and_the_most_recent_others() {
        let mut cache = Cache::default();
        insert_in_new_epoch(&mut cache, 1, 0);
        for column in 0..6 {
            insert_in_new_epoch(&mut cache, 0, column);
        }
        cache.begin_epoch();
        assert!(cache.pin_sector((0, (1, 0))));
        assert!(!cache.pin_sector((0, (9, 0))));
        cache.evict_unused_sectors(0, RETAINED_CELLS / 2);
        assert_eq!(list_cached_columns(&cache, 0), [1, 4, 5]);
        assert_eq!(list_cached_columns(&cache, 1), [0], "other stages are not affected");
    }

    #[test]
    fn cleared_sectors_are_reused_without_allocating() {
        let mut cache = Cache::default();
        insert_in_new_epoch(&mut cache, 0, 0);
        let bytes = cache.count_bytes();
        cache.clear_sectors();
        assert!(list_cached_columns(&cache, 0).is_empty());
        insert_in_new_epoch(&mut cache, 0, 1);
        assert_eq!(cache.count_bytes(), bytes);
    }

    #[test]
    fn shrinking_frees_the_oldest_sectors_but_no_whole_map() {
        let mut cache = Cache::default();
        for column in 0..4 {
            insert_in_new_epoch(&mut cache, 0, column);
        }
        cache.shrink_to(cache.count_bytes() / 2);
        assert_eq!(list_cached_columns(&cache, 0), [2, 3]);

        let whole = cache.take_whole_map_output(3);
        cache.insert_whole_map_output(3, whole);
        cache.shrink_to(0);
        assert!(list_cached_columns(&cache, 0).is_empty());
        assert!(cache.get_whole_map_output(3).is_some());
    }
}
