//! Tests that a generator's output does not depend on the window or on the order of requests.

use std::fmt;

use delvegen_core::grid::{Canvas, Slot};
use delvegen_core::scratch::with_scratch;

use crate::{ArgumentError, Error, ErrorKind, Generator, Layer, Map, Point, Rect, Seed};

/// The size of the subwindows that tile the window. Neither side is a multiple of a word or of a usual sector size.
const TILE_SIZE: (u64, u64) = (63, 31);
/// The sizes of the subwindows at random positions.
const SAMPLE_SIZES: [(u64, u64); 2] = [(13, 13), (64, 64)];
const SAMPLES_PER_SIZE: usize = 4;
/// The limit on the number of single rows, and of single columns, that are rendered. A reach that is too small
/// changes only cells at the edge of a subwindow, and all their cells are at the edge.
const MAX_LINE_COUNT: usize = 64;
/// The number of cells around a subwindow for which scratch memory is randomized.
const SCRATCH_MARGIN: i64 = 16;

/// The reason why [`check_invariance`] failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum InvarianceError {
    /// A cell has different values in the window and in a subwindow.
    #[error(transparent)]
    CellMismatch(Box<CellMismatch>),
    /// The features of a subwindow are not those of the window that overlap it.
    #[error("{}, the features of the subwindow {subwindow} differ from those of the whole window", format_step(.step_id))]
    FeatureMismatch {
        /// The id of the first step after which they differ, or `None` if they differ only in the finished map.
        step_id: Option<String>,
        /// The subwindow.
        subwindow: Rect,
    },
    /// The window is invalid, or could not be rendered.
    #[error(transparent)]
    Render(#[from] Error),
}

/// The first cell of a subwindow, in row-major order, whose value differs from that in the whole window.
#[derive(Clone, Debug, thiserror::Error)]
#[error(
    "{}, the layer `{layer}` at x = {}, y = {} is {expected} in the whole window, but {actual} in the subwindow \
     {subwindow}; check that the step declares its full reach, writes every cell, and derives random values only \
     from its seed and world coordinates",
    format_step(.step_id), .position.x, .position.y
)]
#[non_exhaustive]
pub struct CellMismatch {
    /// The id of the first step after which the layer differs, or `None` if it differs only in the finished map.
    pub step_id: Option<String>,
    /// The name of the layer.
    pub layer: String,
    /// The cell, in world coordinates.
    pub position: Point,
    /// The subwindow.
    pub subwindow: Rect,
    /// The value in the whole window.
    pub expected: LayerValue,
    /// The value in the subwindow.
    pub actual: LayerValue,
}

/// The value of one cell of a layer.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum LayerValue {
    /// Whether the cell of a plane is set.
    Plane(bool),
    /// The value of a field.
    Field(f32),
    /// The index of a material.
    Material(u8),
}

impl LayerValue {
    fn from_cell(layer: Layer<'_>, Point { x, y }: Point) -> Self {
        match layer {
            Layer::Plane(plane) => Self::Plane(plane.get(x, y)),
            Layer::Field(field) => Self::Field(field.get_value(x, y).unwrap_or_default()),
            Layer::Materials(materials) => Self::Material(materials.get_index(x, y).unwrap_or_default()),
        }
    }

    /// Returns the bit pattern, which distinguishes 0 from -0 and makes NaN equal to itself.
    fn to_bits(self) -> u32 {
        match self {
            Self::Plane(is_set) => is_set.into(),
            Self::Field(value) => value.to_bits(),
            Self::Material(index) => index.into(),
        }
    }
}

impl fmt::Display for LayerValue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Plane(is_set) => f.write_str(if *is_set { "set" } else { "clear" }),
            Self::Field(value) => value.fmt(f),
            Self::Material(index) => write!(f, "material {index}"),
        }
    }
}

fn format_step(step_id: &Option<String>) -> String {
    step_id.as_ref().map_or_else(|| "in the finished map".into(), |id| format!("after step `{id}`"))
}

/// Checks that every layer and the features of `window` are the same when it is rendered in parts.
///
/// It compares one render of `window` with renders of subwindows at unaligned offsets, in random order, from new and
/// from reused renderers. It does so for each layer that each step writes, as that step leaves it, and then for
/// the finished map. A fault is found only if it changes a cell of one of those subwindows, so choose a window that
/// spans several sectors and in which the step has an effect, and try several seeds.
///
/// ```
/// use delvegen::{Generator, Rect, check_invariance};
///
/// check_invariance(&Generator::preset("maze-world")?, 1, Rect::new(-50, -50, 100, 100))?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// # Errors
///
/// Returns the first mismatch, of the earliest step that has one. Returns [`InvarianceError::Render`] if `window`
/// is invalid or lies outside the world, or if a render fails.
pub fn check_invariance(
    generator: &Generator,
    seed: impl Into<Seed>,
    window: Rect,
) -> Result<(), InvarianceError> {
    let seed = seed.into();
    let layers: Vec<&str> = generator.iter_available_layers().collect();
    // A fallback may lack the layers that the recipe does not keep.
    let finished = generator.select_outputs(&layers, true).unwrap_or_else(|_| generator.clone());
    let finished_map = finished.window(seed, window)?;
    if !window.overlaps_rect(finished_map.world_bounds) {
        let expected = format!("a window that overlaps the world of size {}", generator.size());
        return Err(Error::from(ArgumentError::new_invalid_value("window", window, expected)).into());
    }
    for (step_index, (step_id, _)) in generator.get_recipe().iter_steps().enumerate() {
        let Some(frame) = generator.create_frame(step_index, None)? else { continue };
        let mut written_layers = generator.list_written_layers(step_id);
        if written_layers.is_empty() {
            written_layers.push(&frame.layer);
        }
        // Each layer is rendered alone, since the margin that another needs would hide a reach that is too small.
        for layer in written_layers {
            let partial = frame.generator.select_outputs(&[layer], true)?;
            match partial.window(seed, window) {
                Ok(expected) => compare_subwindows(&partial, seed, &expected, Some(step_id))?,
                // The finished map comes from a fallback, which does not run this step.
                Err(error)
                    if error.kind() == ErrorKind::NoMap && !finished_map.report().relaxed.is_empty() => {}
                Err(error) => return Err(error.into()),
            }
        }
    }
    compare_subwindows(&finished, seed, &finished_map, None)
}

