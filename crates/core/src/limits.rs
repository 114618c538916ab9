//! Limits on coordinates, layers, scenarios and formulas.

/// The maximum magnitude of an edge coordinate of a window or a bounded world.
pub const MAX_COORDINATE: i64 = 1 << 61;
/// The maximum number of cells in an in-memory plane, with each row rounded up to a multiple of 64 cells.
pub const MAX_PLANE_CELLS: u64 = 1 << 31;
/// The maximum number of cells in an in-memory field.
pub const MAX_FIELD_CELLS: u64 = if usize::BITS < 64 { 1 << 26 } else { 1 << 29 };
/// The maximum number of scenarios in a set.
pub const MAX_SCENARIOS: usize = 1_000_000;
/// The maximum length of a formula's expression, in bytes.
pub const MAX_FORMULA_BYTES: usize = 4096;
/// The maximum nesting depth of parentheses, calls, prefix operators and exponents in a formula's expression.
pub const MAX_FORMULA_DEPTH: usize = 64;
