//! An override of a `RabbitmqCluster`, which goes into that resource's own override.

use super::{Override, guard, in_stateful_set};
use crate::data::{Fault, FieldPath, Value};
use crate::k8s::Field;
use crate::rabbitmq;
use crate::strategy::Workload;

pub(super) fn apply(
    entry: &Override,
    cluster: &Value,
    warnings: &mut Vec<Fault>,
) -> Result<Value, Fault> {
    let mut block = rabbitmq::block(cluster).clone();
    // The operator takes the claims as a whole, so its own must be listed once another is.
    if Field::Claims.of(&entry.stateful_set).has_children()
        && !Field::Claims.of(&block).has_children()
        && !rabbitmq::is_ephemeral(cluster)
    {
        Field::Claims.set(&mut block, vec![rabbitmq::default_claim(cluster)]);
    }
    block = entry.patch(&block, warnings)?;
    if Workload::StatefulSet.is_non_rolling(&block) {
        Field::RollingUpdate.set(&mut block, Value::Null);
    }
    let containers = FieldPath::of("spec.template.spec.containers");
    if block.at(&containers.parent()).as_map().is_some() && block.at(&containers).is_null() {
        block.put(&containers, Vec::new().into());
    }

    let mut result = cluster.clone();
    if block.has_children() || !rabbitmq::block(cluster).is_null() {
        result.put(&rabbitmq::block_path(), block);
    }
    let [before, after] = [cluster, &result].map(rabbitmq::stateful_set);
    guard::result(&before, &after, &entry.stateful_set)?;
    let new = |find: fn(&Value) -> Vec<Fault>| {
        let known = find(cluster);
        find(&result).into_iter().filter(move |fault| !known.contains(fault)).map(in_stateful_set)
    };
    if let Some(fault) = new(rabbitmq::faults).next() {
        return Err(fault);
    }
    warnings.extend(new(rabbitmq::warnings));
    Ok(result)
}
