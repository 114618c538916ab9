//! A source adapter that applies export options, so that the format writers do not have to handle them.

use std::borrow::Cow;
use std::sync::Arc;

use crate::theme::Theme;
use crate::{Map, Rect, Result, Source};

/// A source adapter that optionally flips the map vertically, overrides its theme and rescales its fields.
pub(crate) struct TransformedSource<'a> {
    pub source: &'a dyn Source,
    /// If set, row `y` of this adapter is row `flip_y_sum - y` of `source`.
    pub flip_y_sum: Option<i64>,
    pub theme: Option<&'a Arc<Theme>>,
    /// The field values that are mapped to 0 and 1.
    pub value_range: Option<[f64; 2]>,
}

impl TransformedSource<'_> {
    fn flip_rect(&self, rect: Rect) -> Rect {
        self.flip_y_sum.map_or(rect, |y_sum| rect.mirror_rows(y_sum))
    }

    fn transform_map<'a>(&self, mut map: Cow<'a, Map>) -> Cow<'a, Map> {
        if let Some(y_sum) = self.flip_y_sum {
            map.to_mut().flip_vertically(y_sum);
        }
        if let Some(theme) = self.theme {
            map.to_mut().set_theme(theme.clone());
        }
        if let Some([min, max]) = self.value_range {
            for value in map.to_mut().canvas.fields.iter_mut().flat_map(|field| field.as_mut_slice()) {
                *value = ((f64::from(*value) - min) / (max - min)).clamp(0.0, 1.0) as f32;
            }
        }
        map
    }
}

impl Source for TransformedSource<'_> {
    fn get_bounds(&self) -> Rect {
        self.flip_rect(self.source.get_bounds())
    }

    fn is_in_memory(&self) -> bool {
        self.source.is_in_memory()
    }

    fn get_metadata(&self) -> Result<Map> {
        Ok(self.transform_map(Cow::Owned(self.source.get_metadata()?)).into_owned())
    }

    fn read(&self, window: Rect, layers: &[&str], include_features: bool) -> Result<Cow<'_, Map>> {
        Ok(self.transform_map(self.source.read(self.flip_rect(window), layers, include_features)?))
    }

    fn read_with_margin(&self, window: Rect, margin: i64, layers: &[&str]) -> Result<Cow<'_, Map>> {
        Ok(self.transform_map(self.source.read_with_margin(self.flip_rect(window), margin, layers)?))
    }
}
