//! Disjoint sets stored as a slice of parent indices. The root of a set is its smallest member.

/// Returns the root of the set that contains `item`, and shortens the path to it by path halving.
///
/// # Panics
///
/// Panics if `item` or one of its ancestors is not an index of `parents`.
#[inline(always)]
pub fn find_root(parents: &mut [u32], mut item: u32) -> u32 {
    loop {
        let parent = parents[item as usize];
        let grandparent = parents[parent as usize];
        if parent == grandparent {
            return parent;
        }
        parents[item as usize] = grandparent;
        item = grandparent;
    }
}

/// Merges the sets that contain `a` and `b`, and returns whether they were different sets.
///
/// # Panics
///
/// Panics if `a`, `b` or one of their ancestors is not an index of `parents`.
#[inline(always)]
pub fn merge_sets(parents: &mut [u32], a: u32, b: u32) -> bool {
    let (a, b) = (find_root(parents, a), find_root(parents, b));
    parents[a.max(b) as usize] = a.min(b);
    a != b
}
