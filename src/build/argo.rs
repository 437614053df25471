//! The recipe of an Argo CD Application.

use std::path::{Path, PathBuf};

use globset::{Glob, GlobBuilder};

use super::chart::{self, Chart, Remote};
use super::documents::{first_in, is_manifest_name, text};
use super::helm::{Release, Values};
use super::kustomize::{self, Overlay};
use super::plugin;
use super::recipe::{Needs, Part, Recipe, Unknown};
use super::survey::Survey;
use crate::data::{Value, object};
use crate::k8s::{ApplyMode, Id};
use crate::repo::within;
use crate::review::{Deployer, Force, Mode, Policy};

pub(super) fn sources(application: &Value) -> &[Value] {
    match &application["spec"]["sources"] {
        several if several.has_children() => several.items(),
        _ => std::slice::from_ref(&application["spec"]["source"]),
    }
}

pub(super) fn recipe(application: &Value, survey: &Survey<'_>) -> Recipe {
    let destination = &application["spec"]["destination"];
    let cluster = match destination
        .get("name")
        .filter(|it| !it.is_unset())
        .unwrap_or(&destination["server"])
        .text()
    {
        "in-cluster" | "https://kubernetes.default.svc" => "",
        other => other,
    };
    let (namespace, cluster) = (destination["namespace"].text().into(), Some(cluster.into()));
    let recipe = Recipe { policy: policy(application), namespace, cluster, ..Recipe::default() };
    let mut reader = Reader { application, survey, recipe };
    sources(application).iter().for_each(|source| reader.source(source));
    reader.recipe
}

fn policy(application: &Value) -> Policy {
    let (sync, metadata) = (&application["spec"]["syncPolicy"], &application["metadata"]);
    let has = |option: &str| sync["syncOptions"].items().iter().any(|stated| stated == option);
    let is_automated = sync["automated"].as_map().is_some()
        && sync["automated"]["enabled"].as_bool() != Some(false);
    Policy {
        deployer: Some(Deployer::Argo),
        mode: Mode::Fixed(if has("ServerSideApply=true") {
            ApplyMode::Server
        } else {
            ApplyMode::Client
        }),
        force: match (has("Force=true"), has("Replace=true")) {
            (true, true) => Some(Force { setting: "Force=true,Replace=true", always: true }),
            (true, false) => Some(Force { setting: "Force=true", always: false }),
            (false, true) => Some(Force { setting: "Replace=true", always: false }),
            (false, false) => None,
        },
        // Whoever syncs by hand may tick the box.
        prunes: !is_automated || sync["automated"]["prune"].is_true(),
        cascades: metadata["finalizers"]
            .items()
            .iter()
            .any(|it| it.text().starts_with("resources-finalizer.argocd")),
        is_suspended: metadata["annotations"]["argocd.argoproj.io/skip-reconcile"] == "true",
    }
}

struct Reader<'r> {
    application: &'r Value,
    survey: &'r Survey<'r>,
    recipe: Recipe,
}

