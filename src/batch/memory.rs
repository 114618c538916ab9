//! Generation of a batch into a buffer that the caller provides.

use delvegen_core::check_cancellation;
use rayon::prelude::*;

use super::{Batch, ROUND_CELLS, TASK_CELLS};
use crate::{BatchError, Generator, Renderer, Result};

impl Batch {
    /// Writes the generator's first layer of each map to `buffer`, consecutively and in the layout of
    /// [`Layer::copy_to_buffer`](crate::Layer::copy_to_buffer). The maps are the same as those of
    /// [`Self::write_files`].
    ///
    /// # Errors
    ///
    /// Returns an error if `unique` is set, if a parameter or the window is invalid, if `buffer` is too small, if a
    /// map cannot be generated, or if the operation is cancelled.
    pub fn fill_buffer(&self, generator: &Generator, buffer: &mut [u8]) -> Result<()> {
        self.validate_parameters()?;
        let rect = self.resolve_window(generator)?;
        let (layer, layer_kind) = generator.get_first_layer();
        rect.check_window()?;
        let map_bytes = u128::from(rect.count_cells()) * layer_kind.get_bytes_per_cell() as u128;
        let required = map_bytes * u128::from(self.count);
        if self.unique {
            return Err(BatchError::UniqueInMemory.into());
        }
        if required > buffer.len() as u128 {
            return Err(
                BatchError::BufferTooSmall { map_count: self.count, required, actual: buffer.len() }.into()
            );
        }
        let map_bytes = map_bytes as usize;
        let base_seed = self.derive_base_seed();
        let maps_per_task = (TASK_CELLS / rect.count_cells().max(1024)).max(1) as usize;
        let tasks_per_round = (ROUND_CELLS / TASK_CELLS)
            .max(4 * generator.get_scheduler().run_job(rayon::current_num_threads) as u64)
            as usize;
        let maps_per_round = tasks_per_round * maps_per_task;
        let round_buffers = buffer[..required as usize].chunks_mut(maps_per_round.saturating_mul(map_bytes));
        for (round_start, round_buffer) in (self.first..).step_by(maps_per_round).zip(round_buffers) {
            check_cancellation()?;
            let run_task =
                |renderer: &mut Renderer, (task_index, task_buffer): (usize, &mut [u8])| -> Result<()> {
                    let task_start = round_start + (task_index * maps_per_task) as u64;
                    for (index, map_buffer) in (task_start..).zip(task_buffer.chunks_mut(map_bytes)) {
                        renderer
                            .window(base_seed.mix_index(index as i64), rect)?
                            .layer(layer)?
                            .copy_to_buffer(map_buffer)?;
                    }
                    Ok(())
                };
            let first_error = generator.get_scheduler().run_job(|| {
                round_buffer
                    .par_chunks_mut(maps_per_task * map_bytes)
                    .enumerate()
                    .map_init(|| generator.renderer(), run_task)
                    .find_map_first(Result::err)
            });
            if let Some(error) = first_error {
                return Err(error);
            }
        }
        Ok(())
    }
}
