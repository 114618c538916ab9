//! The trait that defines a step, and its type-erased form.

use std::any::{Any, TypeId};
use std::fmt::{self, Debug};
use std::sync::Arc;

use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{CompileContext, SharedState, get_schema};
use crate::CompileError;

/// A kind of step, implemented by the struct of its parameters.
///
/// Parsing, overrides, range checks and the reference documentation are derived from the struct's serde and
/// JSON Schema implementations, which [`parameters!`](crate::parameters) writes. Only [`OP`](Self::OP) and
/// [`compile_step`](Self::compile_step) are required.
pub trait StepDefinition:
    Any + Clone + Debug + PartialEq + Serialize + DeserializeOwned + JsonSchema + Send + Sync
{
    /// The name of the step: its `op`, and its default id.
    const OP: &'static str;

    /// Declares the step's layers in `context`, and adds the ops that compute them.
    ///
    /// # Errors
    ///
    /// Returns an error if the parameters are invalid together, or invalid after the preceding steps.
    fn compile_step(&self, context: &mut CompileContext) -> Result<(), CompileError>;

    /// Records in `state` what other steps need to know about this one. It is called for every step, in order,
    /// before the first is compiled, so an earlier step can prepare for a later one.
    fn declare_shared_state(&self, step_id: &str, state: &mut SharedState) {
        let _ = (step_id, state);
    }

    /// Returns the step for a difficulty level, or `None` if it does not depend on the level.
    fn with_difficulty_level(&self, level: u32) -> Option<Self> {
        let _ = level;
        None
    }

    /// Returns the names of the rules that a fallback may relax.
    fn list_relaxable_rules(&self) -> &[&str] {
        &[]
    }

    /// Stops enforcing `rule`, which is one of [`list_relaxable_rules`](Self::list_relaxable_rules). The step must
    /// still compile to the same sequence of ops, on the same layers.
    fn relax_rule(&mut self, rule: &str) {
        let _ = rule;
    }
}

/// Callbacks around every later step, for a step whose invariants depend on what other steps do.
/// See [`CompileContext::add_hooks`].
pub trait StepHooks: Sync {
    /// Runs before `entry` is compiled. Ops that it adds precede those of the step.
    ///
    /// # Errors
    ///
    /// Returns an error to reject the step.
    fn run_before_step(&self, context: &mut CompileContext, entry: &StepEntry) -> Result<(), CompileError>;

    /// Runs after a step is compiled. Ops that it adds follow those of the step.
    ///
    /// # Errors
    ///
    /// Returns an error to reject the step.
    fn run_after_step(&self, context: &mut CompileContext) -> Result<(), CompileError>;
}

/// A step with its id, mask and scale.
#[derive(Clone, Debug)]
pub struct StepEntry {
    /// Names the step in messages, and determines its seed.
    pub id: String,
    /// The step's parameters.
    pub step: Step,
    /// The plane outside of which the step changes nothing.
    pub mask: Option<String>,
    /// The distance between the samples of the layers that the step writes, in cells.
    pub scale: u32,
}

/// The name, schema and deserializer of a [`StepDefinition`], as a value.
#[derive(Clone, Copy, Debug)]
pub struct StepType {
    op: &'static str,
    type_id: TypeId,
    get_schema: fn() -> Arc<Value>,
    deserialize: fn(&Value) -> serde_json::Result<Step>,
}

impl PartialEq for StepType {
    fn eq(&self, other: &Self) -> bool {
        self.type_id == other.type_id
    }
}

impl StepType {
    /// Returns the type of the step `T`.
    pub const fn new<T: StepDefinition>() -> Self {
        Self {
            op: T::OP,
            type_id: TypeId::of::<T>(),
            get_schema: get_schema::<T>,
            deserialize: |value| T::deserialize(value).map(Step::from),
        }
    }

    /// Returns [`StepDefinition::OP`].
    pub fn get_op(&self) -> &'static str {
        self.op
    }

    /// Returns the JSON Schema of the parameters.
    pub fn get_schema(&self) -> Arc<Value> {
        (self.get_schema)()
    }

    /// Deserializes a step from a JSON object of parameters, without checking their ranges.
    ///
    /// # Errors
    ///
    /// Returns the error of the step's `Deserialize` implementation.
    pub fn deserialize_step(&self, parameters: &Value) -> serde_json::Result<Step> {
        (self.deserialize)(parameters)
    }
}

/// A step of any type, with its parameters. Every [`StepDefinition`] converts into it. It is cheap to clone.
#[derive(Clone)]
pub struct Step(StepRepr);

#[derive(Clone)]
enum StepRepr {
    Defined(Arc<dyn ErasedStep>),
    Unregistered { op: String, parameters: Value },
}

impl<T: StepDefinition> From<T> for Step {
    fn from(definition: T) -> Self {
        Self(StepRepr::Defined(Arc::new(definition)))
    }
}

impl Step {
    /// Creates a placeholder for a stored step whose definition this program lacks. It keeps its parameters, and
    /// fails to compile.
    pub fn new_unregistered(op: &str, parameters: Value) -> Self {
        Self(StepRepr::Unregistered { op: op.into(), parameters })
    }

