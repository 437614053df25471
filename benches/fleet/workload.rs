//! The inputs: a fleet of ordinary apps, shapes that would show a quadratic step, and hostile text.

use std::fs;
use std::path::Path;

use anyhow::Result;

/// A StatefulSet, a Service, a ConfigMap and a PodDisruptionBudget, all called `NAME`.
const APP: &str = include_str!("app.yaml");
const OVERRIDE: &str = include_str!("override.yaml");

/// The job of `OVERRIDE`, for yq.
const YQ_JOB: &str = r#"(.items[] | select(.kind == "StatefulSet")) |= (
  .metadata.labels.tier = "prod"
  | .spec.updateStrategy = {"type": "OnDelete", "rollingUpdate": null}
  | (.spec.volumeClaimTemplates[] | select(.metadata.name == "data")).spec.resources.requests.storage = "20Gi"
)"#;

/// The same for kustomize, by position, as a strategic patch would drop the other claim.
const PATCH: &str = "patches:
- target: {kind: StatefulSet}
  patch: |
    - {op: add, path: /metadata/labels/tier, value: prod}
    - {op: add, path: /spec/updateStrategy, value: {type: OnDelete, rollingUpdate: null}}
    - {op: replace, path: /spec/volumeClaimTemplates/0/spec/resources/requests/storage, value: 20Gi}
";

fn app(number: usize) -> String {
    APP.replace("NAME", &format!("db{number}"))
}

fn write(folder: &Path, name: &str, text: &str) -> Result<()> {
    let path = folder.join(name);
    fs::create_dir_all(path.parent().unwrap_or(folder))?;
    Ok(fs::write(path, text)?)
}

fn indented(text: &str) -> String {
    text.lines().map(|line| format!("  {line}\n")).collect()
}

/// The manifests and their config as files, and together as a ResourceList.
fn write_job(folder: &Path, manifests: &str, config: &str) -> Result<()> {
    let items = manifests.split("---\n").map(|item| format!("-{}", &indented(item)[1..]));
    let list = format!(
        "apiVersion: config.kubernetes.io/v1\nkind: ResourceList\nitems:\n{}functionConfig:\n{}",
        items.collect::<String>(),
        indented(config)
    );
    write(folder, "all.yaml", manifests)?;
    write(folder, "override.yaml", config)?;
    write(folder, "resource-list.yaml", &list)
}

pub fn fleet(folder: &Path, count: usize) -> Result<()> {
    let apps: Vec<String> = (0..count).map(app).collect();
    for (number, app) in apps.iter().enumerate() {
        write(folder, &format!("apps/db{number}.yaml"), app)?;
    }
    write(folder, "job.yq", YQ_JOB)?;
    write_job(folder, &apps.join("---\n"), OVERRIDE)
}

/// The overlays `patch`, `compiled` and `function`, over the fleet in `base`.
pub fn overlays(folder: &Path, count: usize) -> Result<()> {
    let exec = "  annotations:\n    config.kubernetes.io/function: 'exec: {path: stskit}'\nspec:\n";
    fleet(&folder.join("base"), count)?;
    write(folder, "base/kustomization.yaml", "resources: [all.yaml]\n")?;
    write(folder, "patch/kustomization.yaml", &format!("resources: [../base]\n{PATCH}"))?;
    write(folder, "function/override.yaml", &OVERRIDE.replacen("spec:\n", exec, 1))?;
    let kustomization = "resources: [../base]\ntransformers: [override.yaml]\n";
    write(folder, "compiled/override.yaml", OVERRIDE)?;
    write(folder, "compiled/kustomization.yaml", kustomization)?;
    write(folder, "function/kustomization.yaml", kustomization)
}

/// An input that is large in one way.
pub struct Shape {
    pub name: &'static str,
    pub size: usize,
    /// The manifests and the overrides, for a size.
    build: fn(usize) -> (String, String),
}

impl Shape {
    pub fn write(&self, folder: &Path, size: usize) -> Result<()> {
        let (manifests, overrides) = (self.build)(size);
        let head = OVERRIDE.split_inclusive("overrides:\n").next().unwrap_or_default();
        write_job(folder, &manifests, &format!("{head}{overrides}"))
    }
}

fn lines(numbers: impl Iterator<Item = usize>, line: impl Fn(usize) -> String) -> String {
    numbers.map(|number| line(number) + "\n").collect()
}

/// The first app, with `text` put in below the first `line`.
fn app_with(line: &str, text: &str) -> String {
    app(0).replacen(line, &format!("{line}{text}"), 1)
}

pub const SHAPES: [Shape; 4] = [
    Shape {
        name: "A scalar of 10 MB",
        size: 10_000_000,
        build: |size| {
            let entry = format!("        - name: BIG\n          value: {}\n", "x".repeat(size));
            let overrides = "  - statefulSet: {metadata: {labels: {tier: prod}}}\n";
            (app_with("env:\n", &entry), overrides.into())
        },
    },
    Shape {
        name: "50,000 keys in a mapping, half changed and as many added",
        size: 50_000,
        build: |size| {
            let old = lines(0..size, |n| format!("    key{n}: old"));
            let new = lines(size / 2..size * 3 / 2, |n| format!("          key{n}: new"));
            let head = "  - statefulSet:\n      metadata:\n        labels:\n";
            (app_with("labels:\n", &old), format!("{head}{new}"))
        },
    },
    Shape {
        name: "50,000 env entries merged into 50,000",
        size: 50_000,
        build: |size| {
            let old = lines(0..size, |n| format!("        - name: VAR_{n}\n          value: old"));
            let numbers = (size / 2..size * 3 / 2).rev();
            let new = lines(numbers, |n| format!("      {{name: VAR_{n}, value: new}},"));
            let head = "  - statefulSet: {spec: {template: {spec: {containers: [{name: db, env: [";
            (app_with("env:\n", &old), format!("{head}\n{new}      ]}}]}}}}}}}}\n"))
        },
    },
    Shape {
        name: "5,000 overrides, each naming one of 5,000 StatefulSets",
        size: 5_000,
        build: |size| {
            let overrides = lines(0..size, |n| {
                format!("  - target: {{name: db{n}}}\n    statefulSet: {{spec: {{replicas: 5}}}}")
            });
            (Vec::from_iter((0..size).map(app)).join("---\n"), overrides)
        },
    },
];

/// A file past each limit, by the words of its refusal.
pub fn hostile(folder: &Path) -> Result<[(&'static str, &'static str); 3]> {
    let aliases =
        lines(1..12, |n| format!("l{n}: &l{n} [{}]", vec![format!("*l{}", n - 1); 9].join(", ")));
    write(folder, "aliases.yaml", &format!("l0: &l0 x\n{aliases}"))?;
    write(folder, "deep.yaml", &"[".repeat(10_000_000))?;
    fs::File::create(folder.join("large.yaml"))?.set_len((512 << 20) + 1)?;
    Ok([("large.yaml", "512 MiB"), ("deep.yaml", "200 levels"), ("aliases.yaml", "1000000 nodes")])
}
