//! A deployer syncs between the controller's delete of a StatefulSet and its create.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use serde_json::Value;

use super::argo::{Application, Mode, Tracking};
use super::release::{self, Release};
use super::trial::{Restarts, Trial};
use crate::rig::{
    Fate, Installation, Namespace, Relay, Replica, eventually, grown, side_by_side, single_claim,
    with_deployers,
};

/// A controller that can be kept from creating a StatefulSet.
struct Laggard {
    /// The paths at which its create does not get through.
    closed: Arc<Mutex<BTreeSet<String>>>,
    _replica: Replica,
    _relay: Relay,
}

impl Laggard {
    fn start(installation: &Installation) -> Self {
        let closed = Arc::new(Mutex::new(BTreeSet::<String>::new()));
        let known = closed.clone();
        let _relay = installation.relay(move |request, _| {
            match known.lock().unwrap().iter().any(|path| request.writes("POST", path)) {
                true => Fate::Throttle(1),
                false => Fate::Pass,
            }
        });
        Self { closed, _replica: installation.start("relayed"), _relay }
    }

    /// Commits `set`, which restarts no pod, and has the deployer create the successor.
    fn change(&self, trial: &Trial, set: &Value) {
        let namespace = trial.namespace;
        let (old, path) = (namespace.uid(), namespace.path_of("statefulsets"));
        self.closed.lock().unwrap().insert(path.clone());
        trial.change_while("the change", set, Restarts::None, || {
            eventually("the controller's delete", || namespace.uid() != old);
            trial.deployer.sync();
            eventually("the deployer to create the StatefulSet", || !namespace.uid().is_null());
            self.closed.lock().unwrap().remove(&path);
        });
    }
}

/// By label, Argo CD takes a pod or a PVC that has no owner for the Application's own.
#[test]
fn a_sync_while_the_stateful_set_is_away_prunes_no_pvc_and_no_pod() {
    with_deployers(|cluster| {
        Tracking::Label.choose(cluster);
        let installation = Installation::new(cluster);
        let laggard = Laggard::start(&installation);
        side_by_side(4, Mode::ALL.map(|mode| (format!("{mode:?}/gap"), mode)), |mode| {
            let namespace = Namespace::new(cluster).with_node();
            let application = Application::new(&namespace, Tracking::Label, mode);
            let trial = Trial::start(&installation, &namespace, Box::new(application));
            laggard.change(&trial, &grown(&trial.first));
            trial.assert_data_size("2Gi");
        });
    });
}

#[test]
fn a_later_upgrade_can_remove_what_a_drift_correction_has_created() {
    with_deployers(|cluster| {
        let installation = Installation::new(cluster);
        let laggard = Laggard::start(&installation);
        let namespace = Namespace::new(cluster).with_node();
        let release = Release::new(&namespace, release::SERVER_SIDE);
        let trial = Trial::start(&installation, &namespace, Box::new(release));
        let larger = grown(&trial.first);
        laggard.change(&trial, &larger);
        trial.change("the removal", &single_claim(&larger), Restarts::OneAtATime);
    });
}
