//! Points and half-open rectangles in world coordinates, where x increases rightward and y increases downward.

use std::fmt;
use std::ops::Range;
use std::str::FromStr;

use crate::Error;
use crate::error::ArgumentError;
use crate::limits::MAX_COORDINATE;

/// The largest magnitude of an edge coordinate. Edges are clamped to it so that widths and margins cannot
/// overflow.
const MAX_EDGE: i64 = (1 << 62) - 1;

/// The world coordinates of one cell. `x` increases rightward and `y` increases downward.
///
/// Points are ordered by `x`, then by `y`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Point {
    /// The column coordinate.
    pub x: i64,
    /// The row coordinate.
    pub y: i64,
}

impl Point {
    /// Creates the point in column `x` of row `y`.
    #[inline]
    pub const fn new(x: i64, y: i64) -> Self {
        Self { x, y }
    }

    /// Returns `|dx| + |dy|`, the number of 4-way moves to `other` on a map without walls.
    #[inline]
    pub fn compute_manhattan_distance(self, other: Self) -> i64 {
        (self.x - other.x).abs() + (self.y - other.y).abs()
    }

    /// Returns the square of the Euclidean distance to `other`.
    #[inline]
    pub fn compute_squared_distance(self, other: Self) -> i64 {
        (self.x - other.x).pow(2) + (self.y - other.y).pow(2)
    }

    /// Returns this point translated by `dx` columns and `dy` rows.
    #[inline]
    pub fn with_offset(self, dx: i64, dy: i64) -> Self {
        Self::new(self.x + dx, self.y + dy)
    }
}

/// A half-open rectangle of cells in world coordinates: the columns `x0..x1` of the rows `y0..y1`.
///
/// The methods require `x0 <= x1` and `y0 <= y1`, which [`Rect::new`] guarantees. The text form, for both
/// parsing and display, is `X,Y,WxH`.
///
/// ```
/// use delvegen_core::Rect;
///
/// let rect = Rect::new(-2, 10, 4, 3);
/// assert_eq!((rect.xs(), rect.ys()), (-2..2, 10..13));
/// assert!(rect.contains(1, 12) && !rect.contains(2, 12));
/// assert_eq!(rect.to_string(), "-2,10,4x3");
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Rect {
    /// The x coordinate of the leftmost column (inclusive).
    pub x0: i64,
    /// The y coordinate of the top row (inclusive).
    pub y0: i64,
    /// The x coordinate after the rightmost column (exclusive).
    pub x1: i64,
    /// The y coordinate after the bottom row (exclusive).
    pub y1: i64,
}

impl Rect {
    /// The bounds of an endless world.
    pub const ENDLESS: Self = Self { x0: -MAX_EDGE, y0: -MAX_EDGE, x1: MAX_EDGE, y1: MAX_EDGE };

    /// The coordinate limits of a window: +-2^61 on both axes.
    pub const LIMITS: Self =
        Self { x0: -MAX_COORDINATE, y0: -MAX_COORDINATE, x1: MAX_COORDINATE, y1: MAX_COORDINATE };

    /// Creates a rectangle of `width` x `height` cells whose top-left cell is (`x`, `y`). The edges are clamped
    /// to +-2^62.
    #[inline]
    pub fn new(x: i64, y: i64, width: u64, height: u64) -> Self {
        Self::from_ranges(x..x.saturating_add_unsigned(width), y..y.saturating_add_unsigned(height))
    }

    /// Creates the rectangle with the columns `xs` and the rows `ys`, clamped to +-2^62. A reversed range gives
    /// an empty rectangle.
    #[inline]
    pub fn from_ranges(xs: Range<i64>, ys: Range<i64>) -> Self {
        let (x0, y0) = (xs.start.clamp(-MAX_EDGE, MAX_EDGE), ys.start.clamp(-MAX_EDGE, MAX_EDGE));
        Self { x0, y0, x1: xs.end.clamp(x0, MAX_EDGE), y1: ys.end.clamp(y0, MAX_EDGE) }
    }

    /// Returns the range of x coordinates, `x0..x1`.
    #[inline]
    pub fn xs(self) -> Range<i64> {
        self.x0..self.x1
    }

