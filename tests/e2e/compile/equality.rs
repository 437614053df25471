//! The build with a compiled file equals the build with the function.

use std::path::PathBuf;

use serde_json::{Value, json};

use super::{built, documents, snapshot};
use crate::harness::{Sandbox, entries, repository, transcript, yaml};
use crate::rig::each;

const FUNCTION: &str = "kustomize build --enable-alpha-plugins --enable-exec";

/// Of `config` on the files `resources`, under a prefix and a generator whose names kustomize rewrites
/// later. Returns whether the function takes the config, or `None` if kustomize takes not even the resources.
pub fn assert_compiles_to_the_function(
    resources: &str,
    config: &str,
    context: &str,
) -> Option<bool> {
    let sandbox = Sandbox::with(&[("base/all.yaml", resources)]);
    sandbox.write(
        "base/kustomization.yaml",
        "resources: [all.yaml]\nconfigMapGenerator: [{name: tuning, literals: [a=b]}]\n",
    );
    if sandbox.run("kustomize build base").code != 0 {
        return None;
    }
    sandbox.write("prod/config.yaml", config);
    let named = r#"with(select(.apiVersion == "stskit.dev/v1"); .metadata.name = "config-" + (document_index | to_string))"#;
    let annotated =
        r#".metadata.annotations["config.kubernetes.io/function"] = "exec: {path: stskit}""#;
    sandbox.ok(&format!("yq -i 'select(. != null) | {named} | {annotated}' prod/config.yaml"));
    sandbox.write(
        "prod/kustomization.yaml",
        "resources: [../base]\nnamePrefix: prod-\ntransformers: [config.yaml]\n",
    );

    let (function, before) = (sandbox.run(&format!("{FUNCTION} prod")), snapshot(&sandbox));
    let compiled = sandbox.run("stskit compile prod/config.yaml");
    if function.code != 0 {
        assert_eq!((compiled.code, snapshot(&sandbox)), (2, before), "{context}\n{function:#?}");
        return Some(false);
    }
    assert_eq!(compiled.code, 0, "{context}\n{compiled:#?}");
    let [ours, theirs] = [built(&sandbox, "prod"), documents(&function.stdout)]
        .map(|it| format!("{:#}", Value::from(it)));
    assert!(
        ours == theirs,
        "{context}\n{}",
        similar::TextDiff::from_lines(&theirs, &ours).unified_diff()
    );
    let once = snapshot(&sandbox);
    sandbox.ok("stskit compile prod/config.yaml");
    assert_eq!(snapshot(&sandbox), once, "{context}");
    Some(true)
}

#[test]
fn every_golden_test_of_the_function_compiles_to_the_same_build() {
    let mut cases = entries(&repository("testdata/render"));
    // kustomize cannot read the first. In the second, it quotes the `on` before the function sees it.
    cases.retain(|case| {
        !["refused-broken-yaml", "refused-wrong-type"].iter().any(|it| case.ends_with(it))
    });
    each(&cases, |case| {
        let read = |name: &str| std::fs::read_to_string(case.join(name)).unwrap();
        let expected = read("expected.txt");
        let words =
            Vec::from_iter(transcript::commands(&expected).next().unwrap().split([' ', '=']));
        let after = |flag: &'static str| {
            words.windows(2).filter(move |pair| pair[0] == flag).map(|pair| pair[1])
        };
        let mut config = Vec::from_iter(after("-c").map(read));
        let spec = json!({"applyMode": after("--apply-mode").next(), "deployments": words.contains(&"--deployments")});
        if config.is_empty() || spec != json!({"applyMode": null, "deployments": false}) {
            config.push(
                json!({"apiVersion": "stskit.dev/v1", "kind": "StatefulSetOverride", "spec": spec})
                    .to_string(),
            );
        }
        let name = case.file_name().unwrap().to_str().unwrap();
        let expected = Some(!name.starts_with("refused-"));
        assert_eq!(
            assert_compiles_to_the_function(&read("input.yaml"), &config.join("\n---\n"), name),
            expected,
            "{name}"
        );
    });
}

#[test]
fn every_example_compiles_in_the_place_of_its_function() {
    let of = |function: &str| entries(&repository("functions").join(function).join("examples"));
    let examples: Vec<PathBuf> = ["override-statefulset", "fix-update-strategy"].map(of).concat();
    each(&examples, |example| {
        let sandbox = Sandbox::new();
        sandbox.copy(example, "app");
        let function = documents(&sandbox.ok(&format!("{FUNCTION} app")));
        let listed = || yaml(&sandbox.read("app/kustomization.yaml"))["transformers"].take();
        let config = listed()[0].as_str().unwrap().to_owned();
        sandbox.ok(&format!("stskit compile app/{config}"));
        assert_eq!(listed(), json!([config.replace(".yaml", ".compiled.yaml")]));
        assert_eq!(built(&sandbox, "app"), function, "{example:?}");
        assert_eq!(documents(&sandbox.ok("kubectl kustomize app")), function, "{example:?}");
    });
}
