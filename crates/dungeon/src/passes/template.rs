//! Parses room templates, which are rooms defined as rows of text.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use delvegen_core::topology::{Adjacency, Regions};
use delvegen_core::{BitPlane, Point, Rect};
use delvegen_engine::parameters;

use super::{KindTable, Span};
use crate::features::{Facing, Prefab};

/// The maximum width and height of a template, in cells.
const MAX_TEMPLATE_SIDE: usize = 256;
const NO_FLOOR_MESSAGE: &str = "`cells` has no floor; expected at least one `.` or marker";

parameters! {
    /// A room defined as rows of text.
    Template {
        /// The name by which `pins` and error messages refer to the template.
        name: String = String::new(),
        /// The rows of the room: `.` for floor, `#` or a space for wall, `O` for an obstacle, `+` for a door
        /// socket in the outer wall or a door in an inner wall, and any key of `markers`. If there is no
        /// socket, a door may be anywhere in the outer wall.
        cells: String = String::new(),
        /// The entity kind that each additional character in `cells` represents, such as `{ C = "chest" }`.
        markers: BTreeMap<String, String> = BTreeMap::new(),
        /// The probability of this template, relative to the weights of the step's other templates.
        #[schemars(range(min = 0, max = 1e6))]
        weight: f64 = 1.0,
        /// The minimum and maximum number of rooms that use this template.
        count: Span = Span::ANY,
        /// The room kind of the rooms that use this template.
        #[serde(skip_serializing_if = "Option::is_none")]
        kind: Option<String> = None,
        /// Whether the template may be rotated by multiples of 90 degrees.
        rotate: bool = true,
        /// Whether the template may be mirrored.
        mirror: bool = true,
    }
}

/// A template in one orientation. The bounds of `floor` start at the origin.
#[derive(Debug)]
pub struct TemplatePattern {
    pub floor: BitPlane,
    pub center: Point,
    /// The possible door cells. Each is just outside the bounds and adjacent to a floor cell.
    pub sockets: Vec<Point>,
    /// Whether `sockets` were written as `+`. Otherwise they are all cells that could contain a door.
    pub has_explicit_sockets: bool,
    pub doors: Vec<InnerDoor>,
    pub markers: Vec<(Point, Arc<Prefab>)>,
    pub kind: u8,
    /// For an unrotated pattern, the column and row of the template's text that correspond to the origin.
    text_origin: Point,
}

/// A run of `+` in an inner wall of a template. Its cells are floor.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct InnerDoor {
    pub position: Point,
    pub width: u32,
    /// The direction through the door, which is always south or east.
    pub facing: Facing,
}

impl Template {
    /// Returns `name`, or if that is empty `number`, its 1-based index among the step's templates.
    pub fn get_display_name(&self, number: usize) -> String {
        if self.name.is_empty() { number.to_string() } else { self.name.clone() }
    }

    /// Returns a pattern for each allowed orientation, with the unrotated one first.
    ///
    /// # Errors
    ///
    /// Returns an error if `cells` or `markers` is invalid, or if `kind` is not in `kinds`.
    pub fn compile_patterns(&self, kinds: &KindTable) -> Result<Vec<Arc<TemplatePattern>>, String> {
        let cells = self.parse_cells()?;
        let kind = kinds.find_optional_index(self.kind.as_deref())?;
        let mirrors = [false, true].into_iter().take(1 + usize::from(self.mirror));
        let orientations = mirrors.flat_map(|mirrored| {
            (0..if self.rotate { 4 } else { 1 }).map(move |quarter_turns| (mirrored, quarter_turns))
        });
        let build_orientation = |(mirrored, quarter_turns)| {
            let transform = |cell: Point| {
                let start = if mirrored { Point::new(-cell.x, cell.y) } else { cell };
                (0..quarter_turns).fold(start, |cell, _| Point::new(-cell.y, cell.x))
            };
            self.build_pattern(&cells, transform, kind).map(Arc::new)
        };
        orientations.map(build_orientation).collect()
    }

