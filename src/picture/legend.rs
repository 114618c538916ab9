//! PNG text chunks that list the floor and wall colours of a picture, so that it can be read back as a map.

use std::io::{self, Write};

use crate::{Color, Layer};

/// The keywords of the text chunks that list the colours of floor and of wall.
pub(crate) const COLOR_KEYWORDS: [&str; 2] = ["delvegen floor", "delvegen wall"];

/// Adds the text chunks for `layer`, whose values are drawn in `colors`, if any of its values is floor.
pub(crate) fn record_colors(
    encoder: &mut png::Encoder<'_, impl Write>,
    layer: Layer<'_>,
    colors: &[[u8; 3]],
) -> io::Result<()> {
    let is_floor: Vec<bool> = match layer {
        Layer::Plane(_) => vec![false, true],
        Layer::Materials(materials) => {
            materials.get_palette().iter().map(|material| !material.solid).collect()
        }
        Layer::Field(_) => Vec::new(),
    };
    if is_floor.contains(&true) {
        for (keyword, expected) in COLOR_KEYWORDS.into_iter().zip([true, false]) {
            let selected = colors.iter().zip(&is_floor).filter(|(_, is_floor)| **is_floor == expected);
            let names: Vec<String> = selected.map(|(&color, _)| Color(color).to_string()).collect();
            encoder.add_text_chunk(keyword.into(), names.join(" "))?;
        }
    }
    Ok(())
}
