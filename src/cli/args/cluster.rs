//! The arguments of the commands that need a cluster.

use std::path::PathBuf;

use clap::{ArgGroup, Args, ValueEnum};

use super::Connection;
use crate::controller;
use crate::k8s::keep::Keep;
use crate::k8s::{ApplyMode, Selector};

#[derive(Args)]
pub struct Execution {
    /// Accept this risk
    #[arg(long, value_name = "ID", value_delimiter = ',')]
    pub acknowledge: Vec<String>,
    /// Make the checks and change nothing
    #[arg(long)]
    pub dry_run: bool,
    /// Do not ask for confirmation
    #[arg(short, long)]
    pub yes: bool,
    #[command(flatten)]
    pub connection: Connection,
}

#[derive(Args)]
pub struct Journaling {
    /// Where journals are kept [default: stskit in the user's state directory]
    #[arg(long, value_name = "DIR", env = "STSKIT_JOURNAL_DIR")]
    pub journal_dir: Option<PathBuf>,
}

#[derive(Args)]
pub struct Migrate {
    /// The new manifests: a file, a directory, or `-` for stdin
    pub new: PathBuf,
    /// How they are applied: client or server [default: as the live object was]
    #[arg(long, value_name = "MODE")]
    pub apply_mode: Option<ApplyMode>,
    /// The image that copies data for `stskit.dev/move-data`. It needs busybox's tools and rsync 3.2
    #[arg(long, value_name = "IMAGE", env = "STSKIT_MOVER_IMAGE", value_parser = image)]
    pub mover_image: Option<String>,
    #[command(flatten)]
    pub journaling: Journaling,
    #[command(flatten)]
    pub execution: Execution,
}

#[derive(Args)]
pub struct Delete {
    /// The StatefulSet
    #[arg(value_parser = name)]
    pub name: String,
    /// What becomes of its pods
    #[arg(long, value_enum)]
    pub cascade: Cascade,
    /// Keep every PVC, whatever the retention policy
    #[arg(long)]
    pub keep_pvcs: bool,
    #[command(flatten)]
    pub journaling: Journaling,
    #[command(flatten)]
    pub execution: Execution,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Cascade {
    /// Stop them one at a time, highest ordinal first
    Ordered,
    /// Keep them running, with their PVCs
    Orphan,
}

#[derive(Args)]
pub struct Roll {
    /// The StatefulSet
    #[arg(value_parser = name)]
    pub name: String,
    /// Replace the pods that are up to date too
    #[arg(long)]
    pub all: bool,
    /// Leave the pods with these labels to the end, as role=leader
    #[arg(long, value_name = "SELECTOR", value_parser = selector)]
    pub last: Option<Selector>,
    /// Finish one zone before the next, several pods at once where a disruption budget allows
    #[arg(long)]
    pub by_zone: bool,
    /// A shell command that must succeed before each pod goes and after the last. It gets
    /// $STSKIT_POD and $STSKIT_NAMESPACE
    #[arg(long, value_name = "COMMAND", value_parser = filled)]
    pub check: Option<String>,
    #[command(flatten)]
    pub execution: Execution,
}

#[derive(Args)]
pub struct Status {
    /// The StatefulSets [default: all]
    #[arg(value_name = "NAME", value_parser = name)]
    pub names: Vec<String>,
    /// Look in every namespace
    #[arg(short = 'A', long, conflicts_with = "namespace")]
    pub all_namespaces: bool,
    /// Watch until there is no problem, or until --timeout
    #[arg(long)]
    pub wait: bool,
    /// How to print the status
    #[arg(long, value_enum, default_value_t)]
    pub format: StatusFormat,
    #[command(flatten)]
    pub connection: Connection,
}

#[derive(Args)]
pub struct Disks {
    /// Those of every namespace, also of one that is gone
    #[arg(short = 'A', long, conflicts_with = "namespace")]
    pub all_namespaces: bool,
    /// How to print the list
    #[arg(long, value_enum, default_value_t)]
    pub format: StatusFormat,
    #[command(flatten)]
    pub connection: Connection,
}

#[derive(Args)]
pub struct Restore {
    /// The StatefulSet, which may be gone, or one PVC as pvc/NAME
    #[arg(value_name = "NAME|pvc/NAME", value_parser = subject)]
    pub subject: Subject,
    /// The disk to use, where several fit a PVC. Give it once for each such PVC
    #[arg(long, value_name = "PV", value_parser = volume, value_delimiter = ',')]
    pub volume: Vec<String>,
    #[command(flatten)]
    pub execution: Execution,
}

#[derive(Clone)]
pub enum Subject {
    StatefulSet(String),
    Pvc(String),
}

#[derive(Args)]
pub struct Discard {
    /// The PersistentVolumes, as `stskit disks` lists them
    #[arg(value_name = "PV", value_parser = volume, required = true)]
    pub volumes: Vec<String>,
    #[command(flatten)]
    pub execution: Execution,
}

#[derive(Clone, Copy, Default, ValueEnum)]
pub enum StatusFormat {
    #[default]
    Text,
    Json,
}

#[derive(Args)]
#[command(group = ArgGroup::new("place").required(true))]
pub struct Install {
    /// The controller's image, built from the Dockerfile's target `controller`
    #[arg(long, value_parser = image, group = "place")]
    pub image: Option<String>,
    /// Where the API server reaches a controller outside the cluster. No Deployment is printed
    #[arg(long, value_parser = url, group = "place")]
    pub url: Option<String>,
    /// The webhook's port in the pods. The firewall of a private GKE cluster admits the default
    #[arg(long, default_value_t = 10250, value_parser = port, conflicts_with = "url")]
    pub port: u16,
    /// Also grant `delete` on all that it guards, which OpenShift asks of whoever sets an owner
    #[arg(long)]
    pub openshift: bool,
    /// How long the disk of a deleted PVC is kept, by default and at most: forever, 0, or a duration such as 72h
    #[arg(long, value_name = "DURATION", default_value_t, conflicts_with = "url")]
    pub keep_disks: Keep,
    /// Let it copy data for `stskit.dev/move-data`, with this image. That adds the rights to create pods and to
    /// create and delete PVCs
    #[arg(long, value_name = "IMAGE", value_parser = image)]
    pub mover_image: Option<String>,
}

#[derive(Args)]
pub struct Controller {
    /// Where to serve the webhook, over TLS
    #[arg(long, value_name = "ADDRESS", default_value = ":8443")]
    pub listen: controller::Address,
    /// Where to serve /healthz, /readyz and /metrics without TLS too
    #[arg(long, value_name = "ADDRESS")]
    pub metrics_listen: Option<controller::Address>,
    /// The namespace that it is installed in
    #[arg(short, long, default_value = controller::NAMESPACE, value_parser = filled)]
    pub namespace: String,
    /// How long the disk of a deleted PVC is kept, by default and at most: forever, 0, or a duration such as 72h
    #[arg(long, value_name = "DURATION", default_value_t)]
    pub keep_disks: Keep,
    /// The image that copies data for `stskit.dev/move-data` [default: it copies none]
    #[arg(long, value_name = "IMAGE", value_parser = image)]
    pub mover_image: Option<String>,
    /// The kubeconfig context [default: the current one, or in a pod its ServiceAccount]
    #[arg(long)]
    pub context: Option<String>,
}

/// An unset shell variable must not turn a safeguard off.
fn filled(text: &str) -> Result<String, String> {
    if text.trim().is_empty() { Err("it is empty".into()) } else { Ok(text.into()) }
}

fn selector(text: &str) -> Result<Selector, String> {
    filled(text)?.parse()
}

/// kubectl prints and takes a name with its kind in front.
fn without_kind<'t>(text: &'t str, kinds: &[&str]) -> Option<&'t str> {
    text.split_once('/')
        .filter(|(kind, _)| kinds.contains(&&*kind.to_lowercase()))
        .map(|(_, name)| name)
}

