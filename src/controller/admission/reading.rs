//! What a write asks for, and what the server is to store of it.

use std::collections::BTreeSet;

use super::pending::Pending;
use super::policy;
use super::review::Request;
use super::ruling::Ruling;
use crate::data::{Text, Value, object};
use crate::k8s::marks::{PENDING, STALLED};
use crate::k8s::ownership::has_default_count;
use crate::k8s::{
    Field, Meta, Retention, Server, StatefulSet, Strategy, annotate, annotation, graft, managed,
};
use crate::plan::held::{self, Held, named};
use crate::plan::{has_acknowledgement, newly_acknowledged};
use crate::reconcile::{Observed, Record};

/// What the server allows one object, keys and values together.
const ANNOTATION_BYTES: usize = 256 << 10;

pub struct Reading {
    /// The object as the writer means it.
    pub wanted: Value,
    pub stored: Value,
    pub acknowledged: BTreeSet<String>,
    pub scrutiny: Scrutiny,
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
    fn plain(request: &Request) -> Self {
        let mut wanted = request.new.clone();
        Pending::detach(&mut wanted);
        Self {
            acknowledged: newly_acknowledged(&request.old, &wanted).into_iter().collect(),
            stored: wanted.clone(),
            wanted,
            scrutiny: Scrutiny::None,
            warnings: Vec::new(),
        }
    }

    /// `owed` is the record of a StatefulSet that the controller has deleted, to create it again.
    pub fn of_create(request: &Request, owed: Option<&Record>) -> Self {
        let mut reading = Self::plain(request);
        if let Some(record) = owed {
            reading.acknowledged = record.acknowledged(&request.new).collect();
            if let Some(count) = record.replicas.filter(|_| has_default_count(&request.new)) {
                Field::Replicas.set(&mut reading.wanted, count);
            }
        }
        Self { stored: reading.wanted.clone(), ..reading }
    }

    /// A create adopts the pods that an orphan delete has left, and ends those beyond its count.
    pub fn refuse_to_adopt_leavers(
        &self,
        owed: Option<&Record>,
        server: &Server,
        observed: &Observed,
    ) -> Result<(), String> {
        let mut earlier = self.wanted.clone();
        let policy = owed.map_or(Retention::RETAIN, |record| Retention::of(&record.before));
        Field::Retention.set(&mut earlier, policy);
        self.spare_leavers(&earlier, server, Some(observed))
    }

    fn spare_leavers(
        &self,
        old: &Value,
        server: &Server,
        observed: Option<&Observed>,
    ) -> Result<(), String> {
        let harm = |observed| {
            held::harm_to_leavers(as_stored(old, &self.wanted, server).each_ref(), observed)
        };
        observed.and_then(harm).map_or(Ok(()), Err)
    }

    /// For a StatefulSet that is not managed after this write.
    pub fn farewell(request: &Request, server: &Server, observed: Option<&Observed>) -> Ruling {
        let (old, mut reading) = (&request.old, Self::plain(request));
        let server = &server.as_shown_by(old);
        match reading.supersede(old, server).and(reading.spare_leavers(old, server, observed)) {
            Err(why) => Ruling::Denied(why),
            Ok(()) if annotation(old, PENDING).is_null() => Ruling::untouched(&request.new),
            Ok(()) => Ruling::Admitted { object: reading.stored, warnings: reading.warnings },
        }
    }

    /// The error is why it is denied. If it [`Self::needs_the_pods`], read it again with what is `observed`.
    pub fn of_update(
        request: &Request,
        server: &Server,
        observed: Option<&Observed>,
    ) -> Result<Self, String> {
        let Request { old, new, manager, .. } = request;
        refuse_the_doomed(request)?;
        let mut reading = Self::plain(request);
        clear_rolling_update(&mut reading.wanted);
        let server = &server.as_shown_by(old);
        let fields = held_fields(old, &reading.wanted, server, observed);
        let is_carried_on = fields.is_empty() && !annotation(new, PENDING).is_null();
        let earlier = Pending::of(old);
        if let Ok(Some(earlier)) = &earlier {
            let lasting = earlier.acknowledged.iter().filter(|id| has_acknowledgement(new, id));
            reading.acknowledged.extend(lasting.cloned());
        }
        let pending = match earlier {
            Ok(Some(earlier)) if is_carried_on && earlier.manager != *manager => {
                refuse_held_field(request, &earlier)?;
                refuse_harm(&earlier, [old, &earlier.over(new)], server, None)?;
                reading.stored = reading.wanted.clone();
                Some(earlier)
            }
            // Another release has written it, and only that can tell whose it is.
            Err(_) if is_carried_on => {
                reading.stored = reading.wanted.clone();
                annotate(&mut reading.stored, PENDING, annotation(old, PENDING));
                None
            }
            _ => {
                reading.supersede(old, server)?;
                let pending = reading.hold(request, fields);
                if let Some(pending) = &pending {
                    refuse_harm(pending, [old, &reading.wanted], server, observed)?;
                }
                pending
            }
        };
        if let Some(mut pending) = pending {
            pending.acknowledged.clone_from(&reading.acknowledged);
            pending.attach(&mut reading.stored)?;
            refuse_overflow(&reading.stored)?;
        }
        reading.spare_leavers(old, server, observed)?;
        Ok(reading.against(old))
    }

    /// Takes the place of what is pending on `old`, if anything is.
    fn supersede(&mut self, old: &Value, server: &Server) -> Result<(), String> {
        let Ok(Some(Pending { fields, .. })) = &Pending::of(old) else { return Ok(()) };
        self.warnings = vec![format!("This calls off the pending change to {}.", named(fields))];
        let [old, wanted] = &as_stored(old, &self.wanted, server);
        Held { fields, old, wanted }.harm_of_overtaking().map_or(Ok(()), Err)
    }

