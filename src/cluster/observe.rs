//! Plans against what is really in the cluster. Nothing here writes to it.

use super::api::Api;
use super::journal::{Journal, Journals};
use super::objects::{Object, is_owned_by, is_terminating, revision, split_ordinal, uid};
use super::watch::{Objects, Watch};
use super::{Error, Result};
use crate::data::{Value, listing};
use crate::k8s::ownership::{self, Deployer};
use crate::k8s::{ApplyMode, Gate, Id, Server, StatefulSet, Version, claim_name, deployers};
use crate::plan::{self, Action, Current, Observed, Plan, Settings, Target};
use crate::report::plan_json;

/// What the command line says, where it says anything.
#[derive(Default)]
pub struct Request {
    pub namespace: Option<String>,
    pub version: Option<Version>,
    pub gates: Vec<(Gate, bool)>,
    pub apply_mode: Option<ApplyMode>,
    pub acknowledged: Vec<String>,
    pub journals: Journals,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Cascade {
    Ordered,
    Orphan,
}

/// What is to be done to one StatefulSet.
pub struct Proposal {
    /// `None` where an interrupted run is to be finished.
    pub plan: Option<Plan>,
    /// `None` where there is nothing for stskit to do.
    pub journal: Option<Journal>,
    /// What the user must know before saying yes.
    pub remarks: Vec<String>,
    /// An unfinished journal that this proposal takes the place of.
    pub(super) supersedes: Option<Journal>,
}

impl Proposal {
    fn resuming(journal: Journal) -> Self {
        let remark = format!(
            "An earlier run on StatefulSet {} was interrupted. This one finishes it, from {}",
            journal.id(),
            journal.path.display()
        );
        Self { plan: None, journal: Some(journal), remarks: vec![remark], supersedes: None }
    }
}

struct Snapshot {
    live: Value,
    set: StatefulSet,
    pods: Objects,
    pvcs: Objects,
}

impl Request {
    /// Asks the server for its version, which also shows that it can be reached.
    pub fn server(&self, api: &Api) -> Result<Server> {
        let reported = api.read("tell its version", "/version".into())?;
        let version = self.version.or_else(|| Version::reported(reported["gitVersion"].text()));
        Ok(Server { version: version.unwrap_or(Version::TESTED), gates: self.gates.clone() })
    }

    fn id(&self, api: &Api, written: Id) -> Result<Id> {
        let namespace = match (written.namespace.as_str(), self.namespace.as_deref()) {
            ("", given) => given.unwrap_or(&api.default_namespace),
            (own, Some(given)) if own != given => {
                return Err(Error::Config(format!(
                    "the manifest puts {written} in another namespace than `{given}`; leave out --namespace"
                )));
            }
            (own, _) => own,
        };
        Ok(Id { namespace: namespace.into(), name: written.name.clone() })
    }

    /// The plan for `manifest`, whatever an earlier run may have left unfinished.
    pub fn plan(
        &self,
        api: &Api,
        server: &Server,
        manifest: &Value,
        file: Option<&str>,
    ) -> Result<Proposal> {
        let id = self.id(api, Id::of(manifest))?;
        let live = if id.name.is_empty() { None } else { api.get(&Object::set(&id))? };
        self.plan_from(api, server, &id, live, manifest, file)
    }

    pub fn migration(&self, api: &Api, server: &Server, manifest: &Value) -> Result<Proposal> {
        let id = self.id(api, Id::of(manifest))?;
        let live = if id.name.is_empty() { None } else { api.get(&Object::set(&id))? };
        let Some(journal) = self.journals.unfinished(api, &id, live.as_ref())? else {
            if live.is_none() {
                self.refuse_orphans(api, server, &id, manifest)?;
            }
            return self.plan_from(api, server, &id, live, manifest, None);
        };
        let mut marked = manifest.clone();
        deployers::keep_marks(&journal.live, &mut marked);
        let is_intact = live
            .as_ref()
            .is_some_and(|live| uid(live) == uid(&journal.live) && !is_terminating(live));
        match (is_intact, marked == journal.manifest) {
            (true, is_same) if journal.recreates() || !is_same => Ok(Proposal {
                supersedes: Some(journal),
                ..self.plan_from(api, server, &id, live, manifest, None)?
            }),
            (_, true) => Ok(Proposal::resuming(journal)),
            (_, false) => Err(Error::Journal(format!(
                "an earlier run on StatefulSet {id}, for another manifest, is unfinished; finish it first. \
                 Its journal holds that manifest: {}. To give it up, delete the journal",
                journal.path.display()
            ))),
        }
    }

