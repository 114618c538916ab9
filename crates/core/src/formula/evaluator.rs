//! Runs a [`Program`] on blocks of consecutive cells, which may span several rows.

use std::mem::{swap, take};
use std::ops::Range;
use std::sync::Arc;

use super::number::Number;
use super::program::{AxisTermId, LinearSum, Operand, Operation, Program, StackInstruction};
use super::scalar::Scalar;
use crate::Rect;
use crate::grid::{BitPlane, Canvas, Field, FieldId, Slot, ValueReader};
use crate::kernels::{Comparison, clamp_field_value, fill_blocks, retain_cells_by_comparison};
use crate::scratch::with_scratch;
use crate::simd::dispatch;

/// The number of cells in a block. A dozen registers of this length fit in the L1 cache.
const BLOCK_LENGTH: usize = 512;

/// For each byte of a plane, its eight cells as 0 or 1.
static BYTE_VALUES: [[f32; 8]; 256] = {
    let mut values = [[0.0; 8]; 256];
    let mut index = 0;
    while index < 256 * 8 {
        values[index / 8][index % 8] = ((index / 8) >> (index % 8) & 1) as f32;
        index += 1;
    }
    values
};

#[derive(Clone)]
#[repr(align(64))]
struct Register([f32; BLOCK_LENGTH]);

impl Default for Register {
    fn default() -> Self {
        Self([0.0; BLOCK_LENGTH])
    }
}

/// The buffers of one run.
#[derive(Default)]
struct Scratch {
    registers: Registers,
    /// The target of the current instruction, which is then swapped with its register.
    target: Box<Register>,
    stack: NumberStack,
    /// For each axis and each of its terms, the value at each column or row.
    precise_terms: [Vec<Vec<Number>>; 2],
    /// The elements of `precise_terms`, rounded to `f32`.
    rounded_terms: [Vec<Vec<f32>>; 2],
    /// For each axis, what its terms were last evaluated for. Consecutive strips have the same columns.
    term_keys: [Option<TermKey>; 2],
}

/// The identity of a program, a range of samples, and their scale.
type TermKey = (Arc<()>, Range<i64>, i64);

#[derive(Default)]
struct Registers {
    #[expect(clippy::vec_box, reason = "registers are swapped by pointer")]
    variables: Vec<Box<Register>>,
    constants: Vec<Register>,
    /// The previous values of the output field, if that is also an input.
    previous_output: Register,
}

/// A range of the cells of `area` in row-major order.
struct Block<'a> {
    canvas: &'a Canvas,
    area: Rect,
    cells: Range<usize>,
    /// The field that is being written, which is absent from `canvas`.
    output_id: Option<FieldId>,
}

impl Program {
    /// Writes the expression's value for each sample of `area` to the layer `output` of `canvas`, which may also be an
    /// input. A plane is set where the value is not 0. The sample `(i, j)` is at the cell `(i * scale, j * scale)`.
    ///
    /// # Panics
    ///
    /// May panic unless the inputs and `output` have exactly the columns of `area`, and at least its rows.
    pub fn write_layer(&self, canvas: &mut Canvas, output: Slot, area: Rect, scale: i64) {
        if area.is_empty() {
            return;
        }
        match output {
            Slot::Field(id) => {
                let mut field = take(canvas.get_field_mut(id));
                let values = field.as_view_mut().into_band(area).items;
                self.compute_values(canvas, area, scale, Some(id), values);
                *canvas.get_field_mut(id) = field;
            }
            Slot::Plane(id) => with_scratch(|field: &mut Field| {
                field.set_rect(area);
                self.compute_values(canvas, area, scale, None, field.as_mut_slice());
                fill_blocks(
                    field,
                    #[inline(always)]
                    |_, values| values.iter_mut().for_each(|value| *value = value.abs()),
                );
                let mut cells = canvas.get_plane_mut(id).as_view_mut().into_band(area);
                cells.set_all_cells();
                let zeros = ValueReader::from_constant(&[0.0; 64]);
                retain_cells_by_comparison(&mut cells, field.get_values_in(area), Comparison::Greater, zeros);
            }),
        }
    }