impl Reader<'_> {
    fn source(&mut self, source: &Value) {
        let (url, revision) = (source["repoURL"].text(), text(&source["targetRevision"]));
        if !source["chart"].is_unset() || url.starts_with("oci://") {
            let url = if url.contains("://") { url.to_owned() } else { format!("oci://{url}") };
            let (repository, name) = match source["chart"].as_str() {
                Some(name) => (url.as_str(), name),
                None => url.rsplit_once('/').unwrap_or_default(),
            };
            if let Some(remote) = Remote::of(repository, name, &revision, &mut self.recipe.needs) {
                self.helm(&source["helm"], Chart::Remote(remote), None);
            }
            return;
        }
        self.recipe.sources.push(Value::from_iter([url, &revision]));
        if source["path"].is_unset() && !source["ref"].is_unset() {
            return;
        }
        let Some(folder) =
            self.survey.folder_of(url, source["path"].text(), &mut self.recipe.needs)
        else {
            self.recipe.unbuilt = self.application["spec"].clone();
            return;
        };
        let (source, tree) = (self.overridden(source, &folder), self.survey.tree);
        if !source["plugin"].is_null() {
            plugin::add(self.application, &source, &folder, self.survey, &mut self.recipe);
        } else if kustomize::file_in(tree, &folder).is_some() && source["helm"].is_null() {
            self.kustomize(&source["kustomize"], &folder);
        } else if tree.read(&folder.join(chart::FILE_NAME)).is_ok() {
            let chart = Chart::local(tree, &folder, &mut self.recipe.needs);
            self.helm(&source["helm"], chart, Some(&folder));
        } else {
            self.directory(&source["directory"], &folder);
        }
    }

    /// With the files by which a folder overrides its Application, as an image updater writes them.
    fn overridden(&mut self, source: &Value, folder: &Path) -> Value {
        let mut source = source.to_json();
        for name in [
            ".argocd-source.yaml".into(),
            format!(".argocd-source-{}.yaml", Id::of(self.application).name),
        ] {
            if let Some(file) = self.recipe.needs.file(self.survey.tree, folder, &name, "it", true)
            {
                json_patch::merge(&mut source, &first_in(self.survey.tree, &file).to_json());
            }
        }
        source.into()
    }

    fn kustomize(&mut self, stated: &Value, folder: &Path) {
        let edited = stated
            .has_children()
            .then(|| edited(kustomize::value_in(self.survey.tree, folder), stated));
        let overlay = Overlay::of(
            self.survey.tree,
            folder,
            edited.into_iter().map(|it| (folder.into(), it)).collect(),
            self.survey.options.is_trusted,
            &mut self.recipe.needs,
        );
        self.recipe.parts.push(Part::Kustomize(overlay));
    }

    /// `folder` is where the chart is, if it is in the repository.
    fn helm(&mut self, stated: &Value, chart: Chart, folder: Option<&Path>) {
        let own = Id::of(self.application).name;
        let namespace = stated["namespace"].as_str().unwrap_or(&self.recipe.namespace);
        let mut release =
            Release::new(chart, stated["releaseName"].as_str().unwrap_or(&own), namespace);
        let is_optional = stated["ignoreMissingValueFiles"].is_true();
        for file in stated["valueFiles"].items() {
            release.values.extend(self.values_files(file.text(), folder, is_optional));
        }
        match (&stated["valuesObject"], stated["values"].text()) {
            (values, _) if values.has_children() => {
                release.values.push(Values::Inline(values.to_string()))
            }
            (_, "") => {}
            (_, values) => release.values.push(Values::Inline(values.into())),
        }
        for parameter in stated["parameters"].items() {
            let value = text(&parameter["value"]);
            let is_list = value.starts_with('{') && value.ends_with('}');
            let value = if is_list { value } else { value.replace(r"\,", ",").replace(',', r"\,") };
            let flag = if parameter["forceString"].is_true() { "--set-string" } else { "--set" };
            release.settings.push((flag, format!("{}={value}", parameter["name"].text())));
        }
        for parameter in stated["fileParameters"].items() {
            let name = parameter["name"].text();
            match self.values_files(parameter["path"].text(), folder, false).pop() {
                Some(Values::InRepository(file)) => {
                    let content =
                        String::from_utf8_lossy(self.survey.tree.read(&file).unwrap_or_default());
                    release.settings.push(("--set-literal", format!("{name}={content}")));
                }
                _ => {
                    _ = self.recipe.unknowns.insert(
                        format!("The file for `{name}` is not read."),
                        Unknown::input(parameter.to_string()),
                    )
                }
            }
        }
        release.api_versions = stated["apiVersions"].items().iter().map(text).collect();
        release.add_to(&mut self.recipe);
    }

    /// The files that one entry stands for.
    fn values_files(
        &mut self,
        written: &str,
        folder: Option<&Path>,
        is_optional: bool,
    ) -> Vec<Values> {
        let (top, tree, needs) = (Path::new(""), self.survey.tree, &mut self.recipe.needs);
        let mut unknown = |version: String| {
            let sentence = format!("The values in `{written}` are not in this repository.");
            self.recipe.unknowns.insert(sentence, Unknown::input(version));
            Vec::new()
        };
        let (folder, path) =
            match (written.strip_prefix('$').and_then(|it| it.split_once('/')), folder) {
                _ if written.contains("://") => return unknown(String::new()),
                (Some((name, path)), _) => {
                    let source = sources(self.application)
                        .iter()
                        .find(|source| source["ref"] == name)
                        .unwrap_or(&Value::Null);
                    // The file itself may be optional, or a pattern.
                    let first = path.split('/').next().unwrap_or(path);
                    if !self.survey.is_own(source["repoURL"].text(), first) {
                        return unknown(source.to_string());
                    }
                    (top, path)
                }
                (None, Some(_)) if written.starts_with('/') => {
                    (top, written.trim_start_matches('/'))
                }
                (None, Some(folder)) => (folder, written),
                (None, None) => {
                    let path = within(top, written);
                    needs.problems.extend(
                        path.is_none().then(|| format!("`{written}` leads out of its chart")),
                    );
                    return Vec::from_iter(path.map(|path| Values::InChart { path, is_optional }));
                }
            };
        let pattern = within(folder, path).filter(|_| path.contains(['*', '?', '[']));
        let glob = pattern.and_then(|it| {
            GlobBuilder::new(&it.to_string_lossy()).literal_separator(true).build().ok()
        });
        let files: Vec<_> = match glob.map(|glob| glob.compile_matcher()) {
            Some(glob) => tree
                .under(top)
                .filter(|file| glob.is_match(file))
                .map(|file| (top, file.to_string_lossy()))
                .collect(),
            None => vec![(folder, path.into())],
        };
        files
            .iter()
            .filter_map(|(folder, path)| needs.file(tree, folder, path, "it", is_optional))
            .map(Values::InRepository)
            .collect()
    }

    fn directory(&mut self, stated: &Value, folder: &Path) {
        let matches = |key: &str, name: &Path| {
            let glob = Glob::new(stated[key].as_str().filter(|it| !it.is_empty())?).ok()?;
            Some(glob.compile_matcher().is_match(name))
        };
        let is_jsonnet = |name: &Path| name.extension().is_some_and(|it| it == "jsonnet");
        let is_wanted = |name: &Path| {
            (is_manifest_name(name) || is_jsonnet(name))
                && (stated["recurse"].is_true() || name.iter().count() == 1)
                && matches("include", name) != Some(false)
                && matches("exclude", name) != Some(true)
        };
        let needs: &mut Needs = &mut self.recipe.needs;
        let files =
            needs.all_in(self.survey.tree, folder, is_wanted).into_iter().map(|(_, real)| real);
        let (programs, mut files): (Vec<PathBuf>, Vec<_>) =
            files.partition(|file| is_jsonnet(file));
        needs.gaps.extend(programs.first().map(|_| "stskit does not run Jsonnet".into()));
        let mentions = |file: &Path, words: &[&str]| self.survey.tree.mentions(file, words);
        files.retain(|file| {
            mentions(file, &["apiVersion", "kind"])
                && !mentions(file, &["+argocd:skip-file-rendering"])
        });
        self.recipe.parts.push(Part::Files(files));
    }
}

