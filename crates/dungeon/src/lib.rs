//! The room, corridor, door, lock and spawn steps of [delvegen](https://docs.rs/delvegen). Applications depend on
//! `delvegen`, which re-exports them.
//!
//! The crate uses only the engine's public step contract. A layout is sector data, and each step adds passes over
//! it. Each module depends only on the modules to its left:
//!
//! ```text
//! limits, features < passes < level < steps
//! ```

pub mod features;
pub mod level;
pub mod limits;
mod passes;
pub mod steps;
