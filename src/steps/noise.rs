//! The `noise` step.

use delvegen_core::kernels::{FractalNoise, FractalStyle, NoiseKind};
use delvegen_engine::{CompileContext, CompileError, StepDefinition, parameters};

/// The frequency above which adjacent cells are almost uncorrelated.
const MAX_COHERENT_FREQUENCY: f64 = 0.4;

parameters! {
    /// Writes fractal noise, from 0 to 1, to a field.
    Noise {
        /// The field to write.
        into: String = "height".into(),
        /// The noise function of each octave.
        kind: NoiseKind = NoiseKind::Perlin,
        /// The method that combines the octaves.
        fractal: FractalStyle = FractalStyle::Fbm,
        /// The frequency of the first octave, per cell: 0.05 produces shapes about 20 cells wide.
        #[schemars(range(min = 0.000001, max = 3))]
        frequency: f64 = 0.05,
        /// The frequency along y, by default `frequency`. A higher value produces horizontal layers. With 0, the
        /// noise depends only on x, which produces a surface line.
        #[schemars(range(min = 0, max = 3))]
        #[serde(skip_serializing_if = "Option::is_none")]
        frequency_y: Option<f64> = None,
        /// The number of octaves. One is smooth, and each further octave adds finer detail.
        #[schemars(range(min = 1, max = 16))]
        octaves: u32 = 4,
        /// The ratio of each octave's amplitude to that of the previous octave. A higher value produces rougher noise.
        #[schemars(range(min = 0, max = 4))]
        gain: f64 = 0.5,
        /// The ratio of each octave's frequency to that of the previous octave.
        #[schemars(range(min = 1, max = 16))]
        lacunarity: f64 = 2.0,
        /// The approximate maximum distance, in cells, by which domain warping displaces each sample to distort the
        /// shapes. A typical value is 1 / `frequency`.
        #[schemars(range(min = 0, max = 1024))]
        warp: f64 = 0.0,
    }
}

impl Noise {
    /// Returns the frequencies along x and y.
    fn get_frequencies(&self) -> [f64; 2] {
        [self.frequency, self.frequency_y.unwrap_or(self.frequency)]
    }

    fn add_frequency_hint(&self, context: &mut CompileContext) {
        let frequency = self.frequency;
        let [frequency_x, frequency_y] = self.get_frequencies();
        let bounds = context.get_cell_bounds();
        let period_count = (frequency_x * bounds.width() as f64).max(frequency_y * bounds.height() as f64);
        if frequency > MAX_COHERENT_FREQUENCY {
            context.add_note(format!(
                "`frequency` = {frequency} produces shapes about one cell across, which resemble white noise"
            ));
        } else if period_count < 0.5 {
            context.add_note(format!(
                "`frequency` = {frequency} produces shapes over twice the size of the map, so the field is \
                 almost constant"
            ));
        }
    }

    fn warn_about_ignored_parameters(&self, context: &mut CompileContext) {
        if self.octaves == 1 {
            let defaults = Self::default();
            context.warn_if_ignored(self.gain != defaults.gain, "gain", "with octaves = 1");
            context.warn_if_ignored(self.lacunarity != defaults.lacunarity, "lacunarity", "with octaves = 1");
        }
    }
}

impl StepDefinition for Noise {
    const OP: &'static str = "noise";

    fn compile_step(&self, context: &mut CompileContext) -> Result<(), CompileError> {
        self.add_frequency_hint(context);
        self.warn_about_ignored_parameters(context);
        let noise = FractalNoise {
            kind: self.kind,
            style: self.fractal,
            frequency: self.get_frequencies(),
            octaves: self.octaves,
            gain: self.gain,
            lacunarity: self.lacunarity,
            warp: self.warp,
        };
        context.add_field_source(&self.into, move |seed, scale, rows| noise.fill_rows(seed, scale, rows))
    }
}
