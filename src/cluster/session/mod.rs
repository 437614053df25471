//! One command's dealings with a cluster: it proposes, checks, and then carries out.

mod disks;
mod execution;

use std::collections::{BTreeMap, BTreeSet};

use super::api::Api;
use super::error::{Error, Result};
use super::journal::{Journal, Journals};
use super::kind::Permission;
use super::moves;
use super::observe::observe;
use super::storage::add_volumes;
use super::survey::Survey;
use crate::data::{Text, Value, listing};
use crate::k8s::quota::Usage;
use crate::k8s::references::Reference;
use crate::k8s::validate::names;
use crate::k8s::{Id, LiveSet, Meta, StatefulSet, Version, managed};
use crate::plan::{self, Input, Plan, Removal, Settings, Surroundings};
use crate::reconcile::{Basis, Consent, Observed, Purpose, Record, RollOptions, moving, pods};

pub struct Session {
    pub api: Api,
    pub settings: Settings,
    /// `--namespace`.
    namespace: Option<String>,
    access: Access,
    /// By namespace, what the proposals so far add to its quotas.
    claimed: BTreeMap<Text, Usage>,
    lacking: BTreeSet<Permission>,
    warnings: Vec<String>,
}

/// What a command does to the cluster.
pub enum Access {
    Reads,
    /// With where it keeps journals, if it does.
    Writes(Option<Journals>),
}

impl Access {
    fn writes(&self) -> bool {
        matches!(self, Self::Writes(_))
    }

    fn journals(&self) -> Option<&Journals> {
        match self {
            Self::Writes(journals) => journals.as_ref(),
            Self::Reads => None,
        }
    }
}

/// What is to be done to one StatefulSet.
pub struct Proposal {
    pub plan: Plan,
    pub observed: Observed,
    /// The journals of the runs that this one takes over.
    earlier: Vec<Journal>,
    may_evict: bool,
}

impl Proposal {
    fn new(plan: Plan, observed: Observed) -> Self {
        Self { plan, observed, earlier: Vec::new(), may_evict: true }
    }
}

impl Session {
    /// `version` is what the user says of the server, if anything.
    pub async fn open(
        api: Api,
        mut settings: Settings,
        version: Option<Version>,
        namespace: Option<String>,
        access: Access,
    ) -> Result<Self> {
        let reported = api.version().await?;
        settings.server.version = version.or(reported).unwrap_or(Version::TESTED);
        Ok(Self { namespace, ..Self::new(api, settings, access) })
    }

    pub fn new(api: Api, settings: Settings, access: Access) -> Self {
        Self {
            api,
            settings,
            namespace: None,
            access,
            claimed: BTreeMap::new(),
            lacking: BTreeSet::new(),
            warnings: Vec::new(),
        }
    }

    /// Where a StatefulSet that is `written` so is to be found.
    pub fn locate(&self, written: &Id) -> Result<Id> {
        let namespace = match (written.namespace.as_str(), self.namespace.as_deref()) {
            ("", given) => given.unwrap_or(&self.api.default_namespace),
            (own, Some(given)) if own != given => {
                return Err(Error::Unusable(format!(
                    "the manifest puts {written} in another namespace than `{given}`; render it for that one, or leave out --namespace"
                )));
            }
            (own, _) => own,
        };
        Ok(Id { namespace: namespace.into(), name: written.name.clone() })
    }

    /// What the user should know of what was not checked, once each.
    pub fn take_warnings(&mut self) -> Vec<String> {
        let lacking = std::mem::take(&mut self.lacking).into_iter().map(|permission| {
            let consequence = match (permission.verb, permission.subresource) {
                (_, "eviction") => "pods are deleted, which ignores disruption budgets",
                ("delete", _) => {
                    "this server lets no PVC be guarded; the retention policy keeps them"
                }
                ("patch", _) => "those have no guard while the StatefulSet is away, and only revisions are adopted",
                _ => "the checks that need it are skipped",
            };
            format!("without the permission to {permission}, {consequence}")
        });
        self.warnings.drain(..).chain(lacking).collect()
    }

