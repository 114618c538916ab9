//! The recipe's `[[kind]]` table, which declares a room kind.

use std::collections::BTreeMap;

use delvegen_engine::parameters;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Span;

/// The role of a room on the main route.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum RoomRole {
    /// The entrance, from which depth and distance are measured.
    Start,
    /// The last room of the main route.
    Goal,
    /// Neither the entrance nor the goal.
    None,
}

/// The position of a room kind in the level.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum KindPlacement {
    /// Any room.
    Anywhere,
    /// The room farthest from the map's centre, among those that satisfy the kind's other rules.
    FarFromCenter,
    /// The room with the longest path from the entrance, among those that satisfy the kind's other rules.
    FarFromEntrance,
    /// A room with exactly one link.
    DeadEnd,
    /// A room on the main route, which leads from the entrance to the goal.
    MainRoute,
    /// A room that is not on the main route.
    OffRoute,
}

/// A rule of a room kind. Errors, reports and fallbacks name it `KIND.RULE`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum KindRule {
    /// The kind's `count` rule.
    Count,
    /// The kind's `area` rule.
    Area,
    /// The kind's `within` rule.
    Within,
    /// The kind's `place` rule.
    Place,
    /// The kind's `links` rule.
    Links,
    /// The kind's `neighbors` rule.
    Neighbors,
    /// The kind's `never` rule.
    Never,
}

impl KindRule {
    /// All rules, in declaration order.
    pub const ALL: [Self; 7] =
        [Self::Count, Self::Area, Self::Within, Self::Place, Self::Links, Self::Neighbors, Self::Never];

    /// Returns the rule's key in a recipe.
    pub fn as_str(self) -> &'static str {
        ["count", "area", "within", "place", "links", "neighbors", "never"][self as usize]
    }
}

parameters! {
    /// A rectangle around each room of a kind.
    KindZone {
        /// The name of the zone and of its plane. The default is the kind's `name`.
        #[serde(skip_serializing_if = "Option::is_none")]
        name: Option<String> = None,
        /// The number of cells that the zone extends beyond the room's walls.
        #[schemars(range(min = 0, max = 30))]
        radius: u32 = 3,
        /// The entity kinds that `spawn` does not place in the zone.
        bans: Vec<String> = Vec::new(),
    }
}

parameters! {
    /// A room kind, and the rules that every room of that kind must satisfy. In a map with sectors, `count`,
    /// `within` and `place` apply to each sector.
    RoomKind {
        /// The name by which steps, other kinds and maps refer to this kind.
        name: String = String::new(),
        /// The number of rooms of this kind. Without a `weight`, it is sampled uniformly from the range. The
        /// default is any number, or 1 for a kind that has a `role` or whose `place` is `far_from_center` or
        /// `far_from_entrance`.
        #[serde(skip_serializing_if = "Option::is_none")]
        count: Option<Span> = None,
        /// The relative probability of this kind for the rooms that remain after every `count` is satisfied.
        /// The default is 1, or 0 if the kind has a `count`.
        #[schemars(range(min = 0, max = 1e6))]
        #[serde(skip_serializing_if = "Option::is_none")]
        weight: Option<f64> = None,
        /// The kind's role on the main route. The default is `start` for a kind named `entrance`, and `goal`
        /// for one named `boss`.
        #[serde(skip_serializing_if = "Option::is_none")]
        role: Option<RoomRole> = None,
        /// The number of floor cells in the room.
        area: Span = Span::ANY,
        /// The rectangle that must contain all of the room's floor: left, top, right and bottom, as fractions
        /// of the map from 0 to 1.
        #[schemars(inner(range(min = 0, max = 1)))]
        #[serde(skip_serializing_if = "Option::is_none")]
        within: Option<[f64; 4]> = None,
        /// The room's position in the level.
        place: KindPlacement = KindPlacement::Anywhere,
        /// The number of rooms that the room is linked to.
        links: Span = Span::ANY,
        /// The only kinds that the room may be linked to. An empty list allows all kinds.
        neighbors: Vec<String> = Vec::new(),
        /// The kinds that the room must not be linked to.
        never: Vec<String> = Vec::new(),
        /// A multiplier from 0.001 to 1000 on the cost of a link to each named kind. `link` prefers links of
        /// lower cost.
        link_costs: BTreeMap<String, f64> = BTreeMap::new(),
        /// A rectangle around the room, in which spawns can be banned and styles overridden.
        #[serde(skip_serializing_if = "Option::is_none")]
        zone: Option<KindZone> = None,
        /// The rules that a map may violate if they cannot be satisfied. The map's report lists each violated
        /// rule.
        soft: Vec<KindRule> = Vec::new(),
        /// The kind that is assigned instead to a room that violates a `soft` rule.
        #[serde(skip_serializing_if = "Option::is_none")]
        repair: Option<String> = None,
    }
}

impl RoomKind {
    /// Returns `count`, or 1 if `place` selects the farthest room and neither `count` nor `weight` is set.
    pub fn get_effective_count(&self) -> Option<Span> {
        let is_farthest = matches!(self.place, KindPlacement::FarFromCenter | KindPlacement::FarFromEntrance);
        self.count.or((is_farthest && self.weight.is_none()).then(|| 1.into()))
    }

    /// Removes the constraint `rule`. For [`KindRule::Count`], makes it a soft rule instead.
    pub fn relax_rule(&mut self, rule: KindRule) {
        match rule {
            KindRule::Count => self.soft.push(rule),
            KindRule::Area => self.area = Span::ANY,
            KindRule::Within => self.within = None,
            KindRule::Place => {
                self.count = self.get_effective_count();
                self.place = KindPlacement::Anywhere;
            }
            KindRule::Links => self.links = Span::ANY,
            KindRule::Neighbors => self.neighbors.clear(),
            KindRule::Never => self.never.clear(),
        }
    }
}
