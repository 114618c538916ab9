//! Builds a map from layers in memory.

use delvegen_core::grid::complete_palette;

use super::MemoryAssets;
use super::memory_assets::MemoryAsset;
use crate::assets::classifier::CellClassifier;
use crate::assets::{Asset, AssetKind, NumberArray, validate_asset};
use crate::steps::Load;
use crate::{ArgumentError, Error, FLOOR, Generator, LayerKind, Map, Material, Recipe, Result, Seed, Size};

/// Builds a [`Map`] from layers that the caller supplies. The map can be tiled and exported like a generated map.
///
/// ```
/// use delvegen::{IndexGrid, MapBuilder, Recipe};
///
/// let style: Recipe = "material = [{ name = 'rock' }, { name = 'grass', solid = false }]".parse()?;
/// let map = MapBuilder::new(&style).with_layer("material", IndexGrid::new(3, 1, vec![0, 1, 1])?).build_map(1)?;
/// assert_eq!(map.floor()?.count(), 2);
/// # Ok::<(), delvegen::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct MapBuilder {
    recipe: Recipe,
    layers: Vec<(String, MemoryAsset)>,
}

impl Default for MapBuilder {
    /// Creates a builder with the default theme and no materials.
    fn default() -> Self {
        Self { recipe: Recipe::new(Size::ENDLESS), layers: Vec::new() }
    }
}

impl MapBuilder {
    /// Creates a builder with the materials, theme, styles and tileset of `style`. Its steps are ignored.
    pub fn new(style: &Recipe) -> Self {
        Self { recipe: style.copy_appearance(), layers: Vec::new() }
    }

    /// Returns the builder with a layer added. All layers must have the same size.
    #[must_use]
    pub fn with_layer(mut self, name: &str, layer: impl Into<Asset>) -> Self {
        self.layers.push((name.into(), MemoryAsset::Layer(layer.into())));
        self
    }

    /// Returns the builder with `array` added as a layer: booleans are a plane, floats are a field, and integers are
    /// indices into the materials. The layer `floor` is always a plane, with 0 for wall and one other value for floor.
    #[must_use]
    pub fn with_array(mut self, name: &str, array: NumberArray) -> Self {
        self.layers.push((name.into(), MemoryAsset::Array(array)));
        self
    }

    /// Builds the map, with its top-left cell at the origin. `seed` selects the variant of each tile. If there are
    /// materials but no plane `floor`, the floor is the cells whose material is not solid.
    ///
    /// # Errors
    ///
    /// Returns an error if there is no layer, if two layers have the same name or different sizes, if a value is not
    /// finite or not the index of a material, or if a material is solid on floor or not solid on wall.
    pub fn build_map(self, seed: impl Into<Seed>) -> Result<Map> {
        let mut recipe = self.recipe;
        let mut layers = Vec::new();
        for (name, layer) in self.layers {
            let layer = decode_layer(&name, layer, &recipe.materials)?;
            layers.push((name, layer));
        }
        validate_layers(&layers)?;
        recipe.keep = layers.iter().map(|(name, _)| name.clone()).collect();
        let has_materials = layers.iter().any(|(_, layer)| matches!(layer, Asset::Materials(_)));
        if has_materials && !recipe.keep.iter().any(|name| name == FLOOR) {
            recipe.keep.push(FLOOR.into());
        }
        // The floor is loaded first, because a material layer sets the floor only if no floor layer exists.
        layers.sort_by_key(|(name, _)| name != FLOOR);
        let mut assets = MemoryAssets::new();
        for (index, (name, layer)) in layers.iter().enumerate() {
            let step = Load {
                path: name.into(),
                layer_kind: layer.get_kind(),
                into: name.clone(),
                ..Load::default()
            };
            recipe = recipe.with_named_step(&format!("layer {index}"), step);
            assets = assets.with_asset(name, layer.clone());
        }
        let input_files = recipe.files.source_files.clone();
        let mut map = Generator::new(&recipe.pack_assets(assets)?)?.generate(seed)?;
        for (name, layer) in &layers {
            check_materials_match_floor(&map, name, layer)?;
        }
        // The map covers its entire world, so it requires no generator for a margin. The layer names are not file
        // paths, so they are removed from the inputs.
        map.margin_source = None;
        map.layer_table.inputs = input_files;
        Ok(map)
    }
}

/// Returns `layer` as an asset whose values are valid for a recipe with `materials`.
fn decode_layer(name: &str, layer: MemoryAsset, materials: &[Material]) -> Result<Asset> {
    let create_error = |message| Error::InvalidLayer { name: name.into(), message };
    let asset = match layer {
        MemoryAsset::Layer(asset) => asset,
        MemoryAsset::Array(array) => {
            let kind = if name == FLOOR { AssetKind::Plane } else { array.infer_kind() };
            let classifier = CellClassifier { kind, floor_values: &[], materials };
            array.decode_layer(name.as_ref(), classifier).map_err(|error| match error {
                Error::AmbiguousMap { values, .. } => create_error(format!(
                    "the array contains {values}: expected 0 for wall and one other value for floor"
                )),
                Error::Format { message, .. } => create_error(message),
                error => error,
            })?
        }
    };
    validate_asset(&asset, asset.get_kind(), complete_palette(materials).len()).map_err(create_error)?;
    Ok(asset)
}

fn validate_layers(layers: &[(String, Asset)]) -> Result<(), ArgumentError> {
    let Some((first_name, first)) = layers.first() else {
        return Err(ArgumentError::new_invalid_value("layers", "[]", "at least one layer"));
    };
    let format_size =
        |layer: &Asset| format!("{}x{} cells", layer.get_rect().width(), layer.get_rect().height());
    for (index, (name, layer)) in layers.iter().enumerate() {
        if name.is_empty() || layers[..index].iter().any(|(earlier_name, _)| earlier_name == name) {
            let expected = "a non-empty name that no other layer has";
            return Err(ArgumentError::new_invalid_value("name", format!("{name:?}"), expected));
        }
        if layer.get_rect() != first.get_rect() {
            let expected = format!("{}, like `{first_name}`", format_size(first));
            return Err(ArgumentError::new_invalid_value(name, format_size(layer), expected));
        }
        if name == FLOOR && !matches!(layer, Asset::Plane(_)) {
            let kind = LayerKind::from(layer.get_kind());
            return Err(ArgumentError::new_invalid_value(name, format!("a {kind}"), "a plane"));
        }
    }
    Ok(())
}

/// Returns an error if a material of `layer` is solid on a floor cell or not solid on a wall cell. Generation replaces
/// such a material, which would silently modify the caller's layer.
fn check_materials_match_floor(map: &Map, name: &str, layer: &Asset) -> Result<()> {
    let Asset::Materials(grid) = layer else { return Ok(()) };
    let materials = map.materials(name)?;
    let mut expected_rows = (0..).zip(grid.as_slice().chunks(grid.get_rect().width() as usize));
    materials.try_for_each_row(|row| {
        let Some((y, expected_row)) = expected_rows.next().filter(|&(_, expected_row)| expected_row != row)
        else {
            return Ok(());
        };
        let x = row.iter().zip(expected_row).take_while(|(actual, expected)| actual == expected).count();
        let material = &materials.get_palette()[usize::from(expected_row[x])];
        let expected = if material.solid {
            "a material that is not solid, since that cell is floor"
        } else {
            "a solid material, since that cell is wall"
        };
        Err(ArgumentError::new_invalid_value(
            name,
            format!("{:?} at x = {x}, y = {y}", material.name),
            expected,
        )
        .into())
    })
}