    /// Returns the range of y coordinates, `y0..y1`.
    #[inline]
    pub fn ys(self) -> Range<i64> {
        self.y0..self.y1
    }

    /// Returns the top-left cell.
    #[inline]
    pub fn get_origin(self) -> Point {
        Point::new(self.x0, self.y0)
    }

    /// Returns the number of columns.
    #[inline]
    pub fn width(self) -> u64 {
        (self.x1 - self.x0) as u64
    }

    /// Returns the number of rows.
    #[inline]
    pub fn height(self) -> u64 {
        (self.y1 - self.y0) as u64
    }

    /// Returns `width * height`, saturating at `u64::MAX`.
    #[inline]
    pub fn count_cells(self) -> u64 {
        self.width().saturating_mul(self.height())
    }

    /// Returns whether the width or the height is 0.
    #[inline]
    pub fn is_empty(self) -> bool {
        self.x0 == self.x1 || self.y0 == self.y1
    }

    /// Returns whether the cell (`x`, `y`) is inside the rectangle.
    #[inline]
    pub fn contains(self, x: i64, y: i64) -> bool {
        self.xs().contains(&x) && self.ys().contains(&y)
    }

    /// Returns the row-major index of `cell`, which must be inside the rectangle.
    #[inline(always)]
    pub fn get_cell_index(self, cell: Point) -> usize {
        (cell.y - self.y0) as usize * self.width() as usize + (cell.x - self.x0) as usize
    }

    /// Returns whether all four edges of `other` are within this rectangle.
    #[inline]
    pub fn contains_rect(self, other: Self) -> bool {
        self.x0 <= other.x0 && other.x1 <= self.x1 && self.y0 <= other.y0 && other.y1 <= self.y1
    }

    /// Returns the intersection with `other`, which is empty if they do not overlap.
    #[inline]
    pub fn intersect_rect(self, other: Self) -> Self {
        let (x0, y0) = (self.x0.max(other.x0), self.y0.max(other.y0));
        Self { x0, y0, x1: self.x1.min(other.x1).max(x0), y1: self.y1.min(other.y1).max(y0) }
    }

    /// Returns the bounding box of this rectangle and `other`.
    #[inline]
    pub fn union_rect(self, other: Self) -> Self {
        Self {
            x0: self.x0.min(other.x0),
            y0: self.y0.min(other.y0),
            x1: self.x1.max(other.x1),
            y1: self.y1.max(other.y1),
        }
    }

    /// Returns the rectangle expanded by `margin` cells on every side. A negative `margin` shrinks it.
    #[must_use]
    #[inline]
    pub fn with_margin(self, margin: i64) -> Self {
        let margin = margin.clamp(-MAX_EDGE, MAX_EDGE);
        Self::from_ranges(self.x0 - margin..self.x1 + margin, self.y0 - margin..self.y1 + margin)
    }

    /// Creates the square of `side` x `side` cells whose top-left cell is the given point, without clamping.
    #[inline(always)]
    pub fn new_square(Point { x, y }: Point, side: i64) -> Self {
        Self::new_unclamped(x, y, side, side)
    }

    /// Creates a rectangle like [`Self::new`], without clamping. `width` and `height` must not be negative, and
    /// the result must be within +-2^62.
    #[inline(always)]
    pub fn new_unclamped(x: i64, y: i64, width: i64, height: i64) -> Self {
        Self { x0: x, y0: y, x1: x + width, y1: y + height }
    }

    /// Expands the rectangle like [`Self::with_margin`], without clamping. The rectangle must be within
    /// [`Self::LIMITS`], and `margin` must not be negative.
    #[inline(always)]
    pub fn with_margin_unclamped(self, margin: i64) -> Self {
        Self { x0: self.x0 - margin, y0: self.y0 - margin, x1: self.x1 + margin, y1: self.y1 + margin }
    }

    /// Returns the rectangle translated by `dx` columns and `dy` rows, without clamping.
    #[inline(always)]
    pub fn with_offset(self, dx: i64, dy: i64) -> Self {
        Self { x0: self.x0 + dx, y0: self.y0 + dy, x1: self.x1 + dx, y1: self.y1 + dy }
    }