    fn hold(&mut self, request: &Request, fields: Vec<Text>) -> Option<Pending> {
        self.stored = self.wanted.clone();
        if fields.is_empty() {
            return None;
        }
        let pending = Pending::holding(fields, &request.old, &self.wanted, &request.manager);
        self.stored = pending.held(&request.old, &self.wanted);
        self.scrutiny = Scrutiny::Live;
        let when = if managed::is_paused(&Meta::of(&self.wanted)) {
            ", once it is not paused"
        } else {
            ""
        };
        self.warnings = vec![format!(
            "The controller will carry out the change to {}{when}. To wait for it: stskit status {} -n {} --wait",
            named(&pending.fields),
            request.id.name,
            request.id.namespace
        )];
        Some(pending)
    }

    /// Settles what only a look at the result can.
    fn against(mut self, old: &Value) -> Self {
        let is_same_task = annotation(old, PENDING) == annotation(&self.stored, PENDING);
        if !is_same_task {
            annotate(&mut self.stored, STALLED, Value::Null);
        }
        if is_same_task && self.scrutiny == Scrutiny::Live {
            policy::keep_off(&mut self.stored, old);
        }
        self.scrutiny = match (self.stored["spec"] == old["spec"], self.scrutiny) {
            (true, _) if is_same_task => Scrutiny::None,
            (_, Scrutiny::Live) => Scrutiny::Live,
            (true, _) => Scrutiny::None,
            (false, _) => Scrutiny::Offline,
        };
        // A deployer in a loop must not change the object, or no pinned write would ever land.
        if is_same_task && self.stored != self.wanted && graft::has_same_owners(&self.stored, old) {
            let managers = object! { "managedFields" => &old["metadata"]["managedFields"] };
            self.stored.entry("metadata").merge_flat(&managers);
        }
        self
    }

    pub fn needs_the_pods(&self, old: &Value) -> bool {
        self.scrutiny == Scrutiny::Live || self.arms(old)
    }

    /// Whether it could cost a PVC if pods are being scaled away.
    pub fn is_unsafe_unseen(&self, old: &Value) -> bool {
        self.arms(old)
            || (self.scrutiny == Scrutiny::Live && Retention::of(old).deletes_when_scaled)
    }

    fn arms(&self, old: &Value) -> bool {
        Retention::of(&self.stored).exceeds(Retention::of(old))
    }

    /// Whether it changes more of `old` than its count and its metadata.
    pub fn is_weighty(&self, old: &Value) -> bool {
        let mut stored = self.stored.clone();
        Field::Replicas.set(&mut stored, Field::Replicas.of(old));
        stored["spec"] != old["spec"] || annotation(&stored, PENDING) != annotation(old, PENDING)
    }
}

fn held_fields(
    old: &Value,
    new: &Value,
    server: &Server,
    observed: Option<&Observed>,
) -> Vec<Text> {
    if old["spec"] == new["spec"] {
        return Vec::new();
    }
    let sets = [old, new].map(|object| StatefulSet::stored(object, server));
    held::fields(sets.each_ref(), server, observed)
}

fn as_stored(old: &Value, wanted: &Value, server: &Server) -> [StatefulSet; 2] {
    let armed = Pending::of(old).ok().flatten().map(|it| it.armed).unwrap_or_default();
    [&policy::rearmed(old, &armed), wanted].map(|object| StatefulSet::stored(object, server))
}

fn refuse_harm(
    pending: &Pending,
    [old, wanted]: [&Value; 2],
    server: &Server,
    observed: Option<&Observed>,
) -> Result<(), String> {
    let [old, wanted] = &as_stored(old, wanted, server);
    Held { fields: &pending.fields, old, wanted }.harm(observed).map_or(Ok(()), Err)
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
fn refuse_the_doomed(request: &Request) -> Result<(), String> {
    let (old, new) = (Meta::of(&request.old), Meta::of(&request.new));
    let is_ending = old.is_terminating && old.finalizers == [managed::FINALIZER];
    let bears_on_its_end = (&old.finalizers, &old.owners) != (&new.finalizers, &new.owners)
        || managed::is_paused(&old) != managed::is_paused(&new)
        || !managed::ends_in_order(&new);
    if !is_ending || bears_on_its_end {
        return Ok(());
    }
    Err("It has been deleted, and goes once its pods have ended in order. Apply again when it is gone.".into())
}

/// The change would be lost when the value that is held takes its place.
fn refuse_held_field(request: &Request, earlier: &Pending) -> Result<(), String> {
    if !earlier.is_overtaken_in(&request.new) || earlier.is_overtaken_in(&request.old) {
        return Ok(());
    }
    Err(format!(
        "It changes part of a change to {} by `{}` that is still pending. Wait for that with \
         `stskit status --wait`, or call it off by removing the annotation {PENDING}.",
        named(&earlier.fields),
        earlier.manager
    ))
}

/// The server would call it Invalid, and on that a deployer that forces deletes the StatefulSet.
fn refuse_overflow(object: &Value) -> Result<(), String> {
    let annotations = object["metadata"]["annotations"].entries().iter();
    if annotations.map(|(key, text)| key.len() + text.text().len()).sum::<usize>()
        <= ANNOTATION_BYTES
    {
        return Ok(());
    }
    Err("There is no room in metadata.annotations to record it. Apply it server-side, which needs \
         less, or carry it out with `stskit migrate`."
        .into())
}
