//! The states of a migration, and what each must reach before it is left.

use super::interim::{interim, needs_shelter};
use super::observed::{Carrier, Observed};
use super::record::{Purpose, Record};
use super::step::{Cascade, Flow, HOLDS, Stage, Write, overtaken};
use super::wanted::{Migration, Start};
use super::{guard, pods, release, termination, volumes, wake};
use crate::data::{FieldPath, Text, listing};
use crate::k8s::ownership::Custody;
use crate::k8s::{self, Field, LiveSet, Retention, StatefulSet, Strategy};

enum State<'o> {
    /// It differs in a field that cannot change, cannot replace a pod that it has lost, or has a
    /// status that is not its own.
    MustGo(&'o LiveSet),
    Going(&'o LiveSet),
    /// There is no StatefulSet.
    Gap,
    /// It differs only in fields that can change.
    MustChange(&'o LiveSet),
    /// The object is as wanted. Its managers, pods and PVCs may not be yet.
    Arrived(&'o LiveSet),
    /// Someone else has done this to it, so the plan no longer holds.
    Overtaken(String),
}

pub(super) fn migrated(observed: &Observed, migration: &Migration) -> Flow {
    succession_noted(observed)?;
    let state = state(observed, migration);
    if let State::MustGo(live) | State::MustChange(live) | State::Arrived(live) = state {
        wake::woken(observed, live)?;
    }
    match state {
        State::MustGo(live) => leave(observed, migration, live),
        State::Going(live) => termination::gone(observed, live, Stage::Recreate),
        State::Gap => create(observed, migration),
        State::MustChange(live) => change(observed, migration, live),
        State::Arrived(live) => finish(observed, migration, live),
        State::Overtaken(how) => {
            overtaken(format!("someone else has {how} StatefulSet {} meanwhile", observed.id))
        }
    }
}

fn is_succeeded(observed: &Observed, replaces: Option<&Text>) -> bool {
    let live = observed.live.as_ref().filter(|_| observed.vault.is_some());
    live.zip(replaces).is_some_and(|(live, uid)| live.meta.uid != *uid)
}

/// The controller brings back what it owes with nobody watching, so it must know at once when it
/// owes nothing. Nor does it owe a count that it has lowered itself.
fn succession_noted(observed: &Observed) -> Flow {
    let record = observed.record().filter(|it| is_succeeded(observed, it.replaces.as_ref()));
    let Some((record, live)) = record.zip(observed.live.as_ref()) else { return HOLDS };
    let is_own = matches!(live.custody, Custody::Created { .. });
    let replicas = if is_own { live.set.replicas() } else { record.replicas };
    if record.succeeded && record.replicas == replicas {
        return HOLDS;
    }
    let record = Record { succeeded: true, replicas, ..record.clone() };
    Stage::Recreate.write(Write::Record(vec![Carrier::Vault], Some(record.into())))
}

fn state<'o>(observed: &'o Observed, migration: &Migration) -> State<'o> {
    let Some(live) = &observed.live else {
        return if is_our_gap(observed, migration) {
            State::Gap
        } else {
            State::Overtaken("deleted".into())
        };
    };
    if live.meta.is_terminating {
        return State::Going(live);
    }
    let differences = differences(migration, live);
    if !differences.is_empty()
        && let Some(how) = interference(migration, live)
    {
        return State::Overtaken(how);
    }
    if needs_shelter(observed, migration)
        || has_inherited_status(observed, migration, live)
        || differences.iter().any(|path| k8s::is_immutable(path, &migration.server))
    {
        State::MustGo(live)
    } else if differences.is_empty() {
        State::Arrived(live)
    } else {
        State::MustChange(live)
    }
}

/// The controller's last write for the deleted object can land on its successor, with a generation
/// that is yet to come. That stays until a pod changes, and until then Flux never calls it healthy.
fn has_inherited_status(observed: &Observed, migration: &Migration, live: &LiveSet) -> bool {
    live.status.observed_generation > live.generation
        && migration.restarts.is_empty()
        && observed
            .record()
            .is_some_and(|it| it.purpose == Purpose::Migrate && it.replaces.is_some())
}

/// Whether the StatefulSet is gone by this run's doing, or by that of the run that it finishes.
fn is_our_gap(observed: &Observed, migration: &Migration) -> bool {
    match (observed.record(), &migration.start) {
        (Some(record), _) => record.awaits_successor(),
        (None, Start::Gap) => true,
        (None, Start::Written) => false,
        // With nothing to carry it, there is no record.
        (None, Start::Live { .. }) => {
            migration.recreates && carriers(observed, migration).is_empty()
        }
    }
}

fn carriers(observed: &Observed, migration: &Migration) -> Vec<Carrier> {
    let mut all = guard::carriers(observed, &migration.at_stake(observed), &migration.unguarded);
    all.extend(observed.vault.as_ref().map(|_| Carrier::Vault));
    all
}

/// The StatefulSet as it was planned against, if `live` still is that object.
fn original<'m>(migration: &'m Migration, live: &LiveSet) -> Option<&'m StatefulSet> {
    match &migration.start {
        Start::Live { uid, set } if *uid == live.meta.uid => Some(set),
        _ => None,
    }
}

