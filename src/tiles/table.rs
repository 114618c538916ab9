//! The lookup table from style keys to tile ids: the tiles that a theme's styles list, or else generated tiles.

use std::collections::HashMap;
use std::sync::Arc;

use delvegen_core::kernels::{VARIANT_TABLE_LEN, build_variant_table};
use delvegen_core::scratch::with_scratch;

use super::TileLayer;
use super::art::Texture;
use super::planes::{CORRIDOR, FLAG_COMBINATIONS, INTERIOR, SHADOWED, SOLID};
use crate::theme::{Style, StyleContext, Theme};
use crate::{ArgumentError, Color, DrawError, FLOOR, Material, Result};

/// The style keys of cells in a map that has no materials.
const CELL_KEYS: [&str; 4] = [FLOOR, "corridor", "wall", "void"];

/// The tiles of one style key, in a form from which a tile id is computed without branches.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct TileEntry {
    /// The offset of the entry's variant table in [`TileTable::variant_tables`], in units of [`VARIANT_TABLE_LEN`].
    variant_table: u16,
    /// The bits of a random sample that select the variant. It is 0 if there is only one variant.
    sample_mask: u16,
    /// All ones if the tiles are autotiled, and otherwise 0.
    autotile_mask: u16,
    /// The id that is added to the value from the variant table.
    base_id: u16,
}

impl TileEntry {
    /// The entry whose tile id is always 0, which draws nothing.
    pub const EMPTY: Self = Self { variant_table: 0, sample_mask: 0, autotile_mask: 0, base_id: 0 };
}

/// The tile entries of one theme and one palette of materials.
pub(super) struct TileTable {
    pub theme: Theme,
    materials: Vec<Material>,
    /// Concatenated tables, each of which maps every random sample to the tile of a variant.
    variant_tables: Vec<u16>,
    /// The offset of each autotile shape from the first tile of its set.
    shape_offsets: [u16; 256],
    /// The entry of each style, or `None` for a style without `tiles`. It is empty if the atlas is generated.
    style_entries: Vec<Option<TileEntry>>,
    /// The contents of the generated atlas, in order. It is empty if the styles list their tiles.
    pub textures: Vec<(Texture, Color)>,
    texture_entries: HashMap<(Texture, Color), TileEntry>,
    /// The minimum number of tiles in the atlas.
    pub tile_count: usize,
}

impl TileTable {
    /// Returns the table for `theme` and `materials`. Each thread caches its last table, because a game requests
    /// the same one for every chunk, and building it takes much longer than tiling a chunk.
    pub fn get_or_build_table(theme: &Theme, materials: &[Material]) -> Result<Arc<Self>> {
        with_scratch(|cache: &mut Option<Arc<Self>>| match cache {
            Some(table) if table.theme == *theme && table.materials == materials => Ok(table.clone()),
            _ => Ok(cache.insert(Self::new(theme.clone(), materials)?.into()).clone()),
        })
    }

    fn new(theme: Theme, materials: &[Material]) -> Result<Self> {
        let tileset = theme.get_tileset();
        tileset.validate_styles(theme.get_styles())?;
        let has_explicit_tiles = theme
            .get_styles()
            .iter()
            .any(|style| style.tiles.as_ref().is_some_and(|tiles| !tiles.is_empty()));
        if !has_explicit_tiles && let Some(image) = &tileset.image {
            return Err(DrawError::UnusedAtlasImage { image: image.clone() }.into());
        }
        let shape_offsets = std::array::from_fn(|shape| match tileset.order.get(shape) {
            Some(&offset) if has_explicit_tiles => offset,
            _ => shape as u16,
        });
        let mut table = Self {
            theme,
            materials: materials.into(),
            variant_tables: vec![0; VARIANT_TABLE_LEN],
            shape_offsets,
            style_entries: Vec::new(),
            textures: Vec::new(),
            texture_entries: HashMap::new(),
            tile_count: 0,
        };
        if has_explicit_tiles {
            table.add_style_entries()?;
        } else {
            table.add_texture_entries()?;
        }
        Ok(table)
    }