    fn get_definition(&self) -> Option<&dyn ErasedStep> {
        match &self.0 {
            StepRepr::Defined(definition) => Some(&**definition),
            StepRepr::Unregistered { .. } => None,
        }
    }

    /// Returns the step's `op`.
    pub fn get_op(&self) -> &str {
        match &self.0 {
            StepRepr::Defined(definition) => definition.get_step_type().op,
            StepRepr::Unregistered { op, .. } => op,
        }
    }

    /// Returns the step's type, or `None` for a [placeholder](Self::new_unregistered).
    pub fn get_step_type(&self) -> Option<StepType> {
        self.get_definition().map(ErasedStep::get_step_type)
    }

    /// Returns the parameters if the step is a `T`.
    pub fn downcast_ref<T: StepDefinition>(&self) -> Option<&T> {
        (self.get_definition()? as &dyn Any).downcast_ref()
    }

    /// Returns the parameters as a JSON object, without those that are `None`.
    ///
    /// # Errors
    ///
    /// Returns the error of the step's `Serialize` implementation.
    pub fn serialize_parameters(&self) -> serde_json::Result<Value> {
        match &self.0 {
            StepRepr::Defined(definition) => definition.serialize_parameters(),
            StepRepr::Unregistered { parameters, .. } => Ok(parameters.clone()),
        }
    }

    pub(crate) fn compile_ops(&self, context: &mut CompileContext) -> Result<(), CompileError> {
        match self.get_definition() {
            Some(definition) => definition.compile_ops(context),
            None => Err(format!("`op` = {:?} is a custom step that is not registered", self.get_op()).into()),
        }
    }

    /// Calls [`StepDefinition::declare_shared_state`].
    pub fn declare_state(&self, step_id: &str, state: &mut SharedState) {
        if let Some(definition) = self.get_definition() {
            definition.declare_state(step_id, state);
        }
    }

    /// Calls [`StepDefinition::with_difficulty_level`].
    pub fn with_difficulty_level(&self, level: u32) -> Option<Self> {
        self.get_definition()?.clone_for_difficulty_level(level)
    }

    /// Calls [`StepDefinition::list_relaxable_rules`].
    pub fn list_relaxable_rules(&self) -> &[&str] {
        self.get_definition().map_or(&[], ErasedStep::list_rules)
    }

    /// Returns a copy that does not enforce `rule`, or `None` if the step has no such relaxable rule.
    pub fn with_relaxed_rule(&self, rule: &str) -> Option<Self> {
        let definition = self.get_definition()?;
        definition.list_rules().contains(&rule).then(|| definition.with_relaxed_rule(rule))
    }
}

impl PartialEq for Step {
    fn eq(&self, other: &Self) -> bool {
        self.get_op() == other.get_op()
            && self.serialize_parameters().ok() == other.serialize_parameters().ok()
    }
}

impl Debug for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            StepRepr::Defined(definition) => definition.fmt(f),
            StepRepr::Unregistered { op, parameters } => write!(f, "{op} {parameters}"),
        }
    }
}

/// The object-safe form of [`StepDefinition`].
trait ErasedStep: Any + Debug + Send + Sync {
    fn get_step_type(&self) -> StepType;
    fn serialize_parameters(&self) -> serde_json::Result<Value>;
    fn compile_ops(&self, context: &mut CompileContext) -> Result<(), CompileError>;
    fn declare_state(&self, step_id: &str, state: &mut SharedState);
    fn clone_for_difficulty_level(&self, level: u32) -> Option<Step>;
    fn list_rules(&self) -> &[&str];
    fn with_relaxed_rule(&self, rule: &str) -> Step;
}

impl<T: StepDefinition> ErasedStep for T {
    fn get_step_type(&self) -> StepType {
        StepType::new::<T>()
    }

    fn serialize_parameters(&self) -> serde_json::Result<Value> {
        let parameters = serde_json::to_value(self)?;
        // Both `None` and a number that is not finite serialize as null. Only the first survives a round trip
        // without its key; the second must stay, so that the range check rejects it.
        let mut without_nulls = parameters.clone();
        remove_null_members(&mut without_nulls);
        let is_equivalent =
            without_nulls == parameters || T::deserialize(&without_nulls).is_ok_and(|step| step == *self);
        Ok(if is_equivalent { without_nulls } else { parameters })
    }

    fn compile_ops(&self, context: &mut CompileContext) -> Result<(), CompileError> {
        self.compile_step(context)
    }

    fn declare_state(&self, step_id: &str, state: &mut SharedState) {
        self.declare_shared_state(step_id, state);
    }

    fn clone_for_difficulty_level(&self, level: u32) -> Option<Step> {
        self.with_difficulty_level(level).map(Step::from)
    }

    fn list_rules(&self) -> &[&str] {
        self.list_relaxable_rules()
    }

    fn with_relaxed_rule(&self, rule: &str) -> Step {
        let mut relaxed = self.clone();
        relaxed.relax_rule(rule);
        relaxed.into()
    }
}

fn remove_null_members(value: &mut Value) {
    match value {
        Value::Object(members) => {
            members.retain(|_, member| !member.is_null());
            members.values_mut().for_each(remove_null_members);
        }
        Value::Array(items) => items.iter_mut().for_each(remove_null_members),
        _ => {}
    }
}
