//! Places rooms one at a time: uniformly at random, on Poisson-disc centres, or outward from the first room.

use std::sync::Arc;

use delvegen_core::scratch::with_scratch;
use delvegen_core::{BitPlane, Point, Rect, Seed, memory};
use delvegen_engine::OpResult;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::layout::UNASSIGNED;
use super::place::{CompiledTemplate, RoomCandidate, RoomPlacer};
use super::spacing::{CenterSpacing, fill_open_disc};
use super::{FractionalRect, create_violation_error};

/// The number of consecutive rooms that may fail to fit before random placement stops.
const MAX_CONSECUTIVE_MISSES: u32 = 16;
/// The room count above which a step's rooms are sorted into horizontal bands of 64 rows.
const SPATIAL_SORT_THRESHOLD: usize = 1024;
/// The maximum number of attempts to place a room on one centre, or adjacent to one parent room.
const MAX_LOCAL_ATTEMPTS: u32 = 24;

/// The method by which `rooms` chooses positions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum PlacementMethod {
    /// Uniformly random free positions.
    Scatter,
    /// Centres that are at least `spacing` cells apart, which distributes rooms evenly.
    Poisson,
    /// Positions adjacent to an existing room, starting from the centre of the map.
    Grow,
}

/// A compiled entry of the step's `zones`.
pub struct CompiledPlacementZone {
    pub within: FractionalRect,
    pub side_range: [i64; 2],
    pub min_count: u32,
}

/// A compiled entry of the step's `pins`.
pub struct CompiledFixedRoom {
    pub corner: Point,
    pub sides: [i64; 2],
    pub template: Option<usize>,
    pub kind: u8,
}

pub struct ScatterPlacer {
    pub placement: PlacementMethod,
    pub count: usize,
    /// The qualified name of the `count` parameter, for report entries.
    pub count_parameter: Arc<str>,
    pub required: bool,
    pub max_attempts: u32,
    pub spacing: Option<i64>,
    /// Whether `placement` also applies to the rooms that templates, zones and kinds require, and whether
    /// `spacing` applies across sectors.
    pub is_placement_strict: bool,
    pub zones: Vec<CompiledPlacementZone>,
    pub pins: Vec<CompiledFixedRoom>,
    pub templates: Vec<CompiledTemplate>,
    pub template_fraction: f64,
}

/// The state of one execution of a [`ScatterPlacer`].
struct ScatterContext<'a, 'b> {
    config: &'a ScatterPlacer,
    placer: &'a mut RoomPlacer<'b>,
    /// The number of placed rooms of each template.
    template_counts: &'a mut Vec<u32>,
}

impl ScatterPlacer {
    /// Places the required rooms, and then further rooms up to `count`.
    ///
    /// # Errors
    ///
    /// Returns a `pins`, `stairs`, `templates`, `zones` or `count` violation if a required room does not fit.
    pub fn place_rooms(&self, placer: &mut RoomPlacer<'_>) -> OpResult {
        with_scratch(|template_counts: &mut Vec<u32>| {
            template_counts.clear();
            template_counts.resize(self.templates.len(), 0);
            let mut context = ScatterContext { config: self, placer, template_counts };
            context.place_required_rooms()?;
            let first_index = context.placer.layout.rooms.len();
            match self.placement {
                _ if context.placer.placement_area.is_empty() => {}
                PlacementMethod::Scatter => context.place_rooms_uniformly(),
                PlacementMethod::Poisson => context.place_rooms_by_poisson_disc(),
                PlacementMethod::Grow => context.place_rooms_by_growth(),
            }
            // Sort for cache locality: later passes are much faster if nearby rooms have nearby indices.
            let new_rooms = &mut context.placer.layout.rooms[first_index..];
            if new_rooms.len() > SPATIAL_SORT_THRESHOLD
                && self.templates.is_empty()
                && self.placement != PlacementMethod::Grow
            {
                new_rooms.sort_unstable_by_key(|room| (room.center.y >> 6, room.center));
            }
            Ok(())
        })?;
        let placed_count = placer.count_placed_rooms();
        let count = self.count;
        let [width, height] = placer.layout.square.get_size();
        if self.required && placed_count < count
            || placer.layout.rooms.is_empty() && count > 0 && placer.options.needs_room
        {
            return create_violation_error(
                &placer.options.step_id,
                "count",
                format!("only {placed_count} rooms fit in {width}x{height}; expected `count` = {count}"),
            );
        }
        // `count = 0` requests only the rooms that pins, zones, templates and kinds require.
        if count > 0 {
            placer.layout.record_adjustment(&self.count_parameter, count as u64, placed_count as u64);
        }
        Ok(())
    }
}

