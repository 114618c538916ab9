//! The compiled form of an expression.

use super::number::Number;
use super::operator::Operator;
use crate::grid::{FieldId, PlaneId, Slot};

/// The estimated cost of 64 results of a [`StackInstruction`], in the unit of one bit-parallel iteration.
const STACK_INSTRUCTION_COST: u64 = 512;

/// A compiled expression. Its results are the same for every area and at every SIMD level.
#[derive(Debug)]
pub struct Program {
    pub(super) tables: Tables,
    pub(super) instructions: Vec<Instruction>,
    /// The result, which is computed as it is written to the output.
    pub(super) result: LinearSum,
    pub(super) register_count: usize,
    /// An allocation whose address identifies this program in the evaluator's cache.
    pub(super) identity: std::sync::Arc<()>,
}

/// The inputs that instructions refer to. No table has duplicates.
#[derive(Debug, Default)]
pub(super) struct Tables {
    pub constants: Vec<f32>,
    /// For each axis, the subexpressions that depend only on its coordinate.
    pub axis_terms: [Vec<StackCode>; 2],
    pub slots: Vec<Slot>,
}

/// A high-precision subexpression in postfix order.
pub(super) type StackCode = Vec<StackInstruction>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum StackInstruction {
    Constant(Number),
    /// Pushes the coordinate, in the code of an axis term.
    Coordinate,
    /// Pushes the value of an axis term, in code that depends on both axes.
    AxisTerm(AxisTermId),
    Apply(Operator),
}

/// The indices of an element of [`Tables::axis_terms`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct AxisTermId {
    pub axis: usize,
    pub index: usize,
}

/// Computes a block of `f32` values into a register, which may also be an operand.
#[derive(Debug)]
pub(super) struct Instruction {
    pub operation: Operation,
    pub target_register: usize,
}

#[derive(Debug)]
pub(super) enum Operation {
    LoadPlane(PlaneId),
    LoadAxisTerm(AxisTermId),
    /// Evaluates code that depends on both axes for each cell.
    Evaluate(StackCode),
    Sum(LinearSum),
    Apply(Operator, [Operand; 3]),
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Operand {
    Field(FieldId),
    Register(usize),
    /// An index into [`Tables::constants`].
    Constant(usize),
}

/// One or two weighted operands plus an offset, added in that order.
#[derive(Clone, Copy, Debug)]
pub(super) struct LinearSum {
    pub first: (Operand, f32),
    pub second: Option<(Operand, f32)>,
    pub offset: f32,
}

impl Program {
    /// Returns the layers that the expression reads.
    pub fn get_input_slots(&self) -> &[Slot] {
        &self.tables.slots
    }

    /// Returns the estimated cost of 64 cells, in the unit of one bit-parallel iteration.
    pub fn estimate_cost_per_word(&self) -> u64 {
        let sum_cost = Operator::Add.estimate_cost();
        let estimate_cost = |instruction: &Instruction| match &instruction.operation {
            Operation::Evaluate(code) => code.len() as u64 * STACK_INSTRUCTION_COST,
            Operation::Apply(operator, _) => operator.estimate_cost(),
            _ => sum_cost,
        };
        // The value of an axis term typically serves at least 64 cells.
        let axis_instruction_count: usize = self.tables.axis_terms.iter().flatten().map(Vec::len).sum();
        let axis_cost = axis_instruction_count as u64 * STACK_INSTRUCTION_COST / 64;
        sum_cost + axis_cost + self.instructions.iter().map(estimate_cost).sum::<u64>()
    }
}
