//! The palette of cell classes, with the colours of a theme.

use super::{StyleContext, Theme};
use crate::{Color, FLOOR, Material};

/// Returns the palette of the layer `cells`, with the colours of `theme`.
pub(crate) fn build_class_palette(theme: &Theme) -> Vec<Material> {
    let classes = [
        ("void", ' ', true),
        ("wall", '#', true),
        (FLOOR, '.', false),
        ("corridor", ',', false),
        ("door", '+', false),
        ("obstacle", 'O', true),
    ];
    let build_material = |(name, symbol, solid): (&str, char, bool)| Material {
        name: name.into(),
        color: theme.resolve_color(name, StyleContext::default()).unwrap_or(Color([0; 3])),
        solid,
        symbol: Some(symbol),
        ..Material::default()
    };
    classes.map(build_material).into()
}
