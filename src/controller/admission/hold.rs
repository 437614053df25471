//! What a write asks for, and what the server is to store of it.

use super::review::Request;
use crate::cluster::stored;
use crate::data::{Text, Value, listing, object};
use crate::k8s::marks::{PENDING, STALLED, WORKING};
use crate::k8s::moves::{MOVE_DATA, MOVE_DATA_ID};
use crate::k8s::ownership::has_default_count;
use crate::k8s::{
    Field, Id, Meta, Retention, Server, StatefulSet, Strategy, annotate, annotation, graft, managed,
};
use crate::plan::held::{self, named};
use crate::plan::newly_acknowledged;
use crate::reconcile::{Consent, Pending, Record, Runner, working};

/// What the server allows one object, keys and values together.
const ANNOTATION_BYTES: usize = 256 << 10;

pub struct Reading {
    /// The object to judge. Of a change that was judged when it was held, it has nothing.
    pub wanted: Value,
    pub stored: Value,
    /// What is pending before the write, and after it.
    earlier: Option<Pending>,
    pending: Option<Pending>,
    /// What was agreed to before this write, and still stands.
    pub consent: Consent,
    pub scrutiny: Scrutiny,
    /// Why the two objects alone show that it cannot be admitted.
    pub denial: Option<String>,
    pub warnings: Vec<String>,
}

/// How much it takes to tell whether a write is safe.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scrutiny {
    /// It asks for nothing new.
    None,
    /// The server takes it as it is, so the two objects say enough.
    Offline,
    /// The controller would have to carry it out.
    Live,
}

impl Reading {
    /// Of a write of which nothing is held, and which calls off anything that was.
    pub fn plain(request: &Request) -> Self {
        let mut wanted = request.new.clone();
        Pending::detach(&mut wanted);
        let earlier = pending_on(&request.old);
        let called_off = earlier
            .iter()
            .map(|it| format!("This calls off the pending change to {}.", named(&it.fields)));
        Self {
            stored: wanted.clone(),
            pending: None,
            warnings: called_off.collect(),
            consent: earlier
                .as_ref()
                .map(|it| it.consent.standing_on(&Meta::of(&wanted)))
                .unwrap_or_default(),
            earlier,
            wanted,
            scrutiny: Scrutiny::None,
            denial: None,
        }
    }

    /// Of a create in the place of a StatefulSet that the controller has deleted.
    pub fn of_successor(request: &Request, record: &Record) -> Self {
        let mut wanted = Self::plain(request).wanted;
        if let Some(count) = record.replicas.filter(|_| has_default_count(&request.new)) {
            Field::Replicas.set(&mut wanted, count);
        }
        let consent = record.consent.standing_on(&Meta::of(&wanted));
        annotate(&mut wanted, WORKING, working::mark_of(Runner::Controller, &request.id.name));
        Self { stored: wanted.clone(), wanted, consent, ..Self::plain(request) }
    }

    pub fn of_update(request: &Request, server: &Server) -> Self {
        let (old, server) = (&request.old, &server.as_shown_by(&request.old));
        let mut reading = Self::plain(request);
        clear_rolling_update(&mut reading.wanted);
        reading.stored = reading.wanted.clone();
        let mut fields = held_fields(old, &reading.wanted, server);
        let is_restated = request.is_helms()
            && reading.earlier.as_ref().is_some_and(|it| it.manager == request.manager);
        if fields.is_empty() && !annotation(&request.new, PENDING).is_null() && !is_restated {
            // Flux corrects drift by sending what its dry run gave, which is only the annotation.
            let is_brought = annotation(&request.new, PENDING) != annotation(old, PENDING);
            let brought = is_brought.then(|| pending_on(&request.new)).flatten();
            let wanted = brought.and_then(|it| it.released(&reading.wanted).ok());
            fields = wanted.as_ref().map(|it| held_fields(old, it, server)).unwrap_or_default();
            match wanted.filter(|_| !fields.is_empty()) {
                Some(wanted) => reading.wanted = wanted,
                None => reading.carry_on(request),
            }
        }
        if !fields.is_empty() || is_restated {
            reading.denial = reading.refuse_to_drop(request, is_restated, server);
        }
        if !fields.is_empty() {
            reading.hold(request, fields);
        }
        if let Some(pending) = &reading.pending {
            let sets = [old, &reading.wanted].map(|it| StatefulSet::stored(it, server));
            reading.denial = reading.denial.or(held::harm(sets.each_ref(), &pending.fields));
        }
        let asks_for_a_copy =
            newly_acknowledged(old, &request.new).iter().any(|id| id == MOVE_DATA_ID);
        if asks_for_a_copy && reading.pending.is_none() && annotation(old, WORKING).is_null() {
            reading.warnings.push(format!(
                "The annotation {MOVE_DATA} has no effect here, as no claim template changes with it. \
                 To copy PVCs that an earlier change has left, run `stskit migrate` with a new reason."
            ));
        }
        reading.denial = refuse_the_doomed(request).or(reading.denial);
        reading.show_work(request);
        reading.attach(old);
        reading.weigh(old);
        reading
    }