impl ScatterContext<'_, '_> {
    fn has_enough_rooms(&self) -> bool {
        self.placer.count_placed_rooms() >= self.config.count
    }

    /// Returns whether the `count` of `template` and the `count` of its kind both allow another room.
    fn is_template_available(&self, index: usize, template: &CompiledTemplate) -> bool {
        let kind = template.patterns[0].kind;
        let max_count = self.placer.options.kinds.get_kind(kind).count.max;
        let rooms_of_kind = self.placer.layout.rooms.iter().filter(|room| room.kind == kind);
        self.template_counts[index] < template.count.max
            && (max_count == u32::MAX || rooms_of_kind.take(max_count as usize).count() < max_count as usize)
    }

    /// Places the rooms that pins, stairs, templates, kinds and zones require, in that order.
    fn place_required_rooms(&mut self) -> OpResult {
        let ScatterPlacer { pins, templates, zones, max_attempts, .. } = self.config;
        let step = &self.placer.options.step_id;
        let square = self.placer.layout.square;
        for pin in pins.iter().filter(|pin| square.contains_point(pin.corner)) {
            let candidate = match pin.template {
                Some(index) => RoomCandidate::from_pattern(&templates[index].patterns[0]),
                None => RoomCandidate::from_size(pin.sides),
            };
            if !self.placer.try_place_room_at(
                &RoomCandidate {
                    kind: if pin.kind == UNASSIGNED { candidate.kind } else { pin.kind },
                    ..candidate
                },
                pin.corner,
            ) {
                let bounds = candidate.get_bounds_at(pin.corner);
                let placement_area = self.placer.get_placement_area_for(&candidate);
                let reason = if placement_area.contains_rect(bounds) && !self.placer.is_inside_mask(bounds) {
                    "is not entirely inside `mask`".into()
                } else {
                    format!(
                        "is within `padding` of another room, or is not inside the placement area {placement_area}"
                    )
                };
                return create_violation_error(step, "pins", format!("the room pinned at {bounds} {reason}"));
            }
            if let Some(index) = pin.template {
                self.template_counts[index] += 1;
            }
        }
        self.placer.place_stair_rooms()?;
        // Pins and stairs determine the positions of their rooms, so `placement` applies only to the rooms after them.
        match (self.config.placement, self.config.spacing) {
            _ if !self.config.is_placement_strict => {}
            (PlacementMethod::Poisson, Some(distance)) => {
                self.placer.spacing = Some(CenterSpacing::new(self.placer.layout, distance))
            }
            (PlacementMethod::Grow, _) => self.placer.grows_required_rooms = true,
            _ => {}
        }
        for (template, template_count) in templates.iter().zip(&mut *self.template_counts) {
            while *template_count < template.count.min {
                let try_place = |_| {
                    let candidate =
                        RoomCandidate::from_pattern(self.placer.random.choose_item(&template.patterns));
                    let region =
                        self.placer.options.kinds.get_kind(candidate.kind).within.to_cell_rect(square);
                    self.placer.try_place_room_within(&candidate, region)
                };
                if !(0..*max_attempts).any(try_place) {
                    let CompiledTemplate { name, count, .. } = template;
                    return create_violation_error(
                        step,
                        "templates",
                        format!(
                            "only {template_count} rooms of template `{name}` fit; its `count` requires at least {}",
                            count.min
                        ),
                    );
                }
                *template_count += 1;
            }
        }
        self.placer.place_constrained_rooms();
        for (number, zone) in (1..).zip(zones) {
            let region = zone.within.to_cell_rect(square).intersect_rect(self.placer.placement_area);
            for placed_count in 0..zone.min_count {
                let try_place = |_| {
                    let sides = self.placer.sample_size(zone.side_range, region);
                    let candidate = self.placer.sample_shape(sides);
                    self.placer.try_place_room_within(&candidate, region)
                };
                if !(0..*max_attempts).any(try_place) {
                    return create_violation_error(
                        step,
                        "zones",
                        format!(
                            "only {placed_count} rooms fit in zone {number}; expected `min_count` = {}",
                            zone.min_count
                        ),
                    );
                }
            }
        }
        Ok(())
    }

