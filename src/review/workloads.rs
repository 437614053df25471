//! Whether the pods of a Deployment, or of a workload like it, still find and can use their data.

use super::others::{Others, Role, differs};
use super::pairing::Pair;
use super::side::Entry;
use super::subject::Subject;
use crate::data::{Text, Value, listing};
use crate::images::{self, Instance};
use crate::k8s::mounts::{Backing, View};
use crate::k8s::{Field, Server, StatefulSet};
use crate::plan::{Concern, Plan, Risk, Settings, Verdict, abandoned, data_risks};

pub(super) fn plans(others: &Others<'_>, settings: &Settings) -> Vec<Plan> {
    others.all(Role::Workload).iter().filter_map(|pair| plan(pair, others, settings)).collect()
}

/// The PVCs of one that is removed are judged on their own.
fn plan(pair: &Pair<'_>, others: &Others<'_>, settings: &Settings) -> Option<Plan> {
    let mut sides = [pair.0, pair.1].into_iter().flatten();
    let has_pvc = sides.any(|it| it.resource.node.source().contains("claimName"));
    if !has_pvc || !(is_renewed(&pair.1?) || differs(pair)) {
        return None;
    }
    let mut subject = Subject::of(*pair)?;
    let [before, after] = [&subject.old, &subject.new].map(|it| stored(it, &settings.server));
    if pair.0.is_some() && before.template() != after.template() {
        subject.plan.verdict = Verdict::Rollout;
        subject.plan.risks = data_risks(&before, &after);
    }
    subject.plan.risks.extend(of_pods(pair, [&before, &after], others, &settings.server));
    subject.conclude(settings)
}

/// Whether its deployer makes up a Secret anew, which may harm it even if it is unchanged.
pub(super) fn is_renewed(entry: &Entry<'_>) -> bool {
    entry.root().is_some_and(|root| !root.renewed.is_empty())
}

/// As a StatefulSet with the same pods.
pub(super) fn stored(workload: &Value, server: &Server) -> StatefulSet {
    let mut workload = workload.clone();
    if workload["kind"] == "Pod" {
        let pod = Value::nested("template.spec", &workload["spec"]);
        workload.set("spec", pod);
    }
    StatefulSet::stored(&workload, server)
}

/// What only the rest of the two sides shows of the pods of a workload, which may be a StatefulSet.
pub(super) fn of_pods(
    pair: &Pair<'_>,
    [old, new]: [&StatefulSet; 2],
    others: &Others<'_>,
    server: &Server,
) -> Vec<Concern> {
    let Some(entry) = pair.1 else { return Vec::new() };
    if pair.0.is_some() {
        let has_data = Instance::all(old).iter().any(|it| !it.disks().is_empty());
        return match has_data {
            true => Vec::from_iter(renewed_password(new, &entry)),
            false => newly_astray(old, new),
        };
    }
    let mut all = newly_astray(old, new);
    if let Some(earlier) = predecessor(&entry, new, others, server) {
        let mut risks = data_risks(&earlier, new);
        risks.retain(|concern| concern.risk != Risk::DataDetached);
        all.extend(abandoned(&earlier, new).into_iter().chain(risks));
    }
    all
}

fn newly_astray(old: &StatefulSet, new: &StatefulSet) -> Vec<Concern> {
    let known: Vec<String> = images::strays(old).into_iter().map(|(_, reason)| reason).collect();
    let strays = images::strays(new).into_iter().filter(|(_, reason)| !known.contains(reason));
    let concern = |(_, reason)| {
        Risk::DataNotOnClaim.because(format!("{reason}. Mount a PVC at that folder."))
    };
    strays.map(concern).collect()
}

fn pvcs(workload: &StatefulSet) -> Vec<Text> {
    let mounts = View::all(workload).into_iter().flat_map(|view| view.mounts);
    let written =
        mounts.filter(|mount| !mount.is_read_only).filter_map(|mount| match mount.backing {
            Backing::Pvc(name) => Some(name),
            _ => None,
        });
    written.collect()
}

/// The removed workload that the new one seems to take the place of: it has the same name or
/// selector, or runs the same program.
fn predecessor(
    entry: &Entry<'_>,
    new: &StatefulSet,
    others: &Others<'_>,
    server: &Server,
) -> Option<StatefulSet> {
    let program = |it: &StatefulSet| {
        let first = it.pod()["containers"].items().first()?;
        Some(images::split(first["image"].text()).0.to_owned())
    };
    let removed = others.removed(Role::Workload).filter(|old| old.site() == entry.site());
    let candidates = removed.filter_map(|old| {
        let set = Some(stored(&old.as_applied(), server)).filter(|it| !pvcs(it).is_empty())?;
        let selector = Field::Selector.of(&set);
        let (is_beside, is_namesake) = (old.is_beside(entry), set.name() == new.name());
        let signs = [
            is_beside
                && (is_namesake || (!selector.is_null() && selector == Field::Selector.of(new))),
            is_beside
                && program(&set) == program(new)
                && pvcs(&set).iter().any(|it| pvcs(new).contains(it)),
            is_beside && program(&set) == program(new),
        ];
        Some((signs.iter().position(|holds| *holds)?, set))
    });
    candidates.min_by_key(|(rank, _)| *rank).map(|(_, set)| set)
}

/// For a database that keeps its first password, while its deployer makes up another each time.
fn renewed_password(workload: &StatefulSet, entry: &Entry<'_>) -> Option<Concern> {
    let root = entry.root()?;
    Instance::all(workload).iter().filter(|it| !it.disks().is_empty()).find_map(|instance| {
        let renewed = root.renewed.iter().filter(|(secret, key)| reads(workload, instance, secret, key));
        let keys = listing(renewed.map(|(secret, key)| format!("`{key}` of the Secret `{secret}`")));
        (!keys.is_empty()).then(|| {
            Risk::PasswordChanges.because(format!(
                "The chart makes up a new {keys} whenever {} is applied. {} keeps the password that its data was \
                 made with, so logins will fail. Give the chart a Secret that exists.",
                root.name,
                instance.server.database.name(),
            ))
        })
    })
}

/// Whether `instance` takes a password that it sets only once from this key of this Secret.
fn reads(workload: &StatefulSet, instance: &Instance<'_>, secret: &str, key: &str) -> bool {
    let Instance { server, view, .. } = instance;
    let holds_it = |volume: &&Value| {
        let mut parts = volume["projected"]["sources"].items().iter();
        volume["secret"]["secretName"] == secret || parts.any(|it| it["secret"]["name"] == secret)
    };
    let is_its_file = |path: &str| {
        let mut volumes = workload.pod()["volumes"].items().iter().filter(holds_it);
        view.at(path.as_ref()).is_some_and(|mount| {
            mount.sub_path.as_os_str() == key
                && volumes.any(|it| it["name"] == mount.volume.as_str())
        })
    };
    let mut entries = server.container["env"].items().iter();
    let mut sources = server.container["envFrom"].items().iter();
    (server.sets_password_once(key) && sources.any(|it| it["secretRef"]["name"] == secret))
        || entries.any(|entry| {
            let reference = &entry["valueFrom"]["secretKeyRef"];
            server.sets_password_once(entry["name"].text())
                && ((reference["name"] == secret && reference["key"] == key)
                    || is_its_file(entry["value"].text()))
        })
}
