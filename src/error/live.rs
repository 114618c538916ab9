//! Errors for invalid requests to a live world or a save.

use std::path::PathBuf;

use crate::Rect;

/// An invalid request to a live world or a save.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum LiveError {
    /// The world has no cells, because the baked window is outside the map.
    #[error(
        "the bounds {bounds} are empty, because the stored cells are outside the map: a live world requires \
         at least one cell"
    )]
    EmptyBounds {
        /// The intersection of the stored cells and the map.
        bounds: Rect,
    },
    /// The world has no `floor` plane.
    #[error("a live world requires a `floor` plane: {reason}")]
    MissingFloor {
        /// The error from looking up the layer.
        reason: String,
    },
    /// The memory budget is too small for the world or for the view.
    #[error(
        "`budget` = {budget} is too small: this {subject} requires a budget of at least {required_budget} bytes"
    )]
    BudgetTooSmall {
        /// The configured budget, in bytes.
        budget: u64,
        /// The smallest sufficient budget, in bytes.
        required_budget: u64,
        /// The object that exceeds the budget: `world` or `view`.
        subject: &'static str,
    },
    /// The area of an edit or a query exceeds the limits.
    #[error(
        "the {operation} area of {width}x{height} cells is too large: expected at most {max_cells} cells, and at most \
         {max_side} along each side"
    )]
    AreaTooLarge {
        /// The kind of operation: `edit` or `query`.
        operation: &'static str,
        /// The width of the area.
        width: u64,
        /// The height of the area.
        height: u64,
        /// The maximum number of cells.
        max_cells: u64,
        /// The maximum width and height.
        max_side: u64,
    },
    /// A spread would convert an unbreakable material.
    #[error(
        "`turns` converts the material `{material}`, which is unbreakable: expected a breakable or open material"
    )]
    UnbreakableMaterial {
        /// The name of the material.
        material: String,
    },
    /// The system could not start the background thread.
    #[error("cannot start the background thread ({reason}); set `background` to false")]
    ThreadSpawnFailed {
        /// The error from the thread pool.
        reason: String,
    },
    /// Writing a save would replace a file of another type.
    #[error("cannot replace {}: it is not a save, and its extension is not .dls", .path.display())]
    OutputIsNotSave {
        /// The output path.
        path: PathBuf,
    },
    /// A snapshot could not be serialized.
    #[error("cannot serialize the save: {reason}")]
    SerializationFailed {
        /// The error from the serializer.
        reason: String,
    },
}