    /// Returns the vertical reflection that maps row `y` to row `row_sum - y`.
    pub fn mirror_rows(self, row_sum: i64) -> Self {
        let mirror_edge = |edge: i64| (row_sum + 1).saturating_sub(edge);
        Self::from_ranges(self.xs(), mirror_edge(self.y1)..mirror_edge(self.y0))
    }

    /// Returns the rectangle expanded by up to `margin` cells on each side. The expansion stops at `bounds` and
    /// at [`Self::LIMITS`], and the result always contains the original rectangle.
    pub fn with_bounded_margin(self, margin: i64, bounds: Self) -> Self {
        let expanded = self.with_margin(margin).intersect_rect(bounds).intersect_rect(Self::LIMITS);
        if expanded.is_empty() { self } else { expanded.union_rect(self) }
    }

    /// Divides the world into aligned blocks of `side` x `side` cells, and returns the block columns and block
    /// rows that this rectangle overlaps.
    ///
    /// # Panics
    ///
    /// Panics if `side` is 0.
    #[inline]
    pub fn to_block_coordinates(self, side: i64) -> Self {
        let [x0, y0, x1, y1] =
            [self.x0, self.y0, self.x1 - 1, self.y1 - 1].map(|coordinate| coordinate.div_euclid(side));
        if self.is_empty() { Self::default() } else { Self { x0, y0, x1: x1 + 1, y1: y1 + 1 } }
    }

    /// Returns a mask in which bit `i` is set if the cell `i` columns to the right of `first_cell` is inside
    /// the rectangle.
    #[inline]
    pub fn compute_word_mask(self, first_cell: Point) -> u64 {
        let compute_mask_before = |x: i64| !u64::MAX.unbounded_shl((x - first_cell.x).clamp(0, 64) as u32);
        if self.ys().contains(&first_cell.y) {
            compute_mask_before(self.x1) & !compute_mask_before(self.x0)
        } else {
            0
        }
    }

    /// Returns the first cell of each 64-cell word that the rectangle overlaps, in row-major order. Words start
    /// at x coordinates that are multiples of 64.
    pub fn iter_word_origins(self) -> impl Iterator<Item = Point> {
        self.ys().flat_map(move |y| (self.x0 & !63..self.x1).step_by(64).map(move |x| Point::new(x, y)))
    }

    /// Returns the samples of a grid with one sample every `scale` cells whose cells are inside the rectangle. Sample
    /// `(i, j)` is at the cell `(i * scale, j * scale)`. An endless side stays endless.
    #[inline]
    pub fn to_inner_samples(self, scale: i64) -> Self {
        if scale == 1 {
            return self;
        }
        let [x0, y0, x1, y1] = [self.x0, self.y0, self.x1, self.y1]
            .map(|edge| if edge.abs() == MAX_EDGE { edge } else { (edge + scale - 1).div_euclid(scale) });
        Self { x0, y0, x1, y1 }
    }

    /// Returns the cells from the first to the last of these samples, which are `scale` cells apart. It is the inverse
    /// of [`Self::to_inner_samples`].
    #[inline]
    pub fn to_sampled_cells(self, scale: i64) -> Self {
        let to_cells = |samples: Range<i64>| {
            samples.start.saturating_mul(scale)..(samples.end - 1).saturating_mul(scale).saturating_add(1)
        };
        Self::from_ranges(to_cells(self.xs()), to_cells(self.ys()))
    }

    /// Splits the rectangle into full-width bands of about `cells_per_band` cells. The band height is a power
    /// of two, so that bands align with the tiles of a world file.
    pub fn iter_bands(self, cells_per_band: u64) -> impl Iterator<Item = Self> {
        self.tiles(self.width(), 1 << (cells_per_band / self.width().max(64)).max(1).ilog2())
    }

    /// Returns `[width, height]` as signed integers.
    #[inline(always)]
    pub fn get_size(self) -> [i64; 2] {
        [self.x1 - self.x0, self.y1 - self.y0]
    }

