//! Converts an expression to postfix order by precedence climbing, and resolves its names.

use super::FormulaError;
use super::lexer::{Token, TokenKind, split_tokens};
use super::number::Number;
use super::operator::Operator;
use super::scalar::Scalar;
use crate::error::format_unknown_name;
use crate::grid::Slot;
use crate::limits::{MAX_FORMULA_BYTES, MAX_FORMULA_DEPTH};

/// What a name in an expression refers to.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Symbol {
    /// A named number.
    Variable(f64),
    /// A field, or a plane, whose cells are 0 or 1.
    Layer(Slot),
    /// A layer of materials, which an expression cannot read.
    Materials,
}

/// An element of an expression in postfix order.
#[derive(Clone, Copy)]
pub(super) enum Node {
    Constant(Number),
    /// The coordinate on an axis: 0 for `x`, and 1 for `y`.
    Coordinate(usize),
    Layer(Slot),
    Operator(Operator),
}

const BUILT_IN_NAMES: [(&str, Node); 3] = [
    ("x", Node::Coordinate(0)),
    ("y", Node::Coordinate(1)),
    ("pi", Node::Constant(Number::Real(std::f64::consts::PI, 0.0))),
];

const FUNCTIONS: [(&str, Operator); 24] = [
    ("abs", Operator::Abs),
    ("atan2", Operator::Atan2),
    ("ceil", Operator::Ceil),
    ("clamp", Operator::Clamp),
    ("cos", Operator::Cos),
    ("exp", Operator::Exp),
    ("floor", Operator::Floor),
    ("fract", Operator::Fract),
    ("hypot", Operator::Hypot),
    ("if", Operator::If),
    ("lerp", Operator::Lerp),
    ("log", Operator::Log),
    ("max", Operator::Max),
    ("min", Operator::Min),
    ("mix", Operator::Lerp),
    ("mod", Operator::Modulo),
    ("pow", Operator::Power),
    ("round", Operator::Round),
    ("sign", Operator::Sign),
    ("sin", Operator::Sin),
    ("smoothstep", Operator::Smoothstep),
    ("sqrt", Operator::Sqrt),
    ("step", Operator::LessOrEqual),
    ("tan", Operator::Tan),
];

/// The precedence levels, in ascending order.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Precedence {
    Lowest,
    Or,
    And,
    Not,
    Comparison,
    Sum,
    Product,
    Power,
}

fn find_infix_operator(text: &str) -> Option<(Operator, Precedence)> {
    Some(match text {
        "or" | "||" => (Operator::Or, Precedence::Or),
        "and" | "&&" => (Operator::And, Precedence::And),
        "<" => (Operator::Less, Precedence::Comparison),
        "<=" => (Operator::LessOrEqual, Precedence::Comparison),
        ">" => (Operator::Greater, Precedence::Comparison),
        ">=" => (Operator::GreaterOrEqual, Precedence::Comparison),
        "==" => (Operator::Equal, Precedence::Comparison),
        "!=" => (Operator::NotEqual, Precedence::Comparison),
        "+" => (Operator::Add, Precedence::Sum),
        "-" => (Operator::Subtract, Precedence::Sum),
        "*" => (Operator::Multiply, Precedence::Product),
        "/" => (Operator::Divide, Precedence::Product),
        "%" => (Operator::Modulo, Precedence::Product),
        "^" | "**" => (Operator::Power, Precedence::Power),
        _ => return None,
    })
}

/// Returns the nodes of `text` in postfix order.
pub(super) fn parse_formula(text: &str, symbols: &[(&str, Symbol)]) -> Result<Vec<Node>, FormulaError> {
    if text.len() > MAX_FORMULA_BYTES {
        let message = format!("expected at most {MAX_FORMULA_BYTES} bytes, found {}", text.len());
        return Err(FormulaError::new(text, MAX_FORMULA_BYTES, message));
    }
    let mut parser =
        Parser { text, symbols, tokens: split_tokens(text)?, token_index: 0, depth: 0, nodes: Vec::new() };
    parser.parse_expression(Precedence::Lowest)?;
    match parser.peek_token().kind {
        TokenKind::End => Ok(parser.nodes),
        _ => Err(parser.create_token_error("an operator or the end of the expression")),
    }
}

struct Parser<'a> {
    text: &'a str,
    symbols: &'a [(&'a str, Symbol)],
    tokens: Vec<Token<'a>>,
    token_index: usize,
    depth: usize,
    nodes: Vec<Node>,
}

