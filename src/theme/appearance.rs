//! A cache of the appearances of a map's features.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use delvegen_dungeon::features::{Door, Entity, Features, Prefab, Room};
use rustc_hash::FxHashMap;

use super::{Appearance, Style, StyleContext, Theme};
use crate::Point;

/// The key of a cached appearance: `(Some(style key), null, context)`, or `(None, prefab address, context)` for an
/// entity.
type CacheKey<'a> = (Option<&'a str>, *const Prefab, StyleContext<'a>);

/// Resolves the appearance of each combination of style key or prefab and style context only once.
pub(crate) struct AppearanceCache<'a> {
    features: &'a Features,
    theme: &'a Theme,
    find_context: Box<dyn Fn(Point, Option<u64>) -> StyleContext<'a> + 'a>,
    appearances: RefCell<FxHashMap<CacheKey<'a>, Rc<Appearance>>>,
    /// For each prefab, whether its appearance depends on its zone or room.
    is_context_dependent: RefCell<FxHashMap<*const Prefab, bool>>,
}

impl<'a> AppearanceCache<'a> {
    pub fn new(features: &'a Features, theme: &'a Theme) -> Self {
        Self {
            features,
            theme,
            find_context: Box::new(StyleContext::build_lookup(features)),
            appearances: RefCell::default(),
            is_context_dependent: RefCell::default(),
        }
    }

    fn get_or_insert_with(&self, key: CacheKey<'a>, resolve: impl FnOnce() -> Appearance) -> Rc<Appearance> {
        self.appearances.borrow_mut().entry(key).or_insert_with(|| resolve().into()).clone()
    }

    /// Returns the appearance of the style key `key` in `context`.
    pub fn resolve_key(&self, key: &'a str, context: StyleContext<'a>) -> Rc<Appearance> {
        self.get_or_insert_with((Some(key), std::ptr::null(), context), || {
            self.theme.resolve_appearance(key, context)
        })
    }

    /// Returns the appearance of `key`, such as `floor` or `wall`, in `room`.
    pub fn resolve_in_room(&self, room: &'a Room, key: &'a str) -> Rc<Appearance> {
        let zone = self.features.find_zone(room.id).map(|zone| &*zone.name);
        self.resolve_key(key, StyleContext { zone, room: Some(&room.kind) })
    }

    pub fn resolve_door(&self, door: &Door) -> Rc<Appearance> {
        self.resolve_key("door", (self.find_context)(door.position, Some(door.room)))
    }

    pub fn resolve_entity(&self, entity: &Entity) -> Rc<Appearance> {
        let prefab = Arc::as_ptr(&entity.prefab);
        let is_conditional = |style: &Style| {
            (style.zone.is_some() || style.room.is_some()) && style.matches_key(&entity.prefab.kind)
        };
        let is_context_dependent = *self
            .is_context_dependent
            .borrow_mut()
            .entry(prefab)
            .or_insert_with(|| self.theme.get_styles().iter().any(is_conditional));
        let context = if is_context_dependent {
            (self.find_context)(entity.position, entity.room)
        } else {
            StyleContext::default()
        };
        self.get_or_insert_with((None, prefab, context), || {
            self.theme.resolve_entity_appearance(entity, context)
        })
    }
}