fn name(text: &str) -> Result<String, String> {
    let kinds = ["sts", "statefulset", "statefulsets", "statefulset.apps", "statefulsets.apps"];
    filled(without_kind(text, &kinds).unwrap_or(text))
}

fn subject(text: &str) -> Result<Subject, String> {
    match without_kind(text, &["pvc", "persistentvolumeclaim", "persistentvolumeclaims"]) {
        Some(pvc) => filled(pvc).map(Subject::Pvc),
        None => name(text).map(Subject::StatefulSet),
    }
}

fn volume(text: &str) -> Result<String, String> {
    filled(without_kind(text, &["pv", "persistentvolume", "persistentvolumes"]).unwrap_or(text))
}

fn image(text: &str) -> Result<String, String> {
    let is_allowed = |it: char| it.is_ascii_alphanumeric() || "._-/:@[]".contains(it);
    match text.chars().find(|character| !is_allowed(*character)) {
        Some(character) => Err(format!("no image has {character:?} in its name")),
        None => filled(text),
    }
}

fn port(text: &str) -> Result<u16, String> {
    match text.parse() {
        Ok(8080) => Err("the metrics are on that port".into()),
        Ok(port @ 1024..) => Ok(port),
        _ => Err("expected a number from 1024 to 65535, as the pods do not run as root".into()),
    }
}

fn url(text: &str) -> Result<String, String> {
    let is_plain = |url: http::Uri| {
        url.scheme_str() == Some("https") && url.path() == "/" && !text.contains(['?', '#', '@'])
    };
    match text.parse().is_ok_and(is_plain) {
        true => Ok(text.into()),
        false => Err("expected https://HOST or https://HOST:PORT".into()),
    }
}
