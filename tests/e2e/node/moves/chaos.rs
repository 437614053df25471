//! Seeded moves on the real node, which are killed and disturbed at any write.
//! `CHAOS_SEEDS=0..100 CASES=seed` picks other seeds.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use fastrand::Rng;
use serde_json::{Value, json};

use super::{
    MOVE, Stage, assert_no_move_is_left, await_only, bound, renamed, resized, tally,
    with_claim_renamed,
};
use crate::harness::{Ran, patched, signal};
use crate::rig::watch::name;
use crate::rig::{Cluster, Fate, MANAGED, Namespace, Request, eventually};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Change {
    Copy,
    CopyFromOnePod,
    /// The first pod to stop fills its disk as it does.
    CopyThatOutgrows,
    ClaimName,
    SetName,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Mishap {
    Kill,
    LostAnswer,
    MoverDeleted,
    MoverForced,
    PodDeleted,
    PodForced,
}

#[derive(Debug)]
pub struct Scenario {
    change: Change,
    replicas: usize,
    claims: &'static [&'static str],
    is_parallel: bool,
    is_managed: bool,
    /// Whether the same command runs a second time beside it.
    has_rival: bool,
    mishaps: &'static [Mishap],
    seed: u64,
}

/// How many times a seed strikes at pods or movers. Without a bound, no move could ever end.
const MOST_BLOWS: usize = 3;

impl Scenario {
    pub fn of(seed: u64) -> Self {
        use Change::{ClaimName, Copy, CopyFromOnePod, CopyThatOutgrows, SetName};
        use Mishap::{Kill, LostAnswer, MoverDeleted, MoverForced, PodDeleted, PodForced};
        let mut rng = Rng::with_seed(seed);
        let all = &[Kill, Kill, Kill, LostAnswer, MoverDeleted, MoverForced, PodDeleted, PodForced];
        Self {
            change: [Copy, CopyThatOutgrows, ClaimName, SetName, CopyFromOnePod, Copy]
                [seed as usize % 6],
            replicas: rng.usize(1..=3),
            claims: &["data", "wal"][..rng.usize(1..=2)],
            is_parallel: rng.bool(),
            is_managed: rng.bool(),
            has_rival: rng.u8(..4) == 0,
            mishaps: &all[..if rng.bool() { 6 } else { 8 }],
            seed,
        }
    }

    fn copies(&self) -> bool {
        !matches!(self.change, Change::ClaimName | Change::SetName)
    }

