//! The mistakes in a pod template that overrides commonly cause. This is not all that the server
//! checks in a pod: `docs/lint.md` says where it stops.

use foldhash::HashSet;

use super::metadata::label_map;
use super::{items_of, judged, misformatted, names};
use crate::data::{Fault, FieldPath, Value, listing};
use crate::k8s::schema::ROOT;
use crate::k8s::{Quantity, StatefulSet, claim_name, containers, is_placeholder};

fn pod_path() -> FieldPath {
    FieldPath::of("spec.template.spec")
}

fn walk_pod(
    set: &StatefulSet,
    mut visit: impl FnMut(&FieldPath, &crate::k8s::schema::Object, &Value),
) {
    let mut path = pod_path();
    ROOT.at(&path)
        .walk(&mut path, set.pod(), &mut |path, object, value| visit(path, object, value));
}

pub fn required(set: &StatefulSet) -> Vec<Fault> {
    let mut faults = Vec::new();
    if set.pod().is_null() {
        let fault = Fault::new(&pod_path(), "the pod template has no containers");
        return vec![fault.help("add one under `spec.template.spec.containers`")];
    }
    walk_pod(set, |path, object, value| {
        let image = (object.name == "Container").then_some(&"image");
        for field in object.required.iter().chain(image).filter(|field| value[field].is_null()) {
            let subject = match value["name"].as_str() {
                Some(name) => format!("{} `{name}`", object.name),
                None => object.name.to_owned(),
            };
            let fault = Fault::new(&path.key(field), format!("the {subject} has no `{field}`"));
            faults.push(fault.help(format!("set `{field}`")));
        }
    });
    faults
}

/// A fault if `name` is among those `seen`.
fn repeated<'v>(
    seen: &mut HashSet<&'v str>,
    name: &'v Value,
    what: &str,
    path: impl FnOnce() -> FieldPath,
) -> Option<Fault> {
    let name = name.as_str().filter(|name| !seen.insert(name))?;
    Some(Fault::new(&path(), format!("the {what} `{name}` is used twice")).help("change one"))
}

fn unique_labels<'v>(
    items: impl Iterator<Item = (FieldPath, &'v Value)>,
    what: &str,
) -> Vec<Fault> {
    let mut seen = HashSet::default();
    let faults = items.filter_map(|(path, item)| {
        let (name, path) = (&item["name"], || path.key("name"));
        misformatted(name, what, names::dns_label, path)
            .or_else(|| repeated(&mut seen, name, what, path))
    });
    faults.collect()
}

pub fn container_names(set: &StatefulSet) -> Vec<Fault> {
    unique_labels(containers(set), "container name")
}

pub fn volumes(set: &StatefulSet) -> Vec<Fault> {
    let claims: HashSet<&str> = set.claims().iter().map(claim_name).collect();
    let unshadowed =
        set.placed_volumes().filter(|(_, volume)| !claims.contains(volume["name"].text()));
    [unique_labels(unshadowed, "volume name"), super::claims::names(set)].concat()
}

pub fn mounts(set: &StatefulSet) -> Vec<Fault> {
    let volumes = set.pod()["volumes"].items().iter().map(|volume| &volume["name"]);
    let defined: Vec<&Value> =
        set.claims().iter().map(|claim| &claim["metadata"]["name"]).chain(volumes).collect();
    let is_open =
        defined.iter().any(|name| judged(name).is_none()) || is_placeholder(&set.pod()["volumes"]);
    let known: HashSet<&str> = defined.iter().map(|name| name.text()).collect();
    let mut faults = Vec::new();
    for (path, container) in containers(set) {
        let mut seen = HashSet::default();
        for (list, place) in [("volumeMounts", "mountPath"), ("volumeDevices", "devicePath")] {
            for (at, mount) in items_of(&path, container, list) {
                if let Some(name) =
                    judged(&mount["name"]).filter(|n| !is_open && !known.contains(n))
                {
                    // Suggestions cost a pass over the volumes, so only the first few get one.
                    let near = defined.iter().map(|name| name.text()).filter(|_| faults.len() < 20);
                    let fault =
                        Fault::new(&at("name"), format!("no volume or claim is named `{name}`"));
                    let fault =
                        fault.help("add it, or remove the mount").suggest(name, near.take(1000));
                    faults.push(fault);
                }
                faults.extend(repeated(&mut seen, &mount[place], "path", || at(place)));
                let sub_path = mount["subPath"].text();
                if sub_path.starts_with('/') || sub_path.split('/').any(|part| part == "..") {
                    let fault =
                        Fault::new(&at("subPath"), format!("`{sub_path}` leaves the volume"));
                    faults.push(fault.help("use a relative path without `..`"));
                }
            }
        }
    }
    faults
}

