//! A Flux repository of many releases, and a server on loopback that has their charts.

use std::fs;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::Result;

use crate::http::serve;
use crate::measure::once;

const RELEASES: usize = 200;
const CHARTS: usize = 20;

const CLUSTER: &str = "apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {name: apps, namespace: flux-system}
spec: {interval: 10m, prune: true, path: ./apps, sourceRef: {kind: GitRepository, name: flux-system}}
---
apiVersion: source.toolkit.fluxcd.io/v1
kind: HelmRepository
metadata: {name: charts, namespace: flux-system}
spec: {interval: 1h, url: 'URL'}
";

const RELEASE: &str = "apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: NAME, namespace: NAME}
spec:
  interval: 10m
  chart:
    spec:
      chart: CHART
      version: 1.0.0
      sourceRef: {kind: HelmRepository, name: charts, namespace: flux-system}
  values: {replicas: 3}
";

/// Packs the charts into `folder` and serves them. Returns the URL, and the count of requests.
pub fn serve_charts(folder: &Path) -> Result<(String, Arc<AtomicUsize>)> {
    let template = include_str!("app.yaml")
        .replace("NAME", "{{ .Release.Name }}")
        .replace("replicas: 3", "replicas: {{ .Values.replicas }}");
    for name in (0..CHARTS).map(|number| format!("chart{number}")) {
        let (chart, about) =
            (folder.join(&name), format!("{{apiVersion: v2, name: {name}, version: 1.0.0}}"));
        fs::create_dir_all(chart.join("templates"))?;
        fs::write(chart.join("Chart.yaml"), about)?;
        fs::write(chart.join("templates/app.yaml"), &template)?;
    }
    once(folder, "helm package chart* && helm repo index .", 0)?;
    let (folder, requests) = (folder.to_owned(), Arc::new(AtomicUsize::new(0)));
    let count = requests.clone();
    let url = serve(move |request, _| {
        count.fetch_add(1, Ordering::Relaxed);
        match fs::read(folder.join(request.rsplit('/').next().unwrap_or_default())) {
            Ok(file) => (200, String::new(), file),
            Err(_) => (404, String::new(), Vec::new()),
        }
    });
    Ok((url, requests))
}

/// One Kustomization deploys all releases, so any change builds them all with kustomize.
/// Returns a script that templates each of them from its archive in `../charts`.
pub fn write(folder: &Path, url: &str) -> Result<String> {
    fs::create_dir_all(folder.join("cluster"))?;
    fs::write(folder.join("cluster/apps.yaml"), CLUSTER.replace("URL", url))?;
    fs::write(folder.join(".gitignore"), "/out\n/err\n")?;
    let (mut resources, mut script) = ("resources:\n".to_owned(), "true".to_owned());
    for number in 0..RELEASES {
        let (name, chart) = (format!("app{number}"), format!("chart{}", number % CHARTS));
        let app = folder.join("apps").join(&name);
        fs::create_dir_all(&app)?;
        fs::write(
            app.join("release.yaml"),
            RELEASE.replace("NAME", &name).replace("CHART", &chart),
        )?;
        fs::write(app.join("kustomization.yaml"), "resources: [release.yaml]\n")?;
        resources += &format!("- {name}\n");
        script += &format!(" && helm template {name} ../charts/{chart}-1.0.0.tgz --set replicas=3");
    }
    fs::write(folder.join("apps/kustomization.yaml"), resources)?;
    Ok(script)
}
