//! Describes a plan as text.

use std::collections::BTreeSet;

use delvegen_core::grid::{LayerDescriptor, Slot};
use delvegen_dungeon::level;
use delvegen_engine::{Reach, Stage};

use super::Generator;
use super::plan::DERIVED_LAYERS_ID;
use crate::Rect;

impl Generator {
    /// Iterates over the stages with their indices, without the derived layers that a recipe with no rooms does not use.
    pub(super) fn iter_listed_stages(&self) -> impl Iterator<Item = (usize, &Stage)> {
        let plan = self.get_plan();
        plan.get_stages().iter().enumerate().filter(move |(index, stage)| {
            stage.get_step_id() != DERIVED_LAYERS_ID
                || level::has_rooms(plan)
                || self.0.schedule.is_stage_required(*index)
        })
    }

    /// Describes the reach and layers of each step, the total halo, and the memory that `window` requires.
    /// The text ends with the [warnings](Self::collect_warnings), and with notes on unusual parameter values.
    pub fn explain_plan(&self, window: Option<Rect>) -> String {
        let plan = self.get_plan();
        let format_layer_names = |slots: &[Slot]| {
            let layers =
                plan.layers.iter().filter(|layer| layer.iter_slots().any(|slot| slots.contains(&slot)));
            layers.map(|layer| layer.name.as_str()).collect::<Vec<_>>().join(", ")
        };
        let mut rows = vec![["step", "reach", "reads", "writes", ""].map(String::from)];
        let mut total_halo = Some(0);
        let mut resampled_steps = BTreeSet::new();
        for (index, stage) in self.iter_listed_stages() {
            let is_required = self.0.schedule.is_stage_required(index);
            let (reach, halo_samples) = describe_reach(stage);
            if is_required && !stage.is_fused() {
                let scale = stage.get_scale();
                // The samples that enclose a cell are up to `scale - 1` cells from it.
                let is_first_at_scale = resampled_steps.insert((stage.get_step_id(), scale));
                let resampling_halo = if is_first_at_scale { scale - 1 } else { 0 };
                total_halo = total_halo
                    .zip(halo_samples)
                    .map(|(total, samples)| total + samples * scale + resampling_halo);
            }
            let note = match (is_required, stage.is_fused()) {
                (false, _) => "(skipped: no kept layer needs it)",
                (true, true) => "(fused with the next step)",
                (true, false) if stage.is_pass() => "(computes sector data)",
                (true, false) => "",
            };
            rows.push([
                stage.get_step_id().into(),
                reach,
                format_layer_names(stage.get_reads()),
                format_layer_names(stage.get_writes()),
                note.into(),
            ]);
        }
        let column_widths: [usize; 5] = std::array::from_fn(|column| {
            rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0)
        });
        let mut text = format!("size: {}\n\n", self.size());
        for row in &rows {
            let line: String =
                row.iter().zip(column_widths).map(|(cell, width)| format!("{cell:width$}  ")).collect();
            text += line.trim_end();
            text += "\n";
        }

        text += &match total_halo {
            Some(cells) => {
                format!("\nhalo: {cells} cells around a window, or around each sector that it overlaps\n")
            }
            None => "\nhalo: every window is cropped from the whole map\n".into(),
        };
        text += if plan.is_connected {
            "floor: one region\n"
        } else {
            "floor: not guaranteed to be one region\n"
        };
        let bits_per_cell: u64 =
            self.get_layer_table().layers.iter().map(LayerDescriptor::get_bits_per_cell).sum();
        let output_layers: Vec<String> =
            self.layers().map(|(name, kind)| format!("{name} ({kind})")).collect();
        text += &format!(
            "keeps: {}\nmemory: {bits_per_cell} bit{} per cell",
            output_layers.join(", "),
            if bits_per_cell == 1 { "" } else { "s" }
        );
        if let Some(window) = window.or(self.size().rect()) {
            let mebibytes =
                window.width() as f64 * window.height() as f64 * bits_per_cell as f64 / f64::from(8 << 20);
            text += &format!(", {mebibytes:.3} MiB for {}x{}", window.width(), window.height());
            if let Err(error) = self.check_window(window) {
                text += &format!("\n{error}");
            }
        }
        if total_halo.is_none() {
            text += "\nworking memory: the whole map, at 2 bytes per cell for a cave and up to 25 for white noise";
        }
        text += "\n";
        for (label, messages) in [("warning", &self.collect_warnings()), ("note", &plan.notes)] {
            text.extend(messages.iter().map(|message| format!("{label}: {message}\n")));
        }
        text
    }
}

/// Returns a description of the reach and scale of `stage`, and its halo in samples, or `None` for the whole map.
fn describe_reach(stage: &Stage) -> (String, Option<i64>) {
    let (unit, suffix) = match stage.get_scale() {
        1 => ("cells", String::new()),
        scale => ("samples", format!(" at scale {scale}")),
    };
    let (text, halo) = match stage.get_reach() {
        Reach::Cell => (format!("local, 0 {unit}"), Some(0)),
        Reach::Local(radius) => (format!("local, {radius} {unit}"), Some(radius)),
        Reach::Sector(sectors) => (
            format!("sectors of {}, halo {}", sectors.get_size(), sectors.get_halo()),
            Some(sectors.get_halo()),
        ),
        Reach::Whole => ("whole map".into(), None),
    };
    (text + &suffix, halo)
}
