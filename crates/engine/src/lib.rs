//! The step contract, planner and executor of [delvegen](https://docs.rs/delvegen). Applications depend on
//! `delvegen`, which re-exports the contract.
//!
//! Each module uses only those to its left:
//!
//! ```text
//! error, limits < contract < planner < cache < executor
//! ```
//!
//! - A [`StepDefinition`] compiles its parameters to [ops](Op), each of which declares its layers and its [`Reach`].
//! - The [`Planner`] orders the ops into a [`Plan`], and a [`Schedule`] selects those that some layers depend on.
//! - The [`Executor`] renders any window. It stores the output of sector and whole-map ops in a [`Cache`].

mod cache;
pub mod contract;
mod error;
mod executor;
pub mod limits;
mod planner;

pub use cache::Cache;
pub use contract::*;
pub use error::{
    CompileError, ConstraintViolated, ConstraintViolation, Error, NoFloorError, OpFailed, PlanError,
    RequirementNotMet,
};
pub use executor::{DataLoader, Executor, LoadedData, SuccessfulAttempt};
pub use planner::{Plan, Planner, Schedule, Stage, StepEndCounts};

#[cfg(test)]
mod test_steps;
