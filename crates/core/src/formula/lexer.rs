//! Splits an expression into tokens.

use super::FormulaError;
use super::number::Number;
use super::scalar::Scalar;

/// The punctuation tokens. Each precedes its prefixes.
const PUNCTUATION: [&str; 19] =
    ["**", "<=", ">=", "==", "!=", "&&", "||", "+", "-", "*", "/", "%", "^", "<", ">", "!", "(", ")", ","];

#[derive(Clone, Copy, PartialEq)]
pub(super) enum TokenKind {
    Number(Number),
    Name,
    /// A name in backticks.
    QuotedName,
    /// Punctuation or a keyword.
    Operator,
    End,
}

#[derive(Clone, Copy)]
pub(super) struct Token<'a> {
    pub kind: TokenKind,
    /// The source text, with any backticks.
    pub text: &'a str,
    /// The byte offset of `text` in the expression.
    pub offset: usize,
}

/// Returns the tokens of `text`. The last is [`TokenKind::End`].
pub(super) fn split_tokens(text: &str) -> Result<Vec<Token<'_>>, FormulaError> {
    let mut tokens = Vec::new();
    let mut remainder = text.trim_start();
    while let Some(first) = remainder.chars().next() {
        let offset = text.len() - remainder.len();
        let (kind, length) =
            scan_token(remainder, first).map_err(|message| FormulaError::new(text, offset, message))?;
        tokens.push(Token { kind, text: &remainder[..length], offset });
        remainder = remainder[length..].trim_start();
    }
    tokens.push(Token { kind: TokenKind::End, text: "", offset: text.trim_end().len() });
    Ok(tokens)
}

/// Returns the kind and byte length of the token at the start of `text`, whose first character is `first`.
fn scan_token(text: &str, first: char) -> Result<(TokenKind, usize), String> {
    if first.is_ascii_digit() || first == '.' {
        let length = measure_number(text);
        Ok((TokenKind::Number(parse_number(&text[..length])?), length))
    } else if first.is_alphabetic() || first == '_' {
        let length = measure_prefix(text, |character| character.is_alphanumeric() || character == '_');
        let is_keyword = matches!(&text[..length], "and" | "or" | "not");
        Ok((if is_keyword { TokenKind::Operator } else { TokenKind::Name }, length))
    } else if first == '`' {
        let name_length = text[1..].find('`').ok_or("expected a closing backtick after this one")?;
        Ok((TokenKind::QuotedName, name_length + 2))
    } else if let Some(punctuation) = PUNCTUATION.iter().find(|&punctuation| text.starts_with(punctuation)) {
        Ok((TokenKind::Operator, punctuation.len()))
    } else if matches!(first, '=' | '&' | '|') {
        Err(format!("expected `{first}{first}`, found `{first}`"))
    } else {
        Err(format!("expected a number, a name or an operator, found {first:?}"))
    }
}

fn measure_prefix(text: &str, predicate: impl Fn(char) -> bool) -> usize {
    text.len() - text.trim_start_matches(predicate).len()
}

fn measure_number(text: &str) -> usize {
    let mantissa_length = measure_prefix(text, |character| character.is_ascii_digit() || character == '.');
    let Some(exponent) = text[mantissa_length..].strip_prefix(['e', 'E']) else { return mantissa_length };
    let digits = exponent.strip_prefix(['+', '-']).unwrap_or(exponent);
    text.len() - digits.len() + measure_prefix(digits, |character| character.is_ascii_digit())
}

fn parse_number(text: &str) -> Result<Number, String> {
    if let Ok(integer) = text.parse() {
        return Ok(Number::Integer(integer));
    }
    match text.parse::<f64>() {
        Ok(value) if value.is_finite() => Ok(Number::from_f64(value)),
        _ => Err(format!("expected a finite number such as 2, 0.5 or 1e-3, found `{text}`")),
    }
}