    /// Adds an entry for each style, from the `tiles` that it lists.
    fn add_style_entries(&mut self) -> Result<()> {
        let find_max = |indices: &[u16]| usize::from(indices.iter().copied().max().unwrap_or(0));
        let max_shape_offset = find_max(&self.shape_offsets[..self.theme.get_tileset().set.get_tile_count()]);
        for Style { of: key, tiles, weights, .. } in self.theme.get_styles().to_vec() {
            let Some(tiles) = tiles.as_ref().filter(|tiles| !tiles.is_empty()) else {
                self.style_entries.push(tiles.map(|_| TileEntry::EMPTY));
                continue;
            };
            let is_autotiled =
                key == "wall" || self.materials.iter().any(|material| material.solid && material.name == key);
            let max_index = find_max(tiles) + if is_autotiled { max_shape_offset } else { 0 };
            self.tile_count = self.tile_count.max(max_index + 1);
            let weights = if weights.is_empty() { vec![1.0; tiles.len()] } else { weights };
            let entry = self.add_variant_table(tiles, &weights, is_autotiled)?;
            self.style_entries.push(Some(TileEntry { base_id: 1, ..entry }));
        }
        self.check_tile_count()
    }

    /// Adds an entry for each built-in texture in every colour that the theme can assign to it. The entries depend on
    /// neither the seed nor the window, so tile ids are the same for every map of a recipe.
    fn add_texture_entries(&mut self) -> Result<()> {
        let styles = self.theme.get_styles().to_vec();
        let materials = self.materials.clone();
        let mut targets: Vec<(&str, Texture, Option<Color>)> = materials
            .iter()
            .map(|material| (&*material.name, Texture::from_material(material), Some(material.color)))
            .collect();
        let style_keys = styles
            .iter()
            .map(|style| &*style.of)
            .filter(|&key| key != "*" && materials.iter().all(|material| material.name != key));
        for key in CELL_KEYS.into_iter().chain(style_keys) {
            if materials.is_empty() || !CELL_KEYS.contains(&key) {
                targets.push((key, Texture::from_style_key(key), None));
            }
        }
        targets.push(("door", Texture::from_style_key("door_side"), None));
        let mut entry_by_texture = HashMap::new();
        for (key, texture, material_color) in targets {
            let style_colors =
                styles.iter().filter(|style| style.matches_key(key)).filter_map(|style| style.color);
            for color in material_color.into_iter().chain(style_colors) {
                if self.texture_entries.contains_key(&(texture, color)) {
                    continue;
                }
                let weights = texture.get_variant_weights();
                let shape_count = texture.count_shapes(self.theme.get_tileset().set);
                let entry = match entry_by_texture.get(&texture) {
                    Some(&entry) => entry,
                    None => self.add_variant_table(
                        &[0, 1, 2, 3].map(|variant| variant * shape_count as u16),
                        weights,
                        texture.is_autotiled(),
                    )?,
                };
                entry_by_texture.insert(texture, entry);
                let base_id = self.tile_count + 1;
                self.tile_count += weights.len() * shape_count;
                self.check_tile_count()?;
                self.texture_entries.insert((texture, color), TileEntry { base_id: base_id as u16, ..entry });
                self.textures.push((texture, color));
            }
        }
        Ok(())
    }

    /// Returns an error if the highest tile id does not fit in a `u16`.
    fn check_tile_count(&self) -> Result<()> {
        if self.tile_count > usize::from(u16::MAX) {
            return Err(DrawError::TooManyTiles { tile_count: self.tile_count }.into());
        }
        Ok(())
    }

