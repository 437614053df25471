//! The StatefulSet that a change starts from. While a run is unfinished, that is not what is live.

use crate::k8s::ownership::{Custody, with_managers_of};
use crate::k8s::{Field, LiveSet, Server};
use crate::reconcile::{Observed, Record, Start, lost_count, lost_policy};

/// `None` where there is none, and none is owed.
pub fn before(
    observed: &Observed,
    earlier: Option<&Record>,
    server: &Server,
) -> Option<(LiveSet, Start)> {
    let as_recorded = |record: &Record, count: Option<i64>| {
        let mut object = record.before.clone();
        count.into_iter().for_each(|count| Field::Replicas.set(&mut object, count));
        LiveSet::of(object, server)
    };
    let Some(live) = observed.live.as_ref().filter(|live| !live.meta.is_terminating) else {
        let record = earlier.filter(|record| record.awaits_successor())?;
        return Some((as_recorded(record, record.replicas), Start::Gap));
    };
    let start = Start::Live { uid: live.meta.uid.clone(), set: live.set.clone() };
    let Some(record) = earlier else { return Some((live.clone(), start)) };
    if matches!(live.custody, Custody::Created { .. }) {
        return Some((as_recorded(record, live.set.replicas()), start));
    }

    let mut object = live.object.clone();
    if let Some(count) = lost_count(observed, live, None) {
        Field::Replicas.set(&mut object, count);
    }
    if let Some(policy) = lost_policy(observed, live) {
        Field::Retention.set(&mut object, policy);
        object = with_managers_of(&object, &record.before);
    }
    Some((LiveSet::of(object, server), start))
}