    /// Returns every non-wall cell with its symbol. Positions are the 1-based column and row in the text.
    fn parse_cells(&self) -> Result<Vec<(Point, char)>, String> {
        let is_invalid_marker = |marker: &str| marker.chars().count() != 1 || ".#+O ".contains(marker);
        if let Some(marker) = self.markers.keys().find(|marker| is_invalid_marker(marker)) {
            return Err(format!(
                "invalid `markers` key {marker:?}: expected one character other than `.`, `#`, `+`, `O` or a space"
            ));
        }
        let mut cells = Vec::new();
        let lines = self.cells.lines().skip_while(|line| line.trim().is_empty());
        // Tabs are allowed only as indentation, because their width between cells is ambiguous.
        for (y, line) in (1..).zip(lines.map(|line| line.trim_start_matches('\t').trim_end())) {
            for (x, symbol) in (1..).zip(line.chars()).filter(|&(_, symbol)| !"# \u{a0}".contains(symbol)) {
                if x.max(y) > MAX_TEMPLATE_SIDE as i64 {
                    return Err(format!(
                        "row {y}, column {x}: `cells` exceeds the limit of {MAX_TEMPLATE_SIDE} rows or columns"
                    ));
                } else if !".+O".contains(symbol) && !self.markers.contains_key(&symbol.to_string()) {
                    return Err(format!(
                        "row {y}, column {x}: {symbol:?} is not valid in `cells`; expected `.`, `#`, `+`, `O` or a key of `markers`"
                    ));
                }
                cells.push((Point::new(x, y), symbol));
            }
        }
        Ok(cells)
    }

    fn build_pattern(
        &self,
        cells: &[(Point, char)],
        transform: impl Fn(Point) -> Point,
        kind: u8,
    ) -> Result<TemplatePattern, String> {
        let interior_cells = cells.iter().filter(|(_, symbol)| *symbol != '+');
        let bounds = interior_cells
            .clone()
            .map(|&(cell, _)| Rect::new_square(transform(cell), 1))
            .reduce(Rect::union_rect);
        let bounds = bounds.ok_or(NO_FLOOR_MESSAGE)?;
        let to_pattern_cell = |cell| transform(cell).with_offset(-bounds.x0, -bounds.y0);
        let rect = bounds.with_offset(-bounds.x0, -bounds.y0);
        let mut floor = BitPlane::new(rect).map_err(|error| error.to_string())?;
        for &(cell, _) in interior_cells.clone().filter(|(_, symbol)| *symbol != 'O') {
            floor.insert_cell(to_pattern_cell(cell));
        }
        let inner_door_cells = cells
            .iter()
            .filter(|&&(cell, symbol)| symbol == '+' && rect.contains_point(to_pattern_cell(cell)));
        let door_cells: BTreeSet<Point> =
            inner_door_cells.clone().map(|&(cell, _)| to_pattern_cell(cell)).collect();
        let mut doors = Vec::new();
        for &(cell, _) in inner_door_cells {
            let door = find_inner_door(&floor, &door_cells, to_pattern_cell(cell)).ok_or_else(|| {
                format!(
                    "row {}, column {}: a `+` must be a socket in the outermost wall, or a door in an inner wall, \
                     with floor on two opposite sides and wall at both ends",
                    cell.y, cell.x
                )
            })?;
            if door.position == to_pattern_cell(cell) {
                doors.push(door);
            }
        }
        let center =
            delvegen_core::paths::nearest_floor(&floor, rect.get_center()).ok_or(NO_FLOOR_MESSAGE)?;
        for &cell in &door_cells {
            floor.insert_cell(cell);
        }
        let regions = Regions::of(&floor, Adjacency::Four);
        if regions.len() > 1 {
            // The unrotated pattern is built first, so these offsets give columns and rows of the text.
            let [first, second] =
                [0, 1].map(|region| regions.get_first_cell(region).with_offset(bounds.x0, bounds.y0));
            return Err(format!(
                "row {}, column {}: this floor is not connected to the floor at row {}, column {}; \
                 the floor must be one region, not {}, and diagonal neighbours are not connected",
                second.y,
                second.x,
                first.y,
                first.x,
                regions.len()
            ));
        }

        let is_socket = |cell: Point| {
            !rect.contains_point(cell)
                && Facing::ALL.iter().any(|direction| floor.contains_cell(direction.offset_cell(cell, 1)))
        };
        let (mut sockets, mut markers) = (Vec::new(), Vec::new());
        for &(cell, symbol) in cells {
            match symbol {
                '.' => {}
                '+' if rect.contains_point(to_pattern_cell(cell)) => {}
                '+' if is_socket(to_pattern_cell(cell)) => sockets.push(to_pattern_cell(cell)),
                '+' => {
                    let Point { x, y } = cell;
                    return Err(format!(
                        "row {y}, column {x}: a socket must be in the outermost wall and adjacent to floor, \
                         not to wall or an obstacle"
                    ));
                }
                'O' => markers.push((
                    to_pattern_cell(cell),
                    Arc::new(Prefab { kind: "obstacle".into(), blocks: true, ..Prefab::default() }),
                )),
                _ => markers
                    .push((to_pattern_cell(cell), Prefab::from_kind(&self.markers[&symbol.to_string()]))),
            }
        }
        let has_explicit_sockets = !sockets.is_empty();
        if !has_explicit_sockets {
            sockets.extend(rect.with_margin_unclamped(1).iter_points().filter(|&cell| is_socket(cell)));
        }
        if sockets.is_empty() {
            return Err("`cells` has no floor adjacent to the outer wall, only obstacles; expected at least one such cell for a door".into());
        }
        let text_origin = bounds.get_origin();
        Ok(TemplatePattern {
            floor,
            center,
            sockets,
            has_explicit_sockets,
            doors,
            markers,
            kind,
            text_origin,
        })
    }
}

