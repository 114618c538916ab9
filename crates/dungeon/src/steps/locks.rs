//! The `doors` and `locks` steps.

use delvegen_core::FLOOR;
use delvegen_engine::{CompileContext, CompileError, SharedState, StepDefinition, parameters};

use crate::features::Prefab;
use crate::level::{LayoutProgress, LevelState, PassPhase, compile_layout_step, finalize_floor};
use crate::passes::locks::{LockPlacer, place_doors};

parameters! {
    /// Places a door where a corridor crosses a room's wall, if there is wall on both sides. No later step may
    /// modify the floor.
    Doors {
        /// The probability that a door is placed at each eligible position.
        #[schemars(range(min = 0, max = 1))]
        chance: f64 = 1.0,
    }
}

parameters! {
    /// Locks doors that are on every path from the entrance to the goal, and places each `key` between its lock and
    /// the previous lock. It requires routed corridors and `scope` = "whole".
    Locks {
        /// The number of locks.
        #[schemars(range(min = 0, max = 64))]
        count: u32 = 3,
        /// Whether an attempt with fewer than `count` locks fails.
        required: bool = true,
    }
}

impl StepDefinition for Doors {
    const OP: &'static str = "doors";

    fn compile_step(&self, context: &mut CompileContext) -> Result<(), CompileError> {
        compile_layout_step(context, |context, level| {
            if level.progress == LayoutProgress::Empty {
                return Err("the step requires rooms; add `bsp` or `rooms` before it".into());
            }
            finalize_floor(context, level, PassPhase::Build)?;
            let chance = self.chance;
            level.add_pass(context, PassPhase::Build, 0, move |pass| {
                place_doors(pass.layout, chance, pass.seed.to_stream());
                Ok(())
            })
        })
    }
}

/// Checks that the level has no `locks` step yet, and that no path can bypass a lock.
fn check_locks_supported(level: &LevelState) -> Result<(), CompileError> {
    if !level.requirements.has_routed_corridors() || level.progress != LayoutProgress::Carved {
        return Err(
            "`locks` needs an earlier `corridors` step with style = \"routed\", because corridors of other \
                    styles may bypass a lock"
                .into(),
        );
    }
    if !level.has_only_layout_floor {
        return Err(
            "`locks` needs a floor of only rooms and corridors, because other floor may bypass a lock".into(),
        );
    }
    if level.has_sector_grid() {
        return Err(
            "`locks` needs scope = \"whole\", because the gates between sectors bypass any lock".into()
        );
    }
    if level.has_locks {
        return Err("a level may have only one `locks` step; increase the `count` of the first".into());
    }
    Ok(())
}

impl StepDefinition for Locks {
    const OP: &'static str = "locks";

    fn declare_shared_state(&self, _step_id: &str, state: &mut SharedState) {
        state.get_value_or_default::<LevelState>().requirements.lock_count = self.count;
    }

    fn list_relaxable_rules(&self) -> &[&str] {
        &["count"]
    }

    fn relax_rule(&mut self, _rule: &str) {
        self.required = false;
    }

    fn compile_step(&self, context: &mut CompileContext) -> Result<(), CompileError> {
        compile_layout_step(context, |context, level| {
            check_locks_supported(level)?;
            level.has_locks = true;
            finalize_floor(context, level, PassPhase::Build)?;
            let floor_id = context.read_plane(FLOOR)?;
            context.warn_if_ignored(!self.required && self.count == 0, "required", "with count = 0");
            let placer = LockPlacer {
                step_id: context.get_step_id().to_owned(),
                count: self.count,
                count_parameter: context.qualify_parameter("count"),
                required: self.required,
                key: Prefab::from_kind("key"),
            };
            level.add_pass(context, PassPhase::Build, 0, move |pass| {
                placer.place_locks(pass.layout, pass.canvas.get_plane(floor_id), pass.seed.to_stream())
            })
        })
    }
}