    fn manifests(&self, namespace: &Namespace) -> [Value; 2] {
        let policy = if self.is_parallel { "Parallel" } else { "OrderedReady" };
        let patch = format!(
            "spec: {{replicas: {}, podManagementPolicy: {policy},
               persistentVolumeClaimRetentionPolicy: {{whenDeleted: Delete, whenScaled: Delete}}}}",
            self.replicas
        );
        let mut old = patched(
            &tally::manifest(namespace, &patch, self.claims),
            if self.is_managed { MANAGED } else { "{}" },
        );
        if self.change == Change::CopyFromOnePod {
            old["spec"]["volumeClaimTemplates"][0]["spec"]["accessModes"] =
                json!(["ReadWriteOncePod"]);
        } else if self.change == Change::CopyThatOutgrows {
            let fill = "mkdir /log/filled && dd if=/dev/urandom of=/disks/data/ballast bs=1M count=20 || true";
            old["spec"]["template"]["spec"]["containers"][0]["lifecycle"] =
                json!({"preStop": {"exec": {"command": ["sh", "-c", fill]}}});
        }
        let new = match self.change {
            Change::ClaimName => with_claim_renamed(&old),
            Change::SetName => renamed(&old, "pg", "db"),
            _ => resized(&old, "16Mi"),
        };
        [old, new]
    }

    fn run(&self, namespace: &Namespace, dice: &Arc<Mutex<(Rng, usize)>>) -> Ran {
        let (cluster, pods, mishaps) = (namespace.cluster, namespace.path_of("pods"), self.mishaps);
        let (dice, is_killed) = (dice.clone(), Mutex::new(false));
        let judge = move |request: &Request, _: &[Request], process: u32| {
            if !request.is_write() {
                return Fate::Pass;
            } else if *is_killed.lock().unwrap() {
                return Fate::Throttle(0);
            }
            let (rng, blows) = &mut *dice.lock().unwrap();
            let Some(mishap) = rng.choice(mishaps).filter(|_| rng.u8(..4) == 0) else {
                return Fate::Pass;
            };
            let is_target = |pod: &&Value| match mishap {
                Mishap::MoverDeleted | Mishap::MoverForced => name(pod).contains("stskit"),
                // Unless it is held, a pod that is forced out may run on unseen, as it may without stskit.
                Mishap::PodForced => pod["metadata"]["finalizers"].is_array(),
                _ => !name(pod).contains("stskit"),
            };
            match mishap {
                Mishap::Kill => {
                    *is_killed.lock().unwrap() = true;
                    return Fate::LoseAnswer(Box::new(move || signal(process, "KILL")));
                }
                Mishap::LostAnswer => return Fate::TimeOut,
                _ if *blows == MOST_BLOWS => return Fate::Pass,
                _ => {}
            }
            let all = cluster.get(&pods)["items"].as_array().unwrap().clone();
            if let Some(pod) = rng.choice(Vec::from_iter(all.iter().filter(is_target))) {
                let is_forced = matches!(mishap, Mishap::MoverForced | Mishap::PodForced);
                let options =
                    if is_forced { json!({"gracePeriodSeconds": 0}) } else { Value::Null };
                cluster.send("DELETE", &format!("{pods}/{}", name(pod)), &options);
                *blows += 1;
            }
            Fate::Pass
        };
        let journal = format!("journal-{}", fastrand::u64(..));
        namespace.run_relayed(&format!("{MOVE} --journal-dir {journal}"), judge).0
    }

    /// Runs the command until it has said that it is done. Returns all that it has said.
    fn survive(&self, namespace: &Namespace) -> String {
        let (dice, mut story) =
            (Arc::new(Mutex::new((Rng::with_seed(self.seed), 0))), String::new());
        let mut failures = 0;
        for _ in 0..200 {
            let ran = self.run(namespace, &dice);
            story += &format!("[exit {}] {}", ran.code, ran.stderr);
            let is_full = ran.stderr.contains("No space left on device")
                || ran.stderr.contains("has room for");
            match ran.code {
                0 => return story,
                -1 => {}
                _ if is_full && self.change == Change::CopyThatOutgrows => {
                    tally::await_writes(namespace, self.replicas);
                    for n in 0..self.replicas {
                        let remove = format!("kubectl exec db-{n} -- rm -f /disks/data/ballast");
                        eventually("a pod to make room in", || namespace.run(&remove).code == 0);
                    }
                }
                // Two runs may each undo what the other has just done, and then one gives way.
                _ if self.has_rival && failures < 3 => failures += 1,
                1 if ran.stderr.contains("not ready") || ran.stderr.contains("Not ready") => {}
                _ => panic!("{self:?}\n{story}{}", ran.stdout),
            }
            // Kubernetes gets the time to do its worst.
            std::thread::sleep(Duration::from_millis(dice.lock().unwrap().0.u64(..700)));
        }
        panic!("the runs make no progress: {self:?}\n{story}")
    }

    pub fn holds(&self, cluster: &'static Cluster) {
        let namespace = Stage(Namespace::new(cluster));
        let [old, new] = self.manifests(&namespace);
        namespace.write("new.yaml", new.to_string());
        namespace.apply(&old.to_string());
        namespace.settle();
        tally::await_writes(&namespace, self.replicas);
        if self.is_managed {
            namespace.await_kept();
        }
        let mut first = bound(&namespace);

        let story = std::thread::scope(|scope| {
            let rival = self.has_rival.then(|| scope.spawn(|| namespace.run(MOVE)));
            let story = self.survive(&namespace);
            story
                + &rival
                    .map(|it| format!("[rival] {}", it.join().unwrap().stderr))
                    .unwrap_or_default()
        });
        let story = format!("{self:?}\n{story}");
        if self.has_rival {
            namespace.run(MOVE).exits(0);
        }
        tally::await_writes(&namespace, self.replicas);
        assert_eq!(tally::losses(&namespace), [""; 0], "{story}");
        if self.copies() && !self.mishaps.contains(&Mishap::PodDeleted) && !self.has_rival {
            assert_eq!(tally::most_down(&namespace), 1, "{story}");
        }
        eventually("the movers to be collected", || namespace.list("pods").len() == self.replicas);
        assert_no_move_is_left(&namespace);
        let mut now = bound(&namespace);
        [&mut first, &mut now].into_iter().for_each(|it| it.sort());
        assert_eq!((now.len(), now == first), (first.len(), !self.copies()), "{story}");
        assert!(
            namespace
                .capacities()
                .values()
                .all(|it| *it == if self.copies() { "16Mi" } else { "32Mi" }),
            "{story}"
        );
        // No disk is lost, and none is leaked.
        await_only(&namespace, &[first, now].concat());
        println!(
            "seed {}: {:?} of {}, {} runs",
            self.seed,
            self.change,
            self.replicas,
            story.matches("[exit").count()
        );
    }
}