    /// A run judges pods by the status, so it first lets Kubernetes catch up.
    pub async fn observe(&self, id: &Id) -> Result<Observed> {
        if names::dns_subdomain(&id.name).is_some() {
            return Ok(Observed::nothing(id.clone(), Basis::Cluster));
        }
        let (mut patience, mut family) = (self.api.patience(), None);
        loop {
            let observer = observe(&self.api, &self.settings.server, id, &[], &mut family).await?;
            let observed = observer.store.observed;
            let is_behind = |live: &LiveSet| !live.is_settled() && !live.meta.is_terminating;
            if !self.access.writes()
                || observed.pods.is_empty()
                || !observed.live.as_ref().is_some_and(is_behind)
            {
                return Ok(observed);
            }
            if !self.api.pause(&mut patience).await {
                return Err(self
                    .api
                    .timed_out(format!("Kubernetes to see the last change to StatefulSet {id}")));
            }
        }
    }

    fn earlier(&mut self, observed: &Observed) -> (Vec<Journal>, Option<Record>) {
        let journals = self.access.journals().into_iter().flat_map(|journals| {
            journals.unfinished(&self.api.server, observed, &mut self.warnings)
        });
        let journals: Vec<Journal> = journals.collect();
        let record = journals.iter().rev().find_map(|journal| match observed.record() {
            Some(record) => journal.complete(record),
            None => journal.record(observed),
        });
        (journals, record)
    }

    async fn inform(
        &mut self,
        observed: &Observed,
        plan: impl Fn(&Surroundings, &Settings) -> Plan,
    ) -> Result<Plan> {
        let claimed = self.claimed.entry(observed.id.namespace.clone()).or_default();
        let mut survey = Survey {
            api: &self.api,
            server: &self.settings.server,
            observed,
            planned: &self.settings.planned,
            claimed,
            may_probe: self.access.writes(),
            lacking: &mut self.lacking,
        };
        let mut plan = survey.inform(|surroundings| plan(surroundings, &self.settings)).await?;
        plan.work.iter().for_each(|work| claimed.add(&work.usage, 1));
        let pvcs = plan.destroyed(observed).into_iter().map(|name| &observed.pvcs[name]);
        let volumes = BTreeSet::from_iter(pvcs.map(|pvc| pvc.volume.clone()));
        if !volumes.is_empty() {
            let mut with_volumes = observed.clone();
            match add_volumes(&self.api, &mut with_volumes, volumes).await {
                // Then it says nothing of kept disks, which errs on the safe side.
                Err(error) if error.code() == Some(403) => {}
                added => added?,
            }
            plan.tell_of_kept_disks(observed, &with_volumes);
        }
        Ok(plan)
    }

    pub async fn propose_change(
        &mut self,
        id: &Id,
        manifest: &Value,
        namesakes: BTreeMap<Reference, Value>,
    ) -> Result<Proposal> {
        let observed = self.observe(id).await?;
        let observed = moves::widened(&self.api, &self.settings.server, observed, manifest).await?;
        let (earlier, mut journal) = self.earlier(&observed);
        journal.take_if(|_| plan::outdates_journals(&observed, manifest, &self.settings.server));
        let record = observed.record().or(journal.as_ref());
        if !record.is_some_and(Record::awaits_successor) {
            refuse_going(&observed)?;
        }
        if self.access.writes() && observed.live.is_none() && record.is_none() {
            refuse_orphans(&observed, &StatefulSet::stored(manifest, &self.settings.server))?;
        }
        // Whoever runs `migrate` is who carries it out.
        let is_managed = !self.access.writes() && is_managed(&observed, manifest);
        let plan = self.inform(&observed, |surroundings, settings| {
            let (namesakes, journal) = (namesakes.clone(), journal.clone());
            let input = Input { namesakes, journal, is_managed, ..Input::new(manifest, settings) };
            plan::plan_change(&observed, &input, surroundings)
        });
        let mut plan = plan.await?;
        if is_managed {
            plan::leave_to_controller(&mut plan, &self.settings);
        }
        Ok(Proposal { earlier, ..Proposal::new(plan, observed) })
    }

    /// For the controller, with the whole `object` that an apply has given.
    pub async fn propose_applied(
        &mut self,
        observed: Observed,
        object: &Value,
        consent: &Consent,
    ) -> Result<Proposal> {
        let plan = self.inform(&observed, |surroundings, settings| {
            plan::plan_change(&observed, &Input::applied(object, consent, settings), surroundings)
        });
        Ok(Proposal::new(plan.await?, observed))
    }

