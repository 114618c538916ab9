//! Serialization of one tile's features with `postcard`. `docs/file-format.md` specifies the byte layout.

use std::collections::HashMap;
use std::io;
use std::sync::Arc;

use delvegen_dungeon::features::{
    Adjustment, Corridor, Door, Entity, Facing, Features, Prefab, ReportEntry, River, Road, Room, Site, Zone,
};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::{Map, Point, Rect, Seed};

/// The x and y offsets of a cell from the top-left cell of the tile.
type RelativePoint = (i64, i64);
/// The top-left cell, width and height of a rectangle.
type RelativeRect = (RelativePoint, u64, u64);
/// The offset of each vertex from the previous one. The first offset is from the top-left cell of the tile.
type DeltaPolyline = Vec<(i64, i64)>;
/// An index into [`TileRecord::texts`].
type StringIndex = u32;

/// Decoded offsets are clamped to this magnitude, so that a corrupt record cannot overflow a coordinate.
const MAX_OFFSET: i64 = 1 << 40;

/// The stored form of one tile's features. `postcard` encodes fields by position, so their order must not change.
#[derive(Default, Serialize, Deserialize)]
#[allow(
    clippy::type_complexity,
    reason = "the tuples define the file format, which must not change with the public structs"
)]
struct TileRecord {
    /// The string table.
    texts: Vec<String>,
    relaxed: Vec<(StringIndex, RelativeRect)>,
    rooms:
        Vec<(u64, StringIndex, Option<StringIndex>, RelativeRect, RelativePoint, u32, [Option<u32>; 3], f32)>,
    links: Vec<[u64; 2]>,
    corridors: Vec<(u64, u32, Vec<RelativePoint>)>,
    doors: Vec<(u64, RelativePoint, u32, u8, u64, Option<u32>)>,
    entities: Vec<(u64, RelativePoint, Option<u64>, Option<u32>, StringIndex)>,
    zones: Vec<(StringIndex, u64, RelativeRect)>,
    splits: Vec<RelativeRect>,
}

/// The parameter, area, requested value and actual value of each adjustment. The list follows the [`TileRecord`]
/// and is omitted if it is empty and ends the record, so readers and files that predate it remain compatible.
type AdjustmentList = Vec<(StringIndex, RelativeRect, u64, u64)>;

/// The sites, roads and rivers of a tile. They follow the [`AdjustmentList`], and are omitted if all three lists are
/// empty.
#[derive(Default, PartialEq, Serialize, Deserialize)]
struct GeographyRecord {
    sites: Vec<(u64, StringIndex, RelativePoint, u64)>,
    roads: Vec<(u64, [u64; 2], u32, DeltaPolyline)>,
    rivers: Vec<(u64, Option<u64>, u32, DeltaPolyline)>,
}

fn encode_polyline(points: &[Point], origin: Point) -> DeltaPolyline {
    let previous_points = std::iter::once(&origin).chain(points);
    points
        .iter()
        .zip(previous_points)
        .map(|(point, previous)| (point.x - previous.x, point.y - previous.y))
        .collect()
}

/// Returns the vertices of `deltas`, or `None` if one is more than [`MAX_OFFSET`] from `origin` on an axis.
fn decode_polyline(deltas: DeltaPolyline, origin: Point) -> Option<Vec<Point>> {
    let add_delta =
        |offset: i64, delta| offset.checked_add(delta).filter(|sum| (-MAX_OFFSET..=MAX_OFFSET).contains(sum));
    let (mut x, mut y) = (0, 0);
    let decode_vertex = |(dx, dy)| {
        (x, y) = (add_delta(x, dx)?, add_delta(y, dy)?);
        Some(origin.with_offset(x, y))
    };
    deltas.into_iter().map(decode_vertex).collect()
}

/// Deserializes a value from the start of `bytes`, and returns it with the remaining bytes. The value is the default
/// if `bytes` is empty.
fn take_optional_section<T: Default + DeserializeOwned>(bytes: &[u8]) -> Option<(T, &[u8])> {
    if bytes.is_empty() { Some((T::default(), bytes)) } else { postcard::take_from_bytes(bytes).ok() }
}

