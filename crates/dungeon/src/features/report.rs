//! The differences between the values that a recipe requests and those of the generated map.

use std::fmt;
use std::sync::Arc;

/// The relaxed rules and adjusted parameters of a generated map.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Report {
    /// The names of the rules that were relaxed or repaired, and of any fallback recipe or map that was used.
    /// It is normally empty.
    pub relaxed: Vec<Arc<str>>,
    /// The parameters whose actual value differs from the requested one, sorted by name. A parameter that
    /// applies to each room or sector is listed once, with its largest difference.
    pub adjusted: Vec<Adjustment>,
}

/// A numeric parameter whose actual value differs from the requested one.
///
/// It prints as `rooms.count: requested 500, actual 25`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Adjustment {
    /// The step's id and the parameter's name, such as `rooms.count`.
    pub parameter: Arc<str>,
    /// The value in the recipe. For a range it is the minimum, and for `loops` it includes `loop_share`.
    pub requested: u64,
    /// The value in the map.
    pub actual: u64,
}

/// One item of either list of a [`Report`].
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ReportEntry {
    /// The name of a relaxed rule or of a fallback.
    Relaxed(Arc<str>),
    /// A parameter whose actual value differs from the requested one.
    Adjusted(Adjustment),
}

impl Adjustment {
    /// Returns the adjustment of `parameter`, or `None` if `actual` equals `requested`.
    #[inline]
    pub fn from_values(parameter: &Arc<str>, requested: u64, actual: u64) -> Option<Self> {
        (requested != actual).then(|| Self { parameter: parameter.clone(), requested, actual })
    }

    /// Inserts this adjustment into `list`, which is sorted by parameter, keeping the larger difference for
    /// each parameter. The result does not depend on the order of insertion.
    pub fn merge_into(&self, list: &mut Vec<Self>) {
        let get_rank = |item: &Self| (item.requested.abs_diff(item.actual), item.requested, item.actual);
        match list.binary_search_by(|item| item.parameter.cmp(&self.parameter)) {
            Ok(index) if get_rank(self) > get_rank(&list[index]) => list[index] = self.clone(),
            Ok(_) => {}
            Err(index) => list.insert(index, self.clone()),
        }
    }
}

impl fmt::Display for Adjustment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: requested {}, actual {}", self.parameter, self.requested, self.actual)
    }
}

impl Report {
    /// Removes all entries and keeps the allocated capacity.
    pub fn clear_entries(&mut self) {
        self.relaxed.clear();
        self.adjusted.clear();
    }

    /// Inserts `entry` in sorted order, merging it with any existing entry of the same name.
    pub fn add_entry(&mut self, entry: &ReportEntry) {
        match entry {
            ReportEntry::Relaxed(rule) => self.add_relaxed_rule(rule),
            ReportEntry::Adjusted(adjustment) => adjustment.merge_into(&mut self.adjusted),
        }
    }

    /// Adds all entries of `other`, the report of another window or map.
    pub fn merge_from(&mut self, other: &Self) {
        for rule in &other.relaxed {
            self.add_relaxed_rule(rule);
        }
        for adjustment in &other.adjusted {
            adjustment.merge_into(&mut self.adjusted);
        }
    }

    fn add_relaxed_rule(&mut self, rule: &Arc<str>) {
        if let Err(index) = self.relaxed.binary_search(rule) {
            self.relaxed.insert(index, rule.clone());
        }
    }
}
