//! The choices of one seed.

use serde_json::Value;

use crate::harness::yaml;

pub struct Dice(fastrand::Rng);

impl Dice {
    pub fn new(seed: u64) -> Self {
        Self(fastrand::Rng::with_seed(seed))
    }

    pub fn one_in(&mut self, count: u32) -> bool {
        self.0.u32(..count) == 0
    }

    pub fn pick<T: Copy>(&mut self, options: &[T]) -> T {
        options[self.0.usize(..options.len())]
    }

    /// Up to `most` of them, in any order, and perhaps one twice.
    pub fn several<T: Copy>(&mut self, most: usize, options: &[T]) -> Vec<T> {
        (0..self.0.usize(..=most)).map(|_| self.pick(options)).collect()
    }

    /// One time in `count`, merges one of these YAML texts into `value`.
    pub fn vary(&mut self, value: &mut Value, count: u32, patches: &[&str]) {
        if self.one_in(count) {
            json_patch::merge(value, &yaml(self.pick(patches)));
        }
    }
}
