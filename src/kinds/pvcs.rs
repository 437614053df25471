//! What an operator does with the PVCs of its resource.

use crate::data::{Value, dotted};

#[derive(Debug)]
pub struct Pvcs {
    /// What they are called. `NAME` is the resource's name, and `N` a pod's number.
    pub names: &'static str,
    /// Whether a larger size in the resource reaches those that exist, if their class can grow.
    pub grow: When,
    /// Whether any is deleted with the resource.
    pub go: When,
}

/// Under the operator's default settings. A path goes through lists.
#[derive(Debug)]
pub enum When {
    Always,
    Never,
    /// One of these fields has this value.
    If(&'static [&'static str], &'static str),
    Unless(&'static [&'static str], &'static str),
}

impl When {
    pub fn holds(&self, resource: &Value) -> bool {
        let is_stated = |paths: &[&str], wanted: &str| {
            paths.iter().flat_map(|path| values_at(resource, path)).any(|it| it.bare() == wanted)
        };
        match self {
            Self::Always => true,
            Self::Never => false,
            Self::If(paths, value) => is_stated(paths, value),
            Self::Unless(paths, value) => !is_stated(paths, value),
        }
    }
}

fn values_at<'v>(resource: &'v Value, path: &str) -> Vec<&'v Value> {
    dotted(path).fold(vec![resource], |values, key| {
        let each = values.into_iter().flat_map(|value| value.items().iter().chain([value]));
        each.filter_map(|value| value.get(key)).collect()
    })
}