impl<'a> Parser<'a> {
    fn peek_token(&self) -> Token<'a> {
        self.tokens[self.token_index]
    }

    /// Advances past the next token if it is `text`, and returns whether it was.
    fn consume_token(&mut self, text: &str) -> bool {
        let is_match = self.peek_token().text == text;
        self.token_index += usize::from(is_match);
        is_match
    }

    fn create_error(&self, token: Token<'_>, message: impl Into<String>) -> FormulaError {
        FormulaError::new(self.text, token.offset, message)
    }

    /// Creates the error that the next token is not `expected`.
    fn create_token_error(&self, expected: &str) -> FormulaError {
        let token = self.peek_token();
        let actual = match token.kind {
            TokenKind::End => "the end of the expression".into(),
            TokenKind::QuotedName => token.text.into(),
            _ => format!("`{}`", token.text),
        };
        self.create_error(token, format!("expected {expected}, found {actual}"))
    }

    /// Parses an operand, and the following operators whose precedence exceeds `outer_precedence`.
    fn parse_expression(&mut self, outer_precedence: Precedence) -> Result<(), FormulaError> {
        self.parse_operand(outer_precedence)?;
        let mut previous_precedence = Precedence::Lowest;
        while let Some((operator, precedence)) = find_infix_operator(self.peek_token().text)
            && precedence > outer_precedence
        {
            if precedence == Precedence::Comparison && previous_precedence == precedence {
                let message =
                    "comparisons cannot be chained: expected `and` between them, as in `a < b and b < c`";
                return Err(self.create_error(self.peek_token(), message));
            }
            self.token_index += 1;
            match precedence {
                // The exponent includes any further `^`, which makes that operator right-associative.
                Precedence::Power => self.parse_nested_expression(Precedence::Product)?,
                _ => self.parse_expression(precedence)?,
            }
            self.nodes.push(Node::Operator(operator));
            previous_precedence = precedence;
        }
        Ok(())
    }

    /// Parses an expression one level deeper. All recursion that does not raise the precedence passes through here.
    fn parse_nested_expression(&mut self, outer_precedence: Precedence) -> Result<(), FormulaError> {
        if self.depth == MAX_FORMULA_DEPTH {
            let message = format!("expected at most {MAX_FORMULA_DEPTH} levels of nesting");
            return Err(self.create_error(self.peek_token(), message));
        }
        self.depth += 1;
        self.parse_expression(outer_precedence)?;
        self.depth -= 1;
        Ok(())
    }

    fn parse_operand(&mut self, outer_precedence: Precedence) -> Result<(), FormulaError> {
        let token = self.peek_token();
        if self.consume_token("(") {
            self.parse_nested_expression(Precedence::Lowest)?;
            return self.parse_closing_parenthesis("an operator or `)`");
        }
        let node = if self.consume_token("-") {
            self.parse_nested_expression(Precedence::Product)?;
            Node::Operator(Operator::Negate)
        } else if self.consume_token("!") {
            self.parse_nested_expression(Precedence::Product)?;
            Node::Operator(Operator::Not)
        } else if outer_precedence <= Precedence::Not && self.consume_token("not") {
            self.parse_nested_expression(Precedence::Not)?;
            Node::Operator(Operator::Not)
        } else if let TokenKind::Number(number) = token.kind {
            self.token_index += 1;
            Node::Constant(number)
        } else if matches!(token.kind, TokenKind::Name | TokenKind::QuotedName) {
            self.token_index += 1;
            if token.kind == TokenKind::Name && self.consume_token("(") {
                return self.parse_call(token);
            }
            self.resolve_name(token).map_err(|message| self.create_error(token, message))?
        } else {
            return Err(self.create_token_error("a number, a name or `(`"));
        };
        self.nodes.push(node);
        Ok(())
    }

    fn parse_closing_parenthesis(&mut self, expected: &str) -> Result<(), FormulaError> {
        if self.consume_token(")") { Ok(()) } else { Err(self.create_token_error(expected)) }
    }

    /// Parses the arguments and the closing parenthesis of a call of the function `name`.
    fn parse_call(&mut self, name: Token<'_>) -> Result<(), FormulaError> {
        let Some(&(_, operator)) = FUNCTIONS.iter().find(|entry| entry.0 == name.text) else {
            let message = format_unknown_name("function", name.text, FUNCTIONS.map(|entry| entry.0));
            return Err(self.create_error(name, message));
        };
        let is_variadic = matches!(operator, Operator::Min | Operator::Max);
        let mut argument_count = 0;
        while argument_count == 0 || self.consume_token(",") {
            if is_variadic && argument_count >= 2 {
                self.nodes.push(Node::Operator(operator));
            }
            self.parse_nested_expression(Precedence::Lowest)?;
            argument_count += 1;
        }
        self.parse_closing_parenthesis("an operator, `,` or `)`")?;
        let arity = operator.get_arity();
        if argument_count < arity || (argument_count > arity && !is_variadic) {
            let noun = match arity {
                _ if is_variadic => "or more arguments",
                1 => "argument",
                _ => "arguments",
            };
            let message = format!("expected {arity} {noun} for `{}`, found {argument_count}", name.text);
            return Err(self.create_error(name, message));
        }
        self.nodes.push(Node::Operator(operator));
        Ok(())
    }

    fn resolve_name(&self, token: Token<'_>) -> Result<Node, String> {
        let name = token.text.trim_matches('`');
        // A name in backticks is never built in.
        let built_in = BUILT_IN_NAMES.iter().find(|entry| entry.0 == token.text);
        let mut symbols = self.symbols.iter().filter(|entry| entry.0 == name).map(|entry| entry.1);
        match (built_in, symbols.next(), symbols.next()) {
            (_, _, Some(_)) => Err(format!("`{name}` is both a variable and a layer; rename one of them")),
            (Some(_), Some(_), _) => {
                Err(format!("`{name}` is both a built-in name and a variable or layer; rename the latter"))
            }
            (Some(&(_, node)), None, _) => Ok(node),
            (None, Some(Symbol::Variable(value)), _) => Ok(Node::Constant(Number::from_f64(value))),
            (None, Some(Symbol::Layer(slot)), _) => Ok(Node::Layer(slot)),
            (None, Some(Symbol::Materials), _) => {
                Err(format!("`{name}` is a layer of materials: expected a field, a plane or a variable"))
            }
            (None, None, _) => {
                let readable_symbols = self.symbols.iter().filter(|entry| entry.1 != Symbol::Materials);
                let names = readable_symbols.map(|entry| entry.0).chain(BUILT_IN_NAMES.map(|entry| entry.0));
                Err(format_unknown_name("name", name, names))
            }
        }
    }
}
