//! A plan's course as commands. They are `kubectl` commands where nothing can go wrong that a
//! check beforehand does not show. In any other case the one step is stskit itself.

use std::cell::OnceCell;
use std::collections::BTreeMap;

use super::side::{Entry, Referents};
use crate::data::{Value, counted};
use crate::k8s::references::references;
use crate::k8s::{ApplyMode, Field, Id, Retention, StatefulSet, deployers, has_placeholders};
use crate::plan::Risk;
use crate::plan::{Command, Instruction};
use crate::plan::{Plan, Work};
use crate::reconcile::{Basis, Migration, Observed, PvcEdit, SetPatch, Wanted, Write};

/// Where the commands find the new manifest, and the cluster.
pub struct Target<'a, 'r> {
    pub entry: Option<Entry<'a>>,
    /// As written, or as built.
    pub manifest: &'a Value,
    pub referents: &'a dyn Fn() -> &'r Referents<'r>,
    pub context: Option<&'a str>,
}

pub fn steps(plan: &Plan, observed: &Observed, target: &Target<'_, '_>) -> Vec<Instruction> {
    let Some(work) = &plan.work else { return Vec::new() };
    let writer = Writer { id: &plan.id, plan, work, observed, target, printer: OnceCell::new() };
    match &work.wanted {
        Wanted::Migrated(migration) => match writer.danger(migration) {
            None => writer.migration(migration),
            Some(danger) => vec![writer.migrate(danger, Some(migration))],
        },
        Wanted::Deleted(deletion) => writer.deletion(&deletion.before.set),
        Wanted::Grown(_) => vec![writer.migrate("only PVCs must grow", None)],
        Wanted::Rolled(_) | Wanted::Protected | Wanted::Kept(_) | Wanted::Finalized(_) => {
            Vec::new()
        }
        Wanted::Released(_) => vec![writer.migrate(UNFINISHED, None)],
    }
}

const UNFINISHED: &str = "an earlier run is unfinished";
const UNKNOWN_COUNT: &str = "only the cluster knows the replica count";
const POLICY: &str = "by hand, its retention policy could destroy PVCs";

struct Writer<'a, 'r> {
    id: &'a Id,
    plan: &'a Plan,
    work: &'a Work,
    observed: &'a Observed,
    target: &'a Target<'a, 'r>,
    /// The command that prints the manifest, which two steps may need.
    printer: OnceCell<Command>,
}

fn step(description: impl Into<String>, command: Command) -> Instruction {
    Instruction { description: description.into(), command }
}

