//! The command line.

#[cfg(feature = "cluster")]
mod cluster;

use std::ffi::OsString;
use std::path::PathBuf;

use clap::{Args, Parser, Subcommand, ValueEnum};

#[cfg(feature = "cluster")]
pub use self::cluster::*;
use crate::k8s::{ApplyMode, Gate, Version};
use crate::lint::FailOn;
use crate::review;

/// Change Kubernetes StatefulSets safely.
///
/// With no command, stskit is a KRM function for kustomize and kpt: it reads a ResourceList on
/// stdin and writes one to stdout.
#[derive(Parser)]
#[command(
    name = "stskit",
    version,
    args_override_self = true,
    after_help = "Example:\n  stskit render -c override.yaml manifests/\n\n\
        Exit status:\n  0  fine\n  1  the job ran and found a problem\n  2  the job could not be done"
)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Option<Command>,
}

impl Cli {
    /// Under the name `kubectl-sts`, kubectl runs it as a plugin, and the usage says so.
    pub fn of_this_process() -> Self {
        let mut words = std::env::args_os();
        let program = PathBuf::from(words.next().unwrap_or_default());
        let is_plugin = program.file_stem().is_some_and(|name| name == "kubectl-sts");
        // The function has no arguments, and a host may start it for each of many folders.
        if words.len() == 0 {
            return Self { command: None };
        }
        if !is_plugin {
            return Self::parse_from(std::iter::once(program.into_os_string()).chain(words));
        }
        Self::parse_from(
            std::iter::once("kubectl sts".into()).chain(command_first(words.collect())),
        )
    }
}

/// kubectl's users may put its flags before the command, as in `kubectl sts -n prod status`.
fn command_first(mut words: Vec<OsString>) -> Vec<OsString> {
    let mut at = 0;
    while let Some(flag) = words.get(at).filter(|word| word.as_encoded_bytes().starts_with(b"-")) {
        at += if matches!(flag.to_str(), Some("-n" | "--namespace" | "--context")) { 2 } else { 1 };
    }
    if let Some(leading) = words.get_mut(..=at) {
        leading.rotate_right(1);
    }
    words
}

#[derive(Subcommand)]
pub enum Command {
    /// Apply overrides and the strategy fix to manifests
    #[command(after_help = "Example:\n  stskit render -c override.yaml manifests/")]
    Render(Render),
    /// Write an override as plain kustomize transformers, which Flux and Argo CD can run
    #[command(
        after_help = "Example:\n  stskit compile overlays/prod/disk.yaml\n  stskit compile --check"
    )]
    Compile(Compile),
    /// Find what will be refused, can never run, or will hurt later
    #[command(after_help = "Example:\n  stskit lint --fix --kube-version 1.33 manifests/")]
    Lint(Lint),
    /// Say what a change will do to running StatefulSets
    #[command(
        override_usage = "stskit plan [OPTIONS] OLD NEW\n       stskit plan [OPTIONS] --git-base REF [PATH]...\n       stskit plan [OPTIONS] --live NEW",
        after_help = "Example:\n  stskit plan old.yaml new.yaml\n  stskit plan --build --git-base origin/main... --format markdown"
    )]
    Plan(Plan),
    /// Print what `plan --build` builds: the output of kustomize, Helm, Flux and Argo CD
    #[command(
        after_help = "Example:\n  stskit build overlays/prod\n  stskit build --root 'HelmRelease prod/db in clusters/prod'"
    )]
    Build(Build),
    /// Carry out a change that a plain apply cannot, keeping pods and data
    #[cfg(feature = "cluster")]
    #[command(after_help = "Example:\n  stskit migrate db.yaml --dry-run")]
    Migrate(Migrate),
    /// Delete a StatefulSet in order, or without its pods
    #[cfg(feature = "cluster")]
    #[command(after_help = "Example:\n  stskit delete db --cascade ordered -n prod")]
    Delete(Delete),
    /// Replace outdated pods one at a time, as OnDelete leaves to you
    #[cfg(feature = "cluster")]
    #[command(after_help = "Example:\n  stskit roll db --last role=leader -n prod")]
    Roll(Roll),
    /// Say whether what runs is what was committed, and how to mend what is not
    #[cfg(feature = "cluster")]
    #[command(after_help = "Example:\n  stskit status db --wait --timeout 30m")]
    Status(Status),
    /// List the disks that deleted PVCs have left
    #[cfg(feature = "cluster")]
    #[command(after_help = "Example:\n  stskit disks -A")]
    Disks(Disks),
    /// Give deleted PVCs their disks back, also where pods have started on empty ones
    #[cfg(feature = "cluster")]
    #[command(
        after_help = "Example:\n  stskit restore db -n prod\n  stskit restore pvc/data-db-0 --volume pvc-1234"
    )]
    Restore(Restore),
    /// Destroy disks that deleted PVCs have left
    #[cfg(feature = "cluster")]
    #[command(after_help = "Example:\n  stskit discard pvc-1234")]
    Discard(Discard),
    /// Print the manifests that set the controller up
    #[cfg(feature = "cluster")]
    #[command(after_help = "Example:\n  stskit install --image IMAGE | kubectl apply -f -")]
    Install(Install),
    /// Carry out the changes that are applied to managed StatefulSets
    #[cfg(feature = "cluster")]
    #[command(after_help = "Example:\n  stskit controller --listen 127.0.0.1:8443")]
    Controller(Controller),
    /// List the lint rules, or explain one
    #[command(after_help = "Example:\n  stskit rules on-delete-without-null")]
    Rules {
        /// The rule to explain
        id: Option<String>,
    },
    /// Print the JSON Schema of the configs, for completion in editors
    #[command(after_help = "Example:\n  stskit schema > stskit.schema.json")]
    Schema,
    /// Print a shell's completion script
    #[command(after_help = "Example:\n  stskit completions bash > stskit.bash")]
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

