//! Vertical mirroring of features.

use super::{Facing, Features};

impl Features {
    /// Mirrors all features vertically, so that row `y` maps to row `row_sum - y`.
    pub fn flip_vertically(&mut self, row_sum: i64) {
        let Self { rooms, links: _, corridors, doors, entities, zones, splits, sites, roads, rivers } = self;
        for room in rooms {
            room.bounds = room.bounds.mirror_rows(row_sum);
            room.center.y = row_sum - room.center.y;
        }
        for corridor in corridors {
            for point in &mut corridor.points {
                point.y = row_sum - point.y - (i64::from(corridor.width) - 1);
            }
        }
        for door in doors {
            door.position = door.get_bounds().mirror_rows(row_sum).get_origin();
            if matches!(door.facing, Facing::North | Facing::South) {
                door.facing = door.facing.get_opposite();
            }
        }
        for entity in entities {
            entity.position.y = row_sum - entity.position.y;
        }
        for zone in zones {
            zone.bounds = zone.bounds.mirror_rows(row_sum);
        }
        let road_points = roads.iter_mut().flat_map(|road| &mut road.points);
        let river_points = rivers.iter_mut().flat_map(|river| &mut river.points);
        for point in sites.iter_mut().map(|site| &mut site.position).chain(road_points).chain(river_points) {
            point.y = row_sum - point.y;
        }
        // A horizontal split marks the top edge of its row, so the mirrored split is offset by one row.
        for split in splits {
            *split = split.mirror_rows(row_sum + i64::from(split.width() > split.height()));
        }
    }
}
