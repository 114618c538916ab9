//! The features of a map: rooms, corridors, doors, entities, sites, roads and rivers, and the theme that styles them.

pub use delvegen_core::kernels::Autotiling;
pub use delvegen_dungeon::features::{
    Adjustment, Corridor, Door, Entity, Facing, Features, Prefab, Properties, Report, River, Road, Room,
    Site, Zone,
};

pub use crate::theme::{Appearance, CellValue, Style, StyleContext, Theme, Tileset};
