//! The tables of checks on a stored StatefulSet. Lint reports them by topic, and plan asks of
//! each fault whether this server refuses the StatefulSet or only its pods and PVCs.

use super::rules::{self, Rules};
use super::{
    affinity, claims, containers, dns, drivers, env, metadata, mounts, pod, pod_annotations,
    pod_resources, ports, probes, resources, scheduling, security, sidecars, spec, volumes,
    windows,
};
use crate::data::Fault;
use crate::k8s::{Server, StatefulSet};

/// Each is the subject of one lint rule.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Topic {
    Name,
    NameLength,
    Label,
    Metadata,
    Selector,
    SelectorMatch,
    Count,
    Strategy,
    Claim,
    DuplicateClaim,
    RequiredField,
    ContainerName,
    VolumeName,
    Volume,
    Mount,
    Port,
    Env,
    Probe,
    Sidecar,
    Alternatives,
    Resources,
    Security,
    Scheduling,
    Dns,
    Pod,
    Lifetime,
}

/// When the API server refuses the StatefulSet itself for a fault.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Refused {
    Always,
    /// From this minor version, and only on create.
    OnCreateFrom(u32),
    /// From [`POD_VALIDATION`], unless the old pod template was invalid too.
    WithThePod,
    Never,
}

/// The minor version from which a StatefulSet's pod template and claims are validated.
pub(super) const POD_VALIDATION: u32 = 34;

pub struct Found {
    pub topic: Topic,
    pub fault: Fault,
    /// Whether the rest of the StatefulSet could mend it, so that it is no fault in a patch.
    pub needs_whole: bool,
    pub(super) refused: Refused,
    /// Whether a cluster with other feature gates would take it.
    pub(super) rests_on_gate: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Judges {
    Stated,
    Whole,
}

type Find = fn(&StatefulSet, &Server) -> Vec<Fault>;

/// The checks of the StatefulSet's own fields, and of what spans its parts.
const SET_CHECKS: &[(Topic, Refused, Judges, Find)] = {
    use Judges::{Stated, Whole};
    use Refused::{Always, Never, OnCreateFrom, WithThePod};
    &[
        (Topic::Name, Always, Whole, |set, _| metadata::name(set)),
        (Topic::Name, OnCreateFrom(33), Whole, |set, _| spec::service_name(set)),
        (Topic::NameLength, Never, Whole, |set, _| metadata::name_length(set)),
        (Topic::Label, Always, Stated, |set, _| metadata::labels(set)),
        (Topic::Label, Never, Stated, |set, _| metadata::claim_labels(set)),
        (Topic::Metadata, Always, Whole, |set, _| metadata::lifecycle(set)),
        (Topic::Metadata, Never, Whole, |set, _| metadata::lifecycle_of_children(set)),
        (Topic::Metadata, Always, Whole, |set, _| pod_annotations::formats(set)),
        (Topic::Metadata, WithThePod, Whole, |set, _| pod_annotations::contradictions(set)),
        (Topic::Selector, Always, Whole, |set, _| spec::missing_selector(set)),
        (Topic::Selector, Always, Stated, |set, _| spec::selector(set)),
        (Topic::SelectorMatch, Always, Whole, |set, _| spec::selects_pods(set)),
        (Topic::Count, Always, Stated, |set, _| spec::counts(set)),
        (Topic::Lifetime, Always, Stated, |set, _| pod::lifetime(set)),
        (Topic::Strategy, Always, Whole, spec::strategy),
        (Topic::Claim, OnCreateFrom(POD_VALIDATION), Whole, |set, _| claims::incomplete(set)),
        (Topic::DuplicateClaim, Never, Stated, |set, _| claims::duplicates(set)),
        (Topic::VolumeName, WithThePod, Whole, |set, _| claims::names(set)),
        (Topic::RequiredField, WithThePod, Whole, |set, _| pod::absence(set)),
    ]
};

/// The rules for the objects within the pod and the claims.
pub(super) const TEMPLATE_RULES: &[Rules] = &[
    affinity::RULES,
    claims::RULES,
    containers::RULES,
    dns::RULES,
    drivers::RULES,
    env::RULES,
    metadata::RULES,
    mounts::RULES,
    pod::RULES,
    pod_resources::RULES,
    ports::RULES,
    probes::RULES,
    resources::RULES,
    scheduling::RULES,
    security::RULES,
    sidecars::RULES,
    volumes::NAMES,
    volumes::RULES,
    windows::RULES,
];

/// What is found in each. One check sees them all before the next runs, while its code is at hand.
pub(super) fn run(sets: &[StatefulSet], server: &Server) -> Vec<Vec<Found>> {
    let mut all: Vec<Vec<Found>> = sets.iter().map(|_| Vec::new()).collect();
    for &(topic, refused, judges, find) in SET_CHECKS {
        let needs_whole = judges == Judges::Whole;
        let of = |fault| Found { topic, fault, needs_whole, refused, rests_on_gate: false };
        for (set, found) in sets.iter().zip(&mut all) {
            found.extend(find(set, server).into_iter().map(of));
        }
    }
    sets.iter().zip(&mut all).for_each(|(set, found)| rules::apply(set, server, found));
    all
}
