//! The nearest-neighbour search over sites, rooms and entities that generators, bakes and live worlds share.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use delvegen_core::check_cancellation;
use delvegen_dungeon::features::Features;

use crate::{ArgumentError, Point, Rect, Result, Seed, limits};

/// The side of the largest window that is read, as a multiple of the side of the smallest.
const MAX_WINDOW_GROWTH: u64 = 8;

/// A request for the sites, rooms and entities of one kind that are nearest to a cell.
///
/// ```
/// use delvegen::{Generator, LocateQuery, Point};
///
/// let query = LocateQuery::new("shop", Point::new(-5, 7)).with_count(3);
/// let shops = Generator::preset("dungeon-world")?.locate(1, &query)?;
/// assert!(shops.len() == 3 && shops[0].distance <= shops[1].distance);
/// # Ok::<(), delvegen::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LocateQuery {
    pub(crate) kind: String,
    near: Point,
    count: usize,
    max_distance: Option<u64>,
    window: Option<Rect>,
}

/// The list of [`Features`] that a [`Location`] belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum FeatureCategory {
    /// A [`Site`](crate::features::Site).
    Site,
    /// A [`Room`](crate::features::Room).
    Room,
    /// An [`Entity`](crate::features::Entity).
    Entity,
}

impl FeatureCategory {
    /// Returns `site`, `room` or `entity`.
    pub fn get_name(self) -> &'static str {
        match self {
            Self::Site => "site",
            Self::Room => "room",
            Self::Entity => "entity",
        }
    }
}

/// A feature that matches a [`LocateQuery`].
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Location {
    /// The feature's id.
    pub id: u64,
    /// Whether the feature is a site, a room or an entity.
    pub category: FeatureCategory,
    /// The position of a site or an entity, or the centre of a room.
    pub position: Point,
    /// The Euclidean distance from the query's `near` to `position`, in cells.
    pub distance: f64,
    /// The seed of a site, or `None` for a room or an entity.
    pub seed: Option<Seed>,
}

impl LocateQuery {
    /// Creates a query for the one feature of `kind` that is nearest to `near`.
    pub fn new(kind: impl Into<String>, near: Point) -> Self {
        Self { kind: kind.into(), near, count: 1, max_distance: None, window: None }
    }

    /// Sets the maximum number of results, from 1 to [`limits::MAX_LOCATE_COUNT`].
    #[must_use]
    pub fn with_count(self, count: usize) -> Self {
        Self { count, ..self }
    }

    /// Sets the inclusive maximum distance of a result, in cells.
    ///
    /// If it is `None`, a bounded area is searched completely. An endless one is searched up to 64 times the
    /// `spacing` of the sites, or 4096 cells for rooms and their entities. If `count` exceeds 64, that distance is
    /// multiplied by `sqrt(count / 64)`.
    #[must_use]
    pub fn with_max_distance(self, max_distance: impl Into<Option<u64>>) -> Self {
        Self { max_distance: max_distance.into(), ..self }
    }

    /// Restricts the results to positions in `window`, if it is not `None`.
    #[must_use]
    pub fn with_window(self, window: impl Into<Option<Rect>>) -> Self {
        Self { window: window.into(), ..self }
    }

    /// Returns an error if `count`, `near` or `window` is out of range.
    pub(crate) fn validate_arguments(&self) -> Result<()> {
        if !(1..=limits::MAX_LOCATE_COUNT).contains(&self.count) {
            let expected = format!("a number from 1 to {}", limits::MAX_LOCATE_COUNT);
            return Err(ArgumentError::new_invalid_value("count", self.count, expected).into());
        }
        if !Rect::LIMITS.contains_point(self.near) {
            let near = format!("{},{}", self.near.x, self.near.y);
            return Err(ArgumentError::new_invalid_value("near", near, "coordinates within +-2^61").into());
        }
        Ok(self.window.map_or(Ok(()), Rect::check_window)?)
    }