/// What Argo CD's `kustomize edit` commands make of a kustomization.
fn edited(mut kustomization: Value, stated: &Value) -> Value {
    for key in
        ["namePrefix", "nameSuffix", "namespace"].into_iter().filter(|key| !stated[key].is_unset())
    {
        kustomization.set(key, &stated[key]);
    }
    if stated["commonAnnotations"].has_children() {
        kustomization.entry("commonAnnotations").merge_flat(&stated["commonAnnotations"]);
    }
    let labels = object! {
        "pairs" => &stated["commonLabels"],
        "includeSelectors" => !stated["labelWithoutSelector"].is_true(),
        "includeTemplates" => stated["labelIncludeTemplates"].is_true(),
    };
    kustomize::append(
        &mut kustomization,
        "labels",
        stated["commonLabels"].has_children().then_some(labels),
    );
    let count = |entry: &Value| object! { "name" => &entry["name"], "count" => text(&entry["count"]).parse::<i64>().unwrap_or(1) };
    kustomize::append(&mut kustomization, "replicas", stated["replicas"].items().iter().map(count));
    let images: Vec<Value> = stated["images"].items().iter().map(|it| image(it.text())).collect();
    kustomize::set_images(&mut kustomization, &images);
    for key in ["patches", "components"] {
        kustomize::append(&mut kustomization, key, stated[key].items().iter().cloned());
    }
    kustomization
}

/// From `[OLD=]NAME[:TAG][@DIGEST]`.
fn image(written: &str) -> Value {
    let (old, new) = written.split_once('=').unwrap_or(("", written));
    let (new, digest) = new.split_once('@').unwrap_or((new, ""));
    let (name, tag) =
        new.rsplit_once(':').filter(|(_, tag)| !tag.contains('/')).unwrap_or((new, ""));
    let fields = [
        ("name", if old.is_empty() { name } else { old }),
        ("newName", name),
        ("newTag", tag),
        ("digest", digest),
    ];
    let stated = fields.into_iter().filter(|(_, value)| !value.is_empty());
    stated.map(|(key, value)| (key.into(), value.into())).collect::<crate::data::Map>().into()
}
