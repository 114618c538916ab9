//! Arithmetic expressions over layers, coordinates and variables.
//!
//! The parser converts the text to postfix order, so no later stage is recursive. The compiler assigns each
//! subexpression to the cheapest stage that has its inputs:
//!
//! | subexpression | is evaluated | as |
//! | --- | --- | --- |
//! | constants | once | `Number` |
//! | only `x`, or only `y` | for each column or row | `Number` |
//! | arithmetic that combines unbounded terms of `x` and `y` | for each cell | `Number` |
//! | any other | for each cell, in vector loops | `f32` |

mod compiler;
mod elementary;
mod evaluator;
mod lexer;
mod number;
mod operator;
mod parser;
mod program;
mod scalar;

pub use parser::Symbol;
pub use program::Program;

/// An invalid expression, with the position of the error.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}column {column}: {message}", .line.map(|line| format!("line {line}, ")).unwrap_or_default())]
pub struct FormulaError {
    /// The line, counted from 1, if the expression has several.
    pub line: Option<usize>,
    /// The column in characters, counted from 1.
    pub column: usize,
    /// What was expected at that position.
    pub message: String,
}

impl FormulaError {
    /// Creates an error at the byte `offset` of `text`.
    fn new(text: &str, offset: usize, message: impl Into<String>) -> Self {
        let prefix = &text[..text.floor_char_boundary(offset)];
        Self {
            line: text.trim_end().contains('\n').then(|| 1 + prefix.matches('\n').count()),
            column: 1 + prefix.chars().rev().take_while(|&character| character != '\n').count(),
            message: message.into(),
        }
    }
}
