//! Compiles postfix nodes to a [`Program`]. Fusing instructions never changes how a result is rounded.

use super::number::Number;
use super::operator::Operator;
use super::parser::{Node, parse_formula};
use super::program::{
    AxisTermId, Instruction, LinearSum, Operand, Operation, Program, StackCode, StackInstruction, Tables,
};
use super::scalar::Scalar;
use super::{FormulaError, Symbol};
use crate::grid::Slot;

/// A subexpression whose last instruction has not been emitted, so that its parent can extend it.
enum Value {
    Constant(Number),
    Precise(PreciseValue),
    Vector(LinearSum),
}

/// A high-precision subexpression of coordinates and constants.
struct PreciseValue {
    code: StackCode,
    /// The only axis that it depends on, or `None` if it depends on both.
    axis: Option<usize>,
    /// Whether it can grow with a coordinate, like `x / 50` and unlike `sin(x)`.
    is_unbounded: bool,
}

#[derive(Default)]
struct Compiler {
    tables: Tables,
    instructions: Vec<Instruction>,
    register_count: usize,
    free_registers: Vec<usize>,
}

impl Program {
    /// Compiles the expression `text`, in which each of `symbols` defines a name.
    ///
    /// # Errors
    ///
    /// Returns an error if `text` is malformed, exceeds a [limit](crate::limits), or has a name that is not defined
    /// exactly once.
    pub fn compile_text(text: &str, symbols: &[(&str, Symbol)]) -> Result<Self, FormulaError> {
        let mut compiler = Compiler::default();
        let mut stack = Vec::new();
        for node in parse_formula(text, symbols)? {
            let value = match node {
                Node::Constant(number) => Value::Constant(number),
                Node::Coordinate(axis) => Value::Precise(PreciseValue {
                    code: vec![StackInstruction::Coordinate],
                    axis: Some(axis),
                    is_unbounded: true,
                }),
                Node::Layer(slot) => Value::Vector(compiler.load_layer(slot).into()),
                Node::Operator(operator) => {
                    compiler.compile_operator(operator, stack.split_off(stack.len() - operator.get_arity()))
                }
            };
            stack.push(value);
        }
        let result = compiler.compile_sum(stack.swap_remove(0));
        let Compiler { tables, instructions, register_count, .. } = compiler;
        Ok(Self { tables, instructions, result, register_count, identity: Default::default() })
    }
}

/// Returns the index of `item` in `table`, after appending it if it is absent.
fn intern_item<T: PartialEq>(table: &mut Vec<T>, item: T) -> usize {
    table.iter().position(|existing| *existing == item).unwrap_or_else(|| {
        table.push(item);
        table.len() - 1
    })
}

/// Repeats the last of `operands` to fill an array.
fn pad_operands<T: Copy>(operands: &[T]) -> [T; 3] {
    std::array::from_fn(|index| operands[index.min(operands.len() - 1)])
}

impl Value {
    fn as_constant(&self) -> Option<Number> {
        if let Self::Constant(number) = self { Some(*number) } else { None }
    }

    fn as_precise(&self) -> Option<&PreciseValue> {
        if let Self::Precise(precise) = self { Some(precise) } else { None }
    }
}

impl From<Operand> for LinearSum {
    fn from(operand: Operand) -> Self {
        Self { first: (operand, 1.0), second: None, offset: 0.0 }
    }
}

impl LinearSum {
    fn is_single_term(&self) -> bool {
        self.second.is_none() && self.offset == 0.0
    }

    /// Multiplies the weights and the offset by `sign`, which is exact for 1 and -1.
    fn with_sign(self, sign: f32) -> Self {
        let apply_sign = |(operand, weight): (Operand, f32)| (operand, weight * sign);
        Self {
            first: apply_sign(self.first),
            second: self.second.map(apply_sign),
            offset: self.offset * sign,
        }
    }
}

impl Compiler {
    fn compile_operator(&mut self, operator: Operator, operands: Vec<Value>) -> Value {
        if let Some(constants) = operands.iter().map(Value::as_constant).collect::<Option<Vec<_>>>() {
            let mut result = [Number::ZERO];
            operator
                .apply_to_numbers(pad_operands(&constants).each_ref().map(std::slice::from_ref), &mut result);
            return Value::Constant(result[0]);
        }
        let iter_precise = || operands.iter().filter_map(Value::as_precise);
        let axis = (0..2).find(|&axis| iter_precise().all(|operand| operand.axis == Some(axis)));
        let has_unbounded_operand = iter_precise().any(|operand| operand.is_unbounded);
        let has_vector_operand = operands.iter().any(|operand| matches!(operand, Value::Vector(_)));
        let is_precise = axis.is_some() || (has_unbounded_operand && operator.needs_exact_operands());
        if has_vector_operand || !is_precise {
            return Value::Vector(self.compile_vector_operator(operator, operands));
        }
        let mut code = StackCode::new();
        for operand in operands {
            match operand {
                Value::Constant(number) => code.push(StackInstruction::Constant(number)),
                Value::Precise(PreciseValue { code: term, axis: Some(term_axis), .. }) if axis.is_none() => {
                    code.push(StackInstruction::AxisTerm(self.add_axis_term(term_axis, term)));
                }
                Value::Precise(precise) => code.extend(precise.code),
                Value::Vector(_) => unreachable!("`has_vector_operand` is false"),
            }
        }
        code.push(StackInstruction::Apply(operator));
        let is_unbounded = has_unbounded_operand && operator.preserves_magnitude();
        Value::Precise(PreciseValue { code, axis, is_unbounded })
    }