    /// Samples a room and tries to add it at the top-left cell that `choose_corner` returns. Returns whether
    /// it was added.
    ///
    /// The size range is that of the zone that contains `reference_cell`. A room that is not a template is rejected
    /// unless its centre is in the same zone.
    #[inline]
    fn try_place_room(
        &mut self,
        reference_cell: Option<Point>,
        choose_corner: impl FnOnce(&mut RoomPlacer<'_>, &RoomCandidate<'_>) -> Option<Point>,
    ) -> bool {
        let config = self.config;
        let square = self.placer.layout.square;
        let find_zone =
            |cell| config.zones.iter().position(|zone| zone.within.to_cell_rect(square).contains_point(cell));
        let zone_index = reference_cell.and_then(find_zone);
        let mut template = None;
        if !config.templates.is_empty() && self.placer.random.sample_fraction() < config.template_fraction {
            let mut random = Seed(self.placer.random.sample_word()).to_stream();
            let available_templates = config
                .templates
                .iter()
                .enumerate()
                .filter(|(index, template)| self.is_template_available(*index, template));
            template = random
                .choose_weighted_item(available_templates.map(|(index, template)| (index, template.weight)));
        }
        let candidate = match template {
            Some(index) => {
                RoomCandidate::from_pattern(self.placer.random.choose_item(&config.templates[index].patterns))
            }
            None => {
                let side_range = zone_index
                    .map_or(self.placer.options.side_range, |zone_index| config.zones[zone_index].side_range);
                let sides = self.placer.sample_size(side_range, self.placer.placement_area);
                self.placer.sample_shape(sides)
            }
        };
        let Some(corner) = choose_corner(self.placer, &candidate) else { return false };
        let is_placed = (template.is_some()
            || find_zone(candidate.get_bounds_at(corner).get_center()) == zone_index)
            && self.placer.try_place_room_at(&candidate, corner);
        if let Some(index) = template {
            self.template_counts[index] += u32::from(is_placed);
        }
        is_placed
    }

    fn try_place_centered_room(&mut self, center: Point) -> bool {
        self.try_place_room(Some(center), |placer, candidate| {
            let placement_area = placer.get_placement_area_for(candidate);
            let [width, height] = candidate.size;
            // Clamp the position to the placement area, so that a room fits a map only slightly larger than
            // itself.
            Some(Point::new(
                (center.x - width / 2).min(placement_area.x1 - width).max(placement_area.x0),
                (center.y - height / 2).min(placement_area.y1 - height).max(placement_area.y0),
            ))
        })
    }

    fn place_rooms_uniformly(&mut self) {
        let mut consecutive_misses = 0;
        let mut remaining_count = self.config.count.saturating_sub(self.placer.count_placed_rooms());
        while remaining_count > 0 && consecutive_misses < MAX_CONSECUTIVE_MISSES {
            let is_placed = (0..self.config.max_attempts).any(|_| match self.config.zones[..] {
                [] => self.try_place_room(None, |placer, candidate| {
                    placer.sample_corner_in(candidate, placer.placement_area)
                }),
                _ => {
                    let center = self.placer.random.sample_cell(self.placer.placement_area);
                    self.try_place_centered_room(center)
                }
            });
            consecutive_misses = if is_placed { 0 } else { consecutive_misses + 1 };
            remaining_count -= 1;
        }
    }