/// The fields in which `live` is not as wanted. Once the wanted object is there, its count and its
/// metadata are for others to change.
fn differences(migration: &Migration, live: &LiveSet) -> Vec<FieldPath> {
    let original = original(migration, live);
    let is_count_ours = migration.replicas.is_some()
        && original.is_some_and(|set| set.replicas() == live.set.replicas());
    let paths = migration.compared.paths(&live.set, &migration.set).into_iter();
    paths
        .filter(|path| {
            if Field::Replicas.holds(path) {
                is_count_ours
            } else {
                original.is_some() || path.is_under("spec")
            }
        })
        .collect()
}

/// What someone else has done to `live`, which is not as wanted.
fn interference(migration: &Migration, live: &LiveSet) -> Option<String> {
    let Some(original) = original(migration, live) else {
        let how =
            if matches!(migration.start, Start::Written) { "changed" } else { "created another" };
        return (live.custody == Custody::Deployer).then(|| how.into());
    };
    // Writing the wanted count over a higher one would stop pods that nobody announced.
    let ceiling = migration.replicas.max(migration.before.set.replicas());
    let is_disarmed =
        live.set.retention() == Retention::RETAIN && live.custody != Custody::Deployer;
    let is_policy_known = is_disarmed || live.set.retention() == migration.before.set.retention();
    let is_harmless = |path: &FieldPath| {
        (Field::Retention.holds(path) && is_policy_known)
            || (Field::Replicas.holds(path)
                && (migration.replicas.is_none() || live.set.replicas() <= ceiling))
    };
    let mut changed: Vec<FieldPath> =
        k8s::changes(original, &live.set).into_iter().map(|change| change.path).collect();
    changed.retain(|path| !is_harmless(path));
    (!changed.is_empty()).then(|| format!("changed {} of", listing(changed)))
}

fn record(
    observed: &Observed,
    migration: &Migration,
    replaces: Option<Text>,
    count: i64,
) -> Record {
    Record {
        succeeded: is_succeeded(observed, replaces.as_ref()),
        selector: Field::Selector.of(&migration.set).clone(),
        resizes: migration.resizes.clone(),
        restarts: migration.restarts.clone(),
        proven: migration.proven.clone(),
        mandate: migration.mandate.as_ref().map(|mandate| mandate.acknowledged.clone()),
        ..Record::new(Purpose::Migrate, migration.before.object.clone(), replaces, Some(count))
    }
}

/// Writing the wanted object restarts only pods that were announced, and none is down.
fn ready_for_restarts(observed: &Observed, migration: &Migration, live: &LiveSet) -> Flow {
    if !pods::needs_all_up(observed, migration) {
        return HOLDS;
    }
    // A pod that came after the StatefulSet was replaced was never the plan's to announce.
    let is_original = original(migration, live).is_some();
    let mut unannounced = pods::pending(observed, migration);
    unannounced.retain(|ordinal, _| is_original && !migration.restarts.contains(ordinal));
    if !unannounced.is_empty() {
        let names = listing(unannounced.keys().map(|ordinal| observed.pod_name(*ordinal)));
        overtaken(format!("{names} would now restart too, which the plan did not say"))?;
    }
    if pods::is_stranded(observed, migration, live) {
        return HOLDS;
    }
    pods::all_up(
        observed,
        migration,
        live,
        if is_original { Stage::Await } else { Stage::Recreate },
    )
}

fn leave(observed: &Observed, migration: &Migration, live: &LiveSet) -> Flow {
    release::count_restored(observed, live, migration.replicas)?;
    pods::adopted(observed, &migration.selectors, live, Stage::Await)?;
    guard::settled(live, Stage::Await)?;
    ready_for_restarts(observed, migration, live)?;
    pods::canaries_there(observed, migration, live)?;

    let recorded = |replaces| {
        let record = record(observed, migration, replaces, migration.present_count(observed));
        guard::recorded(observed, record, carriers(observed, migration), Stage::Guard)
    };
    let replaces = Some(live.meta.uid.clone());
    // The controller owes nothing until the last moment. Before that, a delete is someone else's.
    let owed = observed.record().and_then(|record| record.replaces.clone());
    recorded(if migration.mandate.is_some() { owed } else { replaces.clone() })?;
    volumes::prepared(observed, migration)?;
    recorded(replaces)?;
    guard::disarmed(live, Retention::RETAIN, Stage::Recreate)?;
    Stage::Recreate.write(Write::Delete(Cascade::Orphan))
}

