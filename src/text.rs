//! Decodes the text files that users supply: recipes, themes, maps and scenarios.

use std::borrow::Cow;

/// Decodes UTF-8, or UTF-16 after a byte order mark, and converts each line ending to `\n`.
///
/// A malformed sequence becomes U+FFFD, so a Latin-1 character in a comment does not cause an error.
pub(crate) fn decode_text(bytes: &[u8]) -> Cow<'_, str> {
    let (text, ..) = encoding_rs::UTF_8.decode(bytes);
    if text.contains('\r') { text.replace("\r\n", "\n").replace('\r', "\n").into() } else { text }
}
