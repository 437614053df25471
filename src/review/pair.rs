//! The offline plan for one StatefulSet, from its old and its new manifest.

use std::collections::BTreeSet;

use super::commands::{Target, steps};
use super::others::Others;
use super::pairing::Pair;
use super::root::Mode;
use super::side::{Entry, Referents};
use super::{deployed, operator, pvcs};
use crate::data::{Value, listing};
use crate::finding::Failure;
use crate::k8s::mounts::uses_pvc;
use crate::k8s::{ApplyMode, Field, Id, Meta, StatefulSet, managed, placeholder};
use crate::plan::Acknowledgements;
use crate::plan::Plan;
use crate::plan::Risk;
use crate::plan::Surroundings;
use crate::plan::Verdict;
use crate::plan::leave_to_controller;
use crate::plan::plan_change;
use crate::plan::plan_creation;
use crate::plan::plan_removal;
use crate::plan::{Input, Settings};
use crate::reconcile::{Basis, Model, Observed};

pub(super) struct Context<'a, 'r> {
    pub renamed_from: Option<&'a Id>,
    pub others: &'a Others<'a>,
    pub referents: &'a dyn Fn() -> &'r Referents<'r>,
    pub settings: &'a Settings,
}

pub(super) fn plan_pair(pair: &Pair<'_>, context: &Context<'_, '_>) -> Result<Plan, Failure> {
    let entry = pair.1.or(pair.0);
    let in_mode = |mode| {
        plan(pair, context, &Settings { apply_mode: Some(mode), ..context.settings.clone() })
    };
    let mode = entry.and_then(|it| Some(it.root()?.mode_of(&it.resource.node.lenient_value())));
    match mode.unwrap_or(Mode::AsConfigured) {
        // The operator writes the whole object, which no leftover default can get in the way of.
        _ if entry.is_some_and(|entry| entry.is_operated()) => in_mode(ApplyMode::Client),
        Mode::Fixed(mode) => in_mode(mode),
        Mode::ByHelmVersion if context.settings.apply_mode.is_none() => {
            Ok(worse(in_mode(ApplyMode::Client)?, in_mode(ApplyMode::Server)?))
        }
        _ => plan(pair, context, context.settings),
    }
}

fn worse(client: Plan, server: Plan) -> Plan {
    let (mut plan, other, mode) = match client.gravity().cmp(&server.gravity()) {
        std::cmp::Ordering::Equal => return client,
        std::cmp::Ordering::Greater => (client, server, "client-side, as Helm 3 does"),
        std::cmp::Ordering::Less => (server, client, "server-side, as Helm 4 does"),
    };
    for concern in other.risks {
        if plan.risks.iter().all(|own| own.risk != concern.risk) {
            plan.risks.push(concern);
        }
    }
    plan.notes.push(
        format!("This is the worse case, of applying {mode}. `--apply-mode` says which is yours.")
            .into(),
    );
    plan
}

fn plan(pair: &Pair<'_>, context: &Context<'_, '_>, settings: &Settings) -> Result<Plan, Failure> {
    let (before, after) = *pair;
    let manifest = |entry: Option<Entry<'_>>| entry.map_or(Ok(Value::Null), |it| it.manifest());
    let (mut old, written) = (manifest(before)?, manifest(after)?);
    // Shared, it compares at no cost from here on.
    if Field::Template.of(&old) == Field::Template.of(&written) {
        Field::Template.set(&mut old, Field::Template.of(&written));
    }
    let (mut new, mut assumed) = (written.clone(), BTreeSet::new());
    if Field::Claims.of(&old) != Field::Claims.of(&new) && before.is_some() && after.is_some() {
        [&mut old, &mut new].into_iter().for_each(|set| assume_defaults(set, &mut assumed));
    }
    // An operator applies nothing but a delete and a create.
    let is_managed = after.filter(|entry| !entry.is_operated()).is_some_and(|entry| {
        managed::is_managed(&Meta::of(&written).labels, context.others.is_namespace_managed(&entry))
    });
    let input = Input { is_managed, ..Input::new(&new, settings) };
    let (mut plan, observed) = judge(&old, &input, context.renamed_from);

    let entry = after.or(before);
    let resources = || -> Result<_, Failure> {
        let value =
            |entry: Option<Entry<'_>>| entry.map_or(Ok(Value::Null), |it| it.resource.value());
        Ok((value(before)?, value(after)?))
    };
    if let Some(holder) = entry.and_then(|entry| entry.resource.holder()) {
        let (old, new) = resources()?;
        operator::revise(&mut plan, holder, &old, &new, settings);
    }
    let judged = (plan.verdict, plan.risks.len());
    if !assumed.is_empty() {
        plan.risks.push(Risk::ValueAssumed.because(format!(
            "Its claims are judged with the defaults {}. If the deployer has other values, use --build.",
            listing(assumed)
        )));
    }
    let [old_root, new_root] =
        [before, after].map(|entry| entry.and_then(|it| it.root()).map(|root| &**root));
    deployed::revise(&mut plan, &old, old_root, new_root);
    add_neighbours(&mut plan, pair, [&old, &new], context.others, settings)?;
    if (plan.verdict, plan.risks.len()) != judged {
        let (old, new) = resources()?;
        Acknowledgements::between(&old, &new, &settings.acknowledged).apply(&mut plan);
    }

    if is_managed {
        leave_to_controller(&mut plan, settings);
    } else if settings.passes_managed
        && matches!(plan.verdict, Verdict::Prepare | Verdict::Recreate)
    {
        let label = managed::LABEL;
        plan.notes.push(
            format!(
                "In these files, neither it nor its Namespace has the label `{label}: \"true\"`."
            )
            .into(),
        );
    }
    plan.origin = entry.map(|entry| entry.origin()).unwrap_or_default();
    let target = Target { entry, manifest: &written, referents: context.referents, context: None };
    plan.steps = steps(&plan, &observed, &target);
    // The steps are all that an offline plan needs of it, and there may be thousands.
    plan.work = None;
    Ok(plan)
}

