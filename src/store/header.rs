//! The header of a world file: fixed fields, the layer table and the recipe, padded to a multiple of the page size.

use std::io::Read;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use bytemuck::{Pod, Zeroable, bytes_of, pod_read_unaligned};
use delvegen_core::grid::{
    LayerDescriptor, LayerKind, Material, PaletteKind, complete_palette, count_material_planes,
    create_numbered_palette,
};

use super::layout::{FileLayout, PAGE_BYTES};
use super::{LEVEL_COMMENT, NO_FEATURES_COMMENT, Shard};
use crate::map::LayerTable;
use crate::recipe::Environment;
use crate::theme::{Style, Theme, Tileset, build_class_palette};
use crate::{Error, Recipe, Rect, Seed, Size, limits};

const MAGIC: [u8; 8] = *b"\x89DLV\r\n\x1a\n";
const FORMAT_VERSION: u32 = 1;
pub(super) const STATE_OFFSET: u64 = std::mem::offset_of!(FixedHeader, state) as u64;
/// The byte range that identifies a bake. It includes the checksum of the rest of the header.
pub(super) const IDENTITY_RANGE: Range<u64> = 0..size_of::<FixedHeader>() as u64;
pub(super) const STATE_DONE: [u8; 4] = *b"DONE";
const STATE_BUSY: [u8; 4] = *b"BUSY";
/// The header checksum covers the bytes from this offset to the end of the header.
const CHECKSUM_START_OFFSET: usize = std::mem::offset_of!(FixedHeader, x);
/// The layer kinds, indexed by [`LayerEntry::kind`].
const LAYER_KINDS: [(LayerKind, PaletteKind); 6] = [
    (LayerKind::Plane, PaletteKind::Recipe),
    (LayerKind::Field, PaletteKind::Recipe),
    (LayerKind::Materials, PaletteKind::Recipe),
    (LayerKind::Materials, PaletteKind::Classes),
    (LayerKind::Materials, PaletteKind::Numbers),
    (LayerKind::Materials, PaletteKind::Masks),
];
const MAX_HEADER_BYTES: u64 = 4 * limits::MAX_RECIPE_BYTES;

/// The fixed-size start of the header, exactly as it is stored.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct FixedHeader {
    magic: [u8; 8],
    format_version: u32,
    state: [u8; 4],
    header_bytes: u32,
    checksum: u32,
    x: i64,
    y: i64,
    width: u64,
    height: u64,
    seed: u64,
    world_width: u64,
    world_height: u64,
    tile_width: u32,
    tile_height: u32,
    input_hash: u32,
    layer_count: u32,
    recipe_bytes: u32,
    has_features: u32,
    generator_version: [u8; 16],
    shard_index: u32,
    shard_count: u32,
}

/// One entry of the layer table, exactly as it is stored.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct LayerEntry {
    name: [u8; 32],
    kind: u32,
    bits_per_cell: u32,
}

/// The keys of the stored recipe that define the palette and the theme.
#[derive(serde::Deserialize)]
struct AppearanceSettings {
    #[serde(default)]
    material: Vec<Material>,
    theme: Option<String>,
    #[serde(default)]
    style: Vec<Style>,
    #[serde(default)]
    tileset: Tileset,
    #[serde(default)]
    storey: u32,
}

/// The decoded header of a world file.
#[derive(Clone, Debug)]
pub(super) struct Header {
    /// The rectangle of cells that was baked.
    pub rect: Rect,
    pub world_size: Size,
    pub seed: Seed,
    /// The width and height of a tile, in cells.
    pub tile_size: (u64, u64),
    /// A hash of the map files that the recipe loaded.
    pub input_hash: u32,
    pub has_features: bool,
    /// The version of delvegen that wrote the file.
    pub generator_version: String,
    pub shard: Option<Shard>,
    pub layer_table: LayerTable,
    pub recipe_text: String,
}

/// A property that must be equal in two files for them to belong to the same bake.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum BakeProperty {
    Seed,
    Extent,
    Recipe,
    InputHash,
    /// The tile size and the layer table. For one recipe and extent, they differ only between versions of delvegen.
    Layout,
    Shard,
}

