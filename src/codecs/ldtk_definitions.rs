//! Builds the parts of an LDtk project whose size is independent of the map: the settings, and the definitions of
//! layers, entities and fields.

use std::collections::HashSet;

use serde_json::{Value as Json, json};
use uuid::Uuid;

use super::objects::{FieldValue, MapObjects, ObjectGroup};
use crate::Color;
use crate::tiles::{Atlas, TileLayer, Tiler};

// Every definition in a project has a unique integer id (uid). The layers that every project has use the uids
// between `TILESET_UID` and `FIRST_FREE_UID`.
const LEVEL_UID: usize = 0;
const TILESET_UID: usize = 1;
pub(super) const FIRST_FREE_UID: usize = 10;

/// Converts `name` to a valid LDtk identifier that is not in `used_identifiers`, and adds it to that set. A valid
/// identifier starts with an uppercase letter and contains only ASCII letters, digits and `_`.
pub(super) fn allocate_identifier(name: &str, used_identifiers: &mut HashSet<String>) -> String {
    let mut base: String = name
        .chars()
        .map(|character| if character.is_ascii_alphanumeric() { character } else { '_' })
        .collect();
    if !base.starts_with(|character: char| character.is_ascii_alphabetic()) {
        base.insert_str(0, "Entity_");
    }
    base[..1].make_ascii_uppercase();
    let mut identifier = base.clone();
    let mut suffix = 2;
    while !used_identifiers.insert(identifier.clone()) {
        identifier = format!("{base}_{suffix}");
        suffix += 1;
    }
    identifier
}

/// Returns the object `first` extended with the members of `second`. Large objects are built in parts, because a
/// single `json!` invocation would exceed the compiler's macro recursion limit.
fn merge_objects(mut first: Json, second: Json) -> Json {
    if let (Some(first), Json::Object(second)) = (first.as_object_mut(), second) {
        first.extend(second);
    }
    first
}

/// Adds each of `keys` to `object` with the value null. The schema marks nullable keys as optional, but importers
/// such as LDtkLoader fail if one is absent.
fn add_null_keys(object: Json, keys: &[&str]) -> Json {
    merge_objects(object, keys.iter().map(|&key| (key, Json::Null)).collect())
}

pub(super) fn build_project_attributes(
    tile_size: u32,
    background: Option<Color>,
    next_uid: usize,
    [project_iid, world_iid]: [Uuid; 2],
) -> Json {
    let header = json!({
        "fileType": "LDtk Project JSON", "app": "LDtk", "doc": "https://ldtk.io/json", "schema": "https://ldtk.io/files/JSON_SCHEMA.json",
        "appVersion": "1.5.3",
    });
    let world_settings = json!({
        "__header__": header, "iid": project_iid, "jsonVersion": "1.5.3", "appBuildId": 0, "nextUid": next_uid, "identifierStyle": "Free",
        "toc": [], "worlds": [], "dummyWorldIid": world_iid, "worldLayout": "Free", "worldGridWidth": 256, "worldGridHeight": 256,
        "defaultLevelWidth": 256, "defaultLevelHeight": 256, "defaultPivotX": 0, "defaultPivotY": 0, "defaultGridSize": tile_size,
        "defaultEntityWidth": tile_size, "defaultEntityHeight": tile_size, "bgColor": "#40465b", "defaultLevelBgColor": background,
    });
    let save_settings = json!({
        "minifyJson": true, "externalLevels": false, "exportTiled": false, "simplifiedExport": false, "imageExportMode": "None",
        "exportLevelBg": true, "backupOnSave": false, "backupLimit": 10, "levelNamePattern": "Level_%idx", "customCommands": [], "flags": [],
    });
    add_null_keys(
        merge_objects(world_settings, save_settings),
        &["backupRelPath", "exportPng", "pngFilePattern", "tutorialDesc"],
    )
}

pub(super) fn build_level_attributes(
    [width, height]: [u32; 2],
    background: Option<Color>,
    iid: Uuid,
) -> Json {
    json!({
        "identifier": "Level_0", "iid": iid, "uid": LEVEL_UID, "worldX": 0, "worldY": 0, "worldDepth": 0, "pxWid": width, "pxHei": height,
        "__bgColor": background, "bgColor": null, "useAutoIdentifier": true, "bgRelPath": null, "bgPos": null, "bgPivotX": 0.5,
        "bgPivotY": 0.5, "__smartColor": "#adadb5", "__bgPos": null, "externalRelPath": null, "__neighbours": [],
    })
}

/// Returns the column and row counts of `atlas` for LDtk, which, unlike Tiled, includes a partial column or row.
pub(super) fn compute_tileset_grid_size(atlas: &Atlas) -> [u32; 2] {
    [atlas.width, atlas.height]
        .map(|side| side.saturating_sub(2 * atlas.margin).div_ceil(atlas.tile_size + atlas.spacing))
}

