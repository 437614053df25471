//! The plan for one manifest: its verdict, the migration that it asks for, and what is at risk.

use std::collections::{BTreeMap, BTreeSet};

use super::acknowledge::Acknowledgements;
use super::applied::{Applied, Applier};
use super::before::before;
use super::checks::{self, Case};
use super::claims::Claims;
use super::creation::plan_creation;
use super::input::Input;
use super::judgement::{Plan, Work};
use super::revisions::{self, Hold};
use super::risk::Risk;
use super::surroundings::Surroundings;
use super::verdict::Verdict;
use super::{config, waves};
use crate::data::{Text, Value};
use crate::k8s::ownership::{Custody, Deployer};
use crate::k8s::validate::{self, Arrival};
use crate::k8s::{self, ApplyMode, Field, LiveSet, Retention, deployers, without_server_fields};
use crate::reconcile::pods::{self, Cause};
use crate::reconcile::{Course, Migration, Observed, Record, Start, Wanted, guard};

pub fn plan_change(observed: &Observed, input: &Input<'_>, surroundings: &Surroundings) -> Plan {
    let earlier = observed.record().or(input.journal.as_ref());
    let Some((before, start)) = before(observed, earlier, &input.settings.server) else {
        return plan_creation(observed, input, surroundings, None);
    };
    let (mut manifest, mode) = (without_server_fields(input.manifest), input.settings.apply_mode);
    let mut server = input.settings.server.clone();
    let mut deployer = Deployer { mode: mode.unwrap_or_default(), manager: Text::default() };
    if observed.is_live() {
        deployers::keep_marks(&before.object, &mut manifest);
        (server, deployer) =
            (server.as_shown_by(&before.object), Deployer::of(&before.object, mode));
    }
    let is_unfinished = earlier.is_some()
        || guard::marked(observed).next().is_some()
        || observed.live.as_ref().is_some_and(|live| live.custody != Custody::Deployer);
    let planner = Planner {
        applier: Applier { observed, before: &before, deployer, server: &server, is_unfinished },
        acknowledgements: Acknowledgements::new(
            &before.object,
            input.manifest,
            &input.settings.acknowledged,
        ),
        earlier,
        input,
        surroundings,
    };
    planner.plan(&manifest, start)
}

struct Planner<'a> {
    applier: Applier<'a>,
    acknowledgements: Acknowledgements<'a>,
    /// What an unfinished run recorded.
    earlier: Option<&'a Record>,
    input: &'a Input<'a>,
    surroundings: &'a Surroundings,
}

