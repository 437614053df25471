//! A managed StatefulSet that is changed by commits alone, under the real Argo CD and Flux.
//!
//! Each story runs under each deployer in a namespace of its own, side by side with the others.
//! `MATRIX=full` tries every way to sync with both of Argo CD's tracking methods, where the
//! default gives each method half of them. `CASES=PART` runs only the cases with that in their name.

mod argo;
mod compiled;
mod gap;
mod health;
mod installation;
mod kustomization;
mod release;
mod stories;
mod trial;

use serde_json::Value;

use crate::harness::{repository, yaml};
use crate::rig::{Installation, Namespace, is_full_matrix, side_by_side, with_deployers};
pub use argo::{Application, Mode, Tracking};
pub use kustomization::Kustomization;
use release::Release;
use stories::STORIES;
use trial::Trial;

/// Keeps one namespace as its source says, and is never paused.
pub trait Deployer {
    /// Makes these objects the whole source. The deployer may act on them later.
    fn commit(&self, objects: &[Value]);
    /// Has the deployer go over the last commit once more, and returns when it has.
    fn sync(&self);
    /// Whether it has applied the last commit and has nothing left to do.
    fn is_in_sync(&self) -> bool;
    /// Whether it notices a commit that only removes a field.
    fn sees_removed_fields(&self) -> bool {
        true
    }
    /// Of the last commit, as it shows that.
    fn health(&self) -> Health {
        if self.is_in_sync() { Health::Healthy } else { Health::Progressing }
    }
    /// What it has to say, for a case that fails.
    fn report(&self) -> String;
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Health {
    Healthy,
    Progressing,
    Degraded,
}

/// The YAML block of a page of the docs that has this `part`.
pub fn documented(page: &str, part: &str) -> Value {
    let page = std::fs::read_to_string(repository("docs").join(page)).unwrap();
    let mut blocks = page.split("```").filter_map(|block| block.strip_prefix("yaml\n"));
    yaml(blocks.find(|block| block.contains(part)).unwrap())
}

pub fn stream(objects: &[Value]) -> String {
    objects.iter().map(|object| format!("---\n{object}\n")).collect()
}

/// Runs each story under each of these settings of a deployer.
fn tell_stories<S: std::fmt::Debug + Sync>(
    installation: &Installation,
    settings: &[S],
    deployer: impl for<'a> Fn(&'a Namespace, &S) -> Box<dyn Deployer + 'a> + Sync,
) {
    let cases = settings.iter().flat_map(|setting| {
        STORIES.map(|(name, story)| (format!("{setting:?}/{name}"), (setting, story)))
    });
    side_by_side(5, cases, |(setting, story)| {
        let namespace = Namespace::new(installation.admin.cluster).with_node();
        story(&Trial::start(installation, &namespace, deployer(&namespace, setting)));
    });
}

fn under_argo_cd(tracking: Tracking, by_default: [Mode; 2]) {
    let modes = if is_full_matrix() { &Mode::ALL[..] } else { &by_default };
    with_deployers(|cluster| {
        tracking.choose(cluster);
        let installation = Installation::new(cluster);
        let _replica = installation.start("account");
        tell_stories(&installation, modes, |namespace, mode| {
            Box::new(Application::new(namespace, tracking, *mode))
        });
    });
}

#[test]
fn argo_cd_that_tracks_by_annotation_loses_no_pvc_and_no_pod() {
    under_argo_cd(Tracking::Annotation, [Mode::ClientWithServerDiff, Mode::Server]);
}

#[test]
fn argo_cd_that_tracks_by_label_loses_no_pvc_and_no_pod() {
    under_argo_cd(Tracking::Label, [Mode::Client, Mode::ServerWithServerDiff]);
}

#[test]
fn flux_loses_no_pvc_and_no_pod() {
    #[derive(Debug)]
    enum Flux {
        Kustomization,
        ServerSideRelease,
        ClientSideRelease,
    }
    with_deployers(|cluster| {
        let installation = Installation::new(cluster);
        let _replica = installation.start("account");
        let all = [Flux::Kustomization, Flux::ServerSideRelease, Flux::ClientSideRelease];
        tell_stories(&installation, &all, |namespace, flux| match flux {
            Flux::Kustomization => Box::new(Kustomization::new(namespace)),
            Flux::ServerSideRelease => Box::new(Release::new(namespace, release::SERVER_SIDE)),
            Flux::ClientSideRelease => Box::new(Release::new(namespace, "--server-side=false")),
        });
    });
}
