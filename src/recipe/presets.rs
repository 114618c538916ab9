//! The built-in recipes.

use delvegen_core::ArgumentError;

use crate::Result;

/// A built-in recipe, embedded from the `presets` directory.
#[derive(Clone, Copy, Debug)]
pub struct Preset {
    /// The name that selects the preset, such as `cave`.
    pub name: &'static str,
    /// The TOML text of the recipe, including its comments.
    pub toml: &'static str,
}

macro_rules! include_presets {
    ($($name:literal),* $(,)?) => {
        &[$(Preset { name: $name, toml: include_str!(concat!("../../presets/", $name, ".toml")) }),*]
    };
}

impl Preset {
    /// Every preset.
    pub const ALL: &[Self] = include_presets![
        "cave",
        "cave-open",
        "cave-dense",
        "cave-labyrinth",
        "cave-levels",
        "cave-varied",
        "cave-world",
        "cavern-world",
        "terrain",
        "plains",
        "hills",
        "crags",
        "terrain-world",
        "island",
        "overworld",
        "continents",
        "strata",
        "underworld",
        "walk-small",
        "walk",
        "walk-large",
        "tunnel",
        "shaft",
        "mine",
        "mine-smooth",
        "mine-world",
        "maze",
        "maze-world",
        "maze-wide",
        "room-grid",
        "obstacles",
        "warehouse",
        "bsp-small",
        "bsp",
        "bsp-large",
        "bsp-worn",
        "bsp-winding",
        "rooms-small",
        "rooms",
        "rooms-large",
        "halls",
        "warren",
        "vaults",
        "dungeon",
        "dungeon-keys",
        "tower",
        "dungeon-world",
        "catacomb-world",
    ];

    /// Returns the preset called `name`.
    ///
    /// # Errors
    ///
    /// Returns [`ArgumentError::UnknownName`] if there is no such preset.
    pub fn find_by_name(name: &str) -> Result<Self> {
        let found = Self::ALL.iter().find(|preset| preset.name == name).copied();
        found.ok_or_else(|| {
            ArgumentError::new_unknown_name("preset", name, Self::ALL.iter().map(|preset| preset.name)).into()
        })
    }

    /// Returns the one-line description of the preset, which is the comment on its first line.
    pub fn summary(&self) -> &'static str {
        self.toml.lines().next().unwrap_or_default().trim_start_matches("# ")
    }
}