/// Serializes `features` and those of `report_entries` that overlap `tile_rect`.
pub(super) fn encode_record(
    features: &Features,
    report_entries: &[(Rect, ReportEntry)],
    tile_rect: Rect,
) -> io::Result<Vec<u8>> {
    let origin = tile_rect.get_origin();
    let mut report_entries: Vec<(Rect, &ReportEntry)> = report_entries
        .iter()
        .filter(|(area, _)| area.overlaps_rect(tile_rect))
        .map(|(area, entry)| (area.intersect_rect(tile_rect), entry))
        .collect();
    report_entries.sort_unstable_by_key(|&(area, entry)| (area.get_origin(), area.get_size(), entry));
    report_entries.dedup();
    let encode_point = |point: Point| (point.x - origin.x, point.y - origin.y);
    let encode_rect = |rect: Rect| (encode_point(rect.get_origin()), rect.width(), rect.height());
    let mut strings: Vec<String> = Vec::new();
    let mut intern_string = |string: &str| {
        strings.iter().position(|interned| interned == string).unwrap_or_else(|| {
            strings.push(string.into());
            strings.len() - 1
        }) as StringIndex
    };
    let mut prefab_indices: HashMap<*const Prefab, StringIndex> = HashMap::new();
    let mut record = TileRecord { links: features.links.clone(), ..TileRecord::default() };
    let mut adjustments = AdjustmentList::new();
    for (area, entry) in report_entries {
        match entry {
            ReportEntry::Relaxed(rule) => record.relaxed.push((intern_string(rule), encode_rect(area))),
            ReportEntry::Adjusted(Adjustment { parameter, requested, actual }) => {
                adjustments.push((intern_string(parameter), encode_rect(area), *requested, *actual));
            }
        }
    }
    for Room {
        id,
        kind,
        original_kind,
        bounds,
        center,
        area,
        depth,
        distance,
        difficulty,
        route_index: route,
    } in &features.rooms
    {
        record.rooms.push((
            *id,
            intern_string(kind),
            original_kind.as_deref().map(&mut intern_string),
            encode_rect(*bounds),
            encode_point(*center),
            *area,
            [*depth, *distance, *route],
            *difficulty,
        ));
    }
    for Entity { id, position, room, opens_lock: opens, prefab } in &features.entities {
        let prefab_index = *prefab_indices
            .entry(Arc::as_ptr(prefab))
            .or_insert_with(|| intern_string(&serde_json::json!(**prefab).to_string()));
        record.entities.push((*id, encode_point(*position), *room, *opens, prefab_index));
    }
    for corridor in &features.corridors {
        let points = corridor.points.iter().copied().map(encode_point).collect();
        record.corridors.push((corridor.id, corridor.width, points));
    }
    for door in &features.doors {
        record.doors.push((
            door.id,
            encode_point(door.position),
            door.width,
            door.facing as u8,
            door.room,
            door.lock,
        ));
    }
    for zone in &features.zones {
        record.zones.push((intern_string(&zone.name), zone.room, encode_rect(zone.bounds)));
    }
    record.splits.extend(features.splits.iter().copied().map(encode_rect));
    let mut geography = GeographyRecord::default();
    for Site { id, kind, position, seed } in &features.sites {
        geography.sites.push((*id, intern_string(kind), encode_point(*position), seed.0));
    }
    for Road { id, sites, width, points } in &features.roads {
        geography.roads.push((*id, *sites, *width, encode_polyline(points, origin)));
    }
    for River { id, width, points, downstream } in &features.rivers {
        geography.rivers.push((*id, *downstream, *width, encode_polyline(points, origin)));
    }
    record.texts = strings;
    let mut bytes = postcard::to_vec(&record).map_err(io::Error::other)?;
    if geography != GeographyRecord::default() {
        bytes.extend(postcard::to_vec(&(adjustments, geography)).map_err(io::Error::other)?);
    } else if !adjustments.is_empty() {
        bytes.extend(postcard::to_vec(&adjustments).map_err(io::Error::other)?);
    }
    Ok(bytes)
}