    /// Leaves what is pending as it is. That goes for one that only a later release can read, too.
    fn carry_on(&mut self, request: &Request) {
        graft::graft_annotation(&mut self.stored, &request.old, PENDING);
        self.warnings.clear();
        self.pending = self.earlier.clone();
        let Some(pending) = &self.pending else { return };
        self.wanted = pending.over(&self.wanted);
        // The write would be lost when the value that is held takes its place.
        if pending.is_overtaken_in(&request.new) && !pending.is_overtaken_in(&request.old) {
            self.denial = Some(format!("It changes part of {}", in_the_way(pending)));
        }
    }

    /// A write that leaves the annotation was worked out from the stored object, which has the old values.
    /// So where it has those too, that is no wish to go back. Helm states its values again, but sends a
    /// removal only once.
    fn refuse_to_drop(
        &self,
        request: &Request,
        is_restated: bool,
        server: &Server,
    ) -> Option<String> {
        let is_left = annotation(&request.new, PENDING) == annotation(&request.old, PENDING);
        let earlier = self.earlier.as_ref().filter(|_| is_left)?;
        let sets = [&request.old, &earlier.over(&request.old), &self.wanted];
        let sets = sets.map(|object| StatefulSet::stored(object, server));
        let mut lost = held::left_out(sets.each_ref());
        lost.retain(|change| !is_restated || held::may_be_unstated(change, &sets[1], server));
        let paths = listing(lost.iter().map(|change| format!("{:#}", change.path)));
        (!lost.is_empty()).then(|| format!("It would drop {paths} from {}", in_the_way(earlier)))
    }

    fn hold(&mut self, request: &Request, fields: Vec<Text>) {
        let pending = Pending::holding(fields, &request.old, &self.wanted, &request.manager);
        self.stored = pending.held(&request.old, &self.wanted);
        graft::entrust(&mut self.stored, PENDING, &request.manager);
        let is_paused = managed::is_paused(&Meta::of(&self.wanted));
        self.warnings = vec![format!(
            "The controller will carry out the change to {}{}. To wait for it: stskit status {} -n {} --wait",
            named(&pending.fields),
            if is_paused { ", once it is not paused" } else { "" },
            request.id.name,
            request.id.namespace
        )];
        self.pending =
            self.earlier.clone().filter(|it| it.holds_the_same(&pending)).or(Some(pending));
    }

    /// A deployer's health check must find the mark as soon as its apply returns. Only a run removes it.
    fn show_work(&mut self, request: &Request) {
        if !annotation(&request.old, WORKING).is_null() {
            graft::graft_annotation(&mut self.stored, &request.old, WORKING);
        } else if self.pending.is_some() {
            annotate(
                &mut self.stored,
                WORKING,
                working::mark_of(Runner::Controller, &request.id.name),
            );
        }
    }