    fn compute_values(
        &self,
        canvas: &Canvas,
        area: Rect,
        scale: i64,
        output_id: Option<FieldId>,
        output: &mut [f32],
    ) {
        let reads_output = output_id.is_some_and(|id| self.tables.slots.contains(&Slot::Field(id)));
        with_scratch(|scratch: &mut Scratch| {
            scratch.prepare_buffers(self, area, scale);
            dispatch!(|_| for (index, values) in output.chunks_mut(BLOCK_LENGTH).enumerate() {
                let start = index * BLOCK_LENGTH;
                let block = Block { canvas, area, cells: start..start + values.len(), output_id };
                if reads_output {
                    scratch.registers.previous_output.0[..values.len()].copy_from_slice(values);
                }
                for instruction in &self.instructions {
                    scratch.run_operation(&instruction.operation, &block);
                    swap(&mut scratch.target, &mut scratch.registers.variables[instruction.target_register]);
                }
                scratch.registers.write_sum(&self.result, &block, values, normalize_output);
            });
        });
    }
}

/// Clamps `value` to the range of a field, and replaces NaN and -0.0 with 0.0.
#[inline(always)]
fn normalize_output(value: f32) -> f32 {
    std::hint::select_unpredictable(value.abs() > 0.0, clamp_field_value(value), 0.0)
}

/// Extends `items` with default values to at least `length` elements.
fn extend_to_length<T: Default>(items: &mut Vec<T>, length: usize) {
    items.resize_with(length.max(items.len()), T::default);
}

impl Scratch {
    /// Allocates the registers of `program`, broadcasts its constants, and evaluates its axis terms over `area`.
    fn prepare_buffers(&mut self, program: &Program, area: Rect, scale: i64) {
        extend_to_length(&mut self.registers.variables, program.register_count);
        self.registers.constants.clear();
        let constants = program.tables.constants.iter();
        self.registers.constants.extend(constants.map(|&constant| Register([constant; BLOCK_LENGTH])));
        for (axis, samples) in [area.xs(), area.ys()].into_iter().enumerate() {
            let terms = &program.tables.axis_terms[axis];
            let is_current =
                |key: &TermKey| Arc::ptr_eq(&key.0, &program.identity) && key.1 == samples && key.2 == scale;
            if terms.is_empty() || self.term_keys[axis].as_ref().is_some_and(is_current) {
                continue;
            }
            self.term_keys[axis] = Some((Arc::clone(&program.identity), samples.clone(), scale));
            extend_to_length(&mut self.precise_terms[axis], terms.len());
            extend_to_length(&mut self.rounded_terms[axis], terms.len());
            let tables = self.precise_terms[axis].iter_mut().zip(&mut self.rounded_terms[axis]);
            for (code, (precise_values, rounded_values)) in terms.iter().zip(tables) {
                precise_values.clear();
                for start in samples.clone().step_by(BLOCK_LENGTH) {
                    let length = (samples.end - start).min(BLOCK_LENGTH as i64) as usize;
                    precise_values.extend_from_slice(self.stack.evaluate_code(code, length, |_, values| {
                        for (value, sample) in values.iter_mut().zip(i128::from(start)..) {
                            *value = Number::Integer(sample * i128::from(scale));
                        }
                    }));
                }
                rounded_values.clear();
                rounded_values.extend(precise_values.iter().map(|value| value.to_f64() as f32));
            }
        }
    }

    /// Writes the result of `operation` for `block` to `self.target`.
    #[inline(always)]
    fn run_operation(&mut self, operation: &Operation, block: &Block<'_>) {
        let results = &mut self.target.0[..block.cells.len()];
        match operation {
            Operation::LoadPlane(id) => block.load_plane(block.canvas.get_plane(*id), results),
            Operation::LoadAxisTerm(term) => block.load_axis_term(&self.rounded_terms, *term, results),
            Operation::Evaluate(code) => {
                let numbers = self.stack.evaluate_code(code, results.len(), |instruction, values| {
                    if let StackInstruction::AxisTerm(term) = instruction {
                        block.load_axis_term(&self.precise_terms, term, values);
                    }
                });
                for (result, number) in results.iter_mut().zip(numbers) {
                    *result = number.to_f64() as f32;
                }
            }
            Operation::Sum(sum) => self.registers.write_sum(sum, block, results, std::convert::identity),
            Operation::Apply(operator, operands) => {
                let operands = operands.map(|operand| self.registers.get_values(operand, block));
                operator.apply_to_slices(operands, results);
            }
        }
    }
}

