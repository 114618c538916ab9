//! The RGB colour type.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::Error;
use crate::error::ArgumentError;

/// An 8-bit RGB colour, serialized as `#rrggbb`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Color(pub [u8; 3]);

impl Color {
    /// The default colour of wall cells, used unless a theme or material overrides it.
    pub const WALL: Self = Self([0x26, 0x22, 0x2e]);
    /// The default colour of floor cells, used unless a theme or material overrides it.
    pub const FLOOR: Self = Self([0xea, 0xdf, 0xc4]);

    /// Returns [`Self::WALL`] if `id` is 0, and otherwise a bright colour that differs from the colours of numerically
    /// close ids.
    #[inline]
    pub fn from_id(id: u64) -> Self {
        let hue = ((id.wrapping_mul(crate::seed::GOLDEN_GAMMA) >> 32) as i64 * 1536) >> 32;
        let compute_channel =
            |peak_hue: i64| (512 - ((hue - peak_hue + 768).rem_euclid(1536) - 768).abs()).clamp(0, 255) as u8;
        let saturated = Self([0, 512, 1024].map(compute_channel));
        if id == 0 {
            Self::WALL
        } else {
            saturated.blend_color(Self([[200, 255, 110][id as usize % 3]; 3]), 100)
        }
    }

    /// Interpolates linearly from this colour to `other` by `weight / 256`. `weight` must be at most 256.
    #[inline]
    pub fn blend_color(self, other: Self, weight: u32) -> Self {
        Self(std::array::from_fn(|channel| {
            ((u32::from(self.0[channel]) * (256 - weight) + u32::from(other.0[channel]) * weight) >> 8) as u8
        }))
    }
}

impl FromStr for Color {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let digits = text.strip_prefix('#').filter(|digits| digits.len() == 6 && !digits.starts_with('+'));
        match digits.and_then(|digits| u32::from_str_radix(digits, 16).ok()).map(u32::to_be_bytes) {
            Some([_, red, green, blue]) => Ok(Self([red, green, blue])),
            None => Err(ArgumentError::new_invalid_value(
                "color",
                format!("{text:?}"),
                "#rrggbb, such as #7a5c3e",
            )
            .into()),
        }
    }
}

impl fmt::Display for Color {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "#{:06x}", u32::from_be_bytes([0, self.0[0], self.0[1], self.0[2]]))
    }
}

impl TryFrom<String> for Color {
    type Error = Error;

    fn try_from(text: String) -> Result<Self, Error> {
        text.parse()
    }
}

impl From<Color> for String {
    fn from(color: Color) -> Self {
        color.to_string()
    }
}
