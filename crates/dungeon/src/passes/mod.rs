//! The passes that generate rooms, links, corridors, doors, locks and entities. Each pass updates the
//! [`Layout`] of one sector, or of the entire map.

pub mod assign_kinds;
pub mod bsp;
mod clearance;
pub mod collect_features;
pub mod corridor;
pub mod extract_links;
mod graph;
mod kind;
mod layout;
pub mod link;
pub mod locks;
mod loops;
pub mod occupancy;
pub mod place;
mod port;
pub mod restore_templates;
mod route;
mod rules;
pub mod scatter;
mod search;
mod shape;
mod spacing;
pub mod spawn;
pub mod stairs;
mod template;
mod wavefront;

use delvegen_core::span::{FractionalRect, Span};
pub use kind::{KindPlacement, KindRule, KindZone, RoomKind, RoomRole};
pub use layout::{Layout, create_violation_error, find_shared_sides};
pub use rules::KindTable;
pub use shape::RoomShape;
pub use template::{Template, TemplatePattern};