pub(super) fn build_tileset_definition(atlas: &Atlas, image_path: &str) -> Json {
    let [columns, rows] = compute_tileset_grid_size(atlas);
    json!({
        "__cWid": columns, "__cHei": rows, "identifier": "Tiles", "uid": TILESET_UID, "relPath": image_path, "embedAtlas": null,
        "pxWid": atlas.width, "pxHei": atlas.height, "tileGridSize": atlas.tile_size, "spacing": atlas.spacing, "padding": atlas.margin,
        "tags": [], "tagsSourceEnumUid": null, "enumTags": [], "customData": [], "savedSelections": [], "cachedPixelData": null,
    })
}

#[derive(Clone, Copy)]
enum LayerContent {
    Objects(ObjectGroup),
    /// A tile layer and its offset in pixels.
    Tiles(TileLayer, i64),
    Collision,
}

pub(super) struct LayerDefinition {
    pub uid: usize,
    content: LayerContent,
}

/// Returns the layer definitions, ordered from the top layer to the bottom layer. The layers of sites, roads
/// and rivers exist only if they have `objects`, and their uids are allocated from `next_uid`.
pub(super) fn list_layer_definitions(
    tiler: &Tiler,
    tile_size: u32,
    objects: &MapObjects<'_>,
    next_uid: &mut usize,
) -> Vec<LayerDefinition> {
    let tiles = TileLayer::ALL
        .map(|layer| LayerContent::Tiles(layer, -i64::from(tiler.get_layer_offset(layer, tile_size))));
    let contents =
        [LayerContent::Collision].into_iter().chain(tiles).chain(ObjectGroup::ALL.map(LayerContent::Objects));
    let mut reserved_uids = TILESET_UID + 1..FIRST_FREE_UID;
    let define_layer = |content| {
        let uid = match content {
            LayerContent::Objects(
                group @ (ObjectGroup::Rivers | ObjectGroup::Roads | ObjectGroup::Sites),
            ) => (objects.count_objects(group) > 0).then(|| std::mem::replace(next_uid, *next_uid + 1)),
            _ => reserved_uids.next(),
        };
        Some(LayerDefinition { uid: uid?, content })
    };
    contents.rev().filter_map(define_layer).collect()
}

impl LayerDefinition {
    pub fn get_object_group(&self) -> Option<ObjectGroup> {
        if let LayerContent::Objects(group) = self.content { Some(group) } else { None }
    }

    pub fn get_tile_layer(&self) -> Option<TileLayer> {
        if let LayerContent::Tiles(layer, _) = self.content { Some(layer) } else { None }
    }

    pub fn is_int_grid(&self) -> bool {
        matches!(self.content, LayerContent::Collision)
    }

    /// Returns the name of the layer, its LDtk type and its offset in pixels.
    fn describe_layer(&self) -> (&'static str, &'static str, i64) {
        match self.content {
            LayerContent::Objects(group) => (group.get_name(), "Entities", 0),
            LayerContent::Tiles(layer, offset) => (layer.get_name(), "Tiles", offset),
            LayerContent::Collision => ("collision", "IntGrid", 0),
        }
    }

    pub fn to_json(&self, tile_size: u32) -> Json {
        let (name, layer_type, offset) = self.describe_layer();
        let solid_value = self.is_int_grid().then(
            || json!({ "value": 1, "identifier": "solid", "color": "#000000", "tile": null, "groupUid": 0 }),
        );
        let layer_settings = json!({
            "__type": layer_type, "identifier": name, "type": layer_type, "uid": self.uid, "gridSize": tile_size, "pxOffsetX": offset, "pxOffsetY": offset,
            "requiredTags": Vec::from_iter(self.get_object_group().map(ObjectGroup::get_name)), "intGridValues": Vec::from_iter(solid_value),
            "tilesetDefUid": self.get_tile_layer().map(|_| TILESET_UID),
        });
        let default_settings = json!({
            "guideGridWid": 0, "guideGridHei": 0, "displayOpacity": 1, "inactiveOpacity": 1, "hideInList": false,
            "hideFieldsWhenInactive": true, "canSelectWhenInactive": true, "renderInWorldView": true, "parallaxFactorX": 0,
            "parallaxFactorY": 0, "parallaxScaling": true, "excludedTags": [], "uiFilterTags": [], "useAsyncRender": false,
            "intGridValuesGroups": [], "autoRuleGroups": [], "tilePivotX": 0, "tilePivotY": 0,
        });
        let null_keys = [
            "autoSourceLayerDefUid",
            "autoTilesKilledByOtherLayerUid",
            "autoTilesetDefUid",
            "biomeFieldUid",
            "doc",
            "uiColor",
        ];
        add_null_keys(merge_objects(layer_settings, default_settings), &null_keys)
    }