pub fn ports(set: &StatefulSet) -> Vec<Fault> {
    let mut faults = Vec::new();
    walk_pod(set, |path, object, value| {
        let keys: &[&str] = match object.name {
            "ContainerPort" => &["containerPort", "hostPort", "name"],
            "HTTPGetAction" | "TCPSocketAction" | "GRPCAction" => &["port"],
            _ => &[],
        };
        for key in keys {
            let (port, path) = (&value[key], || path.key(key));
            if let Some(number) = port.as_int().filter(|number| !(1..=65535).contains(number)) {
                let fault = Fault::new(&path(), format!("{number} is not a port number"));
                faults.push(fault.help("use 1 to 65535"));
            } else if !key.ends_with("Port") {
                let fault = misformatted(port, "port name", names::port_name, path);
                let is_quoted_number = port.text().parse::<u16>().is_ok() && *key == "port";
                faults.extend(
                    fault.map(|f| if is_quoted_number { f.help("remove the quotes") } else { f }),
                );
            }
        }
        let mut seen = HashSet::default();
        for (at, port) in items_of(path, value, "ports") {
            faults.extend(repeated(&mut seen, &port["name"], "port name", || at("name")));
        }
    });
    faults
}

pub fn alternatives(set: &StatefulSet) -> Vec<Fault> {
    let mut faults = Vec::new();
    walk_pod(set, |path, object, value| {
        if object.alternatives.is_empty() {
            return;
        }
        let is_alternative = |key: &&str| object.alternatives.contains(key);
        let chosen: Vec<&str> =
            value.entries().keys().map(|key| key.as_str()).filter(is_alternative).collect();
        let has_unknown =
            || value.entries().keys().any(|key| !object.fields.contains_key(key.as_str()));
        match chosen[..] {
            [first, second, ..] => {
                let message = format!("`{first}` and `{second}` exclude each other");
                faults.push(Fault::new(&path.key(second), message).help("keep one"));
            }
            [] if !matches!(object.name, "EnvVar" | "Volume") && !has_unknown() => {
                let fault =
                    Fault::new(path, format!("the {} does not say what to use", object.name));
                faults.push(fault.help(format!("set one of {}", listing(&object.alternatives))));
            }
            _ => {}
        }
    });
    faults
}

pub fn resources(set: &StatefulSet) -> Vec<Fault> {
    let mut faults = Vec::new();
    for (path, container) in containers(set) {
        let resources = &container["resources"];
        for kind in ["requests", "limits"] {
            for (name, amount) in resources[kind].entries() {
                let Some(amount) = Quantity::of(amount) else { continue };
                let path = || path.key("resources").key(kind).key(name);
                let limit = Quantity::of(&resources["limits"][name]);
                if amount.sign().is_lt() {
                    faults.push(
                        Fault::new(&path(), format!("{amount} is negative")).help("use 0 or more"),
                    );
                } else if let Some(limit) = limit.filter(|limit| amount > *limit) {
                    let message =
                        format!("the {name} request of {amount} is above the limit of {limit}");
                    faults.push(Fault::new(&path(), message).help("raise the limit too"));
                }
            }
        }
    }
    faults
}

pub fn node_selector(set: &StatefulSet) -> Vec<Fault> {
    label_map(&set.pod()["nodeSelector"], || pod_path().key("nodeSelector"))
}

/// A StatefulSet's pods run for ever. Every version checks this.
pub fn lifetime(set: &StatefulSet) -> Vec<Fault> {
    let mut faults = Vec::new();
    if matches!(set.pod()["restartPolicy"].text(), "Never" | "OnFailure") {
        let fault =
            Fault::new(&pod_path().key("restartPolicy"), "a StatefulSet's pods always restart");
        faults.push(fault.help("remove the field, or use a Job"));
    }
    if !set.pod()["activeDeadlineSeconds"].is_null() {
        let path = pod_path().key("activeDeadlineSeconds");
        let fault = Fault::new(&path, "a StatefulSet's pods cannot have a deadline");
        faults.push(fault.help("remove the field, or use a Job"));
    }
    faults
}
