//! The API for custom steps. The manual's page "Writing a step" documents it.
//!
//! Implement [`StepDefinition`] for a struct of parameters, and add it to a [`Recipe`](crate::Recipe) directly, or to a
//! [`StepRegistry`](crate::StepRegistry) so that a TOML recipe can refer to it. Test it with
//! [`check_invariance`](crate::check_invariance).

pub use delvegen_core::grid::{Canvas, FieldId, LayerDescriptor, PaletteKind, PlaneId};
pub use delvegen_core::scratch::with_scratch;
pub use delvegen_core::seed::RandomStream;
pub use delvegen_engine::contract::*;
pub use delvegen_engine::{CompileError, ConstraintViolation, parameters};

pub use crate::assets::{Asset, AssetKind, AssetRequest, declare_asset, load_asset};
