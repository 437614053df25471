//! Pods that count upwards on their disks, and say each number aloud once it is written. A pod that starts on
//! an empty or a stale disk finds a lower number than it has said. This shares no code with stskit.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::Stage;
use crate::rig::{Cluster, Namespace, eventually};

const PROGRAM: &str = r#"say() { echo $1 ${HOSTNAME##*-} $UID $2 >> /log/book; }
  n=$(for disk in /disks/*; do cat $disk/count 2>/dev/null || echo 0; done | sort -n | head -n 1)
  trap 'is_told=yes' TERM
  say start $n
  while true; do
    n=$((n + 1))
    for disk in /disks/*; do echo $n > $disk/next && mv $disk/next $disk/count || exit 1; done
    say wrote $n
    [ -z "$is_told" ] || break
    sleep 0.4
  done
  say stop $n"#;

/// A StatefulSet of such pods, with `patch`, and these claims of 32Mi.
pub fn manifest(namespace: &Namespace, patch: &str, claims: &[&str]) -> Value {
    let mut set = super::super::disks::logbook::manifest(namespace, patch, claims);
    set["spec"]["template"]["spec"]["containers"][0]["command"][2] =
        json!(PROGRAM.replace('$', "$$"));
    crate::rig::replaced(&set, "16Mi", "32Mi")
}

/// A namespace where such a StatefulSet runs, after `change`.
pub fn running(
    cluster: &'static Cluster,
    replicas: usize,
    change: impl FnOnce(&Namespace, &mut Value),
) -> (Stage, Value) {
    let namespace = Stage(Namespace::new(cluster));
    let mut set = manifest(&namespace, &format!("spec: {{replicas: {replicas}}}"), &["data"]);
    change(&namespace, &mut set);
    namespace.write("old.yaml", set.to_string());
    namespace.ok("kubectl apply -f old.yaml");
    namespace.settle();
    (namespace, set)
}

fn lines(namespace: &Namespace) -> Vec<(String, String, String, u32)> {
    let book = namespace.read("log/book");
    let whole = &book[..book.rfind('\n').unwrap_or_default()];
    let line = |line: &str| match line.split(' ').collect::<Vec<_>>()[..] {
        [what, ordinal, uid, count] => {
            (what.into(), ordinal.into(), uid.into(), count.parse().unwrap())
        }
        _ => panic!("{line}"),
    };
    whole.lines().map(line).collect()
}

/// Returns once each of this many pods has written again.
#[track_caller]
pub fn await_writes(namespace: &Namespace, pods: usize) {
    let known = lines(namespace).len();
    eventually("each pod to write", || {
        let new = lines(namespace).split_off(known);
        (0..pods).all(|n| {
            new.iter().any(|(what, ordinal, ..)| what == "wrote" && *ordinal == n.to_string())
        })
    });
}

pub fn starts(namespace: &Namespace) -> usize {
    lines(namespace).iter().filter(|line| line.0 == "start").count()
}

/// Each start on a disk that lacks a write, and each write by a pod that has a successor.
pub fn losses(namespace: &Namespace) -> Vec<String> {
    let (mut latest, mut losses) = (BTreeMap::<String, (String, u32)>::new(), Vec::new());
    for (what, ordinal, uid, count) in lines(namespace) {
        match (&*what, latest.get(&ordinal)) {
            ("start", Some((_, said))) if count < *said => {
                losses.push(format!("pod {ordinal} wrote {said}, and found {count}"))
            }
            ("wrote", Some((other, _))) if *other != uid => {
                losses.push(format!("pod {ordinal} wrote {count} beside its successor"))
            }
            _ => {}
        }
        if what != "stop" {
            latest.insert(ordinal, (uid, count));
        }
    }
    losses
}

/// The most pods that were down at once.
pub fn most_down(namespace: &Namespace) -> usize {
    let (mut down, mut most) = (std::collections::BTreeSet::new(), 0);
    for (what, ordinal, ..) in lines(namespace) {
        match &*what {
            "stop" => _ = down.insert(ordinal),
            "start" => _ = down.remove(&ordinal),
            _ => {}
        }
        most = most.max(down.len());
    }
    most
}