impl Writer<'_, '_> {
    /// Why the migration cannot be made safely by hand.
    fn danger(&self, migration: &Migration) -> Option<&'static str> {
        let (old, new, written) = (&migration.before.set, &migration.set, self.target.manifest);
        let either = |test: &dyn Fn(&StatefulSet) -> bool| test(old) || test(new);
        let is_from_helm = || {
            either(&|set| deployers::is_deployed_by_helm(set))
                || self.target.entry.is_some_and(|it| it.is_from_helm)
        };
        let adds_references = || {
            new.template() != old.template() && references(new).keys().ne(references(old).keys())
        };
        let loses_fields = || {
            let as_written =
                StatefulSet::stored_after(&migration.before, written, &migration.server);
            migration.manifest != *written
                || as_written.spec() != new.spec()
                || !Field::Replicas.is_stated(written)
        };
        let deletes = self.work.course.deletes();
        let dangers: [(&dyn Fn() -> bool, &str); 11] = [
            (&|| self.work.resumes, UNFINISHED),
            (&|| either(&|set| set.retention() != Retention::RETAIN), POLICY),
            (&|| deletes && self.observed.basis == Basis::UnknownCount, UNKNOWN_COUNT),
            (
                &|| either(&|set| set.partition() > 0),
                "by hand, the pods below the partition could be rolled",
            ),
            (&is_from_helm, "an apply by hand would take it away from Helm"),
            (
                &|| self.is_rendered_by_deployer(),
                "an apply by hand would compete with its deployer",
            ),
            (&|| has_placeholders(written), "its placeholders are not filled in"),
            (&|| !self.plan.waves.is_empty(), "pods restart, and each may go only when it is safe"),
            (
                &|| !migration.may_restart || adds_references(),
                "its pods' config may not be there yet",
            ),
            (
                &|| old.selector() != new.selector(),
                "the running pods must be matched to the new selector",
            ),
            (
                &|| deletes && (loses_fields() || deployers::is_deployed_by_kapp(old)),
                "the live object has fields that the manifest lacks",
            ),
        ];
        dangers.into_iter().find(|(holds, _)| holds()).map(|(_, danger)| danger)
    }

    /// A deployer may render it with values that stskit cannot see.
    fn is_rendered_by_deployer(&self) -> bool {
        let root = self.target.entry.and_then(|entry| entry.root());
        root.is_some_and(|root| root.policy.deployer.is_some())
    }

    fn command<W: Into<String>>(
        &self,
        program: &str,
        words: impl IntoIterator<Item = W>,
    ) -> Command {
        let namespace = Some(&self.id.namespace).filter(|namespace| !namespace.is_empty());
        let place = namespace.map(|namespace| format!("--namespace={namespace}"));
        let context = self.target.context.map(|context| format!("--context={context}"));
        let words = words.into_iter().map(Into::into);
        Command::of([program.into()].into_iter().chain(words).chain(place).chain(context))
    }

    fn kubectl<'w>(&self, words: impl IntoIterator<Item = &'w str>) -> Command {
        self.command("kubectl", words)
    }

    fn set(&self) -> String {
        format!("statefulset/{}", self.id.name)
    }

    /// The manifest's own file. kubectl splits the value of `--filename` as it would a line of CSV.
    fn file(&self) -> Option<&str> {
        let file = self.target.entry?.own_file?;
        (!file.contains(|c: char| matches!(c, ',' | '"') || c.is_control())).then_some(file)
    }

    /// `command`, which takes a path, with the manifest from its file or else on stdin.
    fn with_manifest(&self, command: impl Fn(&str) -> Command) -> Command {
        match self.file() {
            Some(file) if file.starts_with('-') => command(&format!("./{file}")),
            Some(file) => command(file),
            None => {
                let print = || Command::of(["printf", "%s", &self.target.manifest.to_string()]);
                let printer = self.printer.get_or_init(|| Command::Script(print().line().into()));
                printer.piped_into(&command("-"))
            }
        }
    }

    fn migrate(&self, danger: &str, migration: Option<&Migration>) -> Instruction {
        let accepted = self.plan.risks.iter().filter(|concern| concern.acknowledged.is_some());
        // The cluster may have more PVCs to lose than this plan has named, so that one must ask.
        let destroys = accepted.clone().any(|concern| concern.risk == Risk::ScaleDownDeletesClaims);
        let mut flags = if destroys { Vec::new() } else { vec!["--yes".to_owned()] };
        flags.extend(accepted.map(|concern| format!("--acknowledge={}", concern.risk.id())));
        flags.dedup();
        let command = |path: &str| {
            self.command("stskit", ["migrate".into(), path.into()].into_iter().chain(flags.clone()))
        };

        // It must see the ConfigMaps and Secrets too, and those are never printed.
        let config_is_elsewhere = migration.is_some_and(|migration| {
            let own = self
                .target
                .entry
                .filter(|_| self.file().is_some())
                .map(|entry| entry.resource.source);
            migration.may_restart
                && !self.plan.waves.is_empty()
                && (self.target.referents)().has_any_outside(&migration.set, own)
        });
        if has_placeholders(self.target.manifest)
            || config_is_elsewhere
            || self.is_rendered_by_deployer()
        {
            let description =
                format!("Pipe all the new manifests, as they are deployed, into stskit: {danger}");
            return step(description, command("-"));
        }
        step(format!("Let stskit make the change: {danger}"), self.with_manifest(command))
    }

    /// Fails unless the live object is as plain as `old` says.
    fn check_assumptions(&self, old: &StatefulSet, deletes: bool) -> Instruction {
        let count = old.replicas().unwrap_or_default().to_string();
        let mut fields = vec![
            (".spec.persistentVolumeClaimRetentionPolicy.*", "(Retain Retain)?"),
            (".spec.updateStrategy.rollingUpdate.partition", "0?"),
            (r".metadata.annotations.meta\.helm\.sh/release-name", ""),
        ];
        let mut assumed =
            "retains its PVCs, holds no canary and is not deployed by Helm".to_owned();
        if deletes {
            // Until the controller has seen the spec, it may still act on an earlier policy.
            fields.splice(
                ..0,
                [(".metadata.generation", "([0-9]+)"), (".status.observedGeneration", r"\1")],
            );
            fields.extend([
                (".metadata.finalizers", ""),
                (r".spec.template.metadata.annotations.kubectl\.kubernetes\.io/restartedAt", ""),
            ]);
            assumed = format!("is settled, has no finalizer or restart mark, {assumed}");
        }
        if self.observed.basis != Basis::UnknownCount {
            fields.push((".spec.replicas", &count));
            let pods = counted(old.replicas().unwrap_or_default() as usize, "replica");
            assumed = format!("has {pods}, {assumed}");
        }
        let paths: Vec<String> = fields.iter().map(|(path, _)| format!("{{{path}}}")).collect();
        let patterns: Vec<&str> = fields.iter().map(|(_, pattern)| *pattern).collect();
        let get =
            self.kubectl(["get", &self.set(), &format!("--output=jsonpath={}", paths.join("/"))]);
        step(
            format!("Check that it {assumed}. If this fails, use stskit instead"),
            get.piped_into(&Command::of(["grep", "-Ex", &patterns.join("/")])),
        )
    }

    /// The server looks at the name last, so "already exists" means that all else is fine.
    fn check_manifest(&self) -> Instruction {
        const JUDGE: &str =
            r#"{ print } /statefulsets.apps "[^"]*" already exists/ { ok = 1 } END { exit !ok }"#;
        let create = |file: &str| {
            self.kubectl(["create", &format!("--filename={file}"), "--dry-run=server"]).unchecked()
        };
        step(
            "Check that the server takes the new manifest. It must say that the StatefulSet already exists",
            self.with_manifest(create).piped_into(&Command::of(["awk", JUDGE])),
        )
    }

    fn migration(&self, migration: &Migration) -> Vec<Instruction> {
        let (old, deletes) = (&migration.before.set, self.work.course.deletes());
        let mut resizes = BTreeMap::<(String, String), Vec<String>>::new();
        for edit in self.work.course.pvc_edits().filter(|edit| edit.resizes()) {
            let patch = PvcEdit { ownership: None, ..edit.clone() }.body().to_string();
            let purpose = match edit.size {
                Some(size) => format!("Grow the PVCs to {size}"),
                None => "Change the attributes class of the PVCs".into(),
            };
            resizes.entry((purpose, patch)).or_default().push(format!("pvc/{}", edit.name));
        }
        let on_pvcs = |verb: &str, pvcs: &[String], flags: &[&str]| {
            self.kubectl(
                [verb]
                    .into_iter()
                    .chain(pvcs.iter().map(String::as_str))
                    .chain(flags.iter().copied()),
            )
        };

        let mut steps = vec![self.check_assumptions(old, deletes)];
        steps.extend(deletes.then(|| self.check_manifest()));
        for ((_, patch), pvcs) in &resizes {
            let flags = ["--type=merge", "--patch", patch, "--dry-run=server"];
            steps.push(step(
                "Check that the PVCs are bound and their class allows it",
                on_pvcs("patch", pvcs, &flags),
            ));
        }
        for ((purpose, patch), pvcs) in &resizes {
            steps.push(step(purpose, on_pvcs("patch", pvcs, &["--type=merge", "--patch", patch])));
        }
        if deletes {
            let orphan = self.kubectl(["delete", &self.set(), "--cascade=orphan"]);
            steps.push(step("Delete the StatefulSet, and keep its pods and PVCs", orphan));
        } else if Field::RollingUpdate.is_stated(old)
            && !Field::RollingUpdate.is_stated(&migration.set)
        {
            let patch = Field::RollingUpdate.patch(Value::Null).to_string();
            let clear = self.kubectl(["patch", &self.set(), "--type=merge", "--patch", &patch]);
            steps.push(step("Remove `rollingUpdate` from the live object; no pod restarts", clear));
        }
        steps.push(self.apply(migration, deletes));
        for pvcs in resizes.values() {
            let description =
                "See the volumes follow (some drivers finish only when the pod restarts)";
            steps.push(step(description, on_pvcs("get", pvcs, &[])));
        }
        steps
    }

    fn apply(&self, migration: &Migration, creates: bool) -> Instruction {
        let forces =
            !creates && self.plan.risks.iter().any(|concern| concern.risk == Risk::FieldConflict);
        let command = self.with_manifest(|file| {
            let mut words = vec!["apply".to_owned(), format!("--filename={file}")];
            if migration.deployer.mode == ApplyMode::Server {
                let manager =
                    Some(&migration.deployer.manager).filter(|manager| !manager.is_empty());
                words.push("--server-side".into());
                words.extend(manager.map(|manager| format!("--field-manager={manager}")));
            }
            words.extend(forces.then(|| "--force-conflicts".into()));
            self.command("kubectl", words)
        });
        match (creates, forces) {
            (true, _) => step("Create it again from the new manifest", command),
            (_, true) => {
                step("Apply the new manifest, and take over the conflicting fields", command)
            }
            _ => step("Apply the new manifest", command),
        }
    }

    fn deletion(&self, old: &StatefulSet) -> Vec<Instruction> {
        let danger = match self.observed.basis {
            _ if old.retention() != Retention::RETAIN => Some(POLICY),
            Basis::UnknownCount => Some(UNKNOWN_COUNT),
            _ => None,
        };
        if let Some(danger) = danger {
            let words = ["delete", &self.id.name, "--cascade=ordered", "--keep-pvcs", "--yes"];
            return vec![step(
                format!("Let stskit stop the pods in order: {danger}"),
                self.command("stskit", words),
            )];
        }
        let mut steps = vec![self.check_assumptions(old, true)];
        for write in self.work.course.writes() {
            match write {
                Write::Patch(SetPatch::Scale(count)) => {
                    let scale =
                        self.kubectl(["scale", &self.set(), &format!("--replicas={count}")]);
                    steps.push(step(format!("Scale down to {count}"), scale));
                    // By hand too, because the controller stalls while other pods are unready.
                    let pod = old.pod_name(old.first_ordinal() + count);
                    let stop =
                        self.kubectl(["delete", &format!("pod/{pod}"), "--ignore-not-found"]);
                    steps.push(step(format!("Stop {pod}, and wait until it is gone"), stop));
                }
                // A PVC with no pod keeps the owner that an earlier policy gave it.
                Write::Delete(_) => {
                    let orphan = self.kubectl(["delete", &self.set(), "--cascade=orphan"]);
                    steps.push(step("Delete the StatefulSet, and keep its PVCs", orphan));
                }
                _ => {}
            }
        }
        steps
    }
}