/// Returns the door that contains `cell`: a straight run of `door_cells` with floor on both sides and none at
/// its ends.
fn find_inner_door(floor: &BitPlane, door_cells: &BTreeSet<Point>, cell: Point) -> Option<InnerDoor> {
    [Facing::South, Facing::East].into_iter().find_map(|facing| {
        let wall_direction = facing.get_wall_direction();
        let count_door_cells = |sign: i64| {
            (1..)
                .take_while(|steps| door_cells.contains(&wall_direction.offset_cell(cell, sign * steps)))
                .count() as i64
        };
        let position = wall_direction.offset_cell(cell, -count_door_cells(-1));
        let width = count_door_cells(-1) + 1 + count_door_cells(1);
        let has_jambs = !floor.contains_cell(wall_direction.offset_cell(position, -1))
            && !floor.contains_cell(wall_direction.offset_cell(position, width));
        let has_floor_on_both_sides = [-1, 1]
            .into_iter()
            .all(|side| floor.is_all_set_in(facing.get_wall_rect(facing.offset_cell(position, side), width)));
        (has_jambs && has_floor_on_both_sides).then_some(InnerDoor { position, width: width as u32, facing })
    })
}

impl TemplatePattern {
    /// Formats a cell of an unrotated pattern as a row and column of the template's text.
    pub(super) fn format_position(&self, cell: Point) -> String {
        format!("row {}, column {}", cell.y + self.text_origin.y, cell.x + self.text_origin.x)
    }

    /// Returns whether the floor is a tree. It is connected, so this holds if it has fewer adjacent pairs
    /// than cells.
    pub fn is_acyclic(&self) -> bool {
        let neighbors = self.floor.cells().flat_map(|cell| [cell.with_offset(1, 0), cell.with_offset(0, 1)]);
        (neighbors.filter(|&cell| self.floor.contains_cell(cell)).count() as u64) < self.floor.count()
    }

    /// Copies the pattern's floor onto `plane` at `bounds`.
    pub fn stamp_floor(&self, plane: &mut BitPlane, bounds: Rect) {
        plane
            .as_view_mut()
            .paste_view(delvegen_core::grid::RowsView { rect: bounds, ..self.floor.as_view() }, bounds);
    }
}
