//! A hash that is the same for a map's rotations and mirror images, so that they share a split.
//!
//! The hash is the sum of the hashes of the map's orientations. A map whose height exceeds its width is transposed
//! first, so a square map has eight orientations and any other map has four.

use xxhash_rust::xxh3::xxh3_64;

use crate::{BitPlane, Layer, Result};

/// Computes orientation-invariant hashes, and reuses its buffers between maps.
#[derive(Default)]
pub(super) struct SymmetricHasher {
    words: Vec<u64>,
    bytes: Vec<u8>,
}

impl SymmetricHasher {
    pub fn hash_layer(&mut self, layer: Layer<'_>) -> Result<u64> {
        let (width, height) = (layer.get_rect().width(), layer.get_rect().height());
        let mut sum = 0u64;
        for is_transposed in [false, true] {
            let is_tall = if is_transposed { width > height } else { width < height };
            if is_tall {
                continue;
            }
            sum = sum.wrapping_add(match layer {
                Layer::Plane(plane) if is_transposed => self.hash_plane_flips(&plane.to_transposed()?),
                Layer::Plane(plane) => self.hash_plane_flips(plane),
                _ => self.hash_cell_flips(layer, is_transposed)?,
            });
        }
        Ok(sum)
    }

    /// Returns the sum of the hashes of `plane` unflipped, flipped along each axis, and flipped along both.
    fn hash_plane_flips(&mut self, plane: &BitPlane) -> u64 {
        let width = plane.rect().width() as usize;
        let row_len = width.div_ceil(64);
        let padding = width.next_multiple_of(64) - width;
        self.words.clear();
        for row in plane.iter_rows() {
            self.words.extend_from_slice(&row[..row_len]);
        }
        let unmirrored = hash_vertical_flips(&mut self.words, row_len);
        for row in self.words.chunks_exact_mut(row_len) {
            // Reversing all bits of the row moves its padding to the start, from where it is shifted out.
            row.reverse();
            let mut next = 0;
            for word in row.iter_mut().rev() {
                let reversed = word.reverse_bits();
                *word = ((u128::from(next) << 64 | u128::from(reversed)) >> padding) as u64;
                next = reversed;
            }
        }
        unmirrored.wrapping_add(hash_vertical_flips(&mut self.words, row_len))
    }

    /// Returns the sum of the hashes of the four flips of a field or material `layer`, with one word for each cell.
    fn hash_cell_flips(&mut self, layer: Layer<'_>, is_transposed: bool) -> Result<u64> {
        let (width, height) = (layer.get_rect().width() as usize, layer.get_rect().height() as usize);
        let cell_bytes = layer.get_kind().get_bytes_per_cell();
        self.bytes.resize(width * height * cell_bytes, 0);
        layer.copy_to_buffer(&mut self.bytes)?;
        let get_cell = |index: usize| {
            let index = if is_transposed { index % height * width + index / height } else { index };
            self.bytes[index * cell_bytes..][..cell_bytes]
                .iter()
                .fold(0, |word, &byte| word << 8 | u64::from(byte))
        };
        self.words.clear();
        self.words.extend((0..width * height).map(get_cell));
        let row_len = width.max(height);
        let unmirrored = hash_vertical_flips(&mut self.words, row_len);
        reverse_each_row(&mut self.words, row_len);
        Ok(unmirrored.wrapping_add(hash_vertical_flips(&mut self.words, row_len)))
    }
}

/// Reverses the order of the rows in `words`. Returns the sum of the hashes of `words` before and after the reversal.
fn hash_vertical_flips(words: &mut [u64], row_len: usize) -> u64 {
    let forward = xxh3_64(bytemuck::cast_slice(words));
    words.reverse();
    reverse_each_row(words, row_len);
    forward.wrapping_add(xxh3_64(bytemuck::cast_slice(words)))
}

fn reverse_each_row(words: &mut [u64], row_len: usize) {
    for row in words.chunks_exact_mut(row_len) {
        row.reverse();
    }
}
