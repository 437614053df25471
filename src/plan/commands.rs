//! Actions as `kubectl` commands.

use std::collections::BTreeMap;

use super::action::{Action, Growth, Ordinals};
use super::shell::{Command, N};
use crate::data::{FieldPath, Value, object};
use crate::k8s::{ApplyMode, Id};
use crate::merge;

const WAIT: &str = "--timeout=10m";

pub struct Step {
    pub description: String,
    pub command: Command,
}

/// What the commands act on.
pub struct Target<'a> {
    pub id: Id,
    pub first_ordinal: i64,
    pub manifest: &'a Value,
    /// A file that can be applied in place of the manifest.
    pub file: Option<&'a str>,
    pub apply_mode: ApplyMode,
    pub field_manager: Option<&'a str>,
    pub context: Option<&'a str>,
}

pub(super) fn steps(actions: &[Action], target: &Target<'_>) -> Vec<Step> {
    actions.iter().flat_map(|action| target.steps(action)).collect()
}

fn step(description: impl Into<String>, command: Command) -> Step {
    Step { description: description.into(), command }
}

impl Target<'_> {
    fn kubectl<W: AsRef<str>>(&self, words: impl IntoIterator<Item = W>) -> Command {
        let words = words.into_iter().map(|word| word.as_ref().to_owned());
        let namespace =
            (!self.id.namespace.is_empty()).then(|| format!("--namespace={}", self.id.namespace));
        let context = self.context.map(|context| format!("--context={context}"));
        Command::Direct(
            ["kubectl".into()].into_iter().chain(words).chain(namespace).chain(context).collect(),
        )
    }

    /// An orphan delete by hand can destroy the PVCs that the StatefulSet owns.
    pub(super) fn migrate(&self) -> Step {
        let Command::Direct(mut words) = self.kubectl(["migrate", "--yes"]) else { unreachable!() };
        words[0] = "stskit".into();
        words.extend(["--".into(), self.file.unwrap_or("-").into()]);
        let command = match self.file {
            Some(_) => Command::Direct(words),
            None => print(self.manifest.to_string()).piped_into(Command::Direct(words)),
        };
        step("Let stskit make the change, as by hand it could destroy PVCs", command)
    }

    fn set(&self) -> String {
        format!("statefulset/{}", self.id.name)
    }

    fn replica_count(&self) -> Command {
        self.kubectl(["get", &self.set(), "--output=jsonpath={.spec.replicas}"])
    }

    fn patch_set(&self, patch: Value) -> Command {
        self.kubectl(["patch", &self.set(), "--type=merge", "--patch", &patch.to_string()])
    }

    /// `kubectl VERB PREFIX-0 PREFIX-1 … FLAGS`, or a loop over as many as there are replicas.
    fn on_all(&self, verb: &str, prefix: &str, ordinals: &Ordinals, flags: &[&str]) -> Command {
        let command = |names: Vec<String>| {
            self.kubectl(
                [verb]
                    .into_iter()
                    .chain(names.iter().map(String::as_str))
                    .chain(flags.iter().copied()),
            )
        };
        let name = &self.id.name;
        match ordinals {
            Some(all) => {
                command(all.iter().map(|ordinal| format!("{prefix}{name}-{ordinal}")).collect())
            }
            None => self.each_pod(true, command(vec![format!("{prefix}{name}-{N}")])),
        }
    }

    fn each_pod(&self, ascending: bool, body: Command) -> Command {
        self.replica_count().for_each_ordinal(self.first_ordinal, ascending, body)
    }

    fn on_pvcs(&self, verb: &str, growth: &Growth, flags: &[&str]) -> Command {
        self.on_all(verb, &format!("pvc/{}-", growth.claim), &growth.ordinals, flags)
    }

    fn steps(&self, action: &Action) -> Vec<Step> {
        let name = &self.id.name;
        let one = |description: &str, command| vec![step(description, command)];
        match action {
            Action::CheckReplicas { replicas } => one(
                &format!("Check that it has {replicas} replicas, as these steps assume"),
                self.kubectl([
                    "wait",
                    &self.set(),
                    &format!("--for=jsonpath={{.spec.replicas}}={replicas}"),
                    "--timeout=0s",
                ]),
            ),
            Action::CheckReady { ordinals } if ordinals.as_ref().is_some_and(Vec::is_empty) => {
                vec![]
            }
            Action::CheckReady { ordinals } => one(
                "Check that every pod is ready",
                self.on_all("wait", "pod/", ordinals, &["--for=condition=Ready", "--timeout=0s"]),
            ),
            Action::CheckGrowth(growth) => one(
                &format!(
                    "Check that the PVCs of `{}` are bound and their class can expand",
                    growth.claim
                ),
                self.on_pvcs(
                    "patch",
                    growth,
                    &["--type=merge", "--patch", &growth.patch().to_string(), "--dry-run=server"],
                ),
            ),
            Action::Grow(growth) => one(
                &format!("Grow the PVCs of `{}` to {}", growth.claim, growth.size),
                self.on_pvcs(
                    "patch",
                    growth,
                    &["--type=merge", "--patch", &growth.patch().to_string()],
                ),
            ),
            Action::AwaitGrowth(growth) => one(
                &format!(
                    "See the capacity of `{}` reach {} (some drivers finish only when the pod restarts)",
                    growth.claim, growth.size
                ),
                self.on_pvcs("get", growth, &[]),
            ),
            Action::ClearRollingUpdate { switch_to } => one(
                "Remove `rollingUpdate` from the live object; no pod restarts",
                self.patch_set(Action::clearing(switch_to)),
            ),
            Action::Apply { force: false } => one("Apply the new manifest", self.apply(&[])),
            Action::Apply { force: true } => one(
                "Apply the new manifest, and take over the conflicting fields",
                self.apply(&["--force-conflicts"]),
            ),
            Action::Recreate { ordinals, labels, carried, reads_replicas } => {
                self.recreate(ordinals, labels, carried, *reads_replicas)
            }
            Action::Restart { ordinals: Some(all), .. } => {
                all.iter().flat_map(|n| self.restart(&format!("{name}-{n}"))).collect()
            }
            Action::Restart { ordinals: None, lowest_first } => one(
                &format!(
                    "Delete each pod, {} ordinal first, and wait until its successor is ready",
                    if *lowest_first { "lowest" } else { "highest" }
                ),
                self.each_pod(
                    *lowest_first,
                    Command::all(self.restart(&format!("{name}-{N}")).map(|step| step.command)),
                ),
            ),
            Action::AwaitRollout => {
                one("Wait for the rollout", self.kubectl(["rollout", "status", &self.set()]))
            }
            Action::RetainWhenScaled => {
                one("Keep the PVCs while it scales down", self.patch_set(Action::retaining()))
            }
            Action::Terminate { ordinals: Some(all) } => all
                .iter()
                .flat_map(|n| {
                    self.terminate(&format!("{name}-{n}"), &(n - self.first_ordinal).to_string())
                })
                .collect(),
            Action::Terminate { ordinals: None } => {
                let [scale, delete] =
                    self.terminate(&format!("{name}-{N}"), N).map(|step| step.command);
                let shifted = |by: i64| Command::Script(format!("n=$((n + {by}))"));
                let body = Command::all([
                    shifted(-self.first_ordinal),
                    scale,
                    shifted(self.first_ordinal),
                    delete,
                ]);
                one(
                    "Stop the pods one at a time, highest ordinal first",
                    self.each_pod(false, body),
                )
            }
            Action::Delete { orphan: true } => {
                one("Delete the StatefulSet and nothing that it owns", self.orphan())
            }
            Action::Delete { orphan: false } => {
                one("Delete the StatefulSet", self.kubectl(["delete", &self.set()]))
            }
        }
    }

    fn orphan(&self) -> Command {
        self.kubectl(["delete", &self.set(), "--cascade=orphan"])
    }

    fn restart(&self, pod: &str) -> [Step; 3] {
        let resource = format!("pod/{pod}");
        [
            step(format!("Delete {pod}"), self.kubectl(["delete", &resource])),
            step(
                format!("Wait until {pod} is back"),
                self.kubectl(["wait", &resource, "--for=create", WAIT]),
            ),
            step(
                format!("Wait until {pod} is ready"),
                self.kubectl(["wait", &resource, "--for=condition=Ready", WAIT]),
            ),
        ]
    }

    /// The pod is deleted by hand too, because the controller stalls while other pods are unready.
    fn terminate(&self, pod: &str, replicas: &str) -> [Step; 2] {
        [
            step(
                format!("Scale down to {replicas}"),
                self.kubectl(["scale", &self.set(), &format!("--replicas={replicas}")]),
            ),
            step(
                format!("Stop {pod}, and wait until it is gone"),
                self.kubectl(["delete", &format!("pod/{pod}"), "--ignore-not-found"]),
            ),
        ]
    }

    fn apply_from(&self, file: &str, manager: Option<&str>, flags: &[&str]) -> Command {
        let mut words = vec!["apply".to_owned(), format!("--filename={file}")];
        if self.apply_mode == ApplyMode::Server {
            words.push("--server-side".into());
            words.extend(manager.map(|manager| format!("--field-manager={manager}")));
        }
        self.kubectl(words.iter().map(String::as_str).chain(flags.iter().copied()))
    }

    fn apply(&self, flags: &[&str]) -> Command {
        // kubectl splits this flag's value as it would a line of CSV.
        match self
            .file
            .filter(|file| !file.contains(|c: char| matches!(c, ',' | '"') || c.is_control()))
        {
            Some(file) => self.apply_from(file, self.field_manager, flags),
            None => print(self.manifest.to_string()).piped_into(self.apply_from(
                "-",
                self.field_manager,
                flags,
            )),
        }
    }

    fn recreate(
        &self,
        ordinals: &Ordinals,
        labels: &BTreeMap<String, Option<String>>,
        carried: &Value,
        reads_replicas: bool,
    ) -> Vec<Step> {
        let mut steps = Vec::new();
        let labels: Vec<String> = labels
            .iter()
            .map(|(key, value)| match value {
                Some(value) => format!("{key}={value}"),
                None => format!("{key}-"),
            })
            .collect();
        let flags: Vec<&str> = labels.iter().map(String::as_str).chain(["--overwrite"]).collect();
        let relabel = (!labels.is_empty() && ordinals.as_ref().is_none_or(|all| !all.is_empty()))
            .then(|| match ordinals {
                Some(_) => self.on_all("label", "pod/", ordinals, &flags),
                None => {
                    let pod = format!("pod/{}-{N}", self.id.name);
                    let label =
                        self.kubectl(["label", &pod].into_iter().chain(flags.iter().copied()));
                    print(N.into()).for_each_ordinal(self.first_ordinal, true, label)
                }
            });
        steps.push(step("Delete the StatefulSet, and keep its pods and PVCs", self.orphan()));
        steps.extend(
            relabel.map(|command| {
                step("Label the pods, so that the new selector adopts them", command)
            }),
        );
        if carried.is_null() && !reads_replicas {
            steps.push(step("Create it again from the new manifest", self.apply(&[])));
        } else {
            steps.extend(self.create_carrying(carried, reads_replicas));
        }
        if reads_replicas || (ordinals.is_none() && !labels.is_empty()) {
            // The count is gone with the StatefulSet, so these must share one shell.
            let read = [self.replica_count().into_n(), print(format!("replicas: {N}; "))];
            let all =
                Command::all(read.into_iter().chain(steps.into_iter().map(|step| step.command)));
            return vec![step(
                "Read the live replica count, delete the StatefulSet without its pods, and create it again",
                all,
            )];
        }
        steps
    }

    /// Creates the object with fields that its manifest lacks, such that the next apply keeps them.
    fn create_carrying(&self, carried: &Value, reads_replicas: bool) -> Vec<Step> {
        let with_carried = |base: &Value| {
            let mut whole =
                merge::merge(base, carried, &mut Vec::new()).unwrap_or_else(|_| base.clone());
            if !reads_replicas {
                return print(whole.to_string());
            }
            // Last in the spec and the spec last, so that the count follows all the user's text.
            whole.remove_at(&FieldPath::of("spec.replicas"));
            let mut spec = whole.remove("spec").unwrap_or_default();
            spec.set("replicas", 0);
            whole.set("spec", spec);
            print(format!("{}{N}}}}}", whole.to_string().trim_end_matches("0}}")))
        };
        let create = match self.apply_mode {
            ApplyMode::Client => self.kubectl(["create", "--filename=-"]),
            ApplyMode::Server => self.apply_from("-", self.field_manager, &[]),
        };
        let mut steps = vec![step(
            "Create it again, with the live values that the manifest leaves out",
            with_carried(self.manifest).piped_into(create),
        )];
        if self.apply_mode == ApplyMode::Server {
            let bare = object! { "apiVersion" => "apps/v1", "kind" => "StatefulSet", "metadata" => object! { "name" => self.id.name.clone() } };
            let share =
                with_carried(&bare).piped_into(self.apply_from("-", Some("stskit-carried"), &[]));
            steps
                .push(step("Give those values an owner, so that the next apply keeps them", share));
        }
        steps.push(step("Apply the new manifest", self.apply(&[])));
        steps
    }
}

fn print(text: String) -> Command {
    Command::Direct(vec!["printf".into(), "%s".into(), text])
}
