//! The health checks of `docs/deployers.md`, and what that page says of an outage.

use std::time::{Duration, Instant};

use serde_json::json;

use super::argo::{Application, Mode, Tracking};
use super::kustomization::Kustomization;
use super::stories::Story;
use super::trial::Trial;
use super::{Deployer, Health, documented};
use crate::harness::yaml;
use crate::rig::{
    CRASHING, Installation, Namespace, TOO_LARGE, grown, replaced, side_by_side, with_deployers,
    with_image,
};

fn argo(namespace: &Namespace) -> Application<'_> {
    Application::new(namespace, Tracking::Annotation, Mode::Client)
}

fn flux(namespace: &Namespace) -> Kustomization<'_> {
    let kustomization = Kustomization::new(namespace);
    kustomization.patch(&documented("deployers.md", "healthCheckExprs"));
    kustomization
}

#[test]
fn each_deployer_waits_for_the_disks_shows_a_stall_and_takes_a_revert() {
    with_deployers(|cluster| {
        let settings = "/api/v1/namespaces/argocd/configmaps/argocd-cm";
        cluster.send("PATCH", settings, &documented("deployers.md", "resource.customizations"));
        let installation = Installation::new(cluster);
        let _replica = installation.start("account");
        let stories: [(&str, Story); 3] =
            [("slow-disk", slow_disk), ("refusal", refusal), ("restart", restart)];
        let cases = ["Argo", "Flux"].into_iter().flat_map(|deployer| {
            stories.map(|(name, story)| (format!("{deployer}/{name}"), (deployer, story)))
        });
        let cases = cases.chain([("Argo/later-wave".into(), ("Argo", later_wave as Story))]);
        side_by_side(7, cases, |(deployer, story)| {
            let namespace = Namespace::new(cluster).with_node();
            let deployer: Box<dyn Deployer> = match deployer {
                "Argo" => Box::new(argo(&namespace)),
                _ => Box::new(flux(&namespace)),
            };
            let trial = Trial::start(&installation, &namespace, deployer);
            shows(&trial, Health::Healthy);
            story(&trial);
        });
    });
}

#[track_caller]
fn shows(trial: &Trial, health: Health) {
    trial.wait_for(&format!("it to show {health:?}"), || trial.deployer.health() == health);
}

/// From the commit on, and for longer than Flux takes between two looks once `is_there`.
#[track_caller]
fn stays_progressing(trial: &Trial, is_there: impl Fn() -> bool) {
    let mut since = None;
    trial.wait_for("the change to get that far", || {
        assert_eq!(trial.deployer.health(), Health::Progressing);
        since = since.or_else(|| is_there().then(Instant::now));
        since.is_some_and(|since| since.elapsed() > Duration::from_secs(8))
    });
}

fn slow_disk(trial: &Trial) {
    let (namespace, uid) = (trial.namespace, trial.namespace.uid());
    namespace.node().holds_resizes = true;
    trial.commit("the growth", &grown(&trial.first));
    stays_progressing(trial, || ![uid.clone(), json!(null)].contains(&namespace.uid()));
    namespace.node().holds_resizes = false;
    shows(trial, Health::Healthy);
    trial.assert_data_size("2Gi");

    // It still does the work of the built-in check.
    trial.commit("a bad image", &with_image(&grown(&trial.first), CRASHING));
    trial.wait_for("the bad image", || namespace.images().contains(&json!(CRASHING)));
    shows(trial, Health::Progressing);
    stays_progressing(trial, || true);
}

fn later_wave(trial: &Trial) {
    let (namespace, uid) = (trial.namespace, trial.namespace.uid());
    let later = "{apiVersion: v1, kind: ConfigMap, metadata: {name: later, annotations: {argocd.argoproj.io/sync-wave: '1'}}}";
    let is_applied =
        || namespace.cluster.get(&namespace.path_of("configmaps/later"))["kind"] == "ConfigMap";
    namespace.node().holds_resizes = true;
    trial.deployer.commit(&[grown(&trial.first), yaml(later)]);
    stays_progressing(trial, || ![uid.clone(), json!(null)].contains(&namespace.uid()));
    assert!(!is_applied());
    namespace.node().holds_resizes = false;
    trial.wait_for("the later wave", is_applied);
}

fn refusal(trial: &Trial) {
    trial.commit("too large a growth", &replaced(&trial.first, "1Gi", TOO_LARGE));
    shows(trial, Health::Degraded);
    trial.commit("the revert", &trial.first);
    shows(trial, Health::Healthy);
    let claim = &trial.namespace.set()["spec"]["volumeClaimTemplates"][0];
    assert_eq!(claim["spec"]["resources"]["requests"]["storage"], "1Gi");
    trial.namespace.assert_tidy();
}

fn restart(trial: &Trial) {
    trial.namespace.node().resizes_offline = true;
    trial.commit("the growth", &grown(&trial.first));
    shows(trial, Health::Degraded);
    trial.namespace.ok("stskit roll db --yes");
    shows(trial, Health::Healthy);
    trial.assert_data_size("2Gi");
}

#[test]
fn a_commit_that_met_an_outage_gets_through_afterwards() {
    with_deployers(|cluster| {
        let installation = Installation::new(cluster);
        let replica = installation.start("account");
        let namespaces = [(); 3].map(|()| Namespace::new(cluster).with_node());
        let impatient = argo(&namespaces[2]);
        impatient.patch(&json!({"spec": {"syncPolicy": {"retry": {"limit": 0}}}}));
        let deployers: [Box<dyn Deployer>; 3] =
            [Box::new(flux(&namespaces[0])), Box::new(argo(&namespaces[1])), Box::new(impatient)];
        let trials =
            namespaces.iter().zip(deployers).map(|(it, by)| Trial::start(&installation, it, by));
        let trials = Vec::from_iter(trials);

        drop(replica);
        for trial in &trials {
            let uid = trial.namespace.uid();
            trial.commit("the growth", &grown(&trial.first));
            trial.wait_for("the refusal", || {
                trial
                    .deployer
                    .report()
                    .contains("updates to statefulset spec for fields other than")
            });
            trial.namespace.run("stskit status").exits(1).says("problem[webhook-unreached]");
            assert_eq!(trial.namespace.uid(), uid);
        }
        let _replica = installation.start("account");
        for (index, trial) in trials.iter().enumerate() {
            if index == 2 {
                trial.assert_data_size("1Gi");
                trial.deployer.sync();
                installation.finish(trial.namespace);
                trial.assert_data_size("2Gi");
                // A self-heal that met the StatefulSet's replacement has failed, and is not tried again.
                trial.deployer.sync();
            }
            trial.await_running(&grown(&trial.first));
            trial.assert_data_size("2Gi");
        }
    });
}