    /// Appends a table that samples `tiles` in proportion to `weights`. Returns its entry, with a `base_id` of 0.
    fn add_variant_table(&mut self, tiles: &[u16], weights: &[f64], is_autotiled: bool) -> Result<TileEntry> {
        let table_index = self.variant_tables.len() / VARIANT_TABLE_LEN;
        ArgumentError::check_limit("the number of styles with `tiles`", table_index as u64, u16::MAX.into())?;
        let variants = build_variant_table(weights).map_err(|_| {
            ArgumentError::new_invalid_value(
                "weights",
                format_args!("{weights:?}"),
                format_args!("finite, non-negative numbers, of which 1 to {VARIANT_TABLE_LEN} are above 0"),
            )
        })?;
        self.variant_tables.extend(variants.map(|variant| tiles[variant]));
        Ok(TileEntry {
            variant_table: table_index as u16,
            sample_mask: if weights.len() > 1 { VARIANT_TABLE_LEN as u16 - 1 } else { 0 },
            autotile_mask: if is_autotiled { u16::MAX } else { 0 },
            base_id: 0,
        })
    }

    /// Returns whether `style` can affect a tile id.
    pub fn depends_on_style(&self, style: &Style) -> bool {
        self.is_generated() && style.color.is_some() || style.tiles.is_some()
    }

    /// Returns whether the atlas is generated from built-in textures.
    fn is_generated(&self) -> bool {
        self.style_entries.is_empty()
    }

    /// Returns whether a style hides `key` in a generated atlas, where the only possible `tiles` value is `[]`.
    fn is_hidden(&self, key: &str, context: StyleContext<'_>) -> bool {
        self.is_generated()
            && self
                .theme
                .get_styles()
                .iter()
                .any(|style| style.tiles.is_some() && style.applies_to(key, context))
    }

    /// Returns the tile id of `entry` for a random `sample` and an autotile `mask`.
    #[inline(always)]
    pub fn compute_tile_id(&self, entry: TileEntry, sample: u16, mask: u8) -> u16 {
        let variant_offset = self.variant_tables
            [usize::from(entry.variant_table) * VARIANT_TABLE_LEN + usize::from(sample & entry.sample_mask)];
        entry
            .base_id
            .wrapping_add(variant_offset)
            .wrapping_add(self.shape_offsets[usize::from(mask)] & entry.autotile_mask)
    }

    /// Writes the tile ids of a run of cells to `ids`. `entries` is a result of [`Self::build_cell_entries`].
    pub fn write_tile_ids(
        &self,
        entries: &[TileEntry],
        [flags, materials, masks]: [&[u8]; 3],
        samples: &[u16],
        ids: &mut [u16],
    ) {
        // The index is clamped, because a corrupt world file can contain a material index beyond its palette.
        let get_entry = |flags: u8, material: u8| {
            entries[(usize::from(material) * FLAG_COMBINATIONS + usize::from(flags)).min(entries.len() - 1)]
        };
        let len = ids.len();
        let (flags, materials, masks, samples) =
            (&flags[..len], &materials[..len], &masks[..len], &samples[..len]);
        let (chunks, remainder) = ids.as_chunks_mut::<8>();
        for (start, ids) in (0..).step_by(8).zip(chunks) {
            let [flags, materials, masks] =
                [flags, materials, masks].map(|row| row[start..start + 8].as_chunks::<8>().0[0]);
            let first_entry = get_entry(flags[0], materials[0]);
            // The last two branches are fast paths: most chunks of 8 cells are uniform, and many have one variant.
            if [flags, materials, masks].iter().any(|chunk| *chunk != [chunk[0]; 8]) {
                *ids = std::array::from_fn(|cell| {
                    self.compute_tile_id(
                        get_entry(flags[cell], materials[cell]),
                        samples[start + cell],
                        masks[cell],
                    )
                });
            } else if first_entry.sample_mask == 0 {
                *ids = [self.compute_tile_id(first_entry, 0, masks[0]); 8];
            } else {
                *ids = std::array::from_fn(|cell| {
                    self.compute_tile_id(first_entry, samples[start + cell], masks[0])
                });
            }
        }
        for (index, id) in (len - remainder.len()..).zip(remainder) {
            *id =
                self.compute_tile_id(get_entry(flags[index], materials[index]), samples[index], masks[index]);
        }
    }