    pub async fn propose_deletion(&mut self, id: &Id, removal: Removal) -> Result<Proposal> {
        let observed = self.observe(id).await?;
        let (earlier, journal) = self.earlier(&observed);
        let record = observed.record().or(journal.as_ref());
        let before = match (&observed.live, record) {
            (Some(live), _) if !live.meta.is_terminating => live.clone(),
            (Some(live), record)
                if live.is_there_to_delete() && !record.is_some_and(Record::awaits_successor) =>
            {
                live.clone()
            }
            (_, Some(record)) if record.purpose == Purpose::Delete => {
                LiveSet::of(record.before.clone(), &self.settings.server)
            }
            (_, Some(record))
                if record.awaits_successor() && !moving::can_be_called_off(&observed) =>
            {
                return Err(Error::Unusable(format!(
                    "StatefulSet {id} is halfway through a migration; finish that with `stskit migrate` first"
                )));
            }
            _ => {
                refuse_going(&observed)?;
                let plan =
                    plan::plan_tidying(&observed, &self.settings).ok_or_else(|| absent(id))?;
                return Ok(Proposal { earlier, ..Proposal::new(plan, observed) });
            }
        };
        let plan = self.inform(&observed, |surroundings, settings| {
            plan::plan_deletion(&observed, &before, removal, surroundings, settings)
        });
        Ok(Proposal { earlier, ..Proposal::new(plan.await?, observed) })
    }

    pub async fn propose_roll(&mut self, id: &Id, options: &RollOptions) -> Result<Proposal> {
        let observed = self.observe(id).await?;
        self.propose_roll_of(observed, options).await
    }

    pub async fn propose_roll_of(
        &mut self,
        observed: Observed,
        options: &RollOptions,
    ) -> Result<Proposal> {
        refuse_going(&observed)?;
        let live = observed.live.as_ref().ok_or_else(|| absent(&observed.id))?;
        let plan = self.inform(&observed, |surroundings, settings| {
            plan::plan_roll(&observed, live, options, surroundings, settings)
        });
        Ok(Proposal::new(plan.await?, observed))
    }
}

/// Once `manifest` is applied. A namespace that may not be read counts as not managed.
fn is_managed(observed: &Observed, manifest: &Value) -> bool {
    let live = observed.live.as_ref().and_then(|live| managed::label(&live.meta.labels));
    let own = managed::label(&Meta::of(manifest).labels).or(live);
    own.unwrap_or(managed::is_managed(&observed.namespace.labels, false))
}

fn absent(id: &Id) -> Error {
    Error::Unusable(format!("there is no StatefulSet {id}; check the name and --namespace"))
}

fn refuse_going(observed: &Observed) -> Result<()> {
    match observed.live.as_ref().filter(|live| live.meta.is_terminating) {
        Some(_) => Err(Error::Unusable(format!(
            "StatefulSet {} is being deleted; wait until it is gone",
            observed.id
        ))),
        None => Ok(()),
    }
}

/// Pods without their StatefulSet, and no record of how many it had.
fn refuse_orphans(observed: &Observed, set: &StatefulSet) -> Result<()> {
    let selector = set.selector();
    let orphans: Vec<_> =
        pods::running(observed).filter(|(_, pod)| selector.matches(&pod.meta.labels)).collect();
    if orphans.is_empty() {
        return Ok(());
    }
    // A pod may have been evicted since, and too low a count can destroy its PVCs.
    let of_pvcs = observed.pvcs_of(&[set]).into_iter().filter_map(|pvc| pvc.ordinal());
    let top = observed.pods.keys().copied().chain(of_pvcs).max().unwrap_or_default();
    Err(Error::Unusable(format!(
        "StatefulSet {} is gone but its pods {} are not, and stskit has no record of deleting it. To adopt them \
         and leave no PVC out, apply the manifest with `replicas: {}`",
        observed.id,
        listing(orphans.iter().map(|(_, pod)| &pod.meta.name)),
        top + 1 - set.first_ordinal(),
    )))
}
