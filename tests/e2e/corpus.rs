//! Published manifests, from the folder that CORPUS names. They belong to their authors, so the
//! repository does not hold them.

use std::fs;
use std::path::{Path, PathBuf};

use fastrand::Rng;
use serde_json::{Value, json};
use similar::{ChangeTag, TextDiff};

use crate::compile::assert_compiles_to_the_function;
use crate::harness::{Sandbox, files_under, overrides, yaml};
use crate::rig::each;

fn manifests() -> Vec<PathBuf> {
    let mut all = files_under(Path::new(&std::env::var("CORPUS").unwrap()));
    all.retain(|path| path.extension().is_some_and(|extension| extension != "tsv"));
    all
}

fn holding(path: &Path) -> (Sandbox, String) {
    let text = fs::read_to_string(path).unwrap();
    (Sandbox::with(&[("in.yaml", &text)]), text)
}

/// The one file that holds `updateStrategy` twice.
fn is_refused(path: &Path) -> bool {
    path.to_str().unwrap().ends_with("statefulset-ondelete.yaml")
}

#[test]
#[ignore = "needs CORPUS"]
fn edits_touch_only_what_they_must() {
    for path in manifests() {
        let (sandbox, text) = holding(&path);
        if is_refused(&path) {
            sandbox
                .run("stskit render in.yaml")
                .exits(2)
                .says("`updateStrategy`, on lines 30 and 94");
            continue;
        }
        let fixed = sandbox.ok("stskit render in.yaml");
        let is_null = |line: &&str| line.trim() == "rollingUpdate: null";
        assert!(
            fixed == text
                || (text.contains("OnDelete")
                    && fixed.lines().filter(|l| !is_null(l)).eq(text.lines())),
            "{path:?}"
        );

        sandbox
            .write("label.yaml", overrides("[{statefulSet: {metadata: {labels: {stamp: new}}}}]"));
        let labelled = sandbox.ok("stskit render -c label.yaml in.yaml");
        assert!(labelled.contains("stamp"), "{path:?}");
        // In JSON, the line above gains a comma.
        let [before, after] = [&fixed, &labelled]
            .map(|text| format!("{}\n", text.trim_end_matches('\n').replace(",\n", "\n")));
        let diff = TextDiff::from_lines(&before, &after);
        let mut removed =
            diff.iter_all_changes().filter(|change| change.tag() == ChangeTag::Delete);
        // An alias of the labels is written out, so that the new one does not reach the selector.
        assert!(
            removed.all(|line| line.value().contains(": *")),
            "{path:?}\n{}",
            diff.unified_diff()
        );
        sandbox.write("in.yaml", &labelled);
        assert_eq!(sandbox.ok("stskit render -c label.yaml in.yaml"), labelled, "{path:?}");
    }
}

#[test]
#[ignore = "needs CORPUS"]
fn lint_reports_no_false_error() {
    for path in manifests() {
        holding(&path).0.run("stskit lint in.yaml").exits(if is_refused(&path) { 2 } else { 0 });
    }
}

