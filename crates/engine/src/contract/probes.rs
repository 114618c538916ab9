//! Probes: the few small rectangles of its input layers that a pass over a large sector reads.

use delvegen_core::Rect;
use delvegen_core::grid::Canvas;

use super::{Op, OpContext};
use crate::ConstraintViolation;

type ProbeList = dyn Fn(&OpContext<'_>) -> Vec<Rect> + Send + Sync;

/// The declaration of [`Op::set_probes`].
pub(crate) struct Probes {
    pub scale: i64,
    /// The typical number of probes of one sector, and the side of each in samples.
    pub estimate: (u64, u64),
    pub list_rects: Box<ProbeList>,
}

/// Renders the probes of one run of a pass.
pub(crate) trait ProbeRenderer {
    fn render_probe(&self, index: usize, canvas: &mut Canvas) -> Result<Rect, ConstraintViolation>;
}

impl Op {
    /// Makes this pass read its layers only in the rectangles that `list_rects` returns for a sector, instead of in the
    /// whole sector. The pass renders each with [`OpContext::render_probe`], and must write no layer.
    ///
    /// The rectangles are in samples of `scale`, and may lie anywhere. `list_rects` can use the context's area, seeds
    /// and data, but not its canvas. `estimate` is the typical number of rectangles and the side of each, for
    /// [`limits::MAX_WINDOW_WORK`](crate::limits::MAX_WINDOW_WORK).
    pub fn set_probes(
        &mut self,
        scale: u32,
        estimate: (u64, u64),
        list_rects: impl Fn(&OpContext<'_>) -> Vec<Rect> + Send + Sync + 'static,
    ) -> &mut Self {
        self.probes = Some(Probes { scale: scale.into(), estimate, list_rects: Box::new(list_rects) });
        self
    }
}

impl OpContext<'_> {
    /// Replaces `canvas` with the op's input layers in the [probe](Op::set_probes) at `index`. Returns the probe's
    /// rectangle, clipped to the world.
    ///
    /// # Errors
    ///
    /// Returns an error if there is no such probe, or if an op that computes the layers fails.
    pub fn render_probe(&mut self, index: usize) -> Result<Rect, ConstraintViolation> {
        let renderer = self
            .probe_renderer
            .ok_or_else(|| ConstraintViolation::new("op", "probes", "`render_probe` needs `set_probes`"))?;
        renderer.render_probe(index, self.canvas)
    }
}
