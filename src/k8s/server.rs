//! The API server that a manifest is judged for: its version and its feature gates.

use std::fmt;
use std::str::FromStr;

use super::Gate;

/// A Kubernetes 1.x release. Without a patch level, it is the latest patch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Version {
    pub minor: u32,
    pub(super) patch: Option<u32>,
}

impl Version {
    /// The newest release that the tests run against.
    pub const TESTED: Self = Self { minor: 34, patch: None };
    const KNOWN: std::ops::RangeInclusive<u32> = 24..=37;

    /// Whether it is newer than the schema, and so may have fields that stskit does not know.
    pub fn is_unknown(self) -> bool {
        self.minor > *Self::KNOWN.end()
    }

    /// Reads any version as servers report it, such as `v1.33.4-eks-1552ad0`.
    pub fn reported(text: &str) -> Option<Self> {
        let numbers = text.trim().trim_start_matches('v').split(['-', '+']).next()?;
        let (minor, patch) = match numbers.split('.').collect::<Vec<_>>()[..] {
            ["1", minor] => (minor, None),
            ["1", minor, patch] => (minor, Some(patch.parse().ok()?)),
            _ => return None,
        };
        Some(Self { minor: minor.parse().ok()?, patch })
    }
}

impl FromStr for Version {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (oldest, newest) = (Self::KNOWN.start(), Self::KNOWN.end());
        Self::reported(text).filter(|version| Self::KNOWN.contains(&version.minor)).ok_or_else(|| {
            format!("expected a Kubernetes version from 1.{oldest} to 1.{newest}, such as 1.34 or 1.35.2")
        })
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "1.{}", self.minor)?;
        self.patch.iter().try_for_each(|patch| write!(f, ".{patch}"))
    }
}

#[derive(Clone, Debug)]
pub struct Server {
    pub version: Version,
    /// Gates set against their default. A later entry wins.
    pub gates: Vec<(Gate, bool)>,
}

impl Default for Server {
    fn default() -> Self {
        Self { version: Version::TESTED, gates: Vec::new() }
    }
}

impl Server {
    pub fn is_at_least(&self, minor: u32) -> bool {
        self.version.minor >= minor
    }

    pub fn has(&self, gate: Gate) -> bool {
        let stated = self.gates.iter().rfind(|(stated, _)| *stated == gate);
        gate.default_in(self.version).is_some_and(|default| stated.map_or(default, |(_, on)| *on))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn max_unavailable_gate_follows_the_patch_level() {
        let on = |version: &str| {
            Server { version: version.parse().unwrap(), gates: vec![] }.has(Gate::MaxUnavailable)
        };
        let versions = ["1.34", "1.35.0", "v1.35.3-gke.1", "1.35.4", "1.35", "1.36", "1.37"];
        assert_eq!(versions.map(on), [false, true, true, false, false, false, true]);
    }

    #[test]
    fn versions_outside_the_known_range_are_refused() {
        for text in ["1.23", "1.38", "2.0", "1", "1.x", "1.30.x", ""] {
            assert!(text.parse::<Version>().is_err(), "{text}");
        }
    }
}