/// A patch that stays clear of claims, compound keys and alternatives, and whether it sets the
/// order of the lists that it touches.
fn random_patch(rng: &mut Rng, set: &Value) -> (Value, bool) {
    let pod = &set["spec"]["template"]["spec"];
    let old = rng.choice(pod["containers"].as_array().unwrap()).unwrap();
    let mut pick = |list: &Value, key: &str| {
        list.as_array()
            .and_then(|all| rng.choice(all))
            .map_or(json!("absent"), |one| one[key].clone())
    };
    let (env, mount, volume) = (
        pick(&old["env"], "name"),
        pick(&old["volumeMounts"], "mountPath"),
        pick(&pod["volumes"], "name"),
    );
    let in_pod = |part: Value| json!({"spec": {"template": {"spec": part}}});
    let names =
        old["env"].as_array().into_iter().flatten().map(|entry| json!({"name": entry["name"]}));
    let mut order: Vec<Value> = names.chain([json!({"name": "NEW"})]).collect();
    rng.shuffle(&mut order);

    let mut container = json!({"name": old["name"]});
    if rng.u8(..5) == 0 {
        json_patch::merge(
            &mut container,
            &json!({"$setElementOrder/env": order, "env": [{"name": "NEW", "value": "1"}]}),
        );
        return (
            in_pod(json!({"containers": [container]})),
            pod["containers"].as_array().unwrap().len() == 1,
        );
    }
    let for_container = [
        json!({"image": "other:1", "args": ["a", "b"]}),
        json!({"command": null, "readinessProbe": null}),
        json!({"env": [{"name": env, "value": "changed", "valueFrom": null}, {"name": "NEW", "value": "1"}]}),
        json!({"resources": {"limits": {"memory": "9Gi"}, "requests": {"cpu": "10m"}}}),
        json!({"securityContext": {"runAsUser": 7, "capabilities": {"drop": ["ALL"]}}}),
        json!({"ports": [{"containerPort": 19999, "name": "extra"}]}),
    ];
    // kubectl copies a directive into the result where the base has nothing to merge with.
    let directed = [
        ("env", json!({"env": [{"name": env, "$patch": "delete"}]})),
        ("env", json!({"env": [{"$patch": "replace"}, {"name": "ONLY", "value": "1"}]})),
        ("volumeMounts", json!({"volumeMounts": [{"mountPath": mount, "readOnly": true}]})),
        ("volumeMounts", json!({"volumeMounts": [{"mountPath": mount, "$patch": "delete"}]})),
        ("resources", json!({"resources": {"$patch": "replace", "limits": {"cpu": "2"}}})),
        ("resources", json!({"resources": {"$retainKeys": ["limits"], "limits": {"cpu": "2"}}})),
        ("resources", json!({"resources": {"$patch": "delete"}})),
    ];
    let directed =
        directed.into_iter().filter(|(key, _)| !old[key].is_null()).map(|(_, part)| part);
    let parts: Vec<Value> = for_container.into_iter().chain(directed).collect();
    for _ in 0..2 {
        container
            .as_object_mut()
            .unwrap()
            .extend(rng.choice(&parts).unwrap().as_object().unwrap().clone());
    }
    let mut patch =
        in_pod(json!({"containers": [container, {"name": "an-added-sidecar", "image": "a:1"}]}));
    let elsewhere = [
        json!({"metadata": {"labels": {"tier": "prod"}, "annotations": {"note": "on"}}}),
        json!({"metadata": {"finalizers": ["test/c", "test/a"]}}),
        json!({"metadata": {"$deleteFromPrimitiveList/finalizers": ["test/a"]}}),
        json!({"spec": {"replicas": 7, "minReadySeconds": 5}}),
        in_pod(json!({"tolerations": [{"operator": "Exists"}], "nodeSelector": {"disk": "ssd"}})),
        in_pod(
            json!({"volumes": [{"name": volume, "$retainKeys": ["name", "emptyDir"], "emptyDir": {}}]}),
        ),
        in_pod(
            json!({"imagePullSecrets": [{"name": "extra"}], "initContainers": [{"name": "added-first", "image": "a:1"}]}),
        ),
    ];
    let usable = elsewhere
        .iter()
        .filter(|part| volume != "absent" || !part.to_string().contains("$retainKeys"));
    json_patch::merge(&mut patch, rng.choice(usable.collect::<Vec<_>>()).unwrap());
    (patch, false)
}

/// Without what differs on purpose: the order of keyed lists, and the strategy fix.
fn comparable(value: &Value, key: &str, keeps_order: bool) -> Value {
    const KEYED: [&str; 8] = [
        "containers",
        "initContainers",
        "env",
        "ports",
        "volumes",
        "volumeMounts",
        "imagePullSecrets",
        "finalizers",
    ];
    match value {
        Value::Object(entries) => {
            let kept =
                entries.iter().filter(|(key, value)| *key != "rollingUpdate" || !value.is_null());
            let mut object: Value = kept
                .map(|(key, value)| (key.clone(), comparable(value, key, keeps_order)))
                .collect();
            object.sort_all_objects();
            object
        }
        Value::Array(items) => {
            let mut items: Vec<Value> =
                items.iter().map(|item| comparable(item, "", keeps_order)).collect();
            if KEYED.contains(&key) && !keeps_order {
                items.sort_by_key(Value::to_string);
            }
            items.into()
        }
        scalar => scalar.clone(),
    }
}

