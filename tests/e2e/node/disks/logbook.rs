//! Pods that write down on which disks they start and stop. It shares no code with stskit, and goes by
//! what the containers saw, and not by what the API server says.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;

use serde_json::{Value, json};

use crate::harness::patched;
use crate::rig::{Namespace, db, eventually};

/// A disk gets a name when it is first used.
const PROGRAM: &str = r#"for disk in /disks/*; do
    [ -s $disk/name ] || { cat /proc/sys/kernel/random/uuid > $disk/name; sync $disk/name $disk; }
  done
  say() { echo $1 $HOSTNAME $UID $(cat /disks/*/name) >> /log/book; }
  trap 'sleep 0.$((RANDOM % 9)); say stop; exit' TERM
  say start; touch /tmp/up; sleep 99999 & wait"#;

/// A StatefulSet of such pods, with `patch`, and these claims.
pub fn manifest(namespace: &Namespace, patch: &str, claims: &[&str]) -> Value {
    namespace.write("log/book", "");
    let mut set = patched(&db("{}"), patch);
    let claim = |name: &&str| {
        let spec = json!({"accessModes": ["ReadWriteOnce"], "storageClassName": "restart", "resources": {"requests": {"storage": "16Mi"}}});
        json!({"metadata": {"name": name}, "spec": spec})
    };
    let mounts =
        claims.iter().map(|name| json!({"name": name, "mountPath": format!("/disks/{name}")}));
    set["spec"]["volumeClaimTemplates"] = claims.iter().map(claim).collect();
    set["spec"]["template"]["spec"] = json!({
        "containers": [{
            "name": "db",
            "image": "busybox:local",
            "command": ["sh", "-c", PROGRAM.replace("$((", "$$((")],
            "env": [{"name": "UID", "valueFrom": {"fieldRef": {"fieldPath": "metadata.uid"}}}],
            "volumeMounts": Vec::from_iter(mounts.chain([json!({"name": "log", "mountPath": "/log"})])),
        }],
        "volumes": [{"name": "log", "hostPath": {"path": namespace.path("log")}}],
    });
    set
}

/// Adds a line of the test's own.
pub fn note(book: &std::path::Path, line: &str) {
    let mut file = std::fs::File::options().append(true).open(book).unwrap();
    file.write_all(format!("{line}\n").as_bytes()).unwrap();
}

pub struct Logbook<'a> {
    namespace: &'a Namespace,
    /// By pod, the names of the disks that it had at first.
    first: BTreeMap<String, Vec<String>>,
}

impl<'a> Logbook<'a> {
    /// Returns once this many pods have started.
    pub fn open(namespace: &'a Namespace, pods: usize) -> Self {
        let mut book = Self { namespace, first: BTreeMap::new() };
        eventually("the pods to start", || book.running().len() == pods);
        book.first = book.running();
        book
    }

    fn lines(&self) -> Vec<Vec<String>> {
        let text = self.namespace.read("log/book");
        text.lines().map(|line| line.split(' ').map(String::from).collect()).collect()
    }

    /// By pod, the names of its disks.
    pub fn running(&self) -> BTreeMap<String, Vec<String>> {
        let mut running = BTreeMap::new();
        for line in self.lines() {
            match &*line[0] {
                "start" => {
                    _ = running.insert(line[2].clone(), (line[1].clone(), line[3..].to_vec()))
                }
                "stop" => _ = running.remove(&line[2]),
                _ => {}
            }
        }
        running.into_values().collect()
    }

    #[track_caller]
    pub fn await_first_disks(&self) {
        eventually("each pod to run on its first disks", || self.running() == self.first);
    }

    /// The most pods that were down at once, since all had first started.
    pub fn most_down(&self) -> usize {
        let (mut down, mut most) = (0, 0);
        for line in &self.lines()[self.first.len()..] {
            down = down + usize::from(line[0] == "stop") - usize::from(line[0] == "start");
            most = most.max(down);
        }
        most
    }

    /// What has gone wrong since the line `begun`, which has the UIDs of the pods that were there then.
    pub fn breaches(&self) -> Vec<String> {
        let (mut breaches, mut earlier, mut on_empty) = (Vec::new(), None, BTreeSet::new());
        for line in self.lines() {
            if line[0] == "begun" {
                earlier.get_or_insert(line);
                continue;
            }
            let (is_start, pod, uid) = (line[0] == "start", &line[1], &line[2]);
            let is_new = earlier.as_ref().is_some_and(|uids| !uids.contains(uid));
            if !is_start {
                on_empty.remove(uid);
            } else if self.first.get(pod).is_some_and(|disks| *disks != line[3..]) {
                on_empty.insert(uid.clone());
                breaches.extend(is_new.then(|| format!("{pod} started on a wrong disk")));
            } else if is_new && !on_empty.is_empty() {
                breaches.push(format!("{pod} came back beside a peer on an empty disk"));
            }
        }
        breaches
    }
}
