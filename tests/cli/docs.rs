//! The examples in the docs run, and what is generated from the code is current.

use std::fs;

use serde_json::{Value, json};

use crate::harness::{Sandbox, assert_current, entries, files_under, pages, repository, yaml};

#[test]
fn examples_give_the_output_that_is_shown() {
    for page in pages::pages(false) {
        pages::check(&page, &Sandbox::new(), |output| output);
    }
}

#[test]
fn links_lead_to_files_and_headings() {
    for page in [pages::pages(false), pages::pages(true)].concat() {
        let text = fs::read_to_string(&page).unwrap();
        for link in text.split("](").skip(1).map(|rest| rest.split(')').next().unwrap()) {
            let (file, heading) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            assert!(target.exists(), "{page:?}: {link}");
            if !heading.is_empty() {
                let linked = fs::read_to_string(target).unwrap().to_lowercase().replace(' ', "-");
                assert!(linked.contains(&format!("#-{heading}\n")), "{page:?}: {link}");
            }
        }
    }
}

#[test]
fn each_test_that_backs_a_safety_claim_exists() {
    let page = fs::read_to_string(repository("docs/reference/safety.md")).unwrap();
    let files = ["src", "tests"].map(|folder| files_under(&repository(folder))).concat();
    let source: String = files.iter().map(|path| fs::read_to_string(path).unwrap()).collect();
    let rows = page.lines().filter(|line| line.starts_with("| "));
    let names = Vec::from_iter(rows.flat_map(|row| row.split('`').skip(1).step_by(2)));
    assert!(names.len() > 20);
    for name in names {
        assert!(source.contains(&format!("#[test]\nfn {name}()")), "{name}");
    }
}

#[test]
fn the_rule_reference_is_current() {
    let sandbox = Sandbox::new();
    let mut page = String::from(
        "# Rules\n\n<!-- Generated from src/lint/rules by `UPDATE=1 cargo test`. -->\n\n\
         What [`stskit lint`](lint.md) reports. Each rule's example is a folder with an input and its output.\n",
    );
    for id in sandbox.ok("stskit rules").lines().map(|line| line.split(' ').next().unwrap()) {
        let explained = sandbox.ok(&format!("stskit rules {id}"));
        let (title, text) = explained.trim_end().split_once("\n\n").unwrap();
        let severity = if title.ends_with("(error)") { "Error" } else { "Warning" };
        page +=
            &format!("\n## {id}\n\n**{severity}.** {text} [Example](../../testdata/lint/{id})\n");
    }
    assert_current(&repository("docs/reference/rules.md"), &page);
}

/// The config's schema as a definition takes it: with no references, so it stops at the StatefulSet.
fn config_schema(kind: &str) -> Value {
    let mut schema =
        Sandbox::new().run("stskit schema").exits(0).json()["definitions"][kind].take();
    if let Some(entry) = schema.pointer_mut("/properties/spec/properties/overrides/items") {
        entry.as_object_mut().unwrap().retain(|key, _| !["if", "then"].contains(&key.as_str()));
        entry["properties"]["statefulSet"]["x-kubernetes-preserve-unknown-fields"] = true.into();
    }
    schema
}

#[test]
fn each_function_has_a_current_definition() {
    for folder in entries(&repository("functions")) {
        let name = folder.file_name().unwrap().to_str().unwrap();
        let metadata = yaml(&fs::read_to_string(folder.join("metadata.yaml")).unwrap());
        // The strategy fix is the override function with no overrides.
        let kind =
            if name == "lint-statefulset" { "StatefulSetLint" } else { "StatefulSetOverride" };
        let mut schema = config_schema(kind);
        if name == "fix-update-strategy" {
            schema["properties"]["spec"]["properties"]
                .as_object_mut()
                .unwrap()
                .retain(|key, _| key == "applyMode");
        }
        let examples = entries(&folder.join("examples"));
        let examples: Vec<_> =
            examples.iter().map(|path| path.strip_prefix(&folder).unwrap()).collect();
        let definition = json!({
            "apiVersion": "config.kubernetes.io/v1alpha1",
            "kind": "KRMFunctionDefinition",
            "metadata": {"name": name},
            "spec": {
                "group": "stskit.dev",
                "names": {"kind": kind},
                "description": metadata["description"],
                "tags": metadata["tags"],
                "versions": [{
                    "name": "v1",
                    "idempotent": true,
                    "usage": "README.md",
                    "examples": examples,
                    "license": metadata["license"],
                    "runtime": {"exec": {"path": "stskit"}},
                    "schema": {"openAPIV3Schema": schema},
                }],
            },
        });
        let text = yaml_serde::to_string(&definition).unwrap();
        assert_current(
            &folder.join("definition.yaml"),
            &format!("# Generated by `UPDATE=1 cargo test`.\n{text}"),
        );
    }
}

#[test]
fn the_schema_takes_every_example_config_and_refuses_a_mistyped_pod_field() {
    let schema = Sandbox::new().run("stskit schema").exits(0).json();
    let (mut schemas, mut compiler) = (boon::Schemas::new(), boon::Compiler::new());
    compiler.add_resource("urn:stskit", schema).unwrap();
    let compiled = compiler.compile("urn:stskit", &mut schemas).unwrap();

    let files =
        ["functions", "testdata/render"].map(|folder| files_under(&repository(folder))).concat();
    let texts = files.iter().filter(|path| !path.to_str().unwrap().contains("/refused-"));
    let texts = texts.map(|path| fs::read_to_string(path).unwrap());
    let configs: Vec<_> =
        texts.filter(|text| text.starts_with("apiVersion: stskit.dev/v1\n")).collect();
    assert!(configs.len() > 10);
    for config in &configs {
        schemas
            .validate(&yaml(config), compiled)
            .unwrap_or_else(|error| panic!("{error:#}\n{config}"));
    }
    let mistyped = configs
        .iter()
        .find(|text| text.contains("mountPath"))
        .unwrap()
        .replace("mountPath", "mountpath");
    assert!(schemas.validate(&yaml(&mistyped), compiled).is_err());
}