    fn compile_vector_operator(&mut self, operator: Operator, mut operands: Vec<Value>) -> LinearSum {
        let constant_index = operands.iter().position(|operand| operand.as_constant().is_some());
        let constant =
            operands.iter().find_map(Value::as_constant).map_or(0.0, |number| number.to_f64() as f32);
        let signs = [1.0, if operator == Operator::Subtract { -1.0 } else { 1.0 }];
        match (operator, constant_index) {
            (Operator::Negate, _) => self.compile_sum(operands.remove(0)).with_sign(-1.0),
            (Operator::Multiply, Some(index)) => {
                let operand = self.compile_operand(operands.remove(1 - index));
                LinearSum { first: (operand, constant), second: None, offset: 0.0 }
            }
            (Operator::Add | Operator::Subtract, Some(index)) => {
                let sum = self.compile_sum_if(operands.remove(1 - index), |sum| sum.offset == 0.0);
                LinearSum { offset: constant * signs[index], ..sum.with_sign(signs[1 - index]) }
            }
            (Operator::Add | Operator::Subtract, None) => {
                let [first, second] = signs.map(|sign| {
                    self.compile_sum_if(operands.remove(0), LinearSum::is_single_term).with_sign(sign).first
                });
                LinearSum { first, second: Some(second), offset: 0.0 }
            }
            (Operator::Power, Some(1)) if constant == 2.0 => {
                let base = self.compile_operand(operands.remove(0));
                self.emit_instruction(Operation::Apply(Operator::Multiply, [base; 3]), &[base]).into()
            }
            _ => {
                let operands: Vec<_> =
                    operands.into_iter().map(|value| self.compile_operand(value)).collect();
                self.emit_instruction(Operation::Apply(operator, pad_operands(&operands)), &operands).into()
            }
        }
    }

    /// Converts `value` to `f32`.
    fn compile_sum(&mut self, value: Value) -> LinearSum {
        let operand = match value {
            Value::Vector(sum) => return sum,
            Value::Constant(number) => {
                Operand::Constant(intern_item(&mut self.tables.constants, number.to_f64() as f32))
            }
            Value::Precise(PreciseValue { code, axis: Some(axis), .. }) => {
                let term = self.add_axis_term(axis, code);
                self.emit_instruction(Operation::LoadAxisTerm(term), &[])
            }
            Value::Precise(precise) => self.emit_instruction(Operation::Evaluate(precise.code), &[]),
        };
        operand.into()
    }

    /// Converts `value` to a sum that satisfies `predicate`, by computing it into a register if necessary.
    fn compile_sum_if(&mut self, value: Value, predicate: impl Fn(&LinearSum) -> bool) -> LinearSum {
        let sum = self.compile_sum(value);
        if predicate(&sum) {
            return sum;
        }
        let operands: Vec<_> = [sum.first].into_iter().chain(sum.second).map(|term| term.0).collect();
        self.emit_instruction(Operation::Sum(sum), &operands).into()
    }

    fn compile_operand(&mut self, value: Value) -> Operand {
        self.compile_sum_if(value, |sum| sum.is_single_term() && sum.first.1 == 1.0).first.0
    }

    fn load_layer(&mut self, slot: Slot) -> Operand {
        intern_item(&mut self.tables.slots, slot);
        match slot {
            Slot::Field(id) => Operand::Field(id),
            Slot::Plane(id) => self.emit_instruction(Operation::LoadPlane(id), &[]),
        }
    }

    fn add_axis_term(&mut self, axis: usize, code: StackCode) -> AxisTermId {
        AxisTermId { axis, index: intern_item(&mut self.tables.axis_terms[axis], code) }
    }

    /// Appends an instruction and returns its register. It frees the registers of `consumed_operands`, since each value
    /// in an expression tree has one use.
    fn emit_instruction(&mut self, operation: Operation, consumed_operands: &[Operand]) -> Operand {
        for operand in consumed_operands {
            if let Operand::Register(register) = *operand {
                self.free_registers.push(register);
            }
        }
        let target_register = self.free_registers.pop().unwrap_or(self.register_count);
        self.register_count = self.register_count.max(target_register + 1);
        self.instructions.push(Instruction { operation, target_register });
        Operand::Register(target_register)
    }
}