    /// Returns the matching features whose position is in `area.bounds`, ordered by distance and then by id. The
    /// query must be [valid](Self::validate_arguments). `read_features` returns at least the features of `kind` in
    /// a window.
    ///
    /// The search is best-first over a binary subdivision of the bounds, so it reads windows in order of distance,
    /// and stores only the frontier and the best `count` features.
    pub(crate) fn find_nearest(
        &self,
        area: SearchArea,
        mut read_features: impl FnMut(Rect) -> Result<Features>,
    ) -> Result<Vec<Location>> {
        let bounds = area.bounds.intersect_rect(self.window.unwrap_or(Rect::LIMITS));
        let is_endless = bounds.x1.max(bounds.y1) == limits::MAX_COORDINATE;
        let default_distance = area.spacing * (64 * self.count.max(64) as u64).isqrt();
        let max_distance = self.max_distance.unwrap_or(if is_endless { default_distance } else { u64::MAX });
        let mut max_squared_distance = u128::from(max_distance).pow(2);
        let create_node =
            |rect: Rect| Reverse((self.compute_squared_distance(rect), [rect.x0, rect.y0, rect.x1, rect.y1]));
        let mut frontier = BinaryHeap::from_iter((!bounds.is_empty()).then(|| create_node(bounds)));
        let mut nearest = BTreeMap::new();
        while let Some(Reverse((squared_distance, [x0, y0, x1, y1]))) = frontier.pop()
            && squared_distance <= max_squared_distance
        {
            check_cancellation()?;
            let window = Rect { x0, y0, x1, y1 };
            // Distant windows are larger, so that their sectors are generated in parallel.
            let max_side = (squared_distance.isqrt() as u64 / 2)
                .clamp(area.min_window_side, area.min_window_side * MAX_WINDOW_GROWTH);
            if window.width().max(window.height()) > max_side {
                frontier.extend(bisect_rect(window).map(create_node));
                continue;
            }
            for (id, category, position, seed) in self.iter_matches(&read_features(window)?) {
                let squared_distance = self.compute_squared_distance(position.into());
                if window.contains_point(position) && squared_distance <= max_squared_distance {
                    let distance = (squared_distance as f64).sqrt();
                    let location = Location { id, category, position, distance, seed };
                    nearest.insert((squared_distance, id, category, position), location);
                    if nearest.len() > self.count {
                        nearest.pop_last();
                    }
                }
            }
            if let Some((key, _)) = nearest.last_key_value().filter(|_| nearest.len() == self.count) {
                max_squared_distance = key.0;
            }
        }
        Ok(nearest.into_values().collect())
    }

    /// Returns the squared distance from `near` to the nearest cell of the non-empty `rect`.
    fn compute_squared_distance(&self, rect: Rect) -> u128 {
        let Point { x, y } = self.near;
        let offsets = [x.abs_diff(x.clamp(rect.x0, rect.x1 - 1)), y.abs_diff(y.clamp(rect.y0, rect.y1 - 1))];
        offsets.into_iter().map(|offset| u128::from(offset).pow(2)).sum()
    }

    /// Iterates over the id, category, position and seed of each feature of `kind`.
    fn iter_matches<'a>(
        &'a self,
        features: &'a Features,
    ) -> impl Iterator<Item = (u64, FeatureCategory, Point, Option<Seed>)> {
        let sites = features.sites.iter().filter(|site| *site.kind == *self.kind);
        let rooms = features.rooms.iter().filter(|room| *room.kind == *self.kind);
        let entities = features.iter_entities_of_kind(&self.kind);
        sites
            .map(|site| (site.id, FeatureCategory::Site, site.position, Some(site.seed)))
            .chain(rooms.map(|room| (room.id, FeatureCategory::Room, room.center, None)))
            .chain(entities.map(|entity| (entity.id, FeatureCategory::Entity, entity.position, None)))
    }
}

/// The area in which a source has features, and their density.
#[derive(Clone, Copy)]
pub(crate) struct SearchArea {
    /// The rectangle to search.
    pub bounds: Rect,
    /// The side of the windows that are read around `near`, in cells. It must be positive.
    pub min_window_side: u64,
    /// The typical distance between features, in cells. The default `max_distance` is a multiple of it.
    pub spacing: u64,
}

/// Splits `rect` into two halves along its longer axis.
fn bisect_rect(rect: Rect) -> [Rect; 2] {
    let (x, y) = (rect.x0.midpoint(rect.x1), rect.y0.midpoint(rect.y1));
    if rect.width() >= rect.height() {
        [Rect { x1: x, ..rect }, Rect { x0: x, ..rect }]
    } else {
        [Rect { y1: y, ..rect }, Rect { y0: y, ..rect }]
    }
}
