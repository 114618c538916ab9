//! A queue that generates complete maps ahead of time.

use std::collections::VecDeque;
use std::sync::mpsc::{self, Receiver, Sender};

use delvegen_core::ArgumentError;

use super::background::BackgroundThread;
use crate::{Generator, Map, Result, Seed};

const MAX_CAPACITY: usize = 1024;

/// A queue that pregenerates the maps of a bounded recipe for consecutive seeds.
///
/// It is an infinite iterator, and `next` blocks until the next map is ready. If generation fails for a seed, the
/// iterator yields the error at that seed's position.
pub struct LevelQueue {
    generator: Generator,
    /// The seed of the next map to request.
    next_seed: Seed,
    /// The number of maps to generate in advance.
    capacity: usize,
    ready_maps: VecDeque<Result<Map>>,
    worker: Option<LevelWorker>,
}

/// The background thread of a [`LevelQueue`] and the channels to it.
struct LevelWorker {
    seed_sender: Sender<Seed>,
    map_receiver: Receiver<Result<Map>>,
    /// This field is dropped last, because joining the thread requires the channels to be closed.
    _thread: BackgroundThread,
}

impl LevelWorker {
    fn new(generator: Generator) -> Result<Self> {
        let (seed_sender, seed_receiver) = mpsc::channel();
        let (map_sender, map_receiver) = mpsc::channel();
        let thread = BackgroundThread::spawn_job(move || {
            for seed in &seed_receiver {
                if map_sender.send(generator.generate(seed)).is_err() {
                    break;
                }
            }
        })?;
        Ok(Self { seed_sender, map_receiver, _thread: thread })
    }
}

impl LevelQueue {
    /// Creates a queue that generates `capacity` maps in advance, starting at `first_seed`. If `background` is false,
    /// no thread is started, and the host calls [`Self::pregenerate_map`] when the host is idle.
    ///
    /// # Errors
    ///
    /// Returns an error if the world is endless, if `capacity` is not from 1 to 1024, or if the background thread
    /// cannot be started.
    pub fn new(
        generator: &Generator,
        first_seed: impl Into<Seed>,
        capacity: usize,
        background: bool,
    ) -> Result<Self> {
        generator.get_whole_rect()?;
        if !(1..=MAX_CAPACITY).contains(&capacity) {
            let expected = format!("a map count from 1 to {MAX_CAPACITY}");
            return Err(ArgumentError::new_invalid_value("capacity", capacity, expected).into());
        }
        let mut queue = Self {
            generator: generator.clone(),
            next_seed: first_seed.into(),
            capacity,
            ready_maps: VecDeque::new(),
            worker: None,
        };
        if background {
            queue.worker = Some(LevelWorker::new(generator.clone())?);
            for _ in 0..capacity {
                queue.request_next_map();
            }
        }
        Ok(queue)
    }

    /// Sends the next seed to the background thread or, if there is none, generates its map synchronously.
    fn request_next_map(&mut self) {
        match &self.worker {
            Some(worker) => _ = worker.seed_sender.send(self.next_seed),
            None => self.ready_maps.push_back(self.generator.generate(self.next_seed)),
        }
        self.next_seed.0 = self.next_seed.0.wrapping_add(1);
    }

    /// Generates one map if there is no background thread and the queue is not full. Returns whether the queue is
    /// still not full.
    pub fn pregenerate_map(&mut self) -> bool {
        if self.worker.is_none() && self.ready_maps.len() < self.capacity {
            self.request_next_map();
        }
        self.count_ready_maps() < self.capacity
    }

    /// Returns the number of maps that can be dequeued without blocking.
    pub fn count_ready_maps(&mut self) -> usize {
        if let Some(worker) = &self.worker {
            self.ready_maps.extend(worker.map_receiver.try_iter());
        }
        self.ready_maps.len()
    }

    /// Returns the next map without blocking, or `None` if it is not ready.
    pub fn try_take_map(&mut self) -> Option<Result<Map>> {
        if self.count_ready_maps() > 0 { self.next() } else { None }
    }
}

impl Iterator for LevelQueue {
    type Item = Result<Map>;

    fn next(&mut self) -> Option<Result<Map>> {
        if self.worker.is_some() || self.ready_maps.is_empty() {
            self.request_next_map();
        }
        self.ready_maps.pop_front().or_else(|| self.worker.as_ref()?.map_receiver.recv().ok())
    }
}
