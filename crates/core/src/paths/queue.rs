//! A bucket queue for the open list. It orders keys only approximately, which is much cheaper than a binary
//! heap.

use super::STRAIGHT_COST;

/// The key range of one bucket. Items whose keys differ by less than this may be popped in either order.
const BUCKET_WIDTH: u64 = STRAIGHT_COST / 8;
const NO_ENTRY: u32 = u32::MAX;

/// A circular array of LIFO buckets. A pushed key must not be in an earlier bucket than the last popped key,
/// and must not exceed that key by more than `key_range`.
#[derive(Clone, Default)]
pub(super) struct BucketQueue<T> {
    bucket_heads: Vec<u32>,
    /// Each item, with the index of the next entry in its bucket and the bucket's index in `bucket_heads`.
    entries: Vec<(T, u32, u32)>,
    current_bucket: u64,
    len: usize,
}

impl<T: Copy> BucketQueue<T> {
    /// Empties the queue, and prepares it for keys from `min_key` upward.
    pub fn reset_key_range(&mut self, min_key: u64, key_range: u64) {
        for (_, _, slot) in self.entries.drain(..) {
            self.bucket_heads[slot as usize] = NO_ENTRY;
        }
        self.bucket_heads.resize(((key_range / BUCKET_WIDTH + 2) as usize).next_power_of_two(), NO_ENTRY);
        self.current_bucket = min_key / BUCKET_WIDTH;
        self.len = 0;
    }

    #[inline(always)]
    fn get_head_mut(&mut self, bucket: u64) -> &mut u32 {
        let mask = self.bucket_heads.len() - 1;
        &mut self.bucket_heads[bucket as usize & mask]
    }

    #[inline(always)]
    pub fn push_item(&mut self, key: u64, item: T) {
        let index = self.entries.len() as u32;
        let next = std::mem::replace(self.get_head_mut(key / BUCKET_WIDTH), index);
        self.entries.push((
            item,
            next,
            ((key / BUCKET_WIDTH) as usize & (self.bucket_heads.len() - 1)) as u32,
        ));
        self.len += 1;
    }

    /// Removes the last pushed item of the lowest non-empty bucket. Returns `None` if the queue is empty, or if
    /// that bucket starts at or above `key_bound`.
    #[inline(always)]
    pub fn pop_item_below(&mut self, key_bound: u64) -> Option<T> {
        while self.len > 0 && self.current_bucket * BUCKET_WIDTH < key_bound {
            let head = *self.get_head_mut(self.current_bucket);
            if let Some(&(item, next, _)) = self.entries.get(head as usize) {
                *self.get_head_mut(self.current_bucket) = next;
                self.len -= 1;
                return Some(item);
            }
            self.current_bucket += 1;
        }
        None
    }
}