#[derive(Args)]
pub struct Render {
    /// Files or directories; stdin if there is none, or for `-`
    #[arg(value_name = "PATH")]
    pub paths: Vec<PathBuf>,
    /// A patch, a StatefulSetOverride or a ConfigMap; several apply in order
    #[arg(short, long, value_name = "CONFIG")]
    pub config: Vec<PathBuf>,
    /// Change the files instead of printing
    #[arg(short, long, conflicts_with = "diff")]
    pub in_place: bool,
    /// Print what would change, and exit 1 if anything would
    #[arg(long)]
    pub diff: bool,
    /// How the manifests are applied: client or server [default: client]
    #[arg(long, value_name = "MODE")]
    pub apply_mode: Option<ApplyMode>,
    /// Give Deployments the strategy fix too, for a switch to Recreate
    #[arg(long)]
    pub deployments: bool,
}

#[derive(Args)]
pub struct Compile {
    /// An override or a patch in a kustomization's folder; a kustomization, to adopt its patches; or a
    /// folder, to renew the compiled files below it [default: `.`]
    #[arg(value_name = "CONFIG")]
    pub configs: Vec<PathBuf>,
    /// Write nothing, and exit 1 if a compiled file is stale
    #[arg(long)]
    pub check: bool,
    /// Let a kustomization run any program. Only for a repository that you trust
    #[arg(long)]
    pub enable_exec: bool,
}

/// What the manifests are judged for. Each flag overrides the config.
#[derive(Args, Default)]
pub struct Assumptions {
    /// The cluster's version, from 1.24 to 1.37 [default: 1.34]
    #[arg(long, value_name = "VERSION")]
    pub kube_version: Option<Version>,
    /// Gates that differ from the default, as MaxUnavailableStatefulSet=true
    #[arg(long, value_name = "GATE=BOOL", value_delimiter = ',', value_parser = gate)]
    pub feature_gates: Vec<(Gate, bool)>,
    /// How the manifests are applied: client or server [default: client]
    #[arg(long, value_name = "MODE")]
    pub apply_mode: Option<ApplyMode>,
    /// A StatefulSetLint config [default: the nearest .stskit.yaml]
    #[arg(short, long, value_name = "CONFIG")]
    pub config: Option<PathBuf>,
}

fn gate(text: &str) -> Result<(Gate, bool), String> {
    let (name, value) = text.split_once('=').unwrap_or((text, ""));
    Ok((name.parse()?, value.parse().map_err(|_| format!("expected {name}=true or {name}=false"))?))
}

#[derive(Args)]
pub struct Building {
    /// Judge what kustomize, Helm, Flux and Argo CD deploy, in place of the files as written
    #[arg(long)]
    pub build: bool,
    /// With --build, let a kustomization run any program. Only for changes that you trust
    #[arg(long, requires = "build")]
    pub enable_exec: bool,
}

