//! The morphological steps: `dilate`, `erode`, `open` and `close`.

use delvegen_core::kernels::{
    AutomatonRule, dilate_plane_orthogonally, erode_plane_orthogonally, step_automaton,
};
use delvegen_core::scratch::with_scratch;
use delvegen_engine::{CompileContext, CompileError, ConnectivityEffect, Reach, StepDefinition, parameters};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{BitPlane, FLOOR};

/// The set of cells that are within a radius of a cell.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum StructuringElement {
    /// The cells within `radius` 8-way moves.
    Square,
    /// The cells within `radius` 4-way moves.
    Diamond,
    /// An octagon: the cells within `radius` moves that alternate between 4-way and 8-way, starting with 4-way.
    Round,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum MorphologyOperator {
    Dilation,
    Erosion,
}

use MorphologyOperator::{Dilation, Erosion};

/// Defines steps that have the same parameters and differ only in their sequence of operators.
macro_rules! define_morphology_steps {
    ($($(#[$doc:meta])* $name:ident, $op:literal: $operators:expr;)*) => {$(
        parameters! {
            $(#[$doc])*
            $name {
                /// The radius of the structuring element, in cells.
                #[schemars(range(min = 0, max = 256))]
                radius: u32 = 1,
                /// The shape of the structuring element.
                shape: StructuringElement = StructuringElement::Square,
                /// The plane to modify.
                layer: String = FLOOR.into(),
            }
        }

        impl StepDefinition for $name {
            const OP: &'static str = $op;

            fn compile_step(&self, context: &mut CompileContext) -> Result<(), CompileError> {
                compile_operators(context, $operators, self.radius, self.shape, &self.layer)
            }
        }
    )*};
}

define_morphology_steps! {
    /// Turns the wall cells within `radius` of a floor cell into floor.
    Dilate, "dilate": &[Dilation];
    /// Turns the floor cells within `radius` of a wall cell into wall.
    Erode, "erode": &[Erosion];
    /// Erodes, then dilates. This removes only the passages and recesses that are narrower than the shape.
    Open, "open": &[Erosion, Dilation];
    /// Dilates, then erodes. This removes only the walls and pillars that are thinner than the shape.
    Close, "close": &[Dilation, Erosion];
}

/// Adds an op that applies each of `operators` to `layer`, as `radius` iterations of radius 1.
fn compile_operators(
    context: &mut CompileContext,
    operators: &'static [MorphologyOperator],
    radius: u32,
    shape: StructuringElement,
    layer: &str,
) -> Result<(), CompileError> {
    let plane_id = context.edit_plane(layer)?;
    if operators == [Dilation] {
        context.set_connectivity_effect(ConnectivityEffect::Preserves);
    }
    // Closing dilates past the edge of the map, so that the erosion does not remove floor along that edge.
    let margin = if operators == [Dilation, Erosion] { i64::from(radius) } else { 0 };
    context.add_op(Reach::Local(i64::from(radius) * operators.len() as i64), move |op| {
        let plane = op.canvas.get_plane_mut(plane_id);
        with_scratch(|(current, next): &mut (BitPlane, BitPlane)| {
            let rect = plane.rect();
            current.copy_rect_from(plane, rect.with_margin(margin));
            for &operator in operators {
                for iteration in 0..radius {
                    let is_8_way = shape == StructuringElement::Square
                        || (shape == StructuringElement::Round && iteration % 2 == 1);
                    apply_operator(operator, is_8_way, current, next);
                    std::mem::swap(current, next);
                }
            }
            plane.copy_rect_from(current, rect);
        });
        Ok(())
    });
    Ok(())
}

/// Writes `input`, dilated or eroded by one 4-way or 8-way move, to `output`.
fn apply_operator(operator: MorphologyOperator, is_8_way: bool, input: &BitPlane, output: &mut BitPlane) {
    match (operator, is_8_way) {
        (Dilation, true) => step_automaton(input, output, AutomatonRule::from_min_floor_neighbors(1)),
        (Erosion, true) => step_automaton(input, output, AutomatonRule::ERODE),
        (Dilation, false) => {
            dilate_plane_orthogonally(input, output);
        }
        (Erosion, false) => erode_plane_orthogonally(input, output),
    }
}
