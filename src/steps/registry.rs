//! The registry of step types, keyed by op name.

use std::sync::Arc;

use delvegen_engine::{StepDefinition, StepType};

use super::*;
use crate::{ArgumentError, Result};

/// The built-in steps, in the order of the step reference.
const BUILT_IN_STEPS: &[StepType] = &[
    StepType::new::<Fill>(),
    StepType::new::<Load>(),
    StepType::new::<Walk>(),
    StepType::new::<Maze>(),
    StepType::new::<Shelves>(),
    StepType::new::<Noise>(),
    StepType::new::<Gradient>(),
    StepType::new::<Distance>(),
    StepType::new::<Math>(),
    StepType::new::<Formula>(),
    StepType::new::<Curve>(),
    StepType::new::<Threshold>(),
    StepType::new::<Combine>(),
    StepType::new::<Automaton>(),
    StepType::new::<Expand>(),
    StepType::new::<Dilate>(),
    StepType::new::<Erode>(),
    StepType::new::<Open>(),
    StepType::new::<Close>(),
    StepType::new::<Despeckle>(),
    StepType::new::<Trim>(),
    StepType::new::<Border>(),
    StepType::new::<Cull>(),
    StepType::new::<KeepLargest>(),
    StepType::new::<Connect>(),
    StepType::new::<Paint>(),
    StepType::new::<Bands>(),
    StepType::new::<Biomes>(),
    StepType::new::<Strongest>(),
    StepType::new::<Rivers>(),
    StepType::new::<Flow>(),
    StepType::new::<Erosion>(),
    StepType::new::<Sites>(),
    StepType::new::<Stamp>(),
    StepType::new::<Roads>(),
    StepType::new::<Stairs>(),
    StepType::new::<Bsp>(),
    StepType::new::<Rooms>(),
    StepType::new::<Link>(),
    StepType::new::<Corridors>(),
    StepType::new::<Doors>(),
    StepType::new::<Locks>(),
    StepType::new::<Spawn>(),
    StepType::new::<Autotile>(),
    StepType::new::<Variants>(),
    StepType::new::<Rim>(),
];

/// The step types that a recipe's `op` keys can refer to: the built-in ones, and any registered custom ones. It is
/// cheap to clone.
#[derive(Clone, Debug, Default)]
pub struct StepRegistry {
    custom_steps: Arc<[StepType]>,
}

impl StepRegistry {
    /// Creates a registry of the built-in steps.
    pub fn new() -> Self {
        Self::default()
    }

    /// Returns the registry with the step `T` added.
    ///
    /// # Errors
    ///
    /// Returns an error if `T::OP` is already registered or contains characters other than ASCII letters, digits,
    /// `_` and `-`, or if `T` is not a struct with named fields, or has a parameter called `op`, `id`, `mask` or
    /// `scale`.
    pub fn with_step<T: StepDefinition>(self) -> Result<Self> {
        let step_type = StepType::new::<T>();
        validate_step_type(step_type)?;
        if self.find_step_type(T::OP).is_some() {
            return Err(ArgumentError::new_invalid_value(
                "OP",
                format!("{:?}", T::OP),
                "a name that is not registered yet",
            )
            .into());
        }
        Ok(self.with_step_type(step_type))
    }

    /// Returns the registry with `step_type` added, unless it has a step of that name.
    pub(crate) fn with_step_type(self, step_type: StepType) -> Self {
        if self.find_step_type(step_type.get_op()).is_some() {
            return self;
        }
        Self { custom_steps: self.custom_steps.iter().copied().chain([step_type]).collect() }
    }

    /// Iterates over the built-in steps and then the registered ones.
    pub fn iter_step_types(&self) -> impl Iterator<Item = StepType> {
        BUILT_IN_STEPS.iter().chain(&*self.custom_steps).copied()
    }

    /// Iterates over the names of the steps.
    pub fn iter_ops(&self) -> impl Iterator<Item = &str> {
        self.iter_step_types().map(|step_type| step_type.get_op())
    }

    /// Returns the step whose name is `op`.
    pub fn find_step_type(&self, op: &str) -> Option<StepType> {
        self.iter_step_types().find(|step_type| step_type.get_op() == op)
    }

    /// Checks that the text of a recipe with `step` would be parsed as the same type of step.
    pub(crate) fn validate_step(&self, step: &Step) -> Result<(), ArgumentError> {
        let Some(step_type) = step.get_step_type() else { return Ok(()) };
        if self.find_step_type(step.get_op()) != Some(step_type) {
            return Err(ArgumentError::new_invalid_value(
                "OP",
                format!("{:?}", step.get_op()),
                "a name that no other step has",
            ));
        }
        validate_step_type(step_type)
    }
}

fn validate_step_type(step_type: StepType) -> Result<(), ArgumentError> {
    let op = step_type.get_op();
    if op.is_empty() || !op.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte)) {
        return Err(ArgumentError::new_invalid_value(
            "OP",
            format!("{op:?}"),
            "ASCII letters, digits, `_` and `-`",
        ));
    }
    let schema = step_type.get_schema();
    if schema["type"] != "object" {
        return Err(ArgumentError::new_invalid_value(
            "step",
            format!("{op:?}"),
            "a struct with named fields; write `struct Name {}` for a step with no parameters",
        ));
    }
    match ["op", "id", "mask", "scale"].into_iter().find(|key| schema["properties"].get(key).is_some()) {
        Some(key) => Err(ArgumentError::new_invalid_value(
            "parameter",
            format!("{key:?}"),
            "a name other than `op`, `id`, `mask` and `scale`, which every step has",
        )),
        None => Ok(()),
    }
}
