//! Errors for invalid arguments to exports, output files and map readers.

use std::path::PathBuf;

use delvegen_core::{ArgumentError, LayerKind};

/// An invalid argument to an export, an output file or a map reader.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ExportError {
    /// The extension of a path does not identify a format.
    #[error("{}: cannot select a format from the file extension: {reason}", .path.display())]
    UnknownExtension {
        /// The path of the file.
        path: PathBuf,
        /// The failed lookup, which lists the valid extensions.
        reason: ArgumentError,
    },
    /// The output is a `.dlv` file, which only a bake writes.
    #[error(
        "cannot export to a `.dlv` file: only a bake writes that format; to convert a map, bake a recipe that loads it"
    )]
    WorldFileOutput,
    /// The output is a `.dls` file, which only a live world writes.
    #[error("cannot export to a `.dls` file: only saving a live world writes that format")]
    SaveFileOutput,
    /// The output format cannot store the kind of the selected layer.
    #[error(
        "a `.{extension}` file cannot store a layer of kind `{kind:?}`; write the layer to `.npy`, `.png` or `.csv`"
    )]
    UnsupportedLayerKind {
        /// The kind of the layer.
        kind: LayerKind,
        /// The extension of the output format.
        extension: &'static str,
    },
    /// The output format cannot store a layer of tile ids.
    #[error(
        "a `.{extension}` file cannot store the tile ids of `layer` = `{layer}`; write them to `.npy` or `.csv`, \
         or set `tiles` to draw the tiles in a `.png`"
    )]
    UnsupportedTileIds {
        /// The name of the tile layer.
        layer: String,
        /// The extension of the output format.
        extension: &'static str,
    },
    /// The window exceeds a limit on geometry or tile maps.
    #[error(
        "`window` is too large for {content}: its {quantity} is {actual}, which exceeds the limit of {limit}"
    )]
    WindowTooLarge {
        /// The content that the limit applies to, such as `geometry`.
        content: &'static str,
        /// The quantity that is limited, such as `cell count`.
        quantity: &'static str,
        /// The value of `quantity` for the window.
        actual: u64,
        /// The maximum value.
        limit: u64,
    },
    /// An option is set, but none of the output formats supports it.
    #[error("the option {option} requires an output in one of these formats: .{}", .supported_extensions.join(", ."))]
    UnusedOption {
        /// The name of the option in backticks, or the names of a group of related options.
        option: &'static str,
        /// The extensions of the formats that support the option.
        supported_extensions: Vec<&'static str>,
    },
    /// `cell_size` or `y_up` is set, but `geometry` is not.
    #[error("`cell_size` and `y_up` apply only with `geometry` = true, but `geometry` = false")]
    UnitsWithoutGeometry,
    /// Both `tiles` and `color` are set.
    #[error("the options `tiles` and `color` are mutually exclusive, but both are set")]
    TilesWithColor,
    /// `flip_y` is set for a layer of autotile masks, which would be invalid after the flip.
    #[error(
        "`flip_y` is not supported for the autotile mask layer `{layer}`; export `tiles.wall`, which is \
         recomputed after the flip"
    )]
    FlippedMaskLayer {
        /// The name of the mask layer.
        layer: String,
    },
    /// `value_range` is set, but the layer is not written as a greyscale field.
    #[error(
        "the option `value_range` applies only to a greyscale picture of a field, but the layer `{layer}` is not \
         written as one"
    )]
    ValueRangeWithoutField {
        /// The name of the selected layer.
        layer: String,
    },
    /// A field has values outside the range that a PNG can store.
    #[error(
        "the field has values from {min} to {max}, but a `.png` file stores only values from 0 to 1; write `.npy` \
         or `.csv`, or set `value_range` to the values for black and white"
    )]
    FieldOutOfRange {
        /// The minimum value of the field.
        min: f32,
        /// The maximum value of the field.
        max: f32,
    },
    /// `layer` is set, but none of the outputs would contain that layer.
    #[error(
        "`layer` = `{layer}` would not be in the output, which contains only the floor and its tiles; write the \
         layer to `.npy`, `.csv` or `.png`"
    )]
    LayerNotInOutput {
        /// The name of the selected layer.
        layer: String,
    },
    /// Two materials have the same symbol, so a text file would be ambiguous.
    #[error(
        "the materials `{}` and `{}` both have `symbol` = {symbol:?}, but a `.txt` file requires distinct symbols; \
         change one, or write `.csv` or `.npy`",
        .materials[0], .materials[1]
    )]
    DuplicateSymbol {
        /// The names of the two materials.
        materials: [String; 2],
        /// The symbol of both materials.
        symbol: char,
    },
    /// A string contains a character that XML 1.0 cannot represent.
    #[error("the character {character:?} in {text:?} is not valid in XML; write `.tmj` instead of `.tmx`")]
    InvalidXmlCharacter {
        /// The first invalid character.
        character: char,
        /// The string that contains `character`.
        text: String,
    },
    /// The path of an atlas cannot be stored in a map, because it is not valid Unicode.
    #[error("the atlas path {} is not valid Unicode", .path.display())]
    NonUnicodeAtlasPath {
        /// The path of the atlas, relative to the output.
        path: PathBuf,
    },
    /// An output has the same path as the built-in atlas of another output.
    #[error("the output {} is the atlas of {}; choose another path", .atlas_path.display(), .map_path.display())]
    OutputIsAtlas {
        /// The path of both the atlas and the conflicting output.
        atlas_path: PathBuf,
        /// The output that refers to the atlas.
        map_path: PathBuf,
    },
    /// Writing the built-in atlas would overwrite a file that does not have a matching checksum.
    #[error(
        "{} has been edited, or was not generated by this version of delvegen, so it is not overwritten; to use \
         it, set it as the `image` of a `[tileset]`; otherwise remove it, or choose another output path",
        .path.display()
    )]
    EditedAtlas {
        /// The path of the existing file.
        path: PathBuf,
    },
    /// Writing an output would overwrite an input file.
    #[error("the output {} would replace the input {}; choose another path", .output.display(), .input.display())]
    OutputIsInput {
        /// The path of the output.
        output: PathBuf,
        /// The path of the input.
        input: PathBuf,
    },
    /// The output of a bake or a batch is a FIFO or a device.
    #[error("the output {} is a FIFO or a device, but a bake or a batch requires a regular file", .path.display())]
    NotRegularFile {
        /// The path of the output.
        path: PathBuf,
    },
    /// The input has a format that can be written but not read.
    #[error("{}: cannot read a `.{extension}` file: the format is supported only for export", .path.display())]
    WriteOnlyFormat {
        /// The path of the input.
        path: PathBuf,
        /// The extension of the input's format.
        extension: &'static str,
    },
    /// `floor_values` is set for a format that stores the floor explicitly.
    #[error(
        "{}: `floor_values` must be empty for a `.{extension}` file, which stores its floor explicitly",
        .path.display()
    )]
    UnusedFloorValues {
        /// The path of the input.
        path: PathBuf,
        /// The extension of the input's format.
        extension: &'static str,
    },
}
