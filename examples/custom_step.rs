//! Two custom steps: `craters` runs per sector with typed sector data, and `roughen` is a local op.
//!
//! `cargo run --example custom_step` checks their invariance and prints a window. With arguments, the example runs the
//! `delvegen` CLI with these steps registered: `cargo run --example custom_step -- view craters.toml`, for a file that
//! contains [`RECIPE`].

use std::process::ExitCode;

use delvegen::extend::{CompileError, Partition, Reach, SectorData, SectorGrid, parameters, with_scratch};
use delvegen::{
    BitPlane, CompileContext, FLOOR, Generator, Point, Recipe, Rect, StepDefinition, StepRegistry,
    check_invariance,
};

const RECIPE: &str = r#"
[[step]]
op = "craters"
max_radius = 10

[[step]]
op = "roughen"

[[step]]
op = "connect"
"#;

/// The side length of a sector, in cells. It exceeds the maximum crater radius, so a crater extends only into adjacent
/// sectors.
const SECTOR_SIZE: u32 = 32;

parameters! {
    /// Writes a floor plane of circular craters.
    Craters {
        /// The number of craters in each sector of 32x32 cells.
        #[schemars(range(max = 64))]
        count: u32 = 3,
        /// The largest radius, in cells.
        #[schemars(range(min = 2, max = 16))]
        max_radius: u32 = 8,
    }
}

/// The centre and radius of each crater whose centre is in one sector.
#[derive(Clone, Default)]
struct CraterList(Vec<(Point, i64)>);

impl SectorData for CraterList {}

impl StepDefinition for Craters {
    const OP: &'static str = "craters";

    fn compile_step(&self, context: &mut CompileContext) -> Result<(), CompileError> {
        let Self { count, max_radius } = *self;
        let grid = SectorGrid::new(context.get_bounds(), SECTOR_SIZE)?;

        // A pass samples the craters of each sector from that sector's seed.
        let craters = context.declare_data::<CraterList>(Partition::Sectors(grid));
        context.add_pass(craters, 0, move |op, list| {
            let mut random = op.get_sector_seed().to_stream();
            for _ in 0..count {
                list.0.push((random.sample_cell(op.area), random.sample_range(2, max_radius.into())));
            }
            Ok(())
        });

        // Each sector then rasterizes its own craters and those of its eight neighbours.
        let nearby_craters = context.read_data(craters, 1)?;
        let floor = context.write_plane(FLOOR)?;
        context.add_op(Reach::Sector(grid), move |op| {
            for &(center, radius) in op.iter_data(nearby_craters).flat_map(|list| &list.0) {
                for cell in Rect::from(center).with_margin(radius).intersect_rect(op.area).iter_points() {
                    if cell.compute_squared_distance(center) <= radius * radius {
                        op.canvas.get_plane_mut(floor).set(cell.x, cell.y, true);
                    }
                }
            }
            Ok(())
        });
        Ok(())
    }
}

parameters! {
    /// Converts random wall cells that are orthogonally adjacent to floor into floor.
    Roughen {
        /// The probability that a wall cell adjacent to floor becomes floor.
        #[schemars(range(min = 0, max = 1))]
        probability: f64 = 0.4,
    }
}

impl StepDefinition for Roughen {
    const OP: &'static str = "roughen";

    fn compile_step(&self, context: &mut CompileContext) -> Result<(), CompileError> {
        let probability = self.probability;
        let floor = context.edit_plane(FLOOR)?;
        context.add_op(Reach::Local(1), move |op| {
            // The op reads a copy, so that its writes do not affect its input.
            with_scratch(|input: &mut BitPlane| {
                input.copy_rect_from(op.canvas.get_plane(floor), op.area);
                for Point { x, y } in op.area.iter_points() {
                    let touches_floor = input.get(x - 1, y)
                        || input.get(x + 1, y)
                        || input.get(x, y - 1)
                        || input.get(x, y + 1);
                    if touches_floor
                        && op.seed.mix_index(x).mix_index(y).to_stream().sample_fraction() < probability
                    {
                        op.canvas.get_plane_mut(floor).set(x, y, true);
                    }
                }
            });
            Ok(())
        });
        Ok(())
    }
}

fn main() -> Result<ExitCode, Box<dyn std::error::Error>> {
    let registry = StepRegistry::new().with_step::<Craters>()?.with_step::<Roughen>()?;
    if std::env::args_os().len() > 1 {
        return Ok(delvegen::cli::run_command_with_registry(std::env::args_os(), &registry).into());
    }
    let generator = Generator::new(&Recipe::parse_with_registry(RECIPE, &registry)?)?;
    check_invariance(&generator, 1, Rect::new(-64, -64, 128, 128))?;
    print!("{}", generator.window(1, Rect::new(-40, -15, 80, 30))?.floor()?);
    Ok(ExitCode::SUCCESS)
}
