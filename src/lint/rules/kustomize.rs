//! Kustomizations. These rules need the repository around a file, so `compile` makes their findings.

use crate::data::Severity::Error;
use crate::lint::rule::{Rule, Scope};

pub const PATCH_REPLACES_CLAIMS: Rule = Rule {
    id: "patch-replaces-claims",
    severity: Error,
    summary: "A kustomize patch drops a claim, or fields of one.",
    explanation: "kustomize replaces the list of claims with that of the patch. It does the same to an \
        operator's node sets, volumes and tablespaces. `stskit compile PATCH` makes the patch merge by \
        name. The rule needs no build, and so does not see into a remote base or a chart.",
    scope: Scope::AlsoPatches,
    check: |_| Vec::new(),
};

pub const STALE_COMPILED_FILE: Rule = Rule {
    id: "stale-compiled-file",
    severity: Error,
    summary: "A compiled file no longer does what its config says.",
    explanation: "The config or a base has changed since. kustomize passes over a target that matches \
        nothing, so the build may succeed without the override. Run `stskit compile`. Only `--build` \
        checks this.",
    scope: Scope::AlsoPatches,
    check: |_| Vec::new(),
};
