//! The real deployers and the real node live in network namespaces that nothing outside can reach.
//! So a test of theirs starts its own program again in there, to run that one test.

use std::process::Command;
use std::sync::Mutex;

use super::Cluster;
use crate::harness::{Ran, repository};

/// Runs the calling test beside Argo CD and Flux's kustomize-controller, in a cluster of its own.
pub fn with_deployers(test: impl FnOnce(&'static Cluster)) {
    match std::env::var_os("DEPLOYERS_DIR") {
        Some(_) => test(Cluster::of_deployers()),
        None => run_again(&mut Command::new(repository("scripts/with-deployers"))),
    }
}

/// Runs the calling test on a real node of its own.
pub fn with_node(test: impl FnOnce(&'static Cluster)) {
    match std::env::var_os("NODE_DIR") {
        Some(_) => test(Cluster::of_node()),
        None => run_again(Command::new(repository("scripts/with-node")).env("NODE_SYNC", "3s")),
    }
}

/// The same, with the deployers too.
pub fn with_node_and_deployers(test: impl FnOnce(&'static Cluster)) {
    match std::env::var_os("NODE_DIR") {
        Some(_) => test(Cluster::of_node()),
        None => {
            let mut script = Command::new(repository("scripts/with-node"));
            run_again(script.env("NODE_SYNC", "3s").arg(repository("scripts/with-deployers")));
        }
    }
}

fn run_again(script: &mut Command) {
    // The test harness names each thread after its test.
    let thread = std::thread::current();
    script.arg(std::env::current_exe().unwrap());
    script.args(["--exact", thread.name().unwrap(), "--nocapture"]);
    // One of these keeps two cores busy.
    static TURN: Mutex<()> = Mutex::new(());
    let ran = Ran::from(TURN.lock().map(|_turn| script.output()).unwrap().unwrap());
    println!("{}{}", ran.stderr, ran.stdout);
    assert!(ran.code == 0 && ran.stdout.contains("ok. 1 passed"), "it failed, as shown above");
}
