//! Themes: the asset keys, colours and tiles of cells and features. A theme is read only on export, so it cannot
//! change a layout.

mod appearance;
mod cell_classes;
mod tileset;

use std::path::PathBuf;
use std::sync::{Arc, LazyLock};

pub(crate) use appearance::AppearanceCache;
pub(crate) use cell_classes::build_class_palette;
use delvegen_dungeon::features::{Entity, Features, Properties, Zone};
use delvegen_engine::parameters;
use rustc_hash::FxHashMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
pub use tileset::{CellValue, Tileset};

use crate::{ArgumentError, Color, Point, Rect, Result, Span};

parameters! {
    /// A rule of a theme. When several styles match a target, later ones override earlier ones.
    Style {
        /// The target: a cell class such as `wall`, a material, an entity kind, or `*` for all.
        of: String = "*".into(),
        /// The storeys on which the style applies.
        storeys: Span = Span::ANY,
        /// The zone in which the style applies. By default it applies in and outside all zones.
        #[serde(skip_serializing_if = "Option::is_none")]
        zone: Option<String> = None,
        /// The kind of room in which the style applies. By default it applies in and outside all rooms.
        #[serde(skip_serializing_if = "Option::is_none")]
        room: Option<String> = None,
        /// The asset key, in which `{}` is replaced by the target's name.
        #[serde(skip_serializing_if = "Option::is_none")]
        asset: Option<String> = None,
        /// The target's colour in rendered images, as `#rrggbb`.
        #[schemars(with = "Option<String>")]
        #[serde(skip_serializing_if = "Option::is_none")]
        color: Option<Color> = None,
        /// The atlas index of each variant, from 0. For a wall, each is the first tile of an autotile set. `[]` draws nothing.
        #[schemars(length(max = 256), inner(range(min = 0, max = 65_534)))]
        #[serde(skip_serializing_if = "Option::is_none")]
        tiles: Option<Vec<u16>> = None,
        /// The relative probability of each of `tiles`. By default they are equal.
        #[schemars(inner(range(min = 0, max = 1e9)))]
        #[serde(skip_serializing_if = "Vec::is_empty")]
        weights: Vec<f64> = Vec::new(),
        /// Custom properties, which are copied to exported files.
        #[serde(skip_serializing_if = "Properties::is_empty")]
        properties: Properties = Properties::new(),
    }
}

impl Style {
    /// Returns whether the style's `of` selects `key`.
    pub(crate) fn matches_key(&self, key: &str) -> bool {
        self.of == key || self.of == "*"
    }

    /// Returns whether the style selects `key`, and its `zone` and `room` conditions hold in `context`.
    pub(crate) fn applies_to(&self, key: &str, context: StyleContext<'_>) -> bool {
        let is_satisfied =
            |expected: &Option<String>, actual| expected.is_none() || expected.as_deref() == actual;
        self.matches_key(key)
            && is_satisfied(&self.zone, context.zone)
            && is_satisfied(&self.room, context.room)
    }
}

/// The zone and room of a cell or feature, which determine the styles that apply to it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct StyleContext<'a> {
    /// The name of the zone, if any.
    pub zone: Option<&'a str>,
    /// The kind of the room, if any.
    pub room: Option<&'a str>,
}

