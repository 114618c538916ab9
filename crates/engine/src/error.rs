//! Errors from compiling steps and from running their ops.

use std::fmt::Display;

use delvegen_core::{ArgumentError, MemoryError, Rect, Requirement, Seed};

/// The reason why a step is invalid at its position. The planner adds the step's id.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct CompileError {
    message: String,
}

impl CompileError {
    /// Creates an error that names a parameter, its value and the valid values.
    pub fn new_invalid_parameter(parameter: &str, value: impl Display, expected: impl Display) -> Self {
        ArgumentError::new_invalid_value(parameter, value, expected).into()
    }
}

impl From<String> for CompileError {
    fn from(message: String) -> Self {
        Self { message }
    }
}

impl From<&str> for CompileError {
    fn from(message: &str) -> Self {
        message.to_owned().into()
    }
}

impl From<ArgumentError> for CompileError {
    fn from(error: ArgumentError) -> Self {
        error.to_string().into()
    }
}

impl From<delvegen_core::Error> for CompileError {
    fn from(error: delvegen_core::Error) -> Self {
        error.to_string().into()
    }
}

/// The reason why a list of steps cannot be planned.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}{error}", .step_id.as_ref().map(|id| format!("step `{id}`: ")).unwrap_or_default())]
pub struct PlanError {
    /// The id of the step that is invalid, if the error belongs to one step.
    pub step_id: Option<String>,
    /// The reason.
    pub error: CompileError,
}

impl PlanError {
    pub(crate) fn from_step_error(step_id: &str, error: impl Into<CompileError>) -> Self {
        Self { step_id: Some(step_id.into()), error: error.into() }
    }
}

impl From<CompileError> for PlanError {
    fn from(error: CompileError) -> Self {
        Self { step_id: None, error }
    }
}

/// The error that an op returns when its output would violate a rule. The op's
/// [`RetryPolicy`](crate::RetryPolicy) decides whether it runs again with another seed.
#[derive(Clone, Debug, Default, PartialEq, Eq, thiserror::Error)]
#[error("`{rule}`: {message}")]
pub struct ConstraintViolation {
    /// The name of the rule, such as `STEP.PARAMETER`. Violations are counted by this name.
    pub rule: String,
    /// How the attempt violated the rule.
    pub message: String,
    /// The number of cells that the attempt searched, beyond the cost of any attempt. Retries stop early once
    /// the sum over the failed attempts is large.
    pub searched_cells: u64,
}

impl ConstraintViolation {
    /// Creates a violation of the rule `OWNER.RULE`, where `owner` is usually the step's id.
    pub fn new(owner: &str, rule: &str, message: impl Into<String>) -> Self {
        Self { rule: format!("{owner}.{rule}"), message: message.into(), searched_cells: 0 }
    }
}

/// Every attempt left no floor for a step that connects the floor.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("step `{step_id}`: there is no floor in the {}x{} map", .bounds.width(), .bounds.height())]
pub struct NoFloorError {
    /// The id of the step that needs floor.
    pub step_id: String,
    /// The bounds of the map.
    pub bounds: Rect,
}

/// No attempt had every measure within its required range.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error(
    "none of {attempt_count} attempts with seed {seed} met the requirements; `{requirement}` failed most often, \
     {failure_count} times, with values from {} to {}",
    .value_range[0] as f32, .value_range[1] as f32
)]
pub struct RequirementNotMet {
    /// The seed from which the attempts' seeds were derived.
    pub seed: Seed,
    /// The number of attempts.
    pub attempt_count: u64,
    /// The requirement that rejected the most attempts.
    pub requirement: Requirement,
    /// The number of attempts that it rejected.
    pub failure_count: u64,
    /// The minimum and maximum of its measure, over the attempts for which that was computed.
    pub value_range: [f64; 2],
}

/// Every attempt at a map or a sector violated a rule.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "no attempt{} satisfied every rule; `{}` was violated most often, in {failure_count} of {attempt_count}: {}",
    .sector.map(|sector| format!(" at the sector {sector}")).unwrap_or_default(), .violation.rule, .violation.message
)]
pub struct ConstraintViolated {
    /// The first violation of the rule that rejected the most attempts.
    pub violation: ConstraintViolation,
    /// The number of attempts that it rejected.
    pub failure_count: u64,
    /// The number of attempts.
    pub attempt_count: u64,
    /// The square of the sector, or `None` for a whole map.
    pub sector: Option<Rect>,
}

/// An op that is not retried returned an error.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("step `{step_id}` failed in the area {area}: {violation}")]
pub struct OpFailed {
    /// The id of the op's step.
    pub step_id: String,
    /// The area that the op was filling.
    pub area: Rect,
    /// The error that it returned.
    pub violation: ConstraintViolation,
}

/// The reason why a window could not be rendered.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Error {
    /// An argument is invalid, memory is exhausted, or the job was cancelled.
    #[error(transparent)]
    Core(#[from] delvegen_core::Error),
    /// The steps cannot produce a map of this size.
    #[error(transparent)]
    Plan(#[from] PlanError),
    /// Every attempt left no floor.
    #[error(transparent)]
    NoFloor(#[from] NoFloorError),
    /// No attempt met the requirements.
    #[error(transparent)]
    RequirementNotMet(#[from] RequirementNotMet),
    /// Every attempt violated a rule.
    #[error(transparent)]
    ConstraintViolated(#[from] Box<ConstraintViolated>),
    /// An op that is not retried returned an error.
    #[error(transparent)]
    OpFailed(#[from] Box<OpFailed>),
}

impl From<MemoryError> for Error {
    fn from(error: MemoryError) -> Self {
        Self::Core(error.into())
    }
}