/// Either manifest may be null.
fn judge(old: &Value, input: &Input<'_>, renamed_from: Option<&Id>) -> (Plan, Observed) {
    let (new, settings, nothing) = (input.manifest, input.settings, Surroundings::default());
    let mut observed = match old.is_null() || old == new {
        true => Observed::nothing(Id::of(new), Basis::Manifest),
        false => Model::running(old, &settings.server),
    };
    if !new.is_null() {
        observed.id = Id::of(new);
    }
    let plan = match &observed.live {
        _ if old == new => Plan::new(Id::of(new), Verdict::Unchanged),
        None => plan_creation(&observed, input, &nothing, renamed_from.cloned()),
        Some(live) if new.is_null() => plan_removal(&observed, live, settings),
        Some(_) => plan_change(&observed, input, &nothing),
    };
    (plan, observed)
}

/// Fills in the placeholders of its claims that have a default, and notes those.
fn assume_defaults(set: &mut Value, assumed: &mut BTreeSet<String>) {
    fn filled(value: &Value, assumed: &mut BTreeSet<String>) -> Value {
        match value {
            Value::String(text) if text.contains("${") => {
                placeholder::substitute(text, &mut |variable| {
                    let default = variable.default()?;
                    assumed.insert(format!("`{}={default}`", variable.name));
                    Some(default.into())
                })
                .into()
            }
            Value::List(items) => items.iter().map(|item| filled(item, assumed)).collect(),
            Value::Map(entries) => {
                let entries =
                    entries.iter().map(|(key, value)| (key.clone(), filled(value, assumed)));
                entries.collect::<crate::data::Map>().into()
            }
            other => other.clone(),
        }
    }
    if placeholder::has_placeholders(Field::Claims.of(set)) {
        Field::Claims.set(set, filled(Field::Claims.of(set), assumed));
    }
}

/// What changes to its PVCs, or to a Deployment that it replaces, mean for it.
fn add_neighbours(
    plan: &mut Plan,
    pair: &Pair<'_>,
    [old, new]: [&Value; 2],
    others: &Others<'_>,
    settings: &Settings,
) -> Result<(), Failure> {
    match pair {
        (Some(before), _) => {
            if others.loses_namespace(before) {
                plan.risks.push(Risk::NamespaceRemoved.because(
                    "The manifest of its Namespace is removed, so a prune deletes that with every pod and PVC in it. \
                     Keep the manifest, or first tell the deployer to keep the Namespace.",
                ));
            }
            for (was, is) in others.pvcs(before).filter(|(was, _)| uses_pvc(old, &was.id().name)) {
                pvcs::revise(plan, was, is, &settings.server)?;
            }
        }
        (None, Some(after)) => {
            let stored = |manifest| StatefulSet::stored(manifest, &settings.server);
            if let Some(deployment) = &others.predecessor(after, new) {
                plan.risks.extend(crate::plan::abandoned(&stored(deployment), &stored(new)));
            }
        }
        (None, None) => {}
    }
    Ok(())
}
