//! `--build`, with the real kustomize, Helm and Flux.

mod argo;
mod bare_charts;
mod charts;
mod disks;
mod exceptions;
mod fetching;
mod flux;
mod overlays;
mod printing;
mod removals;
mod renderings;
mod trust;

use std::collections::BTreeMap;
use std::fs;

use serde_json::json;
use sha2::{Digest, Sha256};

use crate::harness::{DB, Sandbox};
use crate::rig::serve;

const PLAN: &str = "stskit plan --build --git-base HEAD";

/// Makes `edit` on a clean tree, and gives a line for each eventful plan, gap and failure.
#[track_caller]
fn after(sandbox: &Sandbox, edit: &str) -> Vec<String> {
    sandbox.ok(&format!("git reset -q --hard && git clean -fdq && {edit}"));
    let review = sandbox.run(&format!("{PLAN} --format json")).json();
    let text = |value: &serde_json::Value| value.as_str().unwrap_or_default().to_owned();
    let list = |key: &str| review[key].as_array().unwrap().iter();
    let plans = list("statefulSets").chain(list("resources")).filter_map(|plan| {
        let risks: String = plan["risks"]
            .as_array()
            .unwrap()
            .iter()
            .map(|risk| format!(" {}", text(&risk["id"])))
            .collect();
        let [root, namespace, name, verdict] =
            ["root", "namespace", "name", "verdict"].map(|key| text(&plan[key]));
        (verdict != "unchanged" || !risks.is_empty())
            .then(|| format!("{root}: {namespace}/{name} {verdict}{risks}"))
    });
    let gaps = list("notEvaluated").map(|gap| format!("not evaluated: {}", text(&gap["file"])));
    plans
        .chain(gaps)
        .chain(list("notBuilt").map(|it| format!("not built: {}", text(&it["root"]))))
        .collect()
}

/// A chart with one StatefulSet, named after the release, whose claim `data` has the value `size`.
pub fn write_chart(sandbox: &Sandbox, folder: &str, version: &str, size: &str) {
    let template = DB
        .replacen("name: db", "name: {{ .Release.Name }}", 1)
        .replace("1Gi", "{{ .Values.size }}");
    sandbox.write(
        &format!("{folder}/Chart.yaml"),
        format!("apiVersion: v2\nname: db\nversion: {version}\n"),
    );
    sandbox.write(&format!("{folder}/values.yaml"), format!("size: {size}\n"));
    sandbox.write(&format!("{folder}/templates/db.yaml"), template);
}

/// The URL of a chart repository in which `db` has 2Gi in 1.0.0, 4Gi in 2.0.0 and 1Gi in 3.0.0.
/// It is an OCI registry too.
pub fn chart_repository() -> String {
    const MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json";
    let digest = |bytes: &[u8]| format!("sha256:{:x}", Sha256::digest(bytes));
    let (sandbox, mut files) = (Sandbox::new(), BTreeMap::new());
    for (version, size) in [("1.0.0", "2Gi"), ("2.0.0", "4Gi"), ("3.0.0", "1Gi")] {
        write_chart(&sandbox, "db", version, size);
        sandbox.ok("helm package db");
        let archive = fs::read(sandbox.path(&format!("db-{version}.tgz"))).unwrap();
        files.insert(format!("/db-{version}.tgz"), archive.clone());
        let mut blob = |kind: &str, bytes: Vec<u8>| {
            let described = json!({"mediaType": format!("application/vnd.cncf.helm.{kind}"), "digest": digest(&bytes), "size": bytes.len()});
            files.insert(format!("/v2/db/blobs/{}", digest(&bytes)), bytes);
            described
        };
        let config = blob(
            "config.v1+json",
            json!({"apiVersion": "v2", "name": "db", "version": version}).to_string().into(),
        );
        let manifest = json!({"schemaVersion": 2, "config": config, "layers": [blob("chart.content.v1.tar+gzip", archive)]}).to_string();
        for name in [version.into(), digest(manifest.as_bytes())] {
            files.insert(format!("/v2/db/manifests/{name}"), manifest.clone().into());
        }
    }
    files.insert("/index.yaml".into(), sandbox.ok("helm repo index . && cat index.yaml").into());
    serve(move |request, _| match files.get(request.split_once(' ').unwrap().1) {
        Some(file) => (
            200,
            format!("Content-Type: {MANIFEST}\r\nDocker-Content-Digest: {}\r\n", digest(file)),
            file.clone(),
        ),
        None => (404, String::new(), Vec::new()),
    })
}

/// A script's start that has each run of `tool` write its last argument to `~/runs`.
pub fn counting(sandbox: &Sandbox, tool: &str) -> String {
    let script = format!(
        r#"printf '#!/bin/bash\necho "${{@: -1}}" >> ~/runs\nexec %s "$@"\n' "$(command -v {tool})""#
    );
    sandbox.ok(&format!("mkdir -p ~/bin && {script} > ~/bin/{tool} && chmod +x ~/bin/{tool}"));
    ": > ~/runs; PATH=~/bin:$PATH;".into()
}