/// Renders subwindows of `expected`, which `generator` rendered in one request, and compares them with it.
fn compare_subwindows(
    generator: &Generator,
    seed: Seed,
    expected: &Map,
    step_id: Option<&str>,
) -> Result<(), InvarianceError> {
    let window = expected.rect();
    let mut random = seed.mix_name("invariance").to_stream();
    // Each subwindow, and whether it gets a new renderer, whose cache holds only the sectors that the steps declare.
    let mut requests: Vec<(Rect, bool)> =
        window.tiles(TILE_SIZE.0, TILE_SIZE.1).map(|tile| (tile, true)).collect();
    for (width, height) in SAMPLE_SIZES {
        let (width, height) = (width.min(window.width()), height.min(window.height()));
        for _ in 0..SAMPLES_PER_SIZE {
            let x = random.sample_range(window.x0, window.x1 - width as i64);
            let y = random.sample_range(window.y0, window.y1 - height as i64);
            requests.push((Rect::new(x, y, width, height), false));
        }
    }
    for (width, height) in [(window.width(), 1), (1, window.height())] {
        let mut lines: Vec<Rect> =
            window.intersect_rect(expected.world_bounds).tiles(width, height).collect();
        random.shuffle_items(&mut lines);
        requests.extend(lines.into_iter().take(MAX_LINE_COUNT).map(|line| (line, false)));
    }
    random.shuffle_items(&mut requests);

    let mut reused_renderer = generator.renderer();
    for (subwindow, needs_new_renderer) in requests {
        let scratch_seed = Seed(random.sample_word());
        let renderer = if needs_new_renderer { &mut generator.renderer() } else { &mut reused_renderer };
        // The scratch canvas belongs to the thread that renders, which may be in the generator's pool.
        generator.get_scheduler().run_job(|| {
            randomize_scratch_canvas(expected, subwindow, scratch_seed);
            compare_maps(expected, renderer.window(seed, subwindow)?, step_id)
        })?;
    }
    Ok(())
}

/// Fills the layers of `map` in this thread's scratch canvas with random values, so that a cell that no op writes
/// does not keep a value that happens to be correct.
fn randomize_scratch_canvas(map: &Map, subwindow: Rect, seed: Seed) {
    let mut random = seed.to_stream();
    with_scratch(|canvas: &mut Canvas| {
        for slot in map.layer_table.iter_slots() {
            canvas.set_slot_rect(slot, subwindow.with_margin(SCRATCH_MARGIN));
            match slot {
                Slot::Plane(id) => {
                    let plane = canvas.get_plane_mut(id);
                    plane.as_words_mut().fill(random.sample_word());
                    plane.clear_padding();
                }
                Slot::Field(id) => {
                    canvas.get_field_mut(id).as_mut_slice().fill(random.sample_fraction() as f32)
                }
            }
        }
    });
}

/// Compares the layers and features of `actual` with the part of `expected` that it covers.
fn compare_maps(expected: &Map, actual: &Map, step_id: Option<&str>) -> Result<(), InvarianceError> {
    let subwindow = actual.rect();
    for ((name, expected_layer), (_, actual_layer)) in expected.layers().zip(actual.layers()) {
        for position in subwindow.iter_points() {
            let expected_value = LayerValue::from_cell(expected_layer, position);
            let actual_value = LayerValue::from_cell(actual_layer, position);
            if expected_value.to_bits() != actual_value.to_bits() {
                return Err(InvarianceError::CellMismatch(Box::new(CellMismatch {
                    step_id: step_id.map(Into::into),
                    layer: name.into(),
                    position,
                    subwindow,
                    expected: expected_value,
                    actual: actual_value,
                })));
            }
        }
    }
    let mut expected_features = expected.features().clone();
    expected_features.normalize_features(subwindow.intersect_rect(expected.world_bounds));
    if expected_features != *actual.features() {
        return Err(InvarianceError::FeatureMismatch { step_id: step_id.map(Into::into), subwindow });
    }
    Ok(())
}
