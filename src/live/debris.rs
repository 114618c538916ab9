//! A particle system for destroyed cells.

use delvegen_core::seed::RandomStream;

use super::DestroyedCell;
use crate::{Point, Seed};

const MAX_CAPACITY: u32 = 1 << 20;

/// The parameters of a [`Debris`] particle system. Distances are in the host's units, such as pixels, with y
/// increasing downward. Times are in seconds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct DebrisSettings {
    /// The maximum number of particles, which is clamped to 2^20. In a full pool, new particles replace the oldest.
    pub capacity: u32,
    /// The number of particles that each destroyed cell emits.
    pub per_cell: u32,
    /// The minimum and maximum initial horizontal velocity. Positive values point to the right.
    pub sideways: [f32; 2],
    /// The minimum and maximum initial upward velocity.
    pub upward: [f32; 2],
    /// The minimum and maximum angular velocity, in degrees per second.
    pub spin: [f32; 2],
    /// The downward acceleration, in units per second squared.
    pub gravity: f32,
    /// The lifetime of a particle in seconds, over which its opacity decreases to 0.
    pub life: f32,
}

impl Default for DebrisSettings {
    fn default() -> Self {
        Self {
            capacity: 1024,
            per_cell: 4,
            sideways: [-100.0, 100.0],
            upward: [50.0, 200.0],
            spin: [-360.0, 360.0],
            gravity: 500.0,
            life: 0.4,
        }
    }
}

/// The state of one debris particle.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Particle {
    /// The cell that emitted the particle.
    pub cell: Point,
    /// The position relative to the centre of `cell`, so that precision does not depend on the distance from the
    /// world origin.
    pub offset: [f32; 2],
    /// The x and y velocity. Positive values point to the right and downward.
    pub velocity: [f32; 2],
    /// The rotation angle, in degrees.
    pub rotation: f32,
    /// The angular velocity, in degrees per second.
    pub spin: f32,
    /// The opacity, which decreases from 1 to 0.
    pub opacity: f32,
    /// The material index of the destroyed cell.
    pub material: u8,
}

/// A fixed-capacity pool of particles. It allocates only in [`Debris::new`].
pub struct Debris {
    settings: DebrisSettings,
    particles: Vec<Particle>,
    random_stream: RandomStream,
}

impl Debris {
    /// Creates an empty pool. The same `seed` and sequence of calls produce the same particles.
    pub fn new(seed: impl Into<Seed>, settings: DebrisSettings) -> Self {
        let settings = DebrisSettings { capacity: settings.capacity.min(MAX_CAPACITY), ..settings };
        Self {
            settings,
            particles: Vec::with_capacity(settings.capacity as usize),
            random_stream: seed.into().mix_name("debris").to_stream(),
        }
    }

    /// Emits particles from `cells`, which an edit destroyed. If the particle count would exceed `capacity`, only
    /// `capacity` particles are emitted, distributed evenly over `cells`.
    pub fn burst(&mut self, cells: &[DestroyedCell]) {
        let DebrisSettings { capacity, per_cell, sideways, upward, spin, .. } = self.settings;
        let emitted_count = (cells.len() as u64).saturating_mul(per_cell.into()).min(capacity.into());
        let excess_count = (self.particles.len() + emitted_count as usize).saturating_sub(capacity as usize);
        self.particles.drain(..excess_count);
        for index in 0..emitted_count {
            let DestroyedCell { position: cell, material } =
                cells[(index * cells.len() as u64 / emitted_count) as usize];
            let mut sample_range =
                |[min, max]: [f32; 2]| min + (max - min) * self.random_stream.sample_fraction() as f32;
            let horizontal_velocity = sample_range(sideways);
            let upward_velocity = sample_range(upward);
            let angular_velocity = sample_range(spin);
            self.particles.push(Particle {
                cell,
                offset: [0.0; 2],
                velocity: [horizontal_velocity, -upward_velocity],
                rotation: 0.0,
                spin: angular_velocity,
                opacity: 1.0,
                material,
            });
        }
    }

    /// Advances the simulation by `seconds`, and removes expired particles. Trajectories do not depend on the frame
    /// rate.
    pub fn step(&mut self, seconds: f32) {
        let DebrisSettings { gravity, life, .. } = self.settings;
        let seconds = seconds.max(0.0);
        self.particles.retain_mut(|Particle { offset, velocity, rotation, spin, opacity, .. }| {
            offset[0] += velocity[0] * seconds;
            offset[1] += (velocity[1] + gravity * seconds / 2.0) * seconds;
            velocity[1] += gravity * seconds;
            *rotation += *spin * seconds;
            *opacity -= seconds / life;
            *opacity > 0.0 && *opacity <= 1.0
        });
    }

    /// Returns the active particles, oldest first.
    pub fn particles(&self) -> &[Particle] {
        &self.particles
    }
}
