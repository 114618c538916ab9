//! Material layers, which store a palette index per cell as one plane per index bit.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{BitPlane, try_for_each_index_row};
use crate::{Color, Rect};

/// A material that cells can have, such as a rock type, an ore or a biome.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(deny_unknown_fields)]
pub struct Material {
    /// The name by which steps refer to the material.
    pub name: String,
    /// The colour in pictures, as `#rrggbb`.
    #[schemars(with = "String")]
    pub color: Color,
    /// Whether the material applies to wall cells. Otherwise, it applies to floor cells.
    pub solid: bool,
    /// The initial health of a solid cell in a live world.
    #[schemars(range(min = 0, max = 1_000_000))]
    pub hardness: u32,
    /// Whether solid cells of this material are protected from edits that destroy or overwrite them.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub unbreakable: bool,
    /// The character in text maps. The default is the first character of `name` that no other material uses.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub symbol: Option<char>,
}

impl Material {
    /// The hardness of an obstacle, and of a material that does not specify one.
    pub const DEFAULT_HARDNESS: u32 = 100;
}

impl Default for Material {
    fn default() -> Self {
        Self {
            name: String::new(),
            color: Color([0x80; 3]),
            solid: true,
            hardness: Self::DEFAULT_HARDNESS,
            unbreakable: false,
            symbol: None,
        }
    }
}

/// Returns the number of planes required to store an index into `count` materials, which is at least 1.
pub const fn count_material_planes(count: usize) -> usize {
    (count.saturating_sub(1) | 1).ilog2() as usize + 1
}

/// Creates the palette of an integer layer with `plane_count` planes. Each entry has its decimal index as its
/// name, and a distinct colour.
pub fn create_numbered_palette(plane_count: usize) -> Vec<Material> {
    let to_alphanumeric = |number: u32| {
        char::from_digit(number, 36).or(char::from_u32(number + 29).filter(char::is_ascii_uppercase))
    };
    let create_material = |number: u32| Material {
        name: number.to_string(),
        color: Color::from_id(number.into()),
        symbol: to_alphanumeric(number).or(char::from_u32(0x100 + number)),
        ..Material::default()
    };
    (0..1 << plane_count).map(create_material).collect()
}

/// A borrowed layer of materials, or of small integers such as autotile masks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Materials<'a> {
    /// The index planes, of which there is at least one. Plane `i` stores bit `i` of each cell's palette index.
    pub planes: &'a [BitPlane],
    /// The materials that the indices refer to.
    pub palette: &'a [Material],
}

impl<'a> Materials<'a> {
    /// Returns the rectangle that the layer covers.
    #[inline]
    pub fn get_rect(self) -> Rect {
        self.planes[0].rect()
    }

    /// Returns the layer's palette in index order.
    #[inline]
    pub fn get_palette(self) -> &'a [Material] {
        self.palette
    }

    /// Returns the index planes. Plane `i` stores bit `i` of each cell's palette index.
    #[inline]
    pub fn get_planes(self) -> &'a [BitPlane] {
        self.planes
    }

    /// Returns the palette index of the cell (`x`, `y`), or `None` if the cell is outside the layer.
    #[inline]
    pub fn get_index(self, x: i64, y: i64) -> Option<u8> {
        self.get_rect()
            .contains(x, y)
            .then(|| self.planes.iter().rfold(0, |index, plane| index << 1 | u8::from(plane.get(x, y))))
    }

    /// Returns the material of the cell (`x`, `y`), or `None` if the cell is outside the layer.
    #[inline]
    pub fn get_material(self, x: i64, y: i64) -> Option<&'a Material> {
        self.palette.get(usize::from(self.get_index(x, y)?))
    }

    /// Calls `visit` with the palette indices of each row, from top to bottom.
    ///
    /// # Errors
    ///
    /// Returns the first error that `visit` returns.
    pub fn try_for_each_row<E>(self, visit: impl FnMut(&[u8]) -> Result<(), E>) -> Result<(), E> {
        try_for_each_index_row(self.planes, visit)
    }
}

/// Returns `materials`, followed by a default wall material if none is solid and a default floor material if
/// all are solid. Assigns an unused symbol to each material whose `symbol` is `None`.
pub fn complete_palette(materials: &[Material]) -> Vec<Material> {
    let mut palette = materials.to_vec();
    for (name, color, solid, symbol) in
        [("wall", Color::WALL, true, '#'), ("floor", Color::FLOOR, false, '.')]
    {
        if !materials.iter().any(|material| material.solid == solid) {
            palette.push(Material {
                name: name.into(),
                color,
                solid,
                symbol: Some(symbol),
                ..Material::default()
            });
        }
    }
    for index in 0..palette.len() {
        let is_unused = |candidate: &char| palette.iter().all(|material| material.symbol != Some(*candidate));
        let mut candidates = palette[index].name.chars().chain('a'..='z').chain('A'..='Z');
        let symbol = palette[index].symbol.or_else(|| candidates.find(is_unused));
        palette[index].symbol = symbol;
    }
    palette
}
