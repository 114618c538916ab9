//! Chooses the sites of one sector.
//!
//! ```text
//! for each square of side `spacing` in the sector, and in a ring of squares around it:
//!     its candidate = the first of its hashed positions that meets the conditions
//! keep each candidate of the sector that has the highest hash among the candidates within `spacing`
//! ```
//!
//! Adjacent sectors compute the same candidates for the ring, so the spacing holds across their edges.

use std::sync::Arc;

use delvegen_core::{Point, Rect, Seed};
use delvegen_dungeon::features::Site;
use delvegen_engine::{CompileContext, CompileError, ConstraintViolation, OpContext, OpResult, PassResult};

use super::filter::SiteFilter;
use super::{SiteList, SiteSources, Sites};
use crate::ids::derive_position_id;

/// The largest spacing at which one probe of the whole sector is faster than a probe for each position.
const MAX_DENSE_SPACING: i64 = 48;
/// The maximum distance of `around`, as a multiple of the spacing of the step that it names.
const MAX_AROUND_SPACINGS: u32 = 4;

pub struct SitePlacer {
    pub kind: Arc<str>,
    pub spacing: i64,
    pub chance: f64,
    pub try_count: u32,
    /// The cells on which a site may be.
    pub bounds: Rect,
    pub filter: SiteFilter,
    /// The sites of each step in `around`, with the distance within which one of them must be.
    pub parents: Vec<(PassResult<SiteList>, i64)>,
}

/// A hashed position in a lattice square.
#[derive(Clone, Copy)]
struct Trial {
    square: Point,
    cell: Point,
}

impl SitePlacer {
    /// Resolves `around`, and declares that the next op reads the sites that it names.
    pub fn compile_parents(
        step: &Sites,
        context: &mut CompileContext,
    ) -> Result<Vec<(PassResult<SiteList>, i64)>, CompileError> {
        let mut parents = Vec::new();
        for (step_id, &distance) in &step.around {
            let source = SiteSources::find_source(context, "around", Some(step_id))?;
            if distance > MAX_AROUND_SPACINGS * source.spacing {
                let expected =
                    format!("at most {MAX_AROUND_SPACINGS} times that step's `spacing` = {}", source.spacing);
                return Err(CompileError::new_invalid_parameter(
                    &format!("around.{step_id}"),
                    distance,
                    expected,
                ));
            }
            parents.push((context.read_data_within(source.data, distance + step.spacing)?, distance.into()));
        }
        Ok(parents)
    }

    /// Returns the typical number and side of the probes of a sector of `sector_side` lattice squares.
    pub fn estimate_probes(&self, sector_side: u32) -> (u64, u64) {
        let side = u64::from(sector_side) + 2;
        if self.spacing <= MAX_DENSE_SPACING {
            (1, side * self.spacing as u64 + 2 * self.get_probe_radius() as u64)
        } else {
            (side * side * u64::from(self.try_count), 2 * self.get_probe_radius() as u64 + 1)
        }
    }

    fn get_probe_radius(&self) -> i64 {
        self.filter.get_position_radius().max(self.filter.get_surroundings_radius().unwrap_or(0))
    }

    /// Returns the positions that satisfy `around`, for each square of the sector and its ring in row-major order.
    fn list_trials(&self, op: &OpContext<'_>) -> Vec<Trial> {
        let squares = op.area.with_margin_unclamped(1);
        let to_cells = |squares: Rect| {
            Rect::from_ranges(
                squares.x0 * self.spacing..squares.x1 * self.spacing,
                squares.y0 * self.spacing..squares.y1 * self.spacing,
            )
        };
        let find_nearby_parents = |&(pass, distance): &(PassResult<SiteList>, i64)| {
            let positions = op.iter_data(pass).flat_map(|sites| &sites.0).map(|site| site.position);
            let nearby: Vec<Point> = positions
                .filter(|&cell| to_cells(squares).with_margin(distance).contains_point(cell))
                .collect();
            (nearby, distance)
        };
        let parents: Vec<(Vec<Point>, i64)> = self.parents.iter().map(find_nearby_parents).collect();
        let mut trials = Vec::new();
        if parents.iter().any(|(positions, _)| positions.is_empty()) {
            return trials;
        }
        let has_parents = |cell: &Point| {
            parents.iter().all(|(positions, distance)| {
                positions.iter().any(|parent| parent.compute_squared_distance(*cell) <= distance * distance)
            })
        };
        for square in squares.iter_points() {
            let cells = to_cells(Rect::new_square(square, 1)).intersect_rect(self.bounds);
            if !cells.is_empty() {
                let mut random = derive_square_seed(op.seed, square).to_stream();
                let positions = (0..self.try_count).map(|_| random.sample_cell(cells));
                trials.extend(positions.filter(has_parents).map(|cell| Trial { square, cell }));
            }
        }
        trials
    }

