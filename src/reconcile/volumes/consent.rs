//! What the user has agreed to. Clusters store it: a name or a field here is part of the format in
//! `docs/reference/formats.md`.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::data::Text;

/// An acknowledgement covers the PVCs that the plan named when it was given, and no others.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Consent {
    /// The ids of risks.
    pub acknowledged: BTreeSet<String>,
    /// The UIDs of the PVCs that may be destroyed.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub pvcs: BTreeSet<Text>,
}

impl Consent {
    /// Whether it extends to the risk `id`, where that destroys the PVCs with these UIDs.
    pub fn covers(&self, id: &str, pvcs: &BTreeSet<Text>) -> bool {
        self.acknowledged.contains(id) && self.pvcs.is_superset(pvcs)
    }
}