impl<'a> StyleContext<'a> {
    /// Returns a function that maps a cell, and the id of its room in `features`, to its style context.
    pub fn build_lookup(features: &'a Features) -> impl Fn(Point, Option<u64>) -> StyleContext<'a> {
        let find_zone = Self::build_zone_lookup(features);
        move |cell, room| StyleContext {
            zone: find_zone(cell),
            room: room.and_then(|id| features.find_room(id)).map(|room| &*room.kind),
        }
    }

    /// Returns a function that maps a cell to the name of the first zone that contains it, using a spatial hash.
    fn build_zone_lookup(features: &'a Features) -> impl Fn(Point) -> Option<&'a str> {
        let to_bucket = |x: i64, y: i64| (x >> 6, y >> 6);
        let mut buckets: FxHashMap<(i64, i64), Vec<&Zone>> = FxHashMap::default();
        for zone in &features.zones {
            let (left, top) = to_bucket(zone.bounds.x0, zone.bounds.y0);
            let (right, bottom) = to_bucket(zone.bounds.x1, zone.bounds.y1);
            // A valid zone spans at most 32 buckets on each axis. The cap bounds the time spent on a corrupt file.
            for y in (top..=bottom).take(32) {
                for x in (left..=right).take(32) {
                    buckets.entry((x, y)).or_default().push(zone);
                }
            }
        }
        move |cell| {
            buckets
                .get(&to_bucket(cell.x, cell.y))?
                .iter()
                .find(|zone| zone.bounds.contains_point(cell))
                .map(|zone| &*zone.name)
        }
    }
}

/// The resolved style of a cell class, material or feature.
#[derive(Clone, Debug, Default, PartialEq, Serialize, JsonSchema)]
#[non_exhaustive]
#[schemars(rename = "Look")]
pub struct Appearance {
    /// The key by which the application looks up its sprite or prefab.
    pub asset: String,
    /// The colour in rendered images.
    #[schemars(with = "Option<String>")]
    pub color: Option<Color>,
    /// The custom properties.
    pub properties: Properties,
}

/// The asset keys, colours, tiles and properties of one storey.
#[derive(Clone, Debug, PartialEq)]
pub struct Theme {
    name: &'static str,
    storey: u32,
    styles: Vec<Style>,
    /// The number of built-in styles, which are at the start of `styles`.
    built_in_count: usize,
    tileset: Tileset,
    /// The directory that the tileset's `image` path is relative to.
    base_directory: PathBuf,
    /// The contents of the atlas file, if they were embedded in a save.
    pub(crate) embedded_image: Option<Arc<[u8]>>,
}

macro_rules! include_themes {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("../../themes/", $name, ".toml")))),*] };
}

const BUILT_IN_THEMES: [(&str, &str); 5] = include_themes!["cave", "castle", "forest", "desert", "snow"];
const BASE_THEME_TOML: &str = include_str!("../../themes/base.toml");

#[derive(Deserialize)]
struct ThemeFile {
    style: Vec<Style>,
}

impl Default for Theme {
    fn default() -> Self {
        Self::from_index(0, &[], 0)
    }
}

impl Theme {
    /// The name of the theme that is used if a recipe specifies none.
    pub const DEFAULT: &str = "cave";