fn create(observed: &Observed, migration: &Migration) -> Flow {
    if observed.record().is_none() {
        // The run that left this gap kept only a journal.
        let replaces = Some(migration.before.meta.uid.clone());
        let record = record(observed, migration, replaces, migration.present_count(observed));
        guard::recorded(observed, record, carriers(observed, migration), Stage::Guard)?;
    }
    volumes::guarded(observed, migration)?;
    pods::relabelled(observed, &migration.selectors, &migration.set, Stage::Recreate)?;
    match interim(observed, migration) {
        Some(object) => Stage::Recreate.write(Write::CreateInterim(object)),
        None => Stage::Recreate.write(Write::Create(migration.body(observed))),
    }
}

fn change(observed: &Observed, migration: &Migration, live: &LiveSet) -> Flow {
    let is_interim = matches!(live.custody, Custody::Created { .. });
    let stage = if is_interim { Stage::Recreate } else { Stage::Apply };
    release::count_restored(observed, live, migration.replicas)?;
    if is_interim || !observed.pods.is_empty() {
        pods::adopted(observed, &migration.selectors, live, Stage::Await)?;
        guard::settled(live, Stage::Await)?;
    }
    ready_for_restarts(observed, migration, live)?;
    // A change in place needs them only if it has pods to see through, or could doom a PVC.
    let is_weighty =
        !migration.restarts.is_empty() || migration.set.retention().deletes_when_scaled;
    if is_weighty || observed.record().is_some() {
        let replaces = observed.record().and_then(|record| record.replaces.clone());
        let record = record(observed, migration, replaces, migration.present_count(observed));
        guard::recorded(observed, record, carriers(observed, migration), Stage::Guard)?;
        volumes::guarded(observed, migration)?;
    }

    // No apply removes a `rollingUpdate` that the server filled in, or that another manager owns.
    let must_clear = Strategy::forbids_rolling_update(Field::Strategy.of(&migration.set))
        && Field::RollingUpdate.is_stated(&live.set);
    if migration.applies() && live.custody == Custody::Deployer && !must_clear {
        stage.write(apply(migration))
    } else {
        stage.write(Write::Replace(migration.body(observed)))
    }
}

fn apply(migration: &Migration) -> Write {
    let (manifest, manager) = (migration.manifest.clone(), migration.deployer.manager.clone());
    Write::Apply { manifest, manager }
}

fn finish(observed: &Observed, migration: &Migration, live: &LiveSet) -> Flow {
    release::count_restored(observed, live, migration.replicas)?;
    if migration.applies() && live.custody.awaits_apply_of(&migration.manifest) {
        // It states the count again, which an autoscaler may have raised.
        if observed.record().is_some() {
            volumes::guarded(observed, migration)?;
        }
        Stage::Release.write(apply(migration))?;
    }
    let heirs = migration.mandate.as_ref().map_or(&migration.before.object, |it| &it.heirs);
    release::handed_back(live, &migration.deployer, heirs, &migration.manifest)?;
    pods::adopted(observed, &migration.selectors, live, Stage::Release)?;
    if !observed.pods.is_empty()
        || observed.record().is_some()
        || guard::marked(observed).next().is_some()
    {
        guard::settled(live, Stage::Release)?;
    }
    let own = migration.own_pvcs(observed);
    volumes::requested(&own, &migration.resizes)?;
    // The guards stay for the restarts, during which a scale-down could come and go.
    let pending = pods::pending(observed, migration);
    let has_restarts_ahead = !pending.is_empty();
    if !has_restarts_ahead && migration.restarts.is_empty() {
        guard::lifted(observed, Stage::Release)?;
    }
    // From here on, a delete is someone else's.
    let count = observed.record().and_then(|record| record.replicas);
    let record =
        record(observed, migration, None, count.unwrap_or(migration.present_count(observed)));
    let lacks_one = has_restarts_ahead && observed.record().is_none();
    let carriers = if lacks_one { carriers(observed, migration) } else { Vec::new() };
    guard::recorded(observed, record, carriers, Stage::Release)?;
    if has_restarts_ahead {
        volumes::guarded(observed, migration)?;
    }

    pods::restarted(observed, migration, live, &pending)?;
    volumes::delivered(observed, &own, &migration.resizes)?;
    guard::all_lifted(observed)?;
    if pods::controller_can_proceed(observed, &live.set) {
        volumes::owned(observed, live)?;
    }
    count_landed(observed, migration, live)?;
    guard::forgotten(observed)?;
    // Nobody waits for the controller to exit.
    if migration.mandate.is_some() {
        return HOLDS;
    }
    // This may take a roll, which the record would stand in the way of.
    volumes::finished_on_nodes(observed, &own, &migration.resizes)
}

/// A new count is an autoscaler's to change once it has landed. If someone else wrote the object,
/// as a second run may, it never did.
fn count_landed(observed: &Observed, migration: &Migration, live: &LiveSet) -> Flow {
    let is_new = |count: &i64| migration.before.set.replicas() != Some(*count);
    match (migration.replicas.filter(is_new), live.set.replicas()) {
        (Some(wanted), Some(count))
            if count != wanted && !matches!(migration.start, Start::Written) =>
        {
            overtaken(format!(
                "someone else has given StatefulSet {} the count {count} in place of {wanted}",
                observed.id
            ))
        }
        _ => HOLDS,
    }
}
