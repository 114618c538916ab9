//! Generator handles, and the functions that generate maps, batches and baked worlds.

use std::ffi::{CString, c_char};
use std::mem::MaybeUninit;
use std::sync::OnceLock;

use delvegen::store::Bake;
use delvegen::{ArgumentError, Batch, Generator, Recipe, Result, Seed, SharedRenderer};

use crate::arguments::{
    DgBuffer, DgRect, DgText, borrow_slice, create_handle, require_non_null, write_output,
};
use crate::input::{DgInputLayer, copy_assets};
use crate::map::DgMap;
use crate::status::{DgStatus, catch_errors, to_c_string};

/// A validated recipe. It caches the sectors around recent windows, which speeds up adjacent windows.
pub struct DgGenerator {
    pub(crate) renderer: SharedRenderer,
    warnings: OnceLock<CString>,
}

fn build_generator(recipe: Recipe, settings: &[DgText], assets: &[DgInputLayer]) -> Result<DgGenerator> {
    let settings: Vec<&str> =
        settings.iter().map(|setting| setting.to_str("settings")).collect::<Result<_>>()?;
    let generator = Generator::new(&recipe.with_settings(&settings)?.pack_assets(copy_assets(assets)?)?)?;
    Ok(DgGenerator { renderer: SharedRenderer::new(generator), warnings: OnceLock::new() })
}

/// Creates a generator from `recipe`, a preset name or the path of a TOML file, and reads the files that the
/// recipe references. Each element of `settings` has the form "size=80x60", "level=3", "storey=1",
/// "theme=snow", "layers=floor,height", "features=false" or "fill.wall=0.5".
///
/// # Safety
/// `settings` must point to `count` strings. It may be null if `count` is 0.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dg_generator_open(
    recipe: DgText,
    settings: *const DgText,
    count: usize,
    out: Option<&mut MaybeUninit<Option<Box<DgGenerator>>>>,
) -> DgStatus {
    // SAFETY: the caller upholds the contract in the `# Safety` section.
    let settings = unsafe { borrow_slice(settings, count, "settings") };
    catch_errors(|| {
        create_handle(out, || build_generator(Recipe::open(recipe.to_str("recipe")?)?, settings?, &[]))
    })
}

/// Creates a generator from the recipe text `toml`. `settings` has the same format as in dg_generator_open.
///
/// # Safety
/// `settings` must point to `count` strings. It may be null if `count` is 0.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dg_generator_parse(
    toml: DgText,
    settings: *const DgText,
    count: usize,
    out: Option<&mut MaybeUninit<Option<Box<DgGenerator>>>>,
) -> DgStatus {
    // SAFETY: the caller upholds the contract in the `# Safety` section.
    let settings = unsafe { borrow_slice(settings, count, "settings") };
    catch_errors(|| create_handle(out, || build_generator(toml.to_str("toml")?.parse()?, settings?, &[])))
}

/// Creates a generator as dg_generator_open does. A step whose path is the name of one of `assets` reads that
/// layer as it would read a .npy file of the same cells. If several assets have the same name, the last is
/// used.
///
/// # Safety
/// `settings` must point to `count` strings, and `assets` to `asset_count` layers. Either may be null if its
/// count is 0.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dg_generator_open_with_assets(
    recipe: DgText,
    settings: *const DgText,
    count: usize,
    assets: *const DgInputLayer,
    asset_count: usize,
    out: Option<&mut MaybeUninit<Option<Box<DgGenerator>>>>,
) -> DgStatus {
    // SAFETY: the caller upholds the contract in the `# Safety` section.
    let (settings, assets) =
        unsafe { (borrow_slice(settings, count, "settings"), borrow_slice(assets, asset_count, "assets")) };
    catch_errors(|| {
        create_handle(out, || build_generator(Recipe::open(recipe.to_str("recipe")?)?, settings?, assets?))
    })
}

/// Creates a generator from the recipe text `toml`, with `assets` as in dg_generator_open_with_assets.
///
/// # Safety
/// `settings` must point to `count` strings, and `assets` to `asset_count` layers. Either may be null if its
/// count is 0.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dg_generator_parse_with_assets(
    toml: DgText,
    settings: *const DgText,
    count: usize,
    assets: *const DgInputLayer,
    asset_count: usize,
    out: Option<&mut MaybeUninit<Option<Box<DgGenerator>>>>,
) -> DgStatus {
    // SAFETY: the caller upholds the contract in the `# Safety` section.
    let (settings, assets) =
        unsafe { (borrow_slice(settings, count, "settings"), borrow_slice(assets, asset_count, "assets")) };
    catch_errors(|| create_handle(out, || build_generator(toml.to_str("toml")?.parse()?, settings?, assets?)))
}

