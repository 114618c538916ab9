//! Writes the built-in atlas for an exported map. An existing file is overwritten only if its checksum shows that
//! delvegen generated it and that it has not been edited.

use std::fs::File;
use std::io::BufReader;
use std::path::Path;

use png::{ColorType, Compression, Decoder, Encoder};

use crate::tiles::{Atlas, decode_png};
use crate::{Error, ExportError, Result, files};

/// The keyword of the PNG text chunk that stores the checksum of the generated pixels.
const CHECKSUM_KEYWORD: &str = "delvegen checksum";

fn compute_checksum(pixels: &[[u8; 4]]) -> String {
    format!("{:016x}", xxhash_rust::xxh3::xxh3_64(pixels.as_flattened()))
}

pub(super) fn save_atlas(atlas: &Atlas, path: &Path) -> Result<()> {
    files::save_file(path, |writer| {
        let mut encoder = Encoder::new(writer, atlas.width, atlas.height);
        encoder.set_color(ColorType::Rgba);
        encoder.set_compression(Compression::Fast);
        encoder.add_text_chunk(CHECKSUM_KEYWORD.into(), compute_checksum(&atlas.pixels))?;
        let mut png_writer = encoder.write_header()?;
        png_writer.write_image_data(atlas.pixels.as_flattened())?;
        Ok(png_writer.finish()?)
    })
}

/// Returns whether `atlas` must be written to `path`, or an error if that would overwrite a file that the user
/// created or edited.
pub(super) fn is_missing_or_outdated(atlas: &Atlas, path: &Path) -> Result<bool> {
    if !path.is_file() {
        return Ok(true);
    }
    let open_file = || File::open(path).map(BufReader::new).map_err(Error::from_io_error(path));
    if let Ok((size, pixels)) = decode_png(open_file()?) {
        if size == [atlas.width, atlas.height] && pixels == atlas.pixels {
            return Ok(false);
        }
        let checksum = compute_checksum(&pixels);
        let is_unedited = Decoder::new(open_file()?).read_info().is_ok_and(|png| {
            png.info()
                .uncompressed_latin1_text
                .iter()
                .any(|chunk| chunk.keyword == CHECKSUM_KEYWORD && chunk.text == checksum)
        });
        if is_unedited {
            return Ok(true);
        }
    }
    Err(ExportError::EditedAtlas { path: path.into() }.into())
}
