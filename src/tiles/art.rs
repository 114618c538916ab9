//! Procedural rasterization of the built-in tiles, in any colour.

use delvegen_core::kernels::Autotiling;

use crate::{Color, FLOOR, Material, Seed};

/// The side length of the grid of texels on which a tile is defined, independently of its size in pixels.
pub(super) const TILE_TEXELS: i64 = 16;
const BLACK: Color = Color([0x0b, 0x0a, 0x10]);
const WHITE: Color = Color([0xff; 3]);

/// The name and 8x8 bitmap of each sprite. `#` is the base colour, `+` lighter, `o` darker and `.` transparent.
#[rustfmt::skip]
const SPRITES: [(&str, &str); 14] = [
    ("entity",      "........ ...##... ..#++#.. .##++##. .######. ..####.. ...##... ........"),
    ("start",       "...++... ...++... .######. .#.##.#. ...##... ..#..#.. ..#..#.. ........"),
    ("exit",        "..####.. .#++++#. .#+oo+#. .#+oo+#. .#+oo+#. .#+oo+#. .######. ........"),
    ("key",         "........ ........ .+#..... #..####. #..#.##. .##...#. ........ ........"),
    ("lock",        "........ ...##... ..#..#.. ..++++.. ..#oo#.. ..####.. ........ ........"),
    ("stairs_up",   "........ .....++. .....##. ...++##. ...####. .++####. .######. ........"),
    ("stairs_down", "........ .++oooo. .##oooo. .##++oo. .####oo. .####++. .######. ........"),
    ("monster",     "........ .#....#. .######. .#+##+#. .######. ..#oo#.. .##..##. ........"),
    ("boss",        "+..++..+ ######## ######## #+o##o+# ######## .#+oo+#. .######. ##....##"),
    ("chest",       "........ ........ .++++++. .######. .oo++oo. .######. .######. ........"),
    ("shelf",       "######## #+o+o++# #+o+o++# ######## #o++o+o# #o++o+o# ######## #......#"),
    ("trap",        "........ ........ .+..+... .#..#... ........ ...+..+. ...#..#. ........"),
    ("obstacle",    "........ ..++++.. .+#####. .######. .######. .#####o. ..oooo.. ........"),
    ("door",        "........ ........ +#+##+#+ ######## ####+### o#o##o#o ........ ........"),
];

/// The texture of a group of built-in tiles.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Texture {
    Flagstones,
    Gravel,
    /// A wall whose interior has the colour of the void.
    Wall,
    /// A solid material.
    Rock,
    Void,
    Shadow,
    Haze,
    /// The bitmap at `index` in [`SPRITES`].
    Sprite {
        index: usize,
        is_transposed: bool,
    },
}

/// A colour and its alpha value.
type Texel = (Color, u8);

impl Texture {
    /// Returns the texture for a style key. An unknown `key` maps to the generic entity sprite.
    pub fn from_style_key(key: &str) -> Self {
        match key {
            FLOOR => Self::Flagstones,
            "corridor" => Self::Gravel,
            "wall" => Self::Wall,
            "void" => Self::Void,
            "shadow" => Self::Shadow,
            "haze" => Self::Haze,
            _ => {
                let is_transposed = key == "door_side";
                let sprite_name = if is_transposed { "door" } else { key };
                let index = SPRITES.iter().position(|(name, _)| *name == sprite_name);
                Self::Sprite { index: index.unwrap_or(0), is_transposed }
            }
        }
    }

    pub fn from_material(material: &Material) -> Self {
        if material.solid { Self::Rock } else { Self::Gravel }
    }

    pub fn is_autotiled(self) -> bool {
        matches!(self, Self::Wall | Self::Rock)
    }

