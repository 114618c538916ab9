//! Compiles a recipe's room kinds and validates them against each other.

use std::sync::Arc;

use delvegen_core::error::format_unknown_name;

use super::layout::{IndexPair, Layout, Room, UNASSIGNED};
use super::{FractionalRect, KindPlacement, KindRule, RoomKind, RoomRole, Span};
use crate::limits;

/// The name of the kind of a room that is assigned no declared kind.
const DEFAULT_KIND_NAME: &str = "room";

#[derive(Debug)]
pub struct CompiledZone {
    pub name: Arc<str>,
    /// The number of cells that the zone extends beyond the room's floor.
    pub margin: i64,
    pub bans: Vec<String>,
}

/// A [`RoomKind`] with its defaults applied and its names resolved to kind indices.
#[derive(Debug)]
pub struct CompiledKind {
    pub name: Arc<str>,
    pub count: Span,
    pub weight: f64,
    pub role: RoomRole,
    pub area: Span,
    pub within: FractionalRect,
    pub place: KindPlacement,
    pub links: Span,
    /// The kinds in `neighbors`, with one bit for each kind index. All bits are set if that list is empty.
    pub neighbors_mask: u64,
    /// The kinds in `never`, with one bit for each kind index.
    pub never_mask: u64,
    /// The link cost multiplier for each kind index.
    pub link_costs: Vec<f64>,
    pub zone: Option<CompiledZone>,
    pub soft: Vec<KindRule>,
    pub repair: u8,
}

impl CompiledKind {
    pub fn is_soft(&self, rule: KindRule) -> bool {
        self.soft.contains(&rule)
    }

    /// Returns the bit mask of the kinds that this kind may be linked to.
    fn get_allowed_neighbor_mask(&self) -> u64 {
        self.neighbors_mask & !self.never_mask
    }

    /// Returns the rule that forbids a link to a room of kind `other`, if any.
    #[inline]
    pub fn find_violated_neighbor_rule(&self, other: u8) -> Option<KindRule> {
        let is_forbidden = other != UNASSIGNED && self.get_allowed_neighbor_mask() >> other & 1 == 0;
        is_forbidden
            .then(|| if self.never_mask >> other & 1 == 1 { KindRule::Never } else { KindRule::Neighbors })
    }

    /// Returns the allowed number of links: 1 for a dead end, and otherwise `links`.
    pub fn get_degree_range(&self) -> Span {
        if self.place == KindPlacement::DeadEnd { 1.into() } else { self.links }
    }

    /// Returns whether the `place` rule can be evaluated only after the corridors are carved.
    pub fn needs_route(&self) -> bool {
        matches!(
            self.place,
            KindPlacement::FarFromEntrance | KindPlacement::MainRoute | KindPlacement::OffRoute
        )
    }

    pub fn is_farthest(&self) -> bool {
        matches!(self.place, KindPlacement::FarFromCenter | KindPlacement::FarFromEntrance)
    }

    pub fn has_link_rules(&self) -> bool {
        self.get_allowed_neighbor_mask() != u64::MAX || self.get_degree_range() != Span::ANY
    }

    pub fn has_shape_rules(&self) -> bool {
        self.area != Span::ANY || self.within != FractionalRect::ALL
    }
}

/// The compiled room kinds of a recipe, and its difficulty curve.
#[derive(Debug, Default)]
pub struct KindTable {
    /// The declared kinds, followed by the default kind.
    kinds: Vec<CompiledKind>,
    /// The difficulty curve, as `[fraction of the longest path, difficulty]` points.
    curve: Vec<[f64; 2]>,
    /// The bit mask of the kinds that a room with a gate may have.
    gate_kind_mask: u64,
}

impl KindTable {
    /// Returns each zone with the index of its kind.
    pub fn iter_zones(&self) -> impl Iterator<Item = (u8, &CompiledZone)> {
        (0..).zip(self.get_declared_kinds()).filter_map(|(index, kind)| Some((index, kind.zone.as_ref()?)))
    }

