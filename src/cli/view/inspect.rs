//! The description of one cell, for the explorer's inspector panel.

use crate::codecs::polyline::clip_polyline;
use crate::tiles::{TileLayer, Tiler};
use crate::{Layer, Point, Rect, Result, Source};

/// Returns the labels and values of the coordinates, layers, features and tile ids of the 1x1 rectangle `cell`.
pub(super) fn describe_cell(source: &dyn Source, cell: Rect) -> Result<Vec<(String, String)>> {
    let metadata = source.get_metadata()?;
    let position = cell.get_origin();
    let map = source.read(cell, &metadata.layers().map(|(name, _)| name).collect::<Vec<_>>(), true)?;
    let mut properties = Vec::new();
    let mut add_property = |label: &str, value: String| properties.push((label.to_owned(), value));
    add_property("cell", format!("{}, {}", position.x, position.y));
    for (name, layer) in map.layers() {
        let value = match layer {
            Layer::Plane(plane) => Some(plane.contains_cell(position).to_string()),
            Layer::Field(field) => field.get_value(position.x, position.y).map(|value| value.to_string()),
            Layer::Materials(materials) => {
                materials.get_material(position.x, position.y).map(|material| material.name.clone())
            }
        };
        if let Some(value) = value {
            add_property(name, value);
        }
    }
    let features = map.features();
    for room in &features.rooms {
        let value = format!("{} {}, difficulty {}", room.id, room.kind, room.get_rounded_difficulty());
        add_property("in the bounds of room", value);
    }
    for zone in &features.zones {
        add_property("zone", zone.name.to_string());
    }
    for door in &features.doors {
        add_property("door", door.lock.map_or("unlocked".into(), |lock| format!("lock {lock}")));
    }
    for entity in &features.entities {
        let detail = entity.opens_lock.map(|lock| format!("for lock {lock}")).or(entity.prefab.asset.clone());
        add_property("entity", format!("{} {}", entity.prefab.kind, detail.unwrap_or_default()));
    }
    for site in &features.sites {
        add_property("site", format!("{} {}, seed {}", site.id, site.kind, site.seed));
    }
    // The map has every road and river whose bounds contain the cell, including those that do not pass through it.
    let covers_cell = |points: &[Point], width: u32| {
        !clip_polyline(points, cell.with_margin((width / 2).into())).is_empty()
    };
    for road in features.roads.iter().filter(|road| covers_cell(&road.points, road.width)) {
        add_property(
            "on road",
            format!("{}, from site {} to site {}", road.id, road.sites[0], road.sites[1]),
        );
    }
    for river in features.rivers.iter().filter(|river| covers_cell(&river.points, river.width)) {
        let outlet = river.downstream.map_or("the sea or a lake".into(), |id| format!("river {id}"));
        add_property("on river", format!("{}, width {}, flows into {outlet}", river.id, river.width));
    }
    // Tiling fails if the source has no `floor` layer, in which case the tile ids are omitted.
    if let Ok(tiles) = Tiler::new(source).and_then(|tiler| tiler.tiles(source, cell)) {
        let ids = TileLayer::ALL.map(|layer| format!("{} {}", layer.get_name(), tiles.get_layer(layer)[0]));
        add_property("tiles", ids.join(", "));
    }
    Ok(properties)
}