    pub fn build_instance_attributes(
        &self,
        [width, height]: [u32; 2],
        tile_size: u32,
        image_path: &str,
        iid: Uuid,
    ) -> Json {
        let (name, layer_type, offset) = self.describe_layer();
        json!({
            "__identifier": name, "__type": layer_type, "__cWid": width, "__cHei": height, "__gridSize": tile_size, "__opacity": 1,
            "__pxTotalOffsetX": offset, "__pxTotalOffsetY": offset, "__tilesetDefUid": self.get_tile_layer().map(|_| TILESET_UID),
            "__tilesetRelPath": self.get_tile_layer().map(|_| image_path), "iid": iid, "levelId": LEVEL_UID, "layerDefUid": self.uid, "pxOffsetX": 0,
            "pxOffsetY": 0, "visible": !self.is_int_grid(), "optionalRules": [], "autoLayerTiles": [], "seed": 0, "overrideTilesetUid": null,
            "intGrid": null,
        })
    }
}

pub(super) struct EntityDefinition {
    pub identifier: String,
    pub color: Color,
    /// The uid of the definition. Its fields have the consecutive uids that follow.
    pub uid: usize,
    pub json: Json,
}

impl EntityDefinition {
    pub fn new(
        identifier: String,
        group: ObjectGroup,
        color: Color,
        uid: usize,
        fields: &[(&str, FieldValue<'_>)],
        tile_size: u32,
    ) -> Self {
        let is_resizable = matches!(group, ObjectGroup::Rooms | ObjectGroup::Doors);
        let definition = json!({
            "identifier": identifier, "uid": uid, "tags": [group.get_name()], "exportToToc": false, "allowOutOfBounds": true, "width": tile_size,
            "height": tile_size, "resizableX": is_resizable, "resizableY": is_resizable, "keepAspectRatio": false, "tileOpacity": 1,
            "fillOpacity": 0.08, "lineOpacity": 1, "hollow": group == ObjectGroup::Rooms, "color": color, "renderMode": "Rectangle",
            "showName": true, "tileRenderMode": "FitInside", "nineSliceBorders": [], "maxCount": 0, "limitScope": "PerLevel",
            "limitBehavior": "MoveLastOne", "pivotX": 0, "pivotY": 0, "fieldDefs": build_field_definitions(fields, uid + 1),
        });
        let null_keys = [
            "doc",
            "maxHeight",
            "maxWidth",
            "minHeight",
            "minWidth",
            "tileId",
            "tileRect",
            "tilesetId",
            "uiTileRect",
        ];
        Self { identifier, color, uid, json: add_null_keys(definition, &null_keys) }
    }
}

/// The names that LDtk uses for one field type.
pub(super) struct FieldTypeNames {
    /// The value of `__type`.
    pub type_name: &'static str,
    /// The `id` of an entry in `realEditorValues`.
    pub editor_value_id: &'static str,
    /// The value of `type` in a field definition.
    editor_type: &'static str,
}

impl FieldTypeNames {
    pub fn from_value(value: &FieldValue<'_>) -> Self {
        let (type_name, editor_value_id, editor_type) = match value {
            FieldValue::Text(_) => ("String", "V_String", "F_String"),
            FieldValue::Int(_) => ("Int", "V_Int", "F_Int"),
            FieldValue::Float(_) => ("Float", "V_Float", "F_Float"),
            FieldValue::Bool(_) => ("Bool", "V_Bool", "F_Bool"),
            FieldValue::Points(_) => ("Array<Point>", "V_String", "F_Point"),
        };
        Self { type_name, editor_value_id, editor_type }
    }
}

/// Returns a definition with the name and type of each of `fields`, with consecutive uids from `first_uid`.
pub(super) fn build_field_definitions(fields: &[(&str, FieldValue<'_>)], first_uid: usize) -> Json {
    let build_definition = |(uid, (identifier, value)): (usize, &(&str, FieldValue<'_>))| {
        let FieldTypeNames { type_name, editor_type, .. } = FieldTypeNames::from_value(value);
        let is_array = matches!(value, FieldValue::Points(_));
        let display_mode = if is_array { "PointPath" } else { "Hidden" };
        let definition = json!({
            "identifier": identifier, "__type": type_name, "uid": uid, "type": editor_type, "isArray": is_array,
            "canBeNull": matches!(value, FieldValue::Text(_) | FieldValue::Int(_)), "editorDisplayMode": display_mode, "editorDisplayScale": 1,
            "editorDisplayPos": "Above", "editorLinkStyle": "StraightArrow", "editorAlwaysShow": false, "editorShowInWorld": true,
            "editorCutLongValues": true, "useForSmartColor": false, "exportToToc": false, "searchable": false, "symmetricalRef": false,
            "autoChainRef": true, "allowOutOfLevelRef": true, "allowedRefs": "OnlySame", "allowedRefTags": [],
        });
        let null_keys = [
            "acceptFileTypes",
            "allowedRefsEntityUid",
            "arrayMaxLength",
            "arrayMinLength",
            "defaultOverride",
            "doc",
            "editorDisplayColor",
            "editorTextPrefix",
            "editorTextSuffix",
            "max",
            "min",
            "regex",
            "textLanguageMode",
            "tilesetUid",
        ];
        add_null_keys(definition, &null_keys)
    };
    (first_uid..).zip(fields).map(build_definition).collect()
}