    /// Compiles the `declared` kinds, with `curve` as the difficulty curve.
    ///
    /// # Errors
    ///
    /// Returns the index of the offending kind and a message if there are too many kinds, or if a kind is
    /// invalid or contradicts another.
    pub fn new(declared: &[RoomKind], curve: &[[f64; 2]]) -> Result<Self, (usize, String)> {
        if declared.len() > limits::MAX_ROOM_KINDS {
            return Err((
                limits::MAX_ROOM_KINDS,
                format!(
                    "the recipe has {} `[[kind]]` tables; expected at most {}",
                    declared.len(),
                    limits::MAX_ROOM_KINDS
                ),
            ));
        }
        let default_kind =
            RoomKind { name: DEFAULT_KIND_NAME.into(), weight: Some(0.0), ..RoomKind::default() };
        let definitions: Vec<&RoomKind> = declared.iter().chain([&default_kind]).collect();
        let add_kind_context = |index: usize| {
            move |message| {
                (index, format!("kind `{}`: {message}", declared[index.min(declared.len() - 1)].name))
            }
        };
        let compile_at = |index| compile_kind(&definitions, index).map_err(add_kind_context(index));
        let mut kinds = Self {
            kinds: (0..definitions.len()).map(compile_at).collect::<Result<_, _>>()?,
            curve: curve.into(),
            gate_kind_mask: 0,
        };
        kinds.choose_gate_kinds();
        for index in 0..declared.len() {
            kinds.validate_kind(index).map_err(add_kind_context(index))?;
        }
        Ok(kinds)
    }

    /// Returns an error if no map can satisfy all rules of the kind at `index`.
    fn validate_kind(&self, index: usize) -> Result<(), String> {
        let kind = &self.kinds[index];
        let name = &kind.name;
        let is_hard = |rule| !kind.is_soft(rule);
        let same_role_kind =
            self.kinds[..index].iter().find(|other| other.role == kind.role && kind.role != RoomRole::None);
        let is_linkable = |(other_index, other): (usize, &CompiledKind)| {
            let has_enough_rooms = other.count.max > u32::from(other_index == index);
            let forbids_link = other.get_allowed_neighbor_mask() >> index & 1 == 0 && other.soft.is_empty();
            kind.get_allowed_neighbor_mask() >> other_index & 1 == 1 && has_enough_rooms && !forbids_link
        };
        if let Some(other) = same_role_kind {
            return Err(format!(
                "`role` = \"{}\" is also the role of kind `{}`: expected a unique role; \
                 set `role` = \"none\" on either kind",
                if kind.role == RoomRole::Start { "start" } else { "goal" },
                other.name
            ));
        }
        let message = match (kind.role, kind.place) {
            (RoomRole::Start, _) if kind.count != 1.into() => {
                format!("`{name}.count` is {}; expected 1 for `role` = \"start\"", kind.count)
            }
            (RoomRole::Start, _) if kind.needs_route() => {
                format!("`{name}.place` is relative to the entrance, so it is invalid for `role` = \"start\"")
            }
            (RoomRole::Goal, KindPlacement::MainRoute | KindPlacement::OffRoute) => format!(
                "`{name}.place` contradicts `role` = \"goal\": the main route always ends at the goal"
            ),
            (RoomRole::None, KindPlacement::MainRoute) if kind.links.max < 2 => format!(
                "`{name}.links` is {}, but `{name}.place` = \"main_route\" requires at least 2 links",
                kind.links
            ),
            (_, KindPlacement::DeadEnd) if !kind.links.contains_value(1) => format!(
                "`{name}.links` is {}, but `{name}.place` = \"dead_end\" requires exactly 1 link",
                kind.links
            ),
            _ if kind.is_farthest() && kind.weight > 0.0 => format!(
                "`{name}.weight` = {}, but `{name}.place` selects the farthest room, which requires a `count` and no `weight`",
                kind.weight
            ),
            _ if kind.links.max == 0 => format!(
                "`{name}.links` has a maximum of 0; expected at least 1, because every room must be reachable"
            ),
            _ if kind.area.max == 0 => {
                format!("`{name}.area` has a maximum of 0; expected at least 1 floor cell")
            }
            _ if kind.neighbors_mask != u64::MAX && kind.neighbors_mask & kind.never_mask != 0 => {
                let common_kind =
                    self.get_kind((kind.neighbors_mask & kind.never_mask).trailing_zeros() as u8);
                format!(
                    "`{name}.neighbors` and `{name}.never` both contain `{}`; remove it from one",
                    common_kind.name
                )
            }
            _ if kind.count.min > 0
                && is_hard(KindRule::Neighbors)
                && is_hard(KindRule::Never)
                && !self.kinds.iter().enumerate().any(is_linkable) =>
            {
                let format_blocking_rule = |other: &CompiledKind| match other.count.max {
                    0 | 1 if other.get_allowed_neighbor_mask() >> index & 1 == 1 => {
                        format!("`{}.count`", other.name)
                    }
                    _ if other.never_mask >> index & 1 == 1 => format!("`{}.never`", other.name),
                    _ => format!("`{}.neighbors`", other.name),
                };
                let allowed_kinds = self
                    .kinds
                    .iter()
                    .enumerate()
                    .filter(|(other_index, _)| kind.get_allowed_neighbor_mask() >> other_index & 1 == 1);
                let rules: Vec<String> =
                    allowed_kinds.map(|(_, other)| format_blocking_rule(other)).collect();
                format!(
                    "no link is possible: every kind that `{name}.neighbors` and `{name}.never` allow is excluded by {}",
                    rules.join(" and ")
                )
            }
            (RoomRole::Start | RoomRole::Goal, _) if kind.repair != UNASSIGNED => format!(
                "`{name}.repair` is invalid for `role` = \"start\" or \"goal\", because it would remove the entrance or goal"
            ),
            _ if kind.repair != UNASSIGNED && kind.soft.is_empty() => format!(
                "`{name}.repair` is set, but `{name}.soft` is empty; expected at least one rule to repair"
            ),
            _ => return Ok(()),
        };
        Err(message)
    }