#[derive(Args)]
pub struct Build {
    /// Files or directories, which choose among the roots [default: `.`]
    #[arg(value_name = "PATH")]
    pub paths: Vec<PathBuf>,
    /// Print only this root, by the name that a plan gives it
    #[arg(long, value_name = "NAME")]
    pub root: Option<String>,
    /// Let a kustomization run any program. Only for a repository that you trust
    #[arg(long)]
    pub enable_exec: bool,
    /// The namespace of a release that names none
    #[arg(short, long)]
    pub namespace: Option<String>,
    #[command(flatten)]
    pub assumptions: Assumptions,
}

#[derive(Args)]
pub struct Lint {
    /// Files or directories, or `-` for stdin [default: stdin if it is a pipe or has input, else `.`]
    #[arg(value_name = "PATH")]
    pub paths: Vec<PathBuf>,
    /// Make the fixes that keep the author's meaning
    #[arg(long, conflicts_with = "build")]
    pub fix: bool,
    #[command(flatten)]
    pub building: Building,
    /// How to print the findings
    #[arg(long, value_enum, default_value_t)]
    pub format: LintFormat,
    /// The least severity that exits 1: error or warning [default: error]
    #[arg(long, value_name = "SEVERITY")]
    pub fail_on: Option<FailOn>,
    #[command(flatten)]
    pub assumptions: Assumptions,
}

#[derive(Clone, Copy, Default, ValueEnum)]
pub enum LintFormat {
    #[default]
    Text,
    Json,
    Sarif,
    Github,
}

#[derive(Args)]
pub struct Plan {
    /// Files, directories or streams; `-` is stdin
    #[arg(value_name = "PATH")]
    pub paths: Vec<PathBuf>,
    /// Compare the working tree with this git ref, or for `REF...`, with where the branch left it
    #[arg(long, value_name = "REF")]
    pub git_base: Option<String>,
    /// Compare NEW with what runs in the cluster
    #[cfg(feature = "cluster")]
    #[arg(long, conflicts_with = "git_base")]
    pub live: bool,
    #[command(flatten)]
    pub building: Building,
    /// Also exit 1 on this verdict or risk, or on `not-evaluated`
    #[arg(long, value_name = "VERDICT|RISK", value_delimiter = ',', value_parser = review::FailOn::id)]
    pub fail_on: Vec<&'static str>,
    /// Pass a change that the controller will carry out
    #[arg(long)]
    pub pass_managed: bool,
    /// How to print the plan
    #[arg(long, value_enum, default_value_t)]
    pub format: PlanFormat,
    /// Accept this verdict or risk, for every StatefulSet
    #[arg(long, value_name = "ID", value_delimiter = ',')]
    pub acknowledge: Vec<String>,
    #[command(flatten)]
    pub assumptions: Assumptions,
    #[command(flatten)]
    pub connection: Connection,
}

#[derive(Clone, Copy, Default, ValueEnum)]
pub enum PlanFormat {
    #[default]
    Text,
    Json,
    Markdown,
}

#[derive(Args)]
pub struct Connection {
    /// The namespace, where a manifest names none [default with a cluster: the context's]
    #[arg(short, long)]
    pub namespace: Option<String>,
    /// The kubeconfig context [default: the current one]
    #[cfg(feature = "cluster")]
    #[arg(long)]
    pub context: Option<String>,
    /// The longest that any one wait for the cluster may take, as 90s or 10m
    #[cfg(feature = "cluster")]
    #[arg(long, default_value = "10m", value_parser = timeout)]
    pub timeout: std::time::Duration,
}

impl Connection {
    /// An empty one is none, as for kubectl.
    pub fn namespace(&self) -> Option<&str> {
        self.namespace.as_deref().filter(|namespace| !namespace.is_empty())
    }
}

#[cfg(feature = "cluster")]
fn timeout(text: &str) -> Result<std::time::Duration, String> {
    const YEAR: u64 = 365 * 24 * 3600;
    let parsed = humantime::parse_duration(text)
        .ok()
        .filter(|time| !time.is_zero() && time.as_secs() <= YEAR);
    parsed.ok_or_else(|| "expected a duration with a unit, such as 90s or 10m".into())
}
