//! The one table of checks on a stored StatefulSet. Lint reports them by topic, and plan asks of
//! each fault whether this server refuses the StatefulSet or only its pods and PVCs.

use super::{claims, metadata, pod, spec};
use crate::data::Fault;
use crate::k8s::{Server, StatefulSet};

/// Each is the subject of one lint rule.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Topic {
    Name,
    NameLength,
    Label,
    Selector,
    SelectorMatch,
    Count,
    Strategy,
    Claim,
    DuplicateClaim,
    RequiredField,
    ContainerName,
    VolumeName,
    Mount,
    Port,
    Alternatives,
    Resources,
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

type Find = fn(&StatefulSet, &Server) -> Vec<Fault>;

pub(super) const CHECKS: [(Topic, Refused, Find); 20] = [
    (Topic::Name, Refused::Always, |set, _| metadata::name(set)),
    (Topic::Name, Refused::OnCreateFrom(33), |set, _| spec::service_name(set)),
    (Topic::NameLength, Refused::Never, |set, _| metadata::name_length(set)),
    (Topic::Label, Refused::Always, |set, _| metadata::labels(set)),
    (Topic::Label, Refused::Never, |set, _| metadata::claim_labels(set)),
    (Topic::Label, Refused::WithThePod, |set, _| pod::node_selector(set)),
    (Topic::Selector, Refused::Always, |set, _| spec::selector(set)),
    (Topic::SelectorMatch, Refused::Always, |set, _| spec::selects_pods(set)),
    (Topic::Count, Refused::Always, |set, _| spec::counts(set)),
    (Topic::Lifetime, Refused::Always, |set, _| pod::lifetime(set)),
    (Topic::Strategy, Refused::Always, spec::strategy),
    (Topic::Claim, Refused::OnCreateFrom(POD_VALIDATION), |set, _| claims::specs(set)),
    (Topic::DuplicateClaim, Refused::Never, |set, _| claims::duplicates(set)),
    (Topic::RequiredField, Refused::WithThePod, |set, _| pod::required(set)),
    (Topic::ContainerName, Refused::WithThePod, |set, _| pod::container_names(set)),
    (Topic::VolumeName, Refused::WithThePod, |set, _| pod::volumes(set)),
    (Topic::Mount, Refused::WithThePod, |set, _| pod::mounts(set)),
    (Topic::Port, Refused::WithThePod, |set, _| pod::ports(set)),
    (Topic::Alternatives, Refused::WithThePod, |set, _| pod::alternatives(set)),
    (Topic::Resources, Refused::WithThePod, |set, _| pod::resources(set)),
];

impl Topic {
    pub fn faults(self, set: &StatefulSet, server: &Server) -> Vec<Fault> {
        let own = CHECKS.iter().filter(|(topic, ..)| *topic == self);
        own.flat_map(|(_, _, find)| find(set, server)).collect()
    }
}