/// Deserializes the record of the tile whose top-left cell is `origin`, and appends its features and report entries
/// to `map`. Returns `None` if the record is malformed.
pub(super) fn decode_record(bytes: &[u8], origin: Point, map: &mut Map) -> Option<()> {
    let features = &mut map.features;
    let report_entries = &mut map.report_entries;
    let (record, remainder): (TileRecord, _) = postcard::take_from_bytes(bytes).ok()?;
    let (adjustments, remainder) = take_optional_section::<AdjustmentList>(remainder)?;
    let (geography, _) = take_optional_section::<GeographyRecord>(remainder)?;
    let clamp_offset = |offset: i64| offset.clamp(-MAX_OFFSET, MAX_OFFSET);
    let decode_point = |(x, y): RelativePoint| origin.with_offset(clamp_offset(x), clamp_offset(y));
    let decode_rect = |(corner, width, height): RelativeRect| {
        let corner = decode_point(corner);
        Rect::new(corner.x, corner.y, width, height)
    };
    let strings: Vec<Arc<str>> = record.texts.into_iter().map(Arc::from).collect();
    let get_string = |index: StringIndex| strings.get(index as usize).cloned();
    let prefabs: Vec<Option<Arc<Prefab>>> =
        strings.iter().map(|string| serde_json::from_str(string).ok().map(Arc::new)).collect();
    for (rule, area) in record.relaxed {
        report_entries.push((decode_rect(area), ReportEntry::Relaxed(get_string(rule)?)));
    }
    for (parameter, area, requested, actual) in adjustments {
        let adjustment = Adjustment { parameter: get_string(parameter)?, requested, actual };
        report_entries.push((decode_rect(area), ReportEntry::Adjusted(adjustment)));
    }
    for (id, kind, original_kind, bounds, center, area, [depth, distance, route], difficulty) in record.rooms
    {
        features.rooms.push(Room {
            id,
            kind: get_string(kind)?,
            original_kind: original_kind.and_then(get_string),
            bounds: decode_rect(bounds),
            center: decode_point(center),
            area,
            depth,
            distance,
            difficulty,
            route_index: route,
        });
    }
    for (id, position, room, opens, prefab_index) in record.entities {
        features.entities.push(Entity {
            id,
            position: decode_point(position),
            room,
            opens_lock: opens,
            prefab: prefabs.get(prefab_index as usize)?.clone()?,
        });
    }
    for (name, room, bounds) in record.zones {
        features.zones.push(Zone { name: get_string(name)?, room, bounds: decode_rect(bounds) });
    }
    let decode_corridor = |(id, width, points): (_, _, Vec<RelativePoint>)| Corridor {
        id,
        width,
        points: points.into_iter().map(decode_point).collect(),
    };
    features.corridors.extend(record.corridors.into_iter().map(decode_corridor));
    for (id, position, width, facing, room, lock) in record.doors {
        let facing = *Facing::ALL.get(usize::from(facing))?;
        features.doors.push(Door { id, position: decode_point(position), width, facing, room, lock });
    }
    for (id, kind, position, seed) in geography.sites {
        features.sites.push(Site {
            id,
            kind: get_string(kind)?,
            position: decode_point(position),
            seed: Seed(seed),
        });
    }
    for (id, sites, width, deltas) in geography.roads {
        features.roads.push(Road { id, sites, width, points: decode_polyline(deltas, origin)? });
    }
    for (id, downstream, width, deltas) in geography.rivers {
        features.rivers.push(River { id, width, points: decode_polyline(deltas, origin)?, downstream });
    }
    features.links.extend(record.links);
    features.splits.extend(record.splits.into_iter().map(decode_rect));
    Some(())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A record whose first ten lists are empty.
    const EMPTY_LISTS: [u8; 10] = [0; 10];

    fn decode_geography(geography: &[u8]) -> Option<Features> {
        let mut map = Map::default();
        decode_record(&[&EMPTY_LISTS, geography].concat(), Point::new(100, 200), &mut map)?;
        Some(map.features)
    }

    #[test]
    fn polylines_are_delta_coded_and_truncation_is_an_error() {
        let points = vec![Point::new(101, 198), Point::new(104, 198)];
        let features = Features {
            rivers: vec![River { id: 7, width: 3, points, downstream: Some(9) }],
            ..Features::default()
        };
        let geography = [0, 0, 1, 7, 1, 9, 3, 2, 2, 3, 6, 0];
        let tile_rect = Rect::new(100, 200, 64, 64);
        assert_eq!(
            encode_record(&features, &[], tile_rect).unwrap(),
            [&EMPTY_LISTS[..], &geography].concat()
        );
        assert_eq!(encode_record(&Features::default(), &[], tile_rect).unwrap(), [0; 9]);
        assert_eq!(decode_geography(&geography), Some(features));
        for length in 1..geography.len() {
            assert_eq!(decode_geography(&geography[..length]), None, "length {length}");
        }
    }

    #[test]
    fn out_of_range_vertices_and_string_indices_are_errors() {
        let create_road =
            |deltas| GeographyRecord { roads: vec![(1, [2, 3], 1, deltas)], ..Default::default() };
        for geography in [
            create_road(vec![(1, 0), (i64::MAX, 0)]),
            create_road(vec![(0, -MAX_OFFSET), (0, -1)]),
            GeographyRecord { sites: vec![(1, 0, (0, 0), 5)], ..Default::default() },
        ] {
            assert_eq!(decode_geography(&postcard::to_vec(&geography).unwrap()), None);
        }
    }
}