    /// Pods without their StatefulSet mean that a migration stopped halfway somewhere else.
    fn refuse_orphans(&self, api: &Api, server: &Server, id: &Id, manifest: &Value) -> Result<()> {
        let pods =
            Watch::of_pods(api, id, &StatefulSet::stored(manifest, server).selector())?.objects;
        if pods.values().all(is_terminating) {
            return Ok(());
        }
        Err(Error::Journal(format!(
            "StatefulSet {id} is gone but its pods {} are not, and {} has no journal of that. Run this where the \
             migration was started, or apply the manifest with `replicas: {}` to adopt them",
            listing(pods.keys()),
            self.journals.0.display(),
            pods.len(),
        )))
    }

    fn plan_from(
        &self,
        api: &Api,
        server: &Server,
        id: &Id,
        live: Option<Value>,
        manifest: &Value,
        file: Option<&str>,
    ) -> Result<Proposal> {
        let mut settings = Settings {
            server: server.clone(),
            apply_mode: self.apply_mode.unwrap_or_default(),
            acknowledged: self.acknowledged.clone(),
        };
        let target = |manifest, apply_mode, first_ordinal, field_manager| Target {
            id: id.clone(),
            first_ordinal,
            manifest,
            file,
            apply_mode,
            field_manager,
            context: api.context.as_deref(),
        };
        let Some(live) = live else {
            let plan = Plan { id: id.clone(), ..plan::plan_creation(manifest, &settings) };
            let plan = plan.finish(
                &Value::Null,
                manifest,
                &target(manifest, settings.apply_mode, 0, None),
                &settings,
            );
            return Ok(Proposal {
                plan: Some(plan),
                journal: None,
                remarks: vec![],
                supersedes: None,
            });
        };
        settings.server.gates.splice(0..0, gates_shown_by(&live));
        let snapshot = Snapshot::take(api, id, live, &settings.server)?;
        let deployer = Deployer::of(&snapshot.live, self.apply_mode);
        settings.apply_mode = deployer.mode;
        let mut marked = manifest.clone();
        deployers::keep_marks(&snapshot.live, &mut marked);
        let mut current = snapshot.current(deployer.last_applied(&marked));
        current.observed.iter_mut().for_each(|observed| {
            observed.conflicts = deployer.conflicts(&marked, &settings.server)
        });

        let (plan, mut desired) = plan::plan_change(&current, &marked, &settings);
        let mut target =
            target(&marked, deployer.mode, snapshot.set.first_ordinal(), Some(deployer.manager));
        target.file = file.filter(|_| marked == *manifest);
        let plan =
            Plan { id: id.clone(), ..plan }.finish(&snapshot.live, manifest, &target, &settings);
        desired.entry("metadata").set("namespace", id.namespace.clone());
        if deployer.mode == ApplyMode::Client {
            let (key, record) = ownership::record_of(manifest, &id.namespace);
            desired.entry("metadata").entry("annotations").set(key, record);
        }
        let journal = (!plan.actions.is_empty()).then(|| Journal {
            apply_mode: deployer.mode,
            field_manager: deployer.manager.into(),
            manifest: marked.clone(),
            desired,
            plan: plan_json::plan(&plan),
            ..snapshot.journal(api, &self.journals, plan.actions.clone())
        });
        let remarks = vec![format!(
            "It is applied {}-side, by the field manager `{}`.",
            deployer.mode, deployer.manager
        )];
        Ok(Proposal {
            remarks: if journal.is_some() { remarks } else { vec![] },
            plan: Some(plan),
            journal,
            supersedes: None,
        })
    }

    pub fn deletion(
        &self,
        api: &Api,
        server: &Server,
        name: &str,
        cascade: Cascade,
    ) -> Result<Proposal> {
        let id = self.id(api, Id { namespace: "".into(), name: name.into() })?;
        let live = api.get(&Object::set(&id))?;
        let earlier = self
            .journals
            .unfinished(api, &id, live.as_ref())?
            .filter(|journal| journal.manifest.is_null());
        let is_same = |journal: &Journal| {
            journal.actions.contains(&Action::Delete { orphan: cascade == Cascade::Orphan })
                && live.as_ref().is_none_or(|live| uid(live) == uid(&journal.live))
        };
        let supersedes = match earlier {
            Some(journal) if is_same(&journal) => return Ok(Proposal::resuming(journal)),
            other => other,
        };
        let live = live.ok_or_else(|| {
            Error::Config(format!("there is no StatefulSet {id}; check the name and --namespace"))
        })?;
        let server = Server { gates: gates_shown_by(&live), ..server.clone() };
        let snapshot = Snapshot::take(api, &id, live, &server)?;
        let (actions, mut remarks) = snapshot.deletion(cascade);
        remarks.extend(deployers::reconciler(&snapshot.live).map(|(name, pause)| {
            format!("{name} reconciles it and may create it again. First {pause}.")
        }));
        let journal = Journal {
            plan: remarks.iter().map(String::as_str).collect(),
            ..snapshot.journal(api, &self.journals, actions)
        };
        Ok(Proposal { plan: None, journal: Some(journal), remarks, supersedes })
    }
}

/// The server fills gated fields in, or drops them, so a live object shows which gates are on.
fn gates_shown_by(live: &Value) -> Vec<(Gate, bool)> {
    let (spec, strategy) = (&live["spec"], &live["spec"]["updateStrategy"]);
    let rolling = &strategy["rollingUpdate"];
    let shown = [
        (Gate::RetentionPolicy, Some(!spec["persistentVolumeClaimRetentionPolicy"].is_null())),
        (Gate::MaxUnavailable, (!rolling.is_null()).then(|| !rolling["maxUnavailable"].is_null())),
        (Gate::StartOrdinal, (!spec["ordinals"].is_null()).then_some(true)),
        (Gate::Recreate, (strategy["type"] == "Recreate").then_some(true)),
    ];
    shown.into_iter().filter_map(|(gate, on)| Some((gate, on?))).collect()
}

impl Snapshot {
    fn take(api: &Api, id: &Id, live: Value, server: &Server) -> Result<Self> {
        if is_terminating(&live) {
            return Err(Error::Overtaken(format!(
                "StatefulSet {id} is being deleted by someone else; wait until it is gone"
            )));
        }
        let set = StatefulSet::stored(&live, server);
        let pods = Watch::of_pods(api, id, &set.selector())?.objects;
        let mut pvcs = Watch::of_pvcs(api, id)?.objects;
        let prefixes: Vec<_> =
            set.claims().iter().map(|claim| format!("{}-{}", claim_name(claim), id.name)).collect();
        pvcs.retain(|name, _| {
            split_ordinal(name).is_some_and(|(prefix, _)| prefixes.iter().any(|own| own == prefix))
        });
        Ok(Self { live, set, pods, pvcs })
    }

