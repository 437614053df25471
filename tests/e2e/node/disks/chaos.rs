//! Seeded restores on the real node, which are killed and disturbed at any write.
//! `CHAOS_SEEDS=0..100` picks other seeds.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use fastrand::Rng;
use serde_json::{Value, json};

use super::logbook::{self, Logbook};
use super::{assert_no_swap_is_left, await_released, bound, has_file};
use crate::harness::{patched, signal};
use crate::rig::watch::name;
use crate::rig::{
    Cluster, Fate, MANAGED, Namespace, Request, eventually, postgres, while_deploying,
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Loss {
    /// The pods run on.
    Pvcs,
    /// Some pods are then deleted, and come back on empty disks.
    PvcsAndPods,
    /// It is gone, with its PVCs.
    Set,
    /// The same, and it has come back on empty disks.
    SetAndRecreated,
    /// It has come back on empty disks, and has been deleted again without them.
    SetTwice,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Mishap {
    None,
    Kill,
    LostAnswer,
    PodDeleted,
    PodForced,
}

#[derive(Debug)]
pub(super) struct Scenario {
    pub loss: Loss,
    pub replicas: usize,
    pub claims: &'static [&'static str],
    pub is_parallel: bool,
    /// Whether a deployer applies the manifest in a loop, from the first write on.
    pub has_deployer: bool,
    /// Whether the same command runs a second time beside it.
    pub has_rival: bool,
    /// What each write may meet.
    pub mishaps: &'static [Mishap],
    pub seed: u64,
}

impl Scenario {
    pub fn of(seed: u64) -> Self {
        use Mishap::{Kill, LostAnswer, None, PodDeleted, PodForced};
        let mut rng = Rng::with_seed(seed);
        let losses =
            [Loss::Pvcs, Loss::PvcsAndPods, Loss::Set, Loss::SetAndRecreated, Loss::SetTwice];
        Self {
            loss: losses[seed as usize % losses.len()],
            replicas: rng.usize(1..=3),
            claims: &["data", "wal"][..rng.usize(1..=2)],
            is_parallel: rng.bool(),
            has_deployer: rng.bool(),
            has_rival: rng.u8(..4) == 0,
            mishaps: &[
                None, None, None, None, None, None, None, Kill, Kill, LostAnswer, PodDeleted,
                PodForced,
            ],
            seed,
        }
    }

    fn manifest(&self, namespace: &Namespace) -> Value {
        let policy = if self.is_parallel { "Parallel" } else { "OrderedReady" };
        let patch = format!(
            "spec: {{replicas: {}, podManagementPolicy: {policy}, persistentVolumeClaimRetentionPolicy: {{whenDeleted: Delete}}}}",
            self.replicas
        );
        patched(&logbook::manifest(namespace, &patch, self.claims), MANAGED)
    }

    fn lose(&self, namespace: &Namespace, book: &Logbook) {
        let (pods, disks) = (self.replicas, self.replicas * self.claims.len());
        let some = Rng::with_seed(self.seed).usize(1..=pods);
        let mut released = disks;
        match self.loss {
            Loss::Pvcs => return drop(namespace.ok("kubectl delete pvc --all --wait=false")),
            Loss::PvcsAndPods => {
                namespace.ok("kubectl delete pvc --all --wait=false");
                namespace.delete_pods(&postgres::PODS[..some]);
                released = some * self.claims.len();
            }
            _ => _ = namespace.ok("kubectl delete statefulset db"),
        }
        await_released(namespace, released);
        if self.loss != Loss::Set {
            namespace.ok("kubectl apply -f old.yaml");
            namespace.settle();
            eventually("the pods to start on empty disks", || book.running().len() == pods);
            namespace.await_kept();
        }
        if self.loss == Loss::SetTwice {
            namespace.ok("stskit delete db --cascade ordered --keep-pvcs --yes");
        }
    }

    /// Returns the exit code. The first write that can stop a pod or let one start is where the
    /// promise about empty disks begins. Before it, a pod may still start as it would without stskit.
    fn run(&self, namespace: &Namespace, rng: &Arc<Mutex<Rng>>, mishaps: &'static [Mishap]) -> i32 {
        let (cluster, pods, book) =
            (namespace.cluster, namespace.path_of("pods"), namespace.path("log/book"));
        let (rng, is_killed) = (rng.clone(), Mutex::new(false));
        let judge = move |request: &Request, _: &[Request], process: u32| {
            if !request.is_write() {
                return Fate::Pass;
            } else if *is_killed.lock().unwrap() {
                return Fate::Throttle(0);
            }
            let all = cluster.get(&pods)["items"].as_array().unwrap().clone();
            if request.writes("DELETE", "/pods/")
                || request.writes("POST", "/eviction")
                || request.writes("PATCH", "claimRef")
            {
                let uids = all.iter().map(|pod| pod["metadata"]["uid"].as_str().unwrap());
                logbook::note(&book, &format!("begun {}", Vec::from_iter(uids).join(" ")));
            }
            let mut rng = rng.lock().unwrap();
            let has_begun = std::fs::read_to_string(&book).unwrap().contains("begun");
            match (*rng.choice(mishaps).unwrap(), rng.choice(&all)) {
                (Mishap::Kill, _) => {
                    *is_killed.lock().unwrap() = true;
                    return Fate::LoseAnswer(Box::new(move || signal(process, "KILL")));
                }
                (Mishap::LostAnswer, _) => return Fate::TimeOut,
                (Mishap::PodDeleted, Some(pod)) => {
                    _ = cluster.send("DELETE", &format!("{pods}/{}", name(pod)), &Value::Null)
                }
                // Before it is held, a pod that is forced out may run on unseen, as it may without stskit.
                (Mishap::PodForced, Some(pod))
                    if has_begun && pod["metadata"]["finalizers"].is_array() =>
                {
                    cluster.send(
                        "DELETE",
                        &format!("{pods}/{}", name(pod)),
                        &json!({"gracePeriodSeconds": 0}),
                    );
                }
                _ => {}
            }
            Fate::Pass
        };
        let (ran, _) = namespace.run_relayed("stskit restore db --yes --timeout 90s", judge);
        if ran.code > 0 {
            println!("seed {}: {}{}", self.seed, ran.stdout, ran.stderr);
        }
        ran.code
    }

    pub fn holds(&self, cluster: &'static Cluster) {
        let namespace = Namespace::new(cluster);
        namespace.write("old.yaml", self.manifest(&namespace).to_string());
        namespace.ok("kubectl apply -f old.yaml");
        let book = Logbook::open(&namespace, self.replicas);
        namespace.await_kept();
        let first = bound(&namespace);
        self.lose(&namespace, &book);
        let before = Vec::from_iter(namespace.volumes().iter().map(|it| name(it).to_owned()));

        let rng = Arc::new(Mutex::new(Rng::with_seed(self.seed)));
        let mut codes = Vec::new();
        let mut survive = || {
            while codes.last().is_none_or(|code| *code == -1) {
                assert!(codes.len() < 200, "the runs that were killed make no progress");
                codes.push(self.run(&namespace, &rng, self.mishaps));
                // Kubernetes gets the time to do its worst.
                std::thread::sleep(Duration::from_millis(rng.lock().unwrap().u64(..700)));
            }
        };
        std::thread::scope(|scope| {
            if self.has_rival {
                let namespace = &namespace;
                scope.spawn(move || namespace.run("stskit restore db --yes --timeout 90s"));
            }
            if self.has_deployer { while_deploying(&namespace, "", survive) } else { survive() }
        });
        namespace.ok("kubectl apply -f old.yaml");
        let story = format!("{self:?}, exits {codes:?}\n{}", namespace.read("log/book"));
        assert_eq!(codes.last(), Some(&0), "{story}");
        book.await_first_disks();
        assert_eq!(book.breaches(), [""; 0], "{story}");
        assert_eq!(bound(&namespace), first);
        assert_no_swap_is_left(&namespace);

        // No disk is lost, and none is leaked.
        assert!(before.iter().all(|volume| has_file(volume)), "{story}");
        let others = || {
            Vec::from_iter(
                namespace
                    .volumes()
                    .iter()
                    .map(|it| name(it).to_owned())
                    .filter(|it| !first.contains(it)),
            )
        };
        eventually("each other disk to be listed", || namespace.disks().len() == others().len());
        let others = others();
        if !others.is_empty() {
            namespace.ok(&format!("stskit discard --yes {}", others.join(" ")));
        }
        assert!(!others.iter().any(|volume| has_file(volume)));
        println!("seed {}: {:?} of {}, exits {codes:?}", self.seed, self.loss, self.replicas);
        namespace.ok(&format!("kubectl delete namespace {} --wait=false", namespace.name));
    }
}