    /// Has the stored object carry what is pending, with the consent. If that is what `old` has, not
    /// a byte of it changes.
    pub fn attach(&mut self, old: &Value) {
        if let Some(pending) = &mut self.pending {
            pending.consent = self.consent.clone();
            let text = match self.earlier.as_ref() == Some(pending) {
                true => Ok(annotation(old, PENDING).text().into()),
                false => stored::encode_pending(pending, &Id::of(old).name),
            };
            match text {
                Ok(text) => annotate(&mut self.stored, PENDING, text),
                Err(why) => self.denial = Some(why),
            }
            self.denial = self.denial.take().or(refuse_overflow(&self.stored));
        }
        if annotation(old, PENDING) != annotation(&self.stored, PENDING) {
            graft::graft_annotation(&mut self.stored, &Value::Null, STALLED);
        } else if self.pending.is_some() && graft::has_same_owners(&self.stored, old) {
            // A deployer in a loop must not change the object, or no pinned write would ever land.
            let managers = object! { "managedFields" => &old["metadata"]["managedFields"] };
            self.stored.entry("metadata").merge_flat(&managers);
        }
    }

    /// Decides how much of the write has yet to be judged.
    fn weigh(&mut self, old: &Value) {
        let is_news = |pending: &Pending| {
            !self.earlier.as_ref().is_some_and(|it| it.holds_the_same(pending))
                || !newly_acknowledged(old, &self.wanted).is_empty()
        };
        if self.pending.as_ref().is_some_and(is_news) {
            return self.scrutiny = Scrutiny::Live;
        }
        self.wanted = self.stored.clone();
        Pending::detach(&mut self.wanted);
        if self.stored["spec"] != old["spec"] {
            self.scrutiny = Scrutiny::Offline;
        }
    }

    /// Whether it takes the real PVCs to tell which of them it destroys, and whether that was agreed to.
    pub fn needs_the_pvcs(&self, old: &Value) -> bool {
        Retention::of(&self.wanted).deletes_when_scaled
            && (!Retention::of(old).deletes_when_scaled || !self.consent.pvcs.is_empty())
    }

    /// Whether it changes more of `old` than its count and whether it is paused.
    pub fn is_weighty(&self, old: &Value) -> bool {
        let mut stored = self.stored.clone();
        Field::Replicas.set(&mut stored, Field::Replicas.of(old));
        annotate(&mut stored, managed::PAUSED, annotation(old, managed::PAUSED));
        let differs = |key| stored["metadata"][key].entries() != old["metadata"][key].entries();
        stored["spec"] != old["spec"] || differs("annotations") || differs("labels")
    }
}

fn in_the_way(pending: &Pending) -> String {
    format!(
        "a change to {} by `{}` that is still pending. Wait for that with `stskit status --wait`, or call it \
         off by removing the annotation {PENDING}.",
        named(&pending.fields),
        pending.manager
    )
}

fn pending_on(object: &Value) -> Option<Pending> {
    stored::pending(&Meta::of(object)).ok().flatten()
}

fn held_fields(old: &Value, new: &Value, server: &Server) -> Vec<Text> {
    if old["spec"] == new["spec"] {
        return Vec::new();
    }
    held::fields([old, new].map(|object| StatefulSet::stored(object, server)).each_ref(), server)
}

fn clear_rolling_update(object: &mut Value) {
    if Strategy::forbids_rolling_update(Field::Strategy.of(object))
        && Field::RollingUpdate.is_stated(object)
    {
        Field::RollingUpdate.set(object, Value::Null);
        graft::disown(object, &["spec", "updateStrategy", "rollingUpdate"]);
    }
}

/// The finalizer keeps a deleted StatefulSet for as long as its pods take. An install in that time would
/// report success, and then go with it.
fn refuse_the_doomed(request: &Request) -> Option<String> {
    let (old, new) = (Meta::of(&request.old), Meta::of(&request.new));
    let bears_on_its_end = old.owners != new.owners
        || managed::is_paused(&old) != managed::is_paused(&new)
        || !managed::ends_in_order(&new);
    (old.is_terminating && managed::has_finalizer(&old) && !bears_on_its_end).then(|| {
        "It has been deleted, and goes once its pods have ended in order. Apply again when it is gone.".into()
    })
}

/// The server would call it Invalid, and on that a deployer that forces deletes the StatefulSet.
fn refuse_overflow(object: &Value) -> Option<String> {
    let annotations = object["metadata"]["annotations"].entries().iter();
    let bytes: usize = annotations.map(|(key, text)| key.len() + text.text().len()).sum();
    (bytes > ANNOTATION_BYTES).then(|| {
        "There is no room in metadata.annotations to record it. Apply it server-side, which needs \
         less, or carry it out with `stskit migrate`."
            .into()
    })
}