    /// Returns one rectangle around all trials if they are dense. Otherwise returns two for each trial, of which the
    /// larger is rendered only if the smaller passes.
    pub fn list_probes(&self, op: &OpContext<'_>) -> Vec<Rect> {
        let cells = self.list_trials(op).into_iter().map(|trial| Rect::new_square(trial.cell, 1));
        if self.spacing <= MAX_DENSE_SPACING {
            return cells
                .reduce(Rect::union_rect)
                .map(|cells| cells.with_margin(self.get_probe_radius()))
                .into_iter()
                .collect();
        }
        let radii = [self.filter.get_position_radius(), self.filter.get_surroundings_radius().unwrap_or(0)];
        cells.flat_map(|cell| radii.map(|radius| cell.with_margin(radius))).collect()
    }

    /// Returns whether the trial at `index`, whose position is `cell`, meets the conditions. The probe of a dense sector
    /// must have been rendered.
    fn test_trial(
        &self,
        op: &mut OpContext<'_>,
        index: usize,
        cell: Point,
    ) -> Result<bool, ConstraintViolation> {
        let is_sparse = self.spacing > MAX_DENSE_SPACING;
        if is_sparse {
            op.render_probe(2 * index)?;
        }
        if !self.filter.accepts_position(op.canvas, cell) {
            return Ok(false);
        }
        if is_sparse && self.filter.get_surroundings_radius().is_some() {
            op.render_probe(2 * index + 1)?;
        }
        Ok(self.filter.accepts_surroundings(op.canvas, cell))
    }

    pub fn place_sites(&self, mut op: OpContext<'_>, sites: &mut SiteList) -> OpResult {
        let trials = self.list_trials(&op);
        if trials.is_empty() {
            return Ok(());
        } else if self.spacing <= MAX_DENSE_SPACING {
            op.render_probe(0)?;
        }
        let squares = op.area.with_margin_unclamped(1);
        let mut candidates: Vec<Option<(u64, Point)>> = vec![None; squares.count_cells() as usize];
        for (index, &Trial { square, cell }) in trials.iter().enumerate() {
            let candidate = &mut candidates[squares.get_cell_index(square)];
            if candidate.is_none() && self.test_trial(&mut op, index, cell)? {
                *candidate = Some((derive_square_seed(op.seed, square).0, cell));
            }
        }
        for square in op.area.iter_points() {
            let Some(candidate @ (priority, position)) = candidates[squares.get_cell_index(square)] else {
                continue;
            };
            let mut neighbors = Rect::new_square(square, 1).with_margin_unclamped(1).iter_points();
            let is_suppressed = neighbors.any(|neighbor| {
                candidates[squares.get_cell_index(neighbor)].is_some_and(|other| {
                    other > candidate
                        && other.1.compute_squared_distance(position) < self.spacing * self.spacing
                })
            });
            let mut random = Seed(priority).mix_index(0).to_stream();
            if !is_suppressed && random.sample_fraction() < self.chance {
                let (id, seed) = (derive_position_id(op.seed, square), Seed(random.sample_word()));
                sites.0.push(Site { id, kind: self.kind.clone(), position, seed });
            }
        }
        Ok(())
    }
}

fn derive_square_seed(seed: Seed, square: Point) -> Seed {
    seed.mix_index(square.x).mix_index(square.y)
}