impl BakeProperty {
    /// Returns the noun phrase that follows "a different" in error messages.
    pub fn get_description(self) -> &'static str {
        match self {
            Self::Seed => "seed",
            Self::Extent => "size or window",
            Self::Recipe => "recipe",
            Self::InputHash => "input map",
            Self::Layout => "version of delvegen",
            Self::Shard => "shard index or count",
        }
    }
}

/// An error from reading a header.
pub(super) enum HeaderError {
    Io(std::io::Error),
    UnsupportedFormat(String),
    Corrupt(String),
}

impl HeaderError {
    /// Converts this error to an [`Error`] that names the file at `path`.
    pub fn into_error(self, path: &Path) -> Error {
        match self {
            Self::Io(error) => Error::from_io_error(path)(error),
            Self::UnsupportedFormat(message) => Error::Format { path: path.into(), message },
            Self::Corrupt(message) => Error::Corrupt { path: path.into(), message },
        }
    }
}

/// Returns the bytes of `text`, truncated or padded with zeros to `N` bytes.
fn encode_padded_string<const N: usize>(text: &str) -> [u8; N] {
    std::array::from_fn(|index| text.as_bytes().get(index).copied().unwrap_or(0))
}

fn decode_padded_string(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).trim_end_matches('\0').into()
}

impl Header {
    /// Returns the length of the encoded header in bytes, including its padding.
    fn compute_encoded_length(&self) -> u64 {
        let length = size_of::<FixedHeader>()
            + self.layer_table.layers.len() * size_of::<LayerEntry>()
            + self.recipe_text.len();
        (length as u64).next_multiple_of(PAGE_BYTES)
    }

    pub fn compute_layout(&self) -> FileLayout {
        FileLayout::new(
            self.rect,
            self.tile_size,
            self.compute_encoded_length(),
            self.layer_table.iter_slots(),
            self.has_features,
            self.shard,
        )
    }

    /// Parses the stored recipe, and sets its `keep` list to the stored layers.
    pub fn parse_recipe(&self, environment: &Environment) -> crate::Result<Recipe> {
        let mut recipe = environment.parse_stored_recipe(&self.recipe_text)?;
        recipe.levels.applied =
            self.recipe_text.lines().next().and_then(|line| line.strip_prefix(LEVEL_COMMENT)?.parse().ok());
        recipe.keep = self.layer_table.iter_layer_kinds().map(|(name, _)| name.into()).collect();
        recipe.features = self.has_features && !self.recipe_text.contains(NO_FEATURES_COMMENT);
        Ok(recipe)
    }

    /// Returns the first property in which `other` differs, or `None` if both headers belong to the same bake.
    ///
    /// `generator_version` is not compared, because the stored recipe records its revision.
    pub fn find_mismatch(&self, other: &Self) -> Option<BakeProperty> {
        if self.seed != other.seed {
            Some(BakeProperty::Seed)
        } else if self.rect != other.rect || self.world_size != other.world_size {
            Some(BakeProperty::Extent)
        } else if self.recipe_text != other.recipe_text || self.has_features != other.has_features {
            Some(BakeProperty::Recipe)
        } else if self.input_hash != other.input_hash {
            Some(BakeProperty::InputHash)
        } else if self.tile_size != other.tile_size
            || !self.layer_table.iter_layer_kinds().eq(other.layer_table.iter_layer_kinds())
            || self.layer_table.iter_slots().count() != other.layer_table.iter_slots().count()
        {
            Some(BakeProperty::Layout)
        } else if self.shard != other.shard {
            Some(BakeProperty::Shard)
        } else {
            None
        }
    }