/// Frees a generator, or does nothing if the pointer is null. Maps and live worlds created from it remain
/// valid.
#[unsafe(no_mangle)]
pub extern "C" fn dg_generator_free(_generator: Option<Box<DgGenerator>>) {}

/// Writes to `out` a string with one warning per line for each recipe setting that has no effect. The string is
/// normally empty, and is valid until `generator` is freed. Show the warnings to the recipe's author.
#[unsafe(no_mangle)]
pub extern "C" fn dg_generator_get_warnings(
    generator: Option<&DgGenerator>,
    out: Option<&mut MaybeUninit<*const c_char>>,
) -> DgStatus {
    catch_errors(|| {
        write_output(out, || {
            let DgGenerator { renderer, warnings } = require_non_null(generator, "generator")?;
            Ok(warnings
                .get_or_init(|| to_c_string(&renderer.get_generator().collect_warnings().join("\n")))
                .as_ptr())
        })
    })
}

/// Writes the bounds of the world to `out`. The width or height is 0 along an endless axis.
#[unsafe(no_mangle)]
pub extern "C" fn dg_generator_rect(
    generator: Option<&DgGenerator>,
    out: Option<&mut MaybeUninit<DgRect>>,
) -> DgStatus {
    catch_errors(|| {
        write_output(out, || {
            let size = require_non_null(generator, "generator")?.renderer.get_generator().size();
            Ok(delvegen::Rect::new(0, 0, size.width.unwrap_or(0), size.height.unwrap_or(0)).into())
        })
    })
}

/// Writes to `out` the size in bytes of one cell of `layer` in a batch, as dg_map_cell_bytes does for a map.
#[unsafe(no_mangle)]
pub extern "C" fn dg_batch_cell_bytes(
    generator: Option<&DgGenerator>,
    layer: DgText,
    out: Option<&mut MaybeUninit<u32>>,
) -> DgStatus {
    catch_errors(|| {
        write_output(out, || {
            Ok(require_non_null(generator, "generator")?
                .renderer
                .select_layer(layer.to_str("layer")?)?
                .get_first_layer()
                .1
                .get_bytes_per_cell() as u32)
        })
    })
}

/// Converts `text` to a seed with the same rules as the --seed flag, and writes the seed to `out`.
#[unsafe(no_mangle)]
pub extern "C" fn dg_seed(text: DgText, out: Option<&mut MaybeUninit<u64>>) -> DgStatus {
    catch_errors(|| write_output(out, || Ok(Seed::from(text.to_str("text")?).0)))
}

/// Generates `window` into `map`, or the entire world if `window` is null.
#[unsafe(no_mangle)]
pub extern "C" fn dg_generate(
    generator: Option<&DgGenerator>,
    seed: u64,
    window: Option<&DgRect>,
    map: Option<&mut DgMap>,
) -> DgStatus {
    catch_errors(|| {
        require_non_null(generator, "generator")?.renderer.render_into(
            seed,
            window.map(DgRect::to_rect),
            require_non_null(map, "map")?.invalidate_caches(),
        )
    })
}

/// Generates `count` maps in parallel and writes `layer` of each to `buffer` contiguously. The maps are those
/// of the `batch` command, starting at index `first`. `window` may be null. `buffer.stride` must be 0, and
/// `buffer.flip_y` must be false.
#[unsafe(no_mangle)]
pub extern "C" fn dg_batch(
    generator: Option<&DgGenerator>,
    seed: u64,
    first: u64,
    count: u64,
    window: Option<&DgRect>,
    layer: DgText,
    buffer: Option<&DgBuffer>,
) -> DgStatus {
    catch_errors(|| {
        let mut batch = Batch::new(seed, count);
        let buffer = DgBuffer::to_buffer(buffer)?;
        if buffer.stride != 0 {
            return Err(
                ArgumentError::new_invalid_value("buffer.stride", buffer.stride, "0 for a batch").into()
            );
        }
        if buffer.flip_y {
            return Err(ArgumentError::new_invalid_value("buffer.flip_y", true, "false for a batch").into());
        }
        batch.first = first;
        batch.window = window.map(DgRect::to_rect);
        batch.fill_buffer(
            &require_non_null(generator, "generator")?.renderer.select_layer(layer.to_str("layer")?)?,
            buffer.bytes,
        )
    })
}

/// Bakes `window`, or the entire world if `window` is null, to the .dlv file at `path`.
#[unsafe(no_mangle)]
pub extern "C" fn dg_bake(
    generator: Option<&DgGenerator>,
    seed: u64,
    window: Option<&DgRect>,
    path: DgText,
) -> DgStatus {
    catch_errors(|| {
        Bake::new(require_non_null(generator, "generator")?.renderer.get_generator(), seed)
            .with_window(window.map(DgRect::to_rect))
            .run(path.to_str("path")?)
            .map(drop)
    })
}
