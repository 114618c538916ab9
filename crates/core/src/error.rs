//! The error types of this crate, and the argument errors that every crate shares.

use std::fmt::Display;

/// The result of a fallible function of this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// An error from a layer, kernel or path function.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// An argument is invalid.
    #[error(transparent)]
    Argument(#[from] ArgumentError),
    /// A layer or a buffer does not fit in memory.
    #[error(transparent)]
    Memory(#[from] MemoryError),
    /// The map has too few floor cells for the requested scenarios or agents.
    #[error(transparent)]
    TooFewCells(#[from] InsufficientCellsError),
    /// The current [`CancellationToken`](crate::CancellationToken) was cancelled.
    #[error("the operation was cancelled")]
    Cancelled,
}

/// An invalid argument, with its actual value and the expected values.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ArgumentError {
    /// A value is malformed, out of range, or inconsistent with another argument.
    #[error("`{parameter}` = {value} is invalid: expected {expected}")]
    InvalidValue {
        /// The name of the parameter.
        parameter: String,
        /// The rejected value, formatted as text.
        value: String,
        /// A description of the valid values.
        expected: String,
    },
    /// A name is not defined.
    #[error("{}", format_unknown_name(.category, .name, .valid_names.iter().map(String::as_str)))]
    UnknownName {
        /// The category of the name, such as `layer`.
        category: &'static str,
        /// The undefined name.
        name: String,
        /// Every valid name.
        valid_names: Vec<String>,
    },
    /// A quantity exceeds one of the documented limits.
    #[error("{quantity} is {actual}, which exceeds the limit of {limit}")]
    LimitExceeded {
        /// A description of the limited quantity, such as `the scenario count`.
        quantity: String,
        /// The requested amount.
        actual: u64,
        /// The maximum allowed value of `actual`.
        limit: u64,
    },
}

impl ArgumentError {
    /// Creates an [`InvalidValue`](Self::InvalidValue) error.
    pub fn new_invalid_value(parameter: &str, value: impl Display, expected: impl Display) -> Self {
        Self::InvalidValue {
            parameter: parameter.into(),
            value: value.to_string(),
            expected: expected.to_string(),
        }
    }

    /// Creates an [`UnknownName`](Self::UnknownName) error.
    pub fn new_unknown_name<'a>(
        category: &'static str,
        name: &str,
        valid_names: impl IntoIterator<Item = &'a str>,
    ) -> Self {
        Self::UnknownName {
            category,
            name: name.into(),
            valid_names: valid_names.into_iter().map(Into::into).collect(),
        }
    }

    /// Checks that `actual` is at most `limit`.
    ///
    /// # Errors
    ///
    /// Returns [`LimitExceeded`](Self::LimitExceeded), which names `quantity`, if `actual` exceeds `limit`.
    #[inline]
    pub fn check_limit(quantity: impl Display, actual: u64, limit: u64) -> Result<(), Self> {
        if actual > limit {
            Err(Self::LimitExceeded { quantity: quantity.to_string(), actual, limit })
        } else {
            Ok(())
        }
    }
}

/// An allocation request that exceeds a size limit or the available memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum MemoryError {
    /// A layer exceeds one of the [`limits`](crate::limits) on its size.
    #[error(
        "a layer of {width}x{height} cells exceeds the in-memory limit of {limit} cells, where a plane's rows are \
         rounded up to 64 cells; bake the world to a file, and read windows of it"
    )]
    TooLarge {
        /// The requested width.
        width: u64,
        /// The requested height.
        height: u64,
        /// The maximum number of cells.
        limit: u64,
    },
    /// The request is within the limits, but the allocation failed.
    #[error(
        "out of memory: could not allocate {:.1} MiB; use a smaller size or window, or scope = \"sector\" on steps that need the whole map",
        *.bytes as f64 / f64::from(1 << 20)
    )]
    OutOfMemory {
        /// The size of the allocation that failed.
        bytes: u64,
    },
}

/// More scenarios or agents were requested than the cell count of the map's largest region allows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("cannot place {count} {item} on the {cell_count} floor cells of the map's largest region")]
pub struct InsufficientCellsError {
    /// The requested number of items.
    pub count: usize,
    /// The plural name of the requested items, such as `agents`.
    pub item: &'static str,
    /// The number of floor cells in the largest region.
    pub cell_count: usize,
}

/// Formats a message that `name` is not a valid `category`, with the most similar valid name and the full list.
pub fn format_unknown_name<'a>(
    category: &str,
    name: &str,
    valid_names: impl IntoIterator<Item = &'a str>,
) -> String {
    let valid_names: Vec<&str> = valid_names.into_iter().collect();
    let list = valid_names.join(", ");
    match find_nearest_name(name, valid_names.iter().copied()) {
        Some(nearest) => format!("unknown {category} `{name}`; did you mean `{nearest}`? (valid: {list})"),
        None if valid_names.is_empty() => format!("unknown {category} `{name}`: no {category} is defined"),
        None => format!("unknown {category} `{name}` (valid: {list})"),
    }
}

/// Returns the element of `candidates` with the highest Jaro-Winkler similarity to `name`, or `None` if no similarity
/// exceeds 0.7.
pub fn find_nearest_name<'a>(name: &str, candidates: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let lowercase_name: String = name.to_lowercase().chars().take(64).collect();
    let scored = candidates.map(|candidate| (strsim::jaro_winkler(&lowercase_name, candidate), candidate));
    scored
        .filter(|(score, _)| *score > 0.7)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, candidate)| candidate)
}

/// Returns the value of the entry whose key is `name`, ignoring case and surrounding whitespace.
///
/// # Errors
///
/// Returns [`ArgumentError::UnknownName`] if no entry has that name.
pub fn find_by_name<T: Copy>(
    category: &'static str,
    name: &str,
    entries: &[(&str, T)],
) -> Result<T, ArgumentError> {
    match entries.iter().find(|(entry_name, _)| entry_name.eq_ignore_ascii_case(name.trim())) {
        Some(&(_, value)) => Ok(value),
        None => Err(ArgumentError::new_unknown_name(
            category,
            name,
            entries.iter().map(|(entry_name, _)| *entry_name),
        )),
    }
}
