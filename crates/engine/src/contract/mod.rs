//! The contract between a step and the engine: what the step declares, and what its ops receive.

mod context;
mod data;
mod layers;
mod mask;
mod op;
mod painting;
mod parameter_types;
mod parameters;
mod probes;
mod scale;
mod sector_grid;
mod state;
mod step;
mod variables;

pub use context::CompileContext;
pub(crate) use data::{DataDependency, DataStore, ErasedData};
pub use data::{DataId, Partition, PassResult, SectorData};
pub use op::{ConnectivityEffect, MergeMode, Op, OpContext, OpResult, Reach, RetryPolicy};
pub(crate) use op::{OpBody, OpSeeds};
pub use painting::{MaterialPainter, StripPainter, reconcile_materials};
pub use parameter_types::{ConstantOrField, Operand, ProcessingScope};
pub use parameters::get_schema;
pub(crate) use probes::{ProbeRenderer, Probes};
pub(crate) use scale::check_scale;
pub use sector_grid::{Sector, SectorGrid};
pub use state::SharedState;
pub use step::{Step, StepDefinition, StepEntry, StepHooks, StepType};
pub use variables::Variables;
