//! The `link` step.

use delvegen_engine::{CompileContext, CompileError, StepDefinition, parameters};

use super::advance_progress;
use crate::level::{LayoutProgress, LevelState, PassPhase, compile_layout_step};
use crate::passes::link::{LinkMethod, LinkPlanner};

parameters! {
    /// Chooses the pairs of rooms to link, so that every room is reachable and the rules of the room kinds are
    /// satisfied. `corridors` then carves the links.
    Link {
        /// The method that chooses the initial links.
        method: LinkMethod = LinkMethod::Tree,
        /// For the method `nearest`, the number of rooms that each room is linked to.
        #[schemars(range(min = 1, max = 8))]
        nearest: u32 = 1,
        /// The number of extra links, which are added where they shorten the longest paths. Fewer are added if no
        /// more adjacent rooms can be linked.
        #[schemars(range(min = 0, max = 1_000_000))]
        loops: u32 = 0,
        /// The number of extra links in addition to `loops`, as a fraction of the number of rooms.
        #[schemars(range(min = 0, max = 2))]
        loop_share: f64 = 0.0,
        /// A plane of cells that links should not cross.
        #[serde(skip_serializing_if = "Option::is_none")]
        avoid: Option<String> = None,
        /// The cost that each `avoid` cell on the line between two rooms adds to their distance.
        #[schemars(range(min = 0, max = 10_000))]
        avoid_cost: u32 = 10,
    }
}

impl Link {
    fn warn_about_ignored_parameters(&self, context: &mut CompileContext, level: &LevelState) {
        let defaults = Self::default();
        let requirements = &level.requirements;
        let ignores_costs =
            matches!(self.method, LinkMethod::Siblings | LinkMethod::Chain | LinkMethod::Sorted)
                && self.loops == 0
                && self.loop_share == 0.0
                && requirements.kinds.get_declared_kinds().is_empty()
                && !requirements.has_routed_corridors();
        let has_avoid = self.avoid.is_some();
        context.warn_if_ignored(
            self.nearest != defaults.nearest && self.method != LinkMethod::Nearest,
            "nearest",
            "unless method = \"nearest\"",
        );
        context.warn_if_ignored(
            self.avoid_cost != defaults.avoid_cost && !has_avoid,
            "avoid_cost",
            "without `avoid`",
        );
        context.warn_if_ignored(has_avoid && self.avoid_cost == 0, "avoid", "with avoid_cost = 0");
        context.warn_if_ignored(
            has_avoid && ignores_costs,
            "avoid",
            "with this `method`, unless there are loops, kinds or routed corridors",
        );
    }
}

impl StepDefinition for Link {
    const OP: &'static str = "link";

    fn compile_step(&self, context: &mut CompileContext) -> Result<(), CompileError> {
        compile_layout_step(context, |context, level| {
            advance_progress(level, LayoutProgress::Placed, LayoutProgress::Linked)?;
            level.loops_parameter = context.qualify_parameter("loops");
            self.warn_about_ignored_parameters(context, level);
            let avoid_id = self.avoid.as_deref().map(|name| context.read_plane(name)).transpose()?;
            let requirements = &level.requirements;
            if requirements.corridors.is_none() {
                return Err("no step carves the links that `link` plans; add `corridors` after `link`".into());
            }
            let planner = LinkPlanner {
                step_id: context.get_step_id().to_owned(),
                method: self.method,
                nearest_count: self.nearest,
                loop_count: self.loops,
                loop_fraction: self.loop_share,
                avoid_cost: self.avoid_cost,
                lock_count: requirements.lock_count,
                may_reroute: requirements.has_routed_corridors(),
            };
            let kinds = requirements.kinds.clone();
            level.add_pass(context, PassPhase::Build, 0, move |pass| {
                let avoid = avoid_id.map(|avoid_id| pass.canvas.get_plane(avoid_id));
                planner.plan_links(pass.layout, &kinds, avoid, pass.seed)
            })
        })
    }
}
