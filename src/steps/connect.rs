//! The `connect` step.

use delvegen_core::topology::{TunnelShape, connect_sector};
use delvegen_dungeon::level::{declare_clearance, prepare_templates_for_clearance};
use delvegen_engine::{
    CompileContext, CompileError, ConnectivityEffect, ProcessingScope, Reach, SectorGrid, SharedState,
    StepDefinition, parameters,
};

use crate::FLOOR;
use crate::assets::LoadedAssets;

/// The estimated cost of connecting regions per 64-cell word, equivalent to four loops over the cells.
const COST_PER_WORD: u64 = 4 * 64;

parameters! {
    /// Carves the shortest tunnels that join all floor into one 4-connected region. A floor that earlier steps
    /// guarantee to be one region, such as a maze, is not modified.
    Connect {
        /// The shape of the tunnels.
        tunnels: TunnelShape = TunnelShape::Winding,
        /// The extent that is connected at once. The default is `sector`, which guarantees floor in every sector,
        /// or `whole` for a loaded map. Use `whole` for an island, or for a map with a low floor fraction.
        #[serde(skip_serializing_if = "Option::is_none")]
        scope: Option<ProcessingScope> = None,
        /// The side of a square agent. All positions at which the agent fits before the step become connected.
        /// Tunnels are at least this wide, and the sockets of templates must be at least this wide.
        #[schemars(range(min = 1, max = 32))]
        clearance: u32 = 1,
        /// The side of a sector, in cells. Larger sectors spend less of their work on halos, but increase the latency
        /// of the first window.
        #[schemars(range(min = 16, max = 4096))]
        sector: u32 = 512,
        /// The number of cells that a sector reads and carves beyond its square. A smaller halo produces redundant
        /// tunnels along sector edges.
        #[schemars(range(min = 1, max = 256))]
        halo: u32 = 32,
    }
}

impl Connect {
    fn warn_about_ignored_parameters(&self, context: &mut CompileContext) {
        if self.scope == Some(ProcessingScope::Whole) {
            let defaults = Self::default();
            context.warn_if_ignored(self.sector != defaults.sector, "sector", "with scope = \"whole\"");
            context.warn_if_ignored(self.halo != defaults.halo, "halo", "with scope = \"whole\"");
        }
    }

    /// Returns whether the op runs on the whole map or by sector, and checks the parameters for that reach.
    fn choose_reach(&self, context: &mut CompileContext) -> Result<Reach, CompileError> {
        let Self { clearance, sector, halo, .. } = *self;
        let floor_area = context.get_floor_area();
        let sectors = SectorGrid::new(floor_area, sector)?.with_halo(halo + clearance - 1);
        let has_loaded_map = context.get_state::<LoadedAssets>().hash.is_some();
        if ProcessingScope::is_whole(self.scope, has_loaded_map, context)?
            || sectors.has_single_sector()
            || floor_area.is_empty()
        {
            context.require_whole_map("use a smaller `sector`")?;
            return Ok(Reach::Whole);
        }
        let min_sector = (4 * clearance).max(halo / 2);
        if sector < min_sector {
            return Err(CompileError::new_invalid_parameter(
                "sector",
                sector,
                format!(
                    "at least {min_sector}, the larger of `halo` / 2 ({halo} / 2) and 4 * `clearance` (4 * {clearance})"
                ),
            ));
        }
        Ok(Reach::Sector(sectors))
    }
}

impl StepDefinition for Connect {
    const OP: &'static str = "connect";

    fn declare_shared_state(&self, _step_id: &str, state: &mut SharedState) {
        declare_clearance(state, self.clearance);
    }

    fn compile_step(&self, context: &mut CompileContext) -> Result<(), CompileError> {
        let Self { tunnels, clearance, .. } = *self;
        let floor_id = context.edit_plane(FLOOR)?;
        context.set_connectivity_effect(ConnectivityEffect::Connects);
        self.warn_about_ignored_parameters(context);
        if context.is_floor_connected() && clearance == 1 {
            return Ok(());
        }
        let floor_area = context.get_floor_area();
        let shorter_side = floor_area.width().min(floor_area.height());
        if clearance > 1 && shorter_side < clearance.into() {
            return Err(CompileError::new_invalid_parameter(
                "clearance",
                clearance,
                format!("at most {shorter_side}, the shorter side of the area inside the map's border"),
            ));
        }
        let reach = self.choose_reach(context)?;
        if clearance > 1 {
            context.add_clearance(clearance.into());
            prepare_templates_for_clearance(context, clearance)?;
        }
        context.set_connectivity_guaranteed(true);
        context
            .add_op(reach, move |op| {
                let floor = op.canvas.get_plane_mut(floor_id);
                connect_sector(floor, op.area, floor_area, op.seed, tunnels, clearance.into());
                Ok(())
            })
            .set_cost_per_word(COST_PER_WORD);
        Ok(())
    }
}