    fn pod_ordinals(&self) -> impl Iterator<Item = (i64, &Value)> {
        self.pods.iter().filter_map(|(name, pod)| Some((split_ordinal(name)?.1, pod)))
    }

    fn current(&self, applied: Value) -> Current {
        let suffix = format!("-{}", self.set.id().name);
        let pvcs = self.pvcs.iter().filter_map(|(name, pvc)| {
            let (prefix, ordinal) = split_ordinal(name)?;
            Some(((prefix.strip_suffix(&suffix)?.into(), ordinal), pvc.clone()))
        });
        let latest = &self.live["status"]["updateRevision"];
        let outdated = self
            .pod_ordinals()
            .filter(|(_, pod)| revision(pod) != latest)
            .map(|(ordinal, _)| ordinal);
        let observed =
            Observed { pvcs: pvcs.collect(), outdated: outdated.collect(), conflicts: Vec::new() };
        Current { set: self.set.clone(), applied, observed: Some(observed) }
    }

    fn journal(&self, api: &Api, journals: &Journals, actions: Vec<Action>) -> Journal {
        let uids = |objects: &Objects| {
            objects.iter().map(|(name, object)| (name.clone(), uid(object).into())).collect()
        };
        Journal {
            actions,
            pods: uids(&self.pods),
            pvcs: uids(&self.pvcs),
            ..journals.start(api, &self.live)
        }
    }

    fn deletion(&self, cascade: Cascade) -> (Vec<Action>, Vec<String>) {
        let (id, set) = (self.set.id(), &self.set);
        if cascade == Cascade::Orphan {
            let remark = format!(
                "StatefulSet {id} will be deleted. Its {} pods and {} PVCs stay.",
                self.pods.len(),
                self.pvcs.len()
            );
            return (vec![Action::Delete { orphan: true }], vec![remark]);
        }
        let mut actions = plan::removal(&self.current(Value::Null), false);
        for action in &mut actions {
            // Pods that are still on their way out go first.
            if let Action::Terminate { ordinals: Some(ordinals) } = action {
                ordinals.extend(
                    self.pod_ordinals()
                        .filter(|(_, pod)| is_owned_by(pod, uid(&self.live)))
                        .map(|(ordinal, _)| ordinal),
                );
                ordinals.sort_unstable_by(|a, b| b.cmp(a));
                ordinals.dedup();
            }
        }
        let is_doomed = |(name, pvc): &(&String, &Value)| {
            let is_in_use = split_ordinal(name)
                .zip(set.ordinals())
                .is_some_and(|((_, n), range)| range.contains(&n));
            is_owned_by(pvc, uid(&self.live)) || (set.deletes_claims_when_deleted() && is_in_use)
        };
        let doomed: Vec<&str> =
            self.pvcs.iter().filter(is_doomed).map(|(name, _)| name.as_str()).collect();
        let fate = match doomed[..] {
            [] => format!("Its {} PVCs stay.", self.pvcs.len()),
            _ => format!(
                "With `whenDeleted: Delete`, these PVCs will be DESTROYED: {}.",
                doomed.join(", ")
            ),
        };
        let remark = format!(
            "StatefulSet {id} will be deleted, after its {} pods have stopped one at a time, highest ordinal first.",
            self.pods.len()
        );
        (actions, vec![remark, fate])
    }
}
