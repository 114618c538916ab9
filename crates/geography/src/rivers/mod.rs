//! The `rivers` step.
//!
//! A pass computes the drainage of each large sector on a coarse grid, and converts it to curves. A per-cell op then
//! carves the curves near each block into the height field.

mod carving;
mod drainage;
mod network;

use delvegen_core::scratch::with_scratch;
use delvegen_engine::{
    CompileContext, CompileError, Partition, PassResult, Reach, SectorGrid, StepDefinition, parameters,
};

use self::carving::Carver;
use self::drainage::Drainage;
use self::network::NetworkBuilder;
pub(crate) use self::network::RiverNetwork;

/// The side of a sector, in nodes.
const SECTOR_SIDE: u32 = 256;
/// The default of `max_length` and its range, in nodes.
const DEFAULT_LENGTH_NODES: u32 = 96;
const LENGTH_NODES: std::ops::RangeInclusive<u32> = 16..=512;

parameters! {
    /// Carves rivers, their valleys and lakes into a height field, in a world of any size. Rivers merge, widen downstream,
    /// never run uphill, and end in the sea or a lake. Each stretch of river is a feature.
    Rivers {
        /// The field to carve. It should come from pointwise steps such as `noise` and `formula`, which are evaluated only at
        /// the nodes.
        height: String = "height".into(),
        /// The height below which a cell is sea.
        #[schemars(range(min = -1e9, max = 1e9))]
        sea_level: f64 = 0.5,
        /// The distance between the nodes of the grid on which water is routed, in cells. It sets the size of the bends.
        #[schemars(range(min = 16, max = 1024))]
        node_spacing: u32 = 32,
        /// The limit on the length of a river, from 16 to 512 times `node_spacing`. The default is 96 times. The
        /// time for the first window grows with its square.
        #[schemars(range(min = 256, max = 524_288))]
        #[serde(skip_serializing_if = "Option::is_none")]
        max_length: Option<u32> = None,
        /// The number of nodes that must drain through a point for a river to start there. A lower value gives more rivers.
        #[schemars(range(min = 2, max = 1_000_000))]
        min_catchment: u32 = 16,
        /// The maximum width of a river, in cells. The width is 1 at a source, and grows with the square root of the
        /// catchment.
        #[schemars(range(min = 1, max = 32))]
        max_width: u32 = 12,
        /// The minimum distance of a river below the terrain at each node, in the units of `height`.
        #[schemars(range(min = 0, max = 1e9))]
        depth: f64 = 0.01,
        /// The distance from the narrowest river to the rim of its valley, in cells. Each further cell of width adds a
        /// quarter of it.
        #[schemars(range(min = 0, max = 128))]
        valley_radius: u32 = 16,
        /// The radius of the largest lakes, in cells. Lakes form in depressions that are too far from the sea. With 0 there
        /// are none, and such land has no rivers.
        #[schemars(range(min = 0, max = 1024))]
        lake_radius: u32 = 96,
        /// The plane to write, which is set in the cells of the rivers.
        into: String = "river".into(),
        /// The plane to write, which is set in the sea and in lakes.
        water: String = "water".into(),
    }
}

/// The pass of each `rivers` step that has been compiled, with the distance that its rivers may extend beyond their
/// sector.
#[derive(Default)]
pub(crate) struct RiverSources(pub Vec<(PassResult<RiverNetwork>, u32)>);

impl Rivers {
    /// Returns the maximum number of nodes from a source to its mouth.
    fn count_length_nodes(&self) -> Result<u32, CompileError> {
        let Some(max_length) = self.max_length else { return Ok(DEFAULT_LENGTH_NODES) };
        if !LENGTH_NODES.contains(&(max_length / self.node_spacing)) {
            let expected = format!(
                "{} to {} times `node_spacing` = {}",
                LENGTH_NODES.start(),
                LENGTH_NODES.end(),
                self.node_spacing
            );
            return Err(CompileError::new_invalid_parameter("max_length", max_length, expected));
        }
        Ok(max_length / self.node_spacing)
    }

    fn check_parameters(&self, context: &CompileContext) -> Result<(), CompileError> {
        if self.into == self.water {
            return Err(CompileError::new_invalid_parameter(
                "water",
                format!("{:?}", self.water),
                "a plane other than `into`",
            ));
        }
        if context.get_scale() > 1 {
            return Err(CompileError::new_invalid_parameter(
                "scale",
                context.get_scale(),
                "1; set `node_spacing` instead",
            ));
        }
        if context.has_mask() {
            return Err("`mask` is not supported by `rivers`, because it would interrupt them; change `height` instead".into());
        }
        Ok(())
    }
}

impl StepDefinition for Rivers {
    const OP: &'static str = "rivers";

    fn compile_step(&self, context: &mut CompileContext) -> Result<(), CompileError> {
        self.check_parameters(context)?;
        let max_node_count = self.count_length_nodes()?;
        let builder = NetworkBuilder {
            node_spacing: self.node_spacing.into(),
            sea_level: self.sea_level as f32,
            depth: self.depth as f32,
            min_catchment: self.min_catchment,
            max_width: self.max_width,
            max_lake_radius: self.lake_radius,
        };
        context.set_scale(self.node_spacing)?;
        // The origin is at the centre of a sector, so that the first windows of most games need only one.
        let offset = SECTOR_SIDE as i32 / 2;
        let grid = SectorGrid::new(context.get_bounds(), SECTOR_SIDE)?.with_offset(offset, offset);
        let data = context.declare_data(Partition::Sectors(grid));
        let height_id = context.read_field(&self.height)?;
        context.add_pass(data, Drainage::compute_halo(max_node_count), move |op, network| {
            with_scratch(|drainage: &mut Drainage| {
                let heights = op.canvas.get_field(height_id);
                drainage.route_water(
                    heights,
                    builder.sea_level,
                    max_node_count,
                    builder.max_lake_radius > 0,
                    op.seed,
                );
                builder.build_network(drainage, heights, op.area, op.seed, network);
            });
            Ok(())
        });
        context.set_scale(1)?;
        let curve_margin = 2 * self.node_spacing + self.max_width;
        if let Some(pass) = context.get_latest_pass(data) {
            context.get_state::<RiverSources>().0.push((pass, curve_margin));
        }
        let carver = Carver::new(self, context)?;
        let networks = context.read_data_within(data, curve_margin + carver.get_max_radius())?;
        context
            .add_op(Reach::Cell, move |op| {
                carver.carve_area(op, networks);
                Ok(())
            })
            .allow_any_scale();
        Ok(())
    }
}