    pub(crate) fn get_declared_kinds(&self) -> &[CompiledKind] {
        &self.kinds[..self.get_default_index() as usize]
    }

    /// Returns the index of the default kind, which has no rules.
    pub fn get_default_index(&self) -> u8 {
        self.kinds.len().saturating_sub(1) as u8
    }

    /// Returns the kind at index `kind`, or the default kind for `UNASSIGNED`.
    #[inline]
    pub fn get_kind(&self, kind: u8) -> &CompiledKind {
        &self.kinds[kind.min(self.get_default_index()) as usize]
    }

    /// Returns the index of the kind called `name`.
    ///
    /// # Errors
    ///
    /// Returns an error if no kind has that name.
    pub fn find_index(&self, name: &str) -> Result<u8, String> {
        find_kind_index(self.kinds.iter().map(|kind| &*kind.name), name)
    }

    /// Returns the index of the kind called `name`, or `UNASSIGNED` if `name` is `None`.
    ///
    /// # Errors
    ///
    /// Returns an error if no kind has that name.
    pub fn find_optional_index(&self, name: Option<&str>) -> Result<u8, String> {
        name.map_or(Ok(UNASSIGNED), |name| self.find_index(name))
    }

    pub(crate) fn find_index_by_role(&self, role: RoomRole) -> Option<u8> {
        self.kinds.iter().position(|kind| kind.role == role).map(|kind| kind as u8)
    }

    pub(crate) fn has_link_costs(&self) -> bool {
        self.kinds.iter().any(|kind| kind.link_costs.iter().any(|&cost| cost != 1.0))
    }

    #[inline]
    pub(crate) fn get_max_links(&self, room: &Room) -> u32 {
        self.get_kind(room.kind).get_degree_range().max.min(room.socket_count)
    }

    /// Returns a kind and its rule that forbid linking rooms `a` and `b`, given the kinds assigned so far and
    /// the link counts in `degrees`.
    #[inline]
    pub fn find_violated_link_rule(
        &self,
        layout: &Layout,
        degrees: &[u32],
        [a, b]: IndexPair,
    ) -> Option<(&CompiledKind, KindRule)> {
        [[a, b], [b, a]].into_iter().find_map(|[room, other]| {
            let kind = self.get_kind(layout.get_room(room).kind);
            let is_full = degrees[room as usize] >= self.get_max_links(layout.get_room(room));
            Some((
                kind,
                is_full
                    .then_some(KindRule::Links)
                    .or(kind.find_violated_neighbor_rule(layout.get_room(other).kind))?,
            ))
        })
    }

    #[inline]
    pub(crate) fn can_link_rooms(&self, layout: &Layout, degrees: &[u32], pair: IndexPair) -> bool {
        self.find_violated_link_rule(layout, degrees, pair).is_none()
    }

    /// Returns whether a room of `kind` may be linked to another sector, whose room kinds are unknown.
    pub fn can_have_gate(&self, kind: u8) -> bool {
        kind == UNASSIGNED || self.gate_kind_mask >> kind & 1 == 1
    }