    /// Generates centres by Bridson's Poisson-disc sampling, and places rooms on them in random order until
    /// `count` is reached.
    fn place_rooms_by_poisson_disc(&mut self) {
        let placement_area = self.placer.placement_area;
        let [min_side, max_side] = self.placer.options.side_range;
        // The sampling yields about 0.65 centres for each square whose side is the spacing.
        let default_spacing = ((placement_area.count_cells() / 2 / self.config.count.max(1) as u64).isqrt()
            as i64)
            .max((min_side + max_side) / 2 + self.placer.options.padding + 2);
        let spacing = self.config.spacing.unwrap_or(default_spacing);
        let sample_area = Rect::from_ranges(
            placement_area.x0 + min_side / 2..placement_area.x1 - (min_side - 1) / 2,
            placement_area.y0 + min_side / 2..placement_area.y1 - (min_side - 1) / 2,
        );
        let sample_area = self
            .placer
            .spacing
            .as_ref()
            .map_or(sample_area, |spacing| sample_area.intersect_rect(spacing.allowed));
        with_scratch(|(excluded, centers, active): &mut (BitPlane, Vec<Point>, Vec<Point>)| {
            excluded.reset_to_rect(sample_area);
            centers.clear();
            active.clear();
            let random = &mut self.placer.random;
            let mut next = (!sample_area.is_empty()).then(|| random.sample_cell(sample_area));
            while next.is_some() || !active.is_empty() {
                if let Some(center) = next {
                    fill_open_disc(excluded, center, spacing);
                    memory::push_item(centers, center);
                    memory::push_item(active, center);
                }
                let index = random.sample_below(active.len() as u64) as usize;
                let neighborhood = Rect::new_square(active[index], 1)
                    .with_margin_unclamped(spacing * 3 / 2)
                    .intersect_rect(sample_area);
                let mut cells = (0..2 * MAX_LOCAL_ATTEMPTS).map(|_| random.sample_cell(neighborhood));
                next = cells.find(|&cell| !excluded.contains_cell(cell));
                if next.is_none() {
                    active.swap_remove(index);
                }
            }
            random.shuffle_items(centers);
            for &center in centers.iter() {
                let get_centered_corner = |_: &mut RoomPlacer<'_>, candidate: &RoomCandidate<'_>| {
                    Some(center.with_offset(-candidate.size[0] / 2, -candidate.size[1] / 2))
                };
                if self.has_enough_rooms() {
                    break;
                }
                for _ in 0..self.config.max_attempts.min(MAX_LOCAL_ATTEMPTS) {
                    if self.try_place_room(Some(center), get_centered_corner) {
                        break;
                    }
                }
            }
        });
    }

    fn place_rooms_by_growth(&mut self) {
        if self.placer.layout.rooms.is_empty() && !self.has_enough_rooms() {
            let area_center = self.placer.placement_area.get_center();
            for attempt_index in 0..self.config.max_attempts {
                let center = if attempt_index < MAX_LOCAL_ATTEMPTS.min(self.config.max_attempts.div_ceil(2)) {
                    area_center
                } else {
                    self.placer.random.sample_cell(self.placer.placement_area)
                };
                if self.try_place_centered_room(center) {
                    break;
                }
            }
        }
        with_scratch(|active: &mut Vec<u32>| {
            active.clear();
            active.extend(self.placer.layout.iter_room_indices());
            while !self.has_enough_rooms() && !active.is_empty() {
                let index = self.placer.random.sample_below(active.len() as u64) as usize;
                let parent = self.placer.layout.get_room(active[index]).bounds;
                let sample_corner = |placer: &mut RoomPlacer<'_>, candidate: &RoomCandidate<'_>| {
                    Some(placer.sample_adjacent_corner(candidate, parent))
                };
                if (0..self.config.max_attempts.min(MAX_LOCAL_ATTEMPTS))
                    .any(|_| self.try_place_room(Some(parent.get_center()), sample_corner))
                {
                    active.push(self.placer.layout.rooms.len() as u32 - 1);
                } else {
                    active.swap_remove(index);
                }
            }
        });
    }
}
