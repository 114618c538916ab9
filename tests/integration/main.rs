//! The integration tests. They form one binary, because linking one binary per file takes longer than running
//! the tests.

mod architecture;
mod assets;
mod carving;
mod cli;
mod common;
mod composition;
mod connected;
mod contents;
mod custom_steps;
mod datasets;
mod dungeons;
mod exports;
mod formats;
mod geography_exports;
mod geometry;
mod guarantees;
mod invariance;
mod kernels;
mod levels;
mod live;
mod locate;
mod materials;
mod outputs;
mod paths;
mod pictures;
mod presets;
mod random_recipes;
mod recipes;
mod reports;
mod saves;
mod shaping;
mod stored;
mod tiles;
mod topology;
mod world_file;