impl Planner<'_> {
    fn plan(&self, manifest: &Value, start: Start) -> Plan {
        let Applier { observed, before, server, is_unfinished, .. } = self.applier;
        let (earlier, surroundings) = (self.earlier, self.surroundings);
        let asked = self.applier.apply(manifest);
        let is_gap = matches!(start, Start::Gap);
        let claims =
            Claims { observed, earlier, surroundings, server }.changes(&before.set, &asked.set);

        let mut migration = Migration { resizes: claims.resizes, ..self.migration(&asked, start) };
        let mut restarts = waves::restarts(observed, &migration);
        let restarts_by_hand = restarts.values().any(|cause| *cause != Cause::Outdated);
        let has_work = asked.is_refused() || is_unfinished || restarts_by_hand;
        let mut awaited = Vec::new();
        if has_work && (restarts_by_hand || asked.changes_field(Field::Template)) {
            awaited = config::awaited(&before.set, &asked, self.input, surroundings);
        }
        let deferred = self.deferred(&asked, &awaited);
        if let Some(applied) = &deferred {
            (migration.manifest, migration.object) =
                (applied.manifest.clone(), applied.object.clone());
            (migration.set, migration.may_restart) = (applied.set.clone(), false);
            restarts = waves::restarts(observed, &migration);
        }
        let hold = revisions::hold(before, &migration.set, &migration.revisions);
        if let Hold::Template(template) = &hold {
            migration.held = Some(template.clone());
        }
        self.agree_on_pods(&mut migration, &restarts);

        let verdict = verdict(&asked, is_gap, &restarts);
        let doomed = checks::doomed(observed, &migration, has_work);
        migration.unguarded = self.unguarded(&migration, &doomed, asked.recreates);
        let wanted = Wanted::Migrated(migration.clone().into());
        let course =
            if has_work { Course::rehearse(observed, &wanted, server) } else { Course::default() };
        let arrival = if asked.recreates {
            Arrival::Recreate(&before.set)
        } else {
            Arrival::Update(&before.set)
        };
        let faults = validate::judge(
            self.input.manifest,
            &asked.set,
            arrival,
            server,
            migration.deployer.mode,
        );
        let case = Case {
            observed,
            surroundings,
            migration: &migration,
            asked: &asked,
            faults: &faults,
            claims: &claims.risks,
            restarts: &restarts,
            hold: &hold,
            awaited: &awaited,
            doomed: &doomed,
            course: &course,
            is_unfinished,
        };

        let mut plan = Plan::new(observed.id.clone(), verdict);
        plan.applies = !asked.is_refused() && faults.refused.is_empty();
        plan.risks = checks::run(&case);
        if verdict != Verdict::Unchanged || has_work {
            plan.waves = waves::waves(&restarts, &migration.set);
            plan.notes = notes(&asked, migration.deployer.mode);
            plan.notes.extend(claims.notes);
            plan.notes.extend(waves::notes(
                observed.basis,
                deferred.as_ref().unwrap_or(&asked),
                &restarts,
            ));
        }
        let usage = checks::usage(&case);
        let marked = asked
            .changes
            .into_iter()
            .map(|change| (k8s::is_immutable(&change.path, server), change));
        plan.changes = marked.map(|(immutable, change)| (change, immutable)).collect();
        if !course.steps.is_empty() {
            plan.work = Some(Work { wanted, course, resumes: is_unfinished, usage }.into());
        }
        self.acknowledgements.apply(&mut plan);
        plan
    }

    /// The migration to `applied`, before anything is agreed about its pods and PVCs.
    fn migration(&self, applied: &Applied, start: Start) -> Migration {
        let Applier { observed, before, server, ref deployer, .. } = self.applier;
        let mut selectors = vec![before.set.selector(), applied.set.selector()];
        selectors.extend(self.earlier.into_iter().flat_map(Record::selectors));
        selectors.retain(|selector| !selector.is_empty());
        let mut members: BTreeSet<i64> =
            observed.ordinals(&before.set).into_iter().flatten().collect();
        // Above a pod that lacks a claim, one that has no PVC never was: a new count has added it.
        if pods::first_lacking(observed, &before.set).is_some() {
            members.retain(|n| {
                observed.pods.contains_key(n)
                    || observed.pvcs.values().any(|pvc| pvc.ordinal() == Some(*n))
            });
        }
        Migration {
            server: server.clone(),
            recreates: applied.recreates,
            start,
            before: before.clone(),
            deployer: deployer.clone(),
            manifest: applied.manifest.clone(),
            object: applied.object.clone(),
            set: applied.set.clone(),
            replicas: applied.set.replicas().filter(|_| !applied.keeps_count),
            held: None,
            revisions: revisions::known(observed, before, self.earlier, self.surroundings, server),
            selectors,
            resizes: Vec::new(),
            unguarded: BTreeSet::new(),
            restarts: BTreeSet::new(),
            may_restart: true,
            members,
            excused: BTreeSet::new(),
        }
    }

    /// The change with the live pod template, if the new one must wait and the live one can stay.
    fn deferred(&self, asked: &Applied, awaited: &[String]) -> Option<Applied> {
        let can_stay = asked.suits_template_of(&self.applier.before.set);
        let goes_ahead = self.acknowledgements.accept(Risk::TemplateDeferred);
        (!awaited.is_empty() && can_stay && !goes_ahead)
            .then(|| self.applier.without_template(asked))
    }

    /// Notes which pods restart, and which may be down meanwhile.
    fn agree_on_pods(&self, migration: &mut Migration, restarts: &BTreeMap<i64, Cause>) {
        let observed = self.applier.observed;
        migration.restarts = restarts.keys().copied().collect();
        if self.acknowledgements.accept(Risk::PodsUnready) {
            for ordinal in pods::down(observed, migration) {
                match observed.pods.get(&ordinal) {
                    Some(pod) => _ = migration.excused.insert(pod.meta.uid.clone()),
                    None => _ = migration.members.remove(&ordinal),
                }
            }
        }
        let Some(earlier) = self.earlier else { return };
        migration.restarts.extend(&earlier.restarts);
        // A pod that the unfinished run broke is what a correction is there to replace.
        let first = LiveSet::of(earlier.before.clone(), self.applier.server).status;
        for (ordinal, pod) in &observed.pods {
            let is_new =
                pod.revision != first.current_revision && pod.revision != first.update_revision;
            if is_new && !pod.is_ready() && restarts.get(ordinal) == Some(&Cause::Outdated) {
                migration.excused.insert(pod.meta.uid.clone());
            }
        }
    }

    /// Some servers let only those set an owner who may delete the object. Under `Retain`, a
    /// migration can do without.
    fn unguarded(
        &self,
        migration: &Migration,
        doomed: &BTreeSet<Text>,
        recreates: bool,
    ) -> BTreeSet<Text> {
        let observed = self.applier.observed;
        let retains = [&migration.before.set, &migration.set]
            .iter()
            .all(|set| set.retention() == Retention::RETAIN);
        if recreates && retains && self.surroundings.may_guard.ask() == Some(&false) {
            return observed.pvcs.keys().cloned().collect();
        }
        doomed.clone()
    }
}

fn verdict(asked: &Applied, is_gap: bool, restarts: &BTreeMap<i64, Cause>) -> Verdict {
    if asked.recreates || is_gap {
        Verdict::Recreate
    } else if asked.is_refused() {
        Verdict::Prepare
    } else if asked.changes.is_empty() {
        Verdict::Unchanged
    } else if restarts.is_empty() {
        Verdict::Update
    } else {
        Verdict::Rollout
    }
}

fn notes(asked: &Applied, mode: ApplyMode) -> Vec<String> {
    let note = match mode {
        _ if !asked.is_stuck || asked.recreates => return Vec::new(),
        ApplyMode::Client => {
            "The live object holds a `rollingUpdate` that the manifest never stated. Add \
             `rollingUpdate: null` to the manifest (`stskit lint --fix` does), and a plain apply works."
        }
        ApplyMode::Server => {
            "The live object holds a `rollingUpdate` that this apply cannot remove, with or without a null."
        }
    };
    vec![note.into()]
}