    /// Sets `gate_kind_mask` to a set of kinds that may all be linked to each other, chosen greedily in
    /// descending order of `weight`.
    fn choose_gate_kinds(&mut self) {
        let mut order: Vec<u8> = (0..self.get_default_index()).collect();
        order.sort_by(|&a, &b| self.get_kind(b).weight.total_cmp(&self.get_kind(a).weight));
        self.gate_kind_mask = 1 << self.get_default_index();
        for index in order {
            let kind = self.get_kind(index);
            let mask = self.gate_kind_mask | 1 << index;
            let is_allowed_by_all = (0..=self.get_default_index()).all(|other| {
                mask >> other & 1 == 0 || self.get_kind(other).find_violated_neighbor_rule(index).is_none()
            });
            if is_allowed_by_all
                && kind.get_allowed_neighbor_mask() & mask == mask
                && kind.get_degree_range().max == u32::MAX
            {
                self.gate_kind_mask = mask;
            }
        }
    }

    /// Interpolates the difficulty curve at `fraction` of the longest path from the entrance.
    pub fn compute_difficulty(&self, fraction: f64) -> f32 {
        let next_index = self.curve.partition_point(|point| point[0] <= fraction);
        let value =
            match (next_index.checked_sub(1).map(|index| self.curve[index]), self.curve.get(next_index)) {
                (Some([x0, y0]), Some([x1, y1])) => y0 + (y1 - y0) * (fraction - x0) / (x1 - x0),
                (Some([_, y]), None) | (None, Some(&[_, y])) => y,
                (None, None) => fraction,
            };
        value as f32
    }
}

fn find_kind_index<'a>(names: impl Iterator<Item = &'a str> + Clone, name: &str) -> Result<u8, String> {
    let index = names.clone().position(|candidate| candidate == name).map(|kind| kind as u8);
    index.ok_or_else(|| {
        format_unknown_name("kind of room", name, names) + "; declare each in a `[[kind]]` table"
    })
}

fn compile_kind(definitions: &[&RoomKind], index: usize) -> Result<CompiledKind, String> {
    let kind = definitions[index];
    let find_index = |name: &String| find_kind_index(definitions.iter().map(|kind| kind.name.as_str()), name);
    let build_mask = |names: &[String]| {
        names.iter().try_fold(0, |mask, name| find_index(name).map(|kind| mask | 1u64 << kind))
    };
    if kind.name.is_empty() || kind.name.contains(['.', '=', '*']) || kind.name.contains(char::is_control) {
        return Err(format!(
            "invalid `name` {:?}: expected non-empty text without `.`, `=`, `*` or control characters",
            kind.name
        ));
    } else if definitions[index + 1..].iter().any(|other| other.name == kind.name) {
        return Err(format!(
            "`name` = {:?} is already in use; expected a unique name other than the reserved `{DEFAULT_KIND_NAME}`",
            kind.name
        ));
    }
    let mut link_costs = vec![1.0; definitions.len()];
    for (name, &cost) in &kind.link_costs {
        if !(0.001..=1000.0).contains(&cost) {
            return Err(format!("`link_costs.{name}` = {cost} is out of range; expected 0.001 to 1000"));
        }
        link_costs[find_index(name)? as usize] = cost;
    }
    let is_role_declared = |role| definitions.iter().any(|kind| kind.role == Some(role));
    let role = kind.role.unwrap_or(match kind.name.as_str() {
        "entrance" if !is_role_declared(RoomRole::Start) => RoomRole::Start,
        "boss" if !is_role_declared(RoomRole::Goal) => RoomRole::Goal,
        _ => RoomRole::None,
    });
    let count =
        kind.get_effective_count().or((role != RoomRole::None && kind.weight.is_none()).then(|| 1.into()));
    Ok(CompiledKind {
        name: kind.name.as_str().into(),
        count: count.unwrap_or(Span::ANY),
        weight: kind.weight.unwrap_or(count.is_none().into()),
        role,
        area: kind.area,
        within: FractionalRect::new(kind.within)?,
        place: kind.place,
        links: kind.links,
        neighbors_mask: if kind.neighbors.is_empty() { u64::MAX } else { build_mask(&kind.neighbors)? },
        never_mask: build_mask(&kind.never)?,
        link_costs,
        zone: kind.zone.as_ref().map(|zone| CompiledZone {
            name: zone.name.as_deref().unwrap_or(&kind.name).into(),
            margin: i64::from(zone.radius) + 1,
            bans: zone.bans.clone(),
        }),
        soft: kind.soft.clone(),
        repair: kind.repair.as_ref().map_or(Ok(UNASSIGNED), find_index)?,
    })
}
