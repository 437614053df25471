//! Stops stskit at a chosen write.

use std::sync::{Arc, OnceLock};

use super::{Fate, Namespace, Relay, Request};
use crate::harness::{Ran, signal};

impl Namespace {
    /// Runs `command` through a relay. `judge` also gets the id of its process.
    pub fn run_relayed(
        &self,
        command: &str,
        judge: impl Fn(&Request, &[Request], u32) -> Fate + Send + Sync + 'static,
    ) -> (Ran, Relay) {
        let process = Arc::new(OnceLock::new());
        let known = process.clone();
        let relay =
            Relay::start(self, move |request, earlier| judge(request, earlier, *known.wait()));
        let run = self.start(&format!("KUBECONFIG=relayed exec {command}"));
        process.set(run.child.id()).unwrap();
        (run.finish(), relay)
    }

    /// Sends the signal once the server has acted on the first write of this kind,
    /// before stskit hears of it.
    pub fn signal_after(&self, command: &str, name: &'static str, (method, part): Write) -> Ran {
        let judge =
            move |request: &Request, _: &[Request], process| match request.writes(method, part) {
                true => Fate::LoseAnswer(Box::new(move || signal(process, name))),
                false => Fate::Pass,
            };
        self.run_relayed(command, judge).0
    }

    /// The killed run's journal is out of reach of the next, as on another machine.
    #[track_caller]
    pub fn kill_after(&self, command: &str, write: Write) {
        self.signal_after(&format!("{command} --journal-dir lost"), "KILL", write).exits(-1);
    }
}

/// A method, and a part of the URL or the body.
type Write = (&'static str, &'static str);

pub const THE_DELETE: Write = ("DELETE", "/statefulsets/");
pub const THE_CREATE: Write = ("POST", "/statefulsets");