    /// Encodes the header with the state `BUSY`, which marks an unfinished bake.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut fixed = FixedHeader {
            magic: MAGIC,
            format_version: FORMAT_VERSION,
            state: STATE_BUSY,
            header_bytes: self.compute_encoded_length() as u32,
            checksum: 0,
            x: self.rect.x0,
            y: self.rect.y0,
            width: self.rect.width(),
            height: self.rect.height(),
            seed: self.seed.0,
            world_width: self.world_size.width.unwrap_or(0),
            world_height: self.world_size.height.unwrap_or(0),
            tile_width: self.tile_size.0 as u32,
            tile_height: self.tile_size.1 as u32,
            input_hash: self.input_hash,
            layer_count: self.layer_table.layers.len() as u32,
            recipe_bytes: self.recipe_text.len() as u32,
            has_features: self.has_features.into(),
            generator_version: encode_padded_string(&self.generator_version),
            shard_index: self.shard.map_or(0, |shard| shard.index),
            shard_count: self.shard.map_or(0, |shard| shard.count),
        };
        let mut bytes = bytes_of(&fixed).to_vec();
        for layer in self.layer_table.layers.iter() {
            let kind =
                LAYER_KINDS.iter().take_while(|&&kind| kind != (layer.kind, layer.palette_kind)).count()
                    as u32;
            bytes.extend(bytes_of(&LayerEntry {
                name: encode_padded_string(&layer.name),
                kind,
                bits_per_cell: layer.get_bits_per_cell() as u32,
            }));
        }
        bytes.extend(self.recipe_text.as_bytes());
        bytes.resize(self.compute_encoded_length() as usize, 0);
        fixed.checksum = crc32fast::hash(&bytes[CHECKSUM_START_OFFSET..]);
        bytes[..size_of::<FixedHeader>()].copy_from_slice(bytes_of(&fixed));
        bytes
    }

    /// Reads and validates a header. Also returns whether its bake finished.
    pub fn from_reader(mut reader: impl Read) -> Result<(Self, bool), HeaderError> {
        let mut bytes = Vec::new();
        reader
            .by_ref()
            .take(size_of::<FixedHeader>() as u64)
            .read_to_end(&mut bytes)
            .map_err(HeaderError::Io)?;
        let create_truncation_error = |length: usize| {
            HeaderError::Corrupt(format!("the file is truncated at byte {length}, inside the header"))
        };
        if bytes.iter().zip(MAGIC).any(|(&byte, expected)| byte != expected) {
            return Err(HeaderError::UnsupportedFormat(
                "not a world file: the first 8 bytes do not match the .dlv signature".into(),
            ));
        }
        if bytes.len() < size_of::<FixedHeader>() {
            return Err(create_truncation_error(bytes.len()));
        }
        let fixed: FixedHeader = pod_read_unaligned(&bytes);
        if fixed.format_version != FORMAT_VERSION {
            return Err(HeaderError::UnsupportedFormat(format!(
                "world file format version {} is not supported: expected version {FORMAT_VERSION}",
                fixed.format_version
            )));
        }
        let header_length = u64::from(fixed.header_bytes);
        if !(PAGE_BYTES..=MAX_HEADER_BYTES).contains(&header_length) {
            return Err(HeaderError::Corrupt(format!(
                "the header length is {header_length} bytes: expected {PAGE_BYTES} to {MAX_HEADER_BYTES}"
            )));
        }
        if ![STATE_DONE, STATE_BUSY].contains(&fixed.state) {
            return Err(HeaderError::Corrupt(format!(
                "the header state is `{}`: expected `DONE` or `BUSY`",
                fixed.state.escape_ascii()
            )));
        }
        reader.take(header_length - bytes.len() as u64).read_to_end(&mut bytes).map_err(HeaderError::Io)?;
        if (bytes.len() as u64) < header_length {
            return Err(create_truncation_error(bytes.len()));
        }
        let checksum = crc32fast::hash(&bytes[CHECKSUM_START_OFFSET..]);
        if checksum != fixed.checksum {
            return Err(HeaderError::Corrupt(format!(
                "the header checksum is {checksum:08x}: expected {:08x}",
                fixed.checksum
            )));
        }
        let header = Self::decode_fields(&fixed, &bytes[size_of::<FixedHeader>()..])
            .filter(|header| header.compute_encoded_length() == header_length);
        if let Some(header) = header {
            return Ok((header, fixed.state == STATE_DONE));
        }
        let file_version = decode_padded_string(&fixed.generator_version);
        let current_version = env!("CARGO_PKG_VERSION");
        if file_version == current_version {
            Err(HeaderError::Corrupt("the header contains an invalid extent, layer table or recipe".into()))
        } else {
            Err(HeaderError::UnsupportedFormat(format!(
                "the file was baked by delvegen {file_version}, and its header contains values that delvegen \
                 {current_version} does not support"
            )))
        }
    }

    /// Decodes `fixed` and the layer table and recipe in `remainder`. Returns `None` if any value is invalid.
    fn decode_fields(fixed: &FixedHeader, remainder: &[u8]) -> Option<Self> {
        let (layer_entries, remainder) =
            remainder.split_at_checked((fixed.layer_count as usize).checked_mul(size_of::<LayerEntry>())?)?;
        let recipe_text = String::from_utf8(remainder.get(..fixed.recipe_bytes as usize)?.to_vec()).ok()?;
        // Only the materials and the theme are parsed, so that the file remains readable if the step definitions
        // change.
        let appearance: AppearanceSettings = toml::from_str(&recipe_text).ok()?;
        let theme_name = appearance.theme.as_deref().unwrap_or(Theme::DEFAULT);
        let theme = Theme::new(theme_name, &appearance.style, appearance.storey)
            .ok()?
            .with_tileset(appearance.tileset, "");
        let recipe_palette = complete_palette(&appearance.material);
        let mut slot_count = 0;
        let decode_layer = |entry: &[u8]| {
            let entry: LayerEntry = pod_read_unaligned(entry);
            let (kind, palette_kind) = *LAYER_KINDS.get(entry.kind as usize)?;
            let palette: Arc<[Material]> = match (kind, palette_kind) {
                (_, PaletteKind::Classes) => build_class_palette(&theme).into(),
                (_, PaletteKind::Numbers | PaletteKind::Masks) => {
                    create_numbered_palette(entry.bits_per_cell.min(8) as usize).into()
                }
                (LayerKind::Materials, _) => recipe_palette[..].into(),
                _ => Arc::default(),
            };
            let first_slot = slot_count;
            slot_count += count_material_planes(palette.len());
            let layer = LayerDescriptor {
                name: decode_padded_string(&entry.name),
                kind,
                indices: first_slot..slot_count,
                palette,
                palette_kind,
            };
            (layer.get_bits_per_cell() == u64::from(entry.bits_per_cell)).then_some(layer)
        };
        let layers =
            layer_entries.chunks(size_of::<LayerEntry>()).map(decode_layer).collect::<Option<_>>()?;
        if recipe_palette.len() > 256 {
            return None;
        }
        // An endless axis is stored as 0.
        let decode_extent = |cell_count: u64| (cell_count != 0).then_some(cell_count);
        let world_size =
            Size { width: decode_extent(fixed.world_width), height: decode_extent(fixed.world_height) };
        let shard = match fixed.shard_count {
            0 => None,
            shard_count => Some(Shard::new(fixed.shard_index, shard_count).ok()?),
        };
        let header = Self {
            rect: Rect::new(fixed.x, fixed.y, fixed.width, fixed.height),
            world_size: world_size.validate_sides().ok()?,
            seed: Seed(fixed.seed),
            tile_size: (fixed.tile_width.into(), fixed.tile_height.into()),
            input_hash: fixed.input_hash,
            has_features: fixed.has_features == 1,
            generator_version: decode_padded_string(&fixed.generator_version),
            shard,
            layer_table: LayerTable { layers, theme: Some(theme.into()), ..LayerTable::default() },
            recipe_text,
        };
        let (tile_width, tile_height) = header.tile_size;
        let valid_sides = 1..=4096;
        let is_valid = valid_sides.contains(&tile_width)
            && valid_sides.contains(&tile_height)
            && tile_width.is_multiple_of(64)
            && fixed.has_features <= 1
            && fixed.layer_count > 0
            && header.rect.check_window().is_ok();
        is_valid.then_some(header)
    }
}