    /// Returns the entry of the first of `keys` for which a style lists `tiles`. Later styles take precedence.
    fn find_style_entry(&self, keys: &[&str], context: StyleContext<'_>) -> TileEntry {
        let find_for_key = |key: &&str| {
            let mut styles = self.theme.get_styles().iter().zip(&self.style_entries).rev();
            styles.find_map(|(style, entry)| entry.filter(|_| style.applies_to(key, context)))
        };
        keys.iter().find_map(find_for_key).unwrap_or(TileEntry::EMPTY)
    }

    /// Returns the entry of the first of `keys` that has one, or [`TileEntry::EMPTY`].
    pub fn find_entry(&self, keys: [&str; 3], context: StyleContext<'_>) -> TileEntry {
        if !self.is_generated() {
            return self.find_style_entry(&keys, context);
        }
        let find_texture_entry = |key: &str| {
            let style_key = if key == "door_side" { "door" } else { key };
            if self.is_hidden(style_key, context) {
                return Some(TileEntry::EMPTY);
            }
            let color = self.theme.resolve_color(style_key, context)?;
            self.texture_entries.get(&(Texture::from_style_key(key), color)).copied()
        };
        keys.into_iter().find_map(find_texture_entry).unwrap_or(TileEntry::EMPTY)
    }

    fn find_material_entry(&self, material: &Material, context: StyleContext<'_>) -> TileEntry {
        if self.is_hidden(&material.name, context) {
            return TileEntry::EMPTY;
        }
        if !self.is_generated() {
            return self
                .find_style_entry(&[&material.name, if material.solid { "wall" } else { FLOOR }], context);
        }
        let color = self.theme.resolve_color(&material.name, context).unwrap_or(material.color);
        self.texture_entries
            .get(&(Texture::from_material(material), color))
            .copied()
            .unwrap_or(TileEntry::EMPTY)
    }

    /// Returns the entries for the cells of `layer`, indexed by `material * FLAG_COMBINATIONS + flags`.
    pub fn build_cell_entries(&self, layer: TileLayer, context: StyleContext<'_>) -> Vec<TileEntry> {
        let find_entry = |key, fallback_key| self.find_entry([key, fallback_key, fallback_key], context);
        let expand_by_flags =
            |ground: TileEntry, corridor: TileEntry, wall: TileEntry, interior: TileEntry| {
                let effects = (layer == TileLayer::Effect)
                    .then(|| [find_entry("haze", "haze"), find_entry("shadow", "haze")]);
                (0..FLAG_COMBINATIONS).map(move |flags| match (effects, layer) {
                    (Some(effects), _) if flags & SOLID == 0 => effects[usize::from(flags & SHADOWED != 0)],
                    (_, TileLayer::Ground) if flags & (INTERIOR | CORRIDOR) == 0 => ground,
                    (_, TileLayer::Ground) if flags & (INTERIOR | CORRIDOR) == CORRIDOR => corridor,
                    (_, TileLayer::Wall) if flags & (SOLID | INTERIOR) == SOLID => wall,
                    (_, TileLayer::Wall) if flags & INTERIOR != 0 && !self.theme.get_tileset().rim_only => {
                        interior
                    }
                    _ => TileEntry::EMPTY,
                })
            };
        if self.materials.is_empty() {
            return expand_by_flags(
                find_entry(FLOOR, FLOOR),
                find_entry("corridor", FLOOR),
                find_entry("wall", "wall"),
                find_entry("void", "wall"),
            )
            .collect();
        }
        // The ground under a wall or an obstacle requires a non-solid material, and a wall outside the map's bounds
        // requires a solid one. The material of such a cell has the opposite `solid` value, so the first material with
        // the required value is used.
        let [default_ground, default_wall] = [false, true].map(|is_solid| {
            match self.materials.iter().find(|material| material.solid == is_solid) {
                Some(material) => self.find_material_entry(material, context),
                None => TileEntry::EMPTY,
            }
        });
        let expand_material = |material: &Material| {
            let entry = self.find_material_entry(material, context);
            if material.solid {
                expand_by_flags(default_ground, default_ground, entry, entry)
            } else {
                expand_by_flags(entry, entry, default_wall, default_wall)
            }
        };
        self.materials.iter().flat_map(expand_material).collect()
    }
}