/// The first StatefulSet of `in.yaml`, with two finalizers. It goes to `set.json` too.
fn first_set(sandbox: &Sandbox) -> Value {
    let first = r#"yq ea '[.. | select(tag == "!!map") | select(.kind == "StatefulSet" and .spec.template != null)] | .[0] | explode(.)' in.yaml"#;
    let read = r#"kubectl patch --local -f - -o json --type merge -p '{"metadata":{"finalizers":["test/a","test/b"]}}'"#;
    sandbox.run(&format!("{first} | {read} | tee set.json")).exits(0).json()
}

/// A change to the claims or to the strategy.
fn random_disks(rng: &mut Rng, set: &Value) -> Value {
    let claims = set["spec"]["volumeClaimTemplates"].as_array();
    let name = claims
        .and_then(|all| rng.choice(all))
        .map_or(json!("*"), |it| it["metadata"]["name"].clone());
    let size =
        json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "77Gi"}}});
    let claims = [
        json!([{"metadata": {"name": name, "labels": {"tier": "fast"}}, "spec": size}]),
        json!([{"metadata": {"name": "*"}, "spec": {"storageClassName": "encrypted"}}]),
        json!([{"metadata": {"name": "an-added-claim"}, "spec": size}]),
        json!([{"metadata": {"name": name}, "$patch": "delete"}]),
        Value::Null,
    ];
    let strategies = [
        json!({"type": "OnDelete"}),
        json!({"type": "RollingUpdate", "rollingUpdate": {"partition": 2}}),
        json!({}),
    ];
    json!({"spec": {"volumeClaimTemplates": rng.choice(claims), "updateStrategy": rng.choice(strategies)}})
}

/// `COMPILE_SEEDS=N` tries more than one override on each file.
#[test]
#[ignore = "needs CORPUS"]
fn a_compiled_override_builds_what_the_function_does() {
    let rounds = std::env::var("COMPILE_SEEDS").map_or(1, |it| it.parse().unwrap());
    let paths = manifests().into_iter().filter(|path| !is_refused(path));
    let cases = Vec::from_iter(paths.flat_map(|path| std::iter::repeat_n(path, rounds)).zip(0..));
    let outcomes = std::sync::Mutex::new(Vec::new());
    each(&cases, |(path, seed)| {
        let (sandbox, text) = holding(path);
        let (set, mut rng) = (first_set(&sandbox), Rng::with_seed(*seed));
        let partials = [random_patch(&mut rng, &set).0, random_disks(&mut rng, &set)];
        let entries = partials
            .map(|it| json!({"target": {"name": set["metadata"]["name"]}, "statefulSet": it}));
        let mut config = yaml(&overrides(&json!(entries).to_string()));
        config["spec"]["applyMode"] = rng.choice(["client", "server"]).into();
        let context = format!("{path:?}, seed {seed}\n{config}");
        let outcome = assert_compiles_to_the_function(&text, &config.to_string(), &context);
        outcomes.lock().unwrap().push(outcome);
    });
    let count = |outcome| outcomes.lock().unwrap().iter().filter(|it| **it == outcome).count();
    let [equal, refused, unbuilt] = [Some(true), Some(false), None].map(count);
    println!("{equal} equal, {refused} refused by both, {unbuilt} that kustomize cannot read");
    assert!(equal * 10 > cases.len() * 8);
}

#[test]
#[ignore = "needs CORPUS"]
fn merging_equals_kubectl_patch() {
    let paths: Vec<_> = manifests().into_iter().filter(|path| !is_refused(path)).zip(0..).collect();
    each(&paths, |(path, seed)| {
        let (sandbox, _) = holding(path);
        let set = first_set(&sandbox);
        let mut rng = Rng::with_seed(*seed);
        for _ in 0..6 {
            let (patch, keeps_order) = random_patch(&mut rng, &set);
            sandbox.write("patch.json", patch.to_string());
            sandbox.write("config.yaml", overrides(&json!([{"statefulSet": patch}]).to_string()));
            let [ours, theirs] = [
                "stskit render -c config.yaml set.json",
                "kubectl patch --local -f set.json --patch-file patch.json -o json",
            ]
            .map(|command| {
                format!("{:#}", comparable(&sandbox.run(command).exits(0).json(), "", keeps_order))
            });
            assert!(
                ours == theirs,
                "{path:?}\n{patch}\n{}",
                TextDiff::from_lines(&theirs, &ours).unified_diff()
            );
        }
    });
}
