//! The server's verdict on a StatefulSet, and on the pod and the PVCs that its controller makes.

use serde_json::{Value, json};

use crate::rig::Namespace;

#[derive(Debug, PartialEq)]
pub enum Verdict {
    Runs,
    Refused(String),
    /// The StatefulSet is accepted, and its pod or a PVC is not.
    CannotRun(String),
}

fn dry_run(namespace: &Namespace, collection: &str, object: &Value) -> Result<Value, String> {
    let answer = namespace.cluster.send(
        "POST",
        &format!("{collection}?dryRun=All&fieldValidation=Strict"),
        object,
    );
    if answer["kind"] == "Status" {
        Err(answer["message"].as_str().unwrap().into())
    } else {
        Ok(answer)
    }
}

pub fn judge(namespace: &Namespace, manifest: &Value) -> Verdict {
    let set = match dry_run(namespace, &namespace.path_of("statefulsets"), manifest) {
        Ok(stored) => stored,
        Err(message) => return Verdict::Refused(message),
    };
    let claims = set["spec"]["volumeClaimTemplates"].as_array().cloned().unwrap_or_default();
    let pvcs = claims.iter().try_for_each(|claim| {
        dry_run(namespace, &namespace.path_of("persistentvolumeclaims"), &pvc(&set, claim))
            .map(drop)
    });
    pvcs.and_then(|()| admit(namespace, pod(&set, &claims)))
        .map_or_else(Verdict::CannotRun, |()| Verdict::Runs)
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn pvc(set: &Value, claim: &Value) -> Value {
    let mut pvc = json!({"metadata": claim["metadata"], "spec": claim["spec"]});
    pvc["metadata"]["name"] =
        json!(format!("{}-{}-0", text(&claim["metadata"]["name"]), text(&set["metadata"]["name"])));
    pvc["metadata"]["namespace"] = set["metadata"]["namespace"].clone();
    for (key, value) in set["spec"]["selector"]["matchLabels"].as_object().into_iter().flatten() {
        pvc["metadata"]["labels"][key] = value.clone();
    }
    pvc
}

fn pod(set: &Value, claims: &[Value]) -> Value {
    let (template, owner) = (&set["spec"]["template"], text(&set["metadata"]["name"]));
    let (name, metadata) = (format!("{owner}-0"), &template["metadata"]);
    let mut pod = json!({
        "metadata": {"name": name, "labels": metadata["labels"], "annotations": metadata["annotations"], "finalizers": metadata["finalizers"]},
        "spec": template["spec"],
    });
    let labels = &mut pod["metadata"]["labels"];
    labels["statefulset.kubernetes.io/pod-name"] = json!(name);
    labels["apps.kubernetes.io/pod-index"] = json!("0");
    labels["controller-revision-hash"] = json!(format!("{owner}-0123456789"));

    let names: Vec<_> = claims.iter().map(|claim| text(&claim["metadata"]["name"])).collect();
    let of_claims = names.iter().map(|claim| json!({"name": claim, "persistentVolumeClaim": {"claimName": format!("{claim}-{name}")}}));
    let stated = template["spec"]["volumes"].as_array().into_iter().flatten();
    let stated = stated.filter(|volume| !names.contains(&text(&volume["name"]))).cloned();
    pod["spec"]["volumes"] = of_claims.chain(stated).collect();
    pod["spec"]["hostname"] = json!(name);
    pod["spec"]["subdomain"] = set["spec"]["serviceName"].clone();
    // The admission plugin that does this needs a controller that the test cluster lacks.
    if pod["spec"]["serviceAccountName"].is_null() {
        pod["spec"]["serviceAccountName"] = json!("default");
    }
    pod
}

/// Which classes a cluster has is not in the manifest, so any that could exist is taken to.
fn admit(namespace: &Namespace, mut pod: Value) -> Result<(), String> {
    const CLASSES: [(&str, &str, &[&str]); 2] = [
        (
            "PriorityClass",
            "scheduling.k8s.io/v1/priorityclasses",
            &["priorityClassName", "priority", "preemptionPolicy"],
        ),
        ("RuntimeClass", "node.k8s.io/v1/runtimeclasses", &["runtimeClassName", "overhead"]),
    ];
    loop {
        let Err(message) = dry_run(namespace, &namespace.path_of("pods"), &pod) else {
            return Ok(());
        };
        let about = CLASSES
            .iter()
            .find(|(kind, ..)| message.contains("is forbidden") && message.contains(kind));
        let Some((kind, collection, fields)) =
            about.filter(|_| !message.contains("without corresponding"))
        else {
            return Err(message);
        };
        let spec = &pod["spec"];
        let mut class =
            json!({"metadata": {"name": spec[fields[0]].as_str().unwrap_or("default")}});
        if *kind == "RuntimeClass" {
            json_patch::merge(
                &mut class,
                &json!({"handler": "any", "overhead": {"podFixed": spec["overhead"]}}),
            );
        } else {
            json_patch::merge(&mut class, &json!({"preemptionPolicy": spec["preemptionPolicy"]}));
        }
        dry_run(namespace, &format!("/apis/{collection}"), &class)?;
        pod["spec"].as_object_mut().unwrap().retain(|key, _| !fields.contains(&key.as_str()));
    }
}