impl Registers {
    /// Returns a slice that starts with the values of `operand` for `block`.
    #[inline(always)]
    fn get_values<'a>(&'a self, operand: Operand, block: &Block<'a>) -> &'a [f32] {
        match operand {
            Operand::Register(index) => &self.variables[index].0,
            Operand::Constant(index) => &self.constants[index].0,
            Operand::Field(id) if block.output_id == Some(id) => &self.previous_output.0,
            Operand::Field(id) => {
                &block.canvas.get_field(id).get_values_in(block.area).get_row(0)[block.cells.clone()]
            }
        }
    }

    /// Writes `map_result` of each value of `sum` for `block` to `results`.
    #[inline(always)]
    fn write_sum(
        &self,
        sum: &LinearSum,
        block: &Block<'_>,
        results: &mut [f32],
        map_result: impl Fn(f32) -> f32,
    ) {
        let LinearSum { first: (first, first_weight), second, offset } = *sum;
        let pairs = results.iter_mut().zip(self.get_values(first, block));
        if let Some((second, second_weight)) = second {
            for ((result, a), b) in pairs.zip(self.get_values(second, block)) {
                *result = map_result(a * first_weight + b * second_weight + offset);
            }
        } else {
            for (result, a) in pairs {
                *result = map_result(a * first_weight + offset);
            }
        }
    }
}

impl Block<'_> {
    /// Splits `values`, which has one element for each cell, at the ends of rows. Calls `fill_segment` with the column
    /// and row of each segment's first cell, relative to the area, and the segment.
    #[inline(always)]
    fn fill_segments<T>(&self, mut values: &mut [T], mut fill_segment: impl FnMut(usize, usize, &mut [T])) {
        let width = self.area.width() as usize;
        let (mut column, mut row) = (self.cells.start % width, self.cells.start / width);
        while !values.is_empty() {
            let (segment, remainder) = values.split_at_mut(values.len().min(width - column));
            fill_segment(column, row, segment);
            (column, row, values) = (0, row + 1, remainder);
        }
    }

    #[inline(always)]
    fn load_axis_term<T: Copy>(&self, terms: &[Vec<Vec<T>>; 2], term: AxisTermId, values: &mut [T]) {
        let table = &terms[term.axis][term.index];
        self.fill_segments(
            values,
            #[inline(always)]
            |column, row, segment| match term.axis {
                0 => segment.copy_from_slice(&table[column..][..segment.len()]),
                _ => segment.fill(table[row]),
            },
        );
    }

    #[inline(always)]
    fn load_plane(&self, plane: &BitPlane, values: &mut [f32]) {
        self.fill_segments(
            values,
            #[inline(always)]
            |column, row, segment| {
                let start = plane.get_bit_index(self.area.x0 + column as i64, self.area.y0 + row as i64);
                for (index, chunk) in segment.chunks_mut(64).enumerate() {
                    let bytes = plane.read_unaligned_word(start + 64 * index).to_le_bytes();
                    let (groups, remainder) = chunk.as_chunks_mut();
                    for (group, byte) in groups.iter_mut().zip(bytes) {
                        *group = BYTE_VALUES[usize::from(byte)];
                    }
                    if !remainder.is_empty() {
                        remainder.copy_from_slice(
                            &BYTE_VALUES[usize::from(bytes[groups.len()])][..remainder.len()],
                        );
                    }
                }
            },
        );
    }
}

/// A stack machine whose elements are arrays of high-precision numbers.
#[derive(Default)]
struct NumberStack(Vec<Vec<Number>>);

impl NumberStack {
    /// Returns the `length` results of `code`. `load_input` supplies the values of a coordinate or an axis term.
    fn evaluate_code(
        &mut self,
        code: &[StackInstruction],
        length: usize,
        load_input: impl Fn(StackInstruction, &mut [Number]),
    ) -> &[Number] {
        let mut depth = 0;
        for &instruction in code {
            extend_to_length(&mut self.0, depth + 1);
            let (operands, unused) = self.0.split_at_mut(depth);
            let results = &mut unused[0];
            results.resize(length, Number::ZERO);
            match instruction {
                StackInstruction::Constant(number) => results.fill(number),
                StackInstruction::Coordinate | StackInstruction::AxisTerm(_) => {
                    load_input(instruction, results)
                }
                StackInstruction::Apply(operator) => {
                    let top = depth - 1;
                    depth -= operator.get_arity();
                    operator.apply_to_numbers(
                        [0, 1, 2].map(|index| &operands[top.min(depth + index)][..]),
                        results,
                    );
                    swap(&mut operands[depth], results);
                }
            }
            depth += 1;
        }
        &self.0[0]
    }
}