    /// Returns the center cell. For an even width or height, it is the right or lower of the two middle cells.
    #[inline(always)]
    pub fn get_center(self) -> Point {
        Point::new(self.x0 + (self.x1 - self.x0) / 2, self.y0 + (self.y1 - self.y0) / 2)
    }

    /// Returns whether `cell` is inside the rectangle.
    #[inline(always)]
    pub fn contains_point(self, cell: Point) -> bool {
        self.contains(cell.x, cell.y)
    }

    /// Returns whether this rectangle and `other` have a cell in common. Both must be non-empty.
    #[inline(always)]
    pub fn overlaps_rect(self, other: Self) -> bool {
        (self.x0 < other.x1) & (other.x0 < self.x1) & (self.y0 < other.y1) & (other.y0 < self.y1)
    }

    /// Returns the numbers of columns and of rows between this rectangle and `other`. A value is negative if
    /// they overlap on that axis.
    #[inline(always)]
    pub fn compute_gaps(self, other: Self) -> [i64; 2] {
        [self.x0.max(other.x0) - self.x1.min(other.x1), self.y0.max(other.y0) - self.y1.min(other.y1)]
    }

    /// Returns every cell in row-major order.
    #[inline]
    pub fn iter_points(self) -> impl Iterator<Item = Point> {
        self.ys().flat_map(move |y| self.xs().map(move |x| Point::new(x, y)))
    }

    /// Splits the rectangle into tiles of at most `width` x `height` cells, in row-major order.
    pub fn tiles(self, width: u64, height: u64) -> impl Iterator<Item = Self> {
        let to_step = |size: u64| usize::try_from(size.max(1)).unwrap_or(usize::MAX);
        self.ys().step_by(to_step(height)).take_while(move |_| !self.is_empty()).flat_map(move |y| {
            self.xs()
                .step_by(to_step(width))
                .map(move |x| Self::new(x, y, width, height).intersect_rect(self))
        })
    }

    /// Checks that the part of this window that is inside `world` is also inside `available`, the area that the source
    /// stores. `source_name` identifies the source in the error message.
    ///
    /// # Errors
    ///
    /// Returns [`ArgumentError::InvalidValue`] if the window has a cell in `world` that is outside `available`.
    pub fn check_window_available(
        self,
        world: Rect,
        available: Rect,
        source_name: impl fmt::Display,
    ) -> Result<(), Error> {
        let requested = self.intersect_rect(world);
        if requested.is_empty() || available.contains_rect(requested) {
            return Ok(());
        }
        Err(ArgumentError::new_invalid_value(
            "window",
            self,
            format!("a window within {available}, which is all that {source_name} contains"),
        )
        .into())
    }

    /// Checks that the rectangle is valid as a window.
    ///
    /// # Errors
    ///
    /// Returns [`ArgumentError::InvalidValue`] if it is empty or extends beyond [`Self::LIMITS`].
    pub fn check_window(self) -> Result<(), Error> {
        if !Self::LIMITS.contains_rect(self) {
            Err(ArgumentError::new_invalid_value("window", self, "coordinates within +-2^61").into())
        } else if self.is_empty() {
            Err(ArgumentError::new_invalid_value("window", self, "at least one cell").into())
        } else {
            Ok(())
        }
    }
}

impl From<Point> for Rect {
    /// Returns the 1x1 rectangle that contains only this cell.
    #[inline]
    fn from(Point { x, y }: Point) -> Self {
        Self::new(x, y, 1, 1)
    }
}

impl fmt::Display for Rect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{},{},{}x{}", self.x0, self.y0, self.width(), self.height())
    }
}

impl FromStr for Rect {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let parse_rect = || {
            let (x, rest) = text.split_once(',')?;
            let (y, size) = rest.split_once(',')?;
            let (width, height) = size.split_once(['x', 'X'])?;
            let (x, y) = (x.trim().parse().ok()?, y.trim().parse().ok()?);
            Some(Self::new(x, y, width.trim().parse().ok()?, height.trim().parse().ok()?))
        };
        let window = parse_rect().ok_or_else(|| {
            ArgumentError::new_invalid_value("window", format!("{text:?}"), "X,Y,WxH, such as -64,0,128x96")
        })?;
        window.check_window()?;
        Ok(window)
    }
}