    /// Returns the relative probability of each variant.
    pub fn get_variant_weights(self) -> &'static [f64] {
        match self {
            Self::Flagstones | Self::Gravel | Self::Haze => &[10.0, 4.0, 2.0, 1.0],
            Self::Wall | Self::Rock => &[3.0, 2.0],
            _ => &[1.0],
        }
    }

    /// Returns the number of tiles in each variant: one for each autotile shape, or 1 if it is not autotiled.
    pub fn count_shapes(self, autotiling: Autotiling) -> usize {
        if self.is_autotiled() { autotiling.get_tile_count() } else { 1 }
    }

    /// Returns the texel at (`x`, `y`) of the tile `tile_index`. Tiles are ordered by variant and then by shape.
    pub fn sample_texel(
        self,
        color: Color,
        void_color: Color,
        autotiling: Autotiling,
        tile_index: usize,
        (x, y): (i64, i64),
    ) -> Texel {
        let variant = tile_index / self.count_shapes(autotiling);
        let shape = tile_index % self.count_shapes(autotiling);
        let noise = Seed(variant as u64).mix_index(x / 2).mix_index(y / 2).0 % 64;
        // Darkens a fraction `density` / 64 of the texels, and lightens the same fraction.
        let apply_noise = |density: u64| match noise {
            _ if noise < density => color.blend_color(BLACK, 22),
            _ if noise < 2 * density => color.blend_color(WHITE, 22),
            _ => color,
        };
        match self {
            Self::Flagstones if x == TILE_TEXELS - 1 || y == TILE_TEXELS - 1 => {
                (color.blend_color(BLACK, 18), 255)
            }
            Self::Flagstones | Self::Gravel => {
                (apply_noise(variant as u64 + u64::from(self == Self::Gravel)), 255)
            }
            Self::Void => (color, 255),
            Self::Shadow => (color, [80, 80, 48, 48, 20].get(y as usize).copied().unwrap_or(0)),
            Self::Haze => (color, if noise <= variant as u64 { 90 } else { 0 }),
            Self::Sprite { index, is_transposed } => {
                sample_sprite(SPRITES[index].1, color, if is_transposed { (y, x) } else { (x, y) })
            }
            Self::Wall | Self::Rock => match measure_floor_distances(autotiling, shape, x, y) {
                (..=0, _) => (color, 0),
                (1..=2, _) => (color.blend_color(BLACK, 130), 255),
                // Within 6 texels above a floor cell, the south face of the wall is drawn as two rows of bricks.
                (_, distance_down @ ..=6) if self == Self::Wall => {
                    let brick_offset = if distance_down > 4 { 4 } else { 0 };
                    let is_joint = distance_down == 4 || (x + brick_offset) % 8 == 0;
                    (color.blend_color(BLACK, if is_joint { 100 } else { 55 }), 255)
                }
                (3..=5, _) => (color.blend_color(WHITE, 45), 255),
                (65.., _) if self == Self::Wall && autotiling != Autotiling::Single => (void_color, 255),
                _ => (apply_noise(5), 255),
            },
        }
    }
}

/// Returns the texel at (`x`, `y`) of a sprite `bitmap` that is scaled by 2 and outlined in black.
fn sample_sprite(bitmap: &str, color: Color, (x, y): (i64, i64)) -> Texel {
    let is_inside = |coordinate: i64| (0..TILE_TEXELS).contains(&coordinate);
    let get_symbol = |x: i64, y: i64| {
        if is_inside(x) && is_inside(y) { bitmap.as_bytes()[(y / 2 * 9 + x / 2) as usize] } else { b'.' }
    };
    match get_symbol(x, y) {
        b'#' => (color, 255),
        b'+' => (color.blend_color(WHITE, 120), 255),
        b'o' => (color.blend_color(BLACK, 170), 255),
        _ if [(1, 0), (-1, 0), (0, 1), (0, -1)].iter().any(|(dx, dy)| get_symbol(x + dx, y + dy) != b'.') => {
            (BLACK, 255)
        }
        _ => (color, 0),
    }
}

/// Returns two distances, in texels, from (`x`, `y`) in the wall tile `shape`: the squared distance to the
/// nearest floor cell, with convex wall corners rounded, and the distance straight down to a floor cell.
fn measure_floor_distances(autotiling: Autotiling, shape: usize, x: i64, y: i64) -> (i64, i64) {
    const NEIGHBOR_OFFSETS: [(i64, i64); 8] =
        [(-1, 0), (0, 1), (1, 0), (0, -1), (-1, -1), (-1, 1), (1, 1), (1, -1)];
    const CORNER_OFFSETS: [(i64, i64); 4] = [(-1, 0), (0, 0), (0, -1), (-1, -1)];
    const CORNER_RADIUS: i64 = 5;
    let (offsets, solid_mask, shift): (&[_], _, _) = match autotiling {
        Autotiling::Single => (&[], 0, 0),
        Autotiling::Sides => (&NEIGHBOR_OFFSETS[..4], shape, 0),
        Autotiling::Blob => (&NEIGHBOR_OFFSETS, Autotiling::BLOB_MASKS[shape].into(), 0),
        Autotiling::Dual => (&CORNER_OFFSETS, shape, TILE_TEXELS / 2),
    };
    let measure_axis_distance = |texel: i64, cell: i64| {
        let cell_start = cell * TILE_TEXELS + shift;
        (cell_start - texel).max(texel - (cell_start + TILE_TEXELS - 1)).max(0)
    };
    let mut squared_distance = i64::MAX;
    let mut distance_x = TILE_TEXELS;
    let mut distance_y = TILE_TEXELS;
    let mut distance_down = TILE_TEXELS;
    for (_, &(column, row)) in offsets.iter().enumerate().filter(|(bit, _)| solid_mask >> bit & 1 == 0) {
        let (dx, dy) = (measure_axis_distance(x, column), measure_axis_distance(y, row));
        squared_distance = squared_distance.min(dx * dx + dy * dy);
        if dy == 0 {
            distance_x = distance_x.min(dx);
        }
        if dx == 0 {
            distance_y = distance_y.min(dy);
            if row * TILE_TEXELS + shift > y {
                distance_down = distance_down.min(dy);
            }
        }
    }
    if distance_x.max(distance_y) <= CORNER_RADIUS {
        let center_distance =
            ((CORNER_RADIUS + 1 - distance_x).pow(2) + (CORNER_RADIUS + 1 - distance_y).pow(2)).isqrt();
        let arc_distance = CORNER_RADIUS - center_distance + 1;
        squared_distance = squared_distance.min(arc_distance.max(0).pow(2));
    }
    (squared_distance, distance_down)
}
