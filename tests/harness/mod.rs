//! Runs commands as a user would: in a shell, in a scratch folder, with `stskit` on PATH.

pub mod pages;
pub mod transcript;

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use serde_json::Value;
use tempfile::TempDir;

pub const STSKIT: &str = env!("CARGO_BIN_EXE_stskit");

/// A sound StatefulSet with three replicas and the claims `data` and `wal`.
pub const DB: &str = include_str!("../../testdata/db.yaml");

/// A path in the repository.
pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// What a folder holds, sorted. An empty one would let a test pass on nothing.
pub fn entries(folder: &Path) -> Vec<PathBuf> {
    let mut all: Vec<_> = fs::read_dir(folder).unwrap().map(|e| e.unwrap().path()).collect();
    assert!(!all.is_empty(), "{folder:?} is empty");
    all.sort();
    all
}

pub fn files_under(folder: &Path) -> Vec<PathBuf> {
    let each = |path: PathBuf| if path.is_dir() { files_under(&path) } else { vec![path] };
    entries(folder).into_iter().flat_map(each).collect()
}

/// Compares a generated or golden file, or with `UPDATE=1` rewrites it.
#[track_caller]
pub fn assert_current(path: &Path, actual: &str) {
    let stored = fs::read_to_string(path).unwrap_or_default();
    if stored != actual && std::env::var_os("UPDATE").is_some() {
        return fs::write(path, actual).unwrap();
    }
    let diff = similar::TextDiff::from_lines(stored.as_str(), actual);
    assert!(stored == actual, "{path:?} differs (UPDATE=1 rewrites it):\n{}", diff.unified_diff());
}

/// A document as a reader other than stskit's sees it.
#[track_caller]
pub fn yaml(text: &str) -> Value {
    yaml_serde::from_str(text).unwrap_or_else(|error| panic!("{error}\n{text}"))
}

/// `value` with a JSON merge patch, which is written in YAML.
pub fn patched(value: &Value, patch: &str) -> Value {
    let mut value = value.clone();
    json_patch::merge(&mut value, &yaml(patch));
    value
}

/// A config with these overrides, which are written as a flow list.
pub fn overrides(list: &str) -> String {
    format!("apiVersion: stskit.dev/v1\nkind: StatefulSetOverride\nspec:\n  overrides: {list}\n")
}

#[track_caller]
pub fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "`{part}` is not in:\n{text}");
}

pub fn signal(process: u32, name: &str) {
    _ = Command::new("sh").args(["-c", &format!("kill -{name} {process}")]).output();
}

pub struct Sandbox {
    folder: TempDir,
    home: TempDir,
    /// Never the user's own.
    pub kubeconfig: PathBuf,
    /// A command that takes longer fails its test. The default leaves time to compile stskit.
    pub time_limit: Duration,
}

impl Sandbox {
    pub fn new() -> Self {
        let [folder, home] = [(); 2].map(|()| TempDir::new().unwrap());
        Self { folder, home, kubeconfig: "/dev/null".into(), time_limit: Duration::from_mins(45) }
    }

    pub fn with(files: &[(&str, &str)]) -> Self {
        let sandbox = Self::new();
        files.iter().for_each(|(name, text)| sandbox.write(name, text));
        sandbox
    }

    pub fn copy(&self, from: &Path, to: &str) {
        for file in files_under(from) {
            let target = Path::new(to).join(file.strip_prefix(from).unwrap());
            self.write(target.to_str().unwrap(), fs::read(file).unwrap());
        }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn command(&self, script: &str) -> Command {
        let mut path = OsString::from(Path::new(STSKIT).parent().unwrap());
        path.extend([":".into(), std::env::var_os("PATH").unwrap()]);
        // With a bare name and a PATH of its own, each spawn would copy this large process first.
        let mut command = Command::new("/usr/bin/env");
        command.args(["bash", "-o", "pipefail", "-c", script]).current_dir(&self.folder);
        command.env_clear().stdin(Stdio::null()).env("PATH", path).env("HOME", self.home.path());
        command.env("KUBECONFIG", &self.kubeconfig).env("LC_ALL", "C.UTF-8");
        // The hosts are short-lived Go programs, which spend much of their time collecting garbage.
        command.env("GOGC", "off").env("GOMEMLIMIT", "400MiB");
        for role in ["AUTHOR", "COMMITTER"] {
            command.env(format!("GIT_{role}_NAME"), "test").env(format!("GIT_{role}_EMAIL"), "");
        }
        command
    }

    #[track_caller]
    pub fn run(&self, script: &str) -> Ran {
        self.start(script).finish()
    }

    pub fn start(&self, script: &str) -> Running {
        let child = self.command(script).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
        Running { child: child.unwrap(), script: script.into(), time_limit: self.time_limit }
    }

    /// The stdout of a script that must succeed.
    #[track_caller]
    pub fn ok(&self, script: &str) -> String {
        self.run(script).exits(0).stdout
    }
}

pub struct Running {
    pub child: Child,
    script: String,
    time_limit: Duration,
}

impl Running {
    /// Waits for it, within the time limit.
    #[track_caller]
    pub fn finish(self) -> Ran {
        let Self { child, script, time_limit } = self;
        let (process, (sender, ended)) = (child.id(), mpsc::channel());
        std::thread::spawn(move || sender.send(child.wait_with_output()));
        let Ok(output) = ended.recv_timeout(time_limit) else {
            signal(process, "KILL");
            panic!("`{script}` did not end within {time_limit:?}");
        };
        output.unwrap().into()
    }
}

#[derive(Debug)]
pub struct Ran {
    /// -1 for a signal.
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        let code = output.status.code().unwrap_or(-1);
        Self { code, stdout: text(&output.stdout), stderr: text(&output.stderr) }
    }
}

impl Ran {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(
            self.code, code,
            "\nstdout:\n{:.4000}\nstderr:\n{:.4000}",
            self.stdout, self.stderr
        );
        self
    }

    /// On either stream.
    #[track_caller]
    pub fn says(self, part: &str) -> Self {
        assert_has(&format!("{}{}", self.stdout, self.stderr), part);
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}\n{self:#?}"))
    }
}

#[test]
#[should_panic = "`sleep 999` did not end"]
fn a_command_that_hangs_fails_its_test() {
    Sandbox { time_limit: Duration::from_millis(100), ..Sandbox::new() }.run("sleep 999");
}