    /// Returns the names of the built-in themes.
    pub fn iter_built_in_names() -> impl Iterator<Item = &'static str> {
        BUILT_IN_THEMES.into_iter().map(|(name, _)| name)
    }

    /// Returns the index of the built-in theme called `name`.
    pub(crate) fn find_index(name: &str) -> Result<usize, ArgumentError> {
        Self::iter_built_in_names()
            .position(|built_in_name| built_in_name == name)
            .ok_or_else(|| ArgumentError::new_unknown_name("theme", name, Self::iter_built_in_names()))
    }

    /// Creates the built-in theme `name` for `storey`, with `custom_styles` appended to its own styles.
    ///
    /// # Errors
    ///
    /// Returns [`ArgumentError::UnknownName`] if no built-in theme is called `name`.
    pub fn new(name: &str, custom_styles: &[Style], storey: u32) -> Result<Self> {
        Ok(Self::from_index(Self::find_index(name)?, custom_styles, storey))
    }

    fn from_index(index: usize, custom_styles: &[Style], storey: u32) -> Self {
        static BUILT_IN_STYLES: LazyLock<Vec<Vec<Style>>> = LazyLock::new(|| {
            let parse_styles =
                |text| toml::from_str::<ThemeFile>(text).map(|file| file.style).unwrap_or_default();
            BUILT_IN_THEMES
                .iter()
                .map(|(_, text)| [parse_styles(BASE_THEME_TOML), parse_styles(text)].concat())
                .collect()
        });
        let filter_by_storey = |styles: &[Style]| {
            styles.iter().filter(|style| style.storeys.contains_value(storey)).cloned().collect::<Vec<_>>()
        };
        let built_in_styles = filter_by_storey(&BUILT_IN_STYLES[index]);
        Self {
            name: BUILT_IN_THEMES[index].0,
            storey,
            built_in_count: built_in_styles.len(),
            styles: [built_in_styles, filter_by_storey(custom_styles)].concat(),
            tileset: Tileset::default(),
            base_directory: PathBuf::new(),
            embedded_image: None,
        }
    }

    /// Returns the theme with its tileset replaced by `tileset`, whose `image` is relative to `base_directory`.
    #[must_use]
    pub fn with_tileset(self, tileset: Tileset, base_directory: impl Into<PathBuf>) -> Self {
        Self { tileset, base_directory: base_directory.into(), ..self }
    }

    /// Returns the atlas layout and autotiling parameters.
    pub fn get_tileset(&self) -> &Tileset {
        &self.tileset
    }

    pub(crate) fn get_base_directory(&self) -> &std::path::Path {
        &self.base_directory
    }

    /// Returns the path of the atlas file, if the tileset has an `image`.
    pub(crate) fn get_image_path(&self) -> Option<PathBuf> {
        Some(self.base_directory.join(self.tileset.image.as_ref()?))
    }

    pub(crate) fn get_styles(&self) -> &[Style] {
        &self.styles
    }

    /// Returns the styles that were appended to the built-in ones.
    pub(crate) fn get_custom_styles(&self) -> &[Style] {
        &self.styles[self.built_in_count..]
    }

    /// Returns the zones and rooms for which a style that satisfies `is_relevant` has a condition, each with its
    /// style context. Later areas override earlier ones, and the area of a room includes its walls.
    pub(crate) fn find_styled_areas<'a>(
        &self,
        features: &'a Features,
        is_relevant: impl Fn(&Style) -> bool,
    ) -> Vec<(Rect, StyleContext<'a>)> {
        let styles: Vec<&Style> = self.styles.iter().filter(|style| is_relevant(style)).collect();
        let mut zone_areas = Vec::new();
        if styles.iter().any(|style| style.zone.is_some()) {
            for zone in features.zones.iter().rev() {
                zone_areas.push((zone.bounds, StyleContext { zone: Some(&zone.name), room: None }));
            }
        }
        let mut areas = zone_areas.clone();
        for room in &features.rooms {
            let room_kind = Some(&*room.kind);
            if !styles.iter().any(|style| style.room.as_deref() == room_kind) {
                continue;
            }
            let bounds = room.bounds.with_margin(1);
            areas.push((bounds, StyleContext { zone: None, room: room_kind }));
            for &(zone_bounds, context) in &zone_areas {
                if zone_bounds.overlaps_rect(bounds) {
                    areas.push((
                        zone_bounds.intersect_rect(bounds),
                        StyleContext { room: room_kind, ..context },
                    ));
                }
            }
        }
        areas
    }

    /// Returns the name of the built-in theme that this one extends.
    pub fn get_name(&self) -> &str {
        self.name
    }

    /// Returns the index of the storey whose styles the theme contains.
    pub fn get_storey(&self) -> u32 {
        self.storey
    }

    /// Returns the appearance of `key` in `context`. The key is a cell class, a material or an entity kind.
    pub fn resolve_appearance(&self, key: &str, context: StyleContext<'_>) -> Appearance {
        let mut asset_template = "{}";
        let mut properties = Properties::default();
        for style in self.styles.iter().filter(|style| style.applies_to(key, context)) {
            asset_template = style.asset.as_deref().unwrap_or(asset_template);
            properties.extend(style.properties.clone());
        }
        Appearance {
            asset: asset_template.replace("{}", key),
            color: self.resolve_color(key, context),
            properties,
        }
    }

    /// Returns the colour of the last style that applies to `key` in `context` and has a colour.
    pub(crate) fn resolve_color(&self, key: &str, context: StyleContext<'_>) -> Option<Color> {
        self.styles.iter().rev().find_map(|style| style.color.filter(|_| style.applies_to(key, context)))
    }

    /// Returns the appearance of `entity` in `context`. Its own asset key and properties override the theme's.
    pub fn resolve_entity_appearance(&self, entity: &Entity, context: StyleContext<'_>) -> Appearance {
        let mut appearance = self.resolve_appearance(&entity.prefab.kind, context);
        appearance.properties.extend(entity.prefab.properties.clone());
        Appearance { asset: entity.prefab.asset.clone().unwrap_or(appearance.asset), ..appearance }
    }
}
