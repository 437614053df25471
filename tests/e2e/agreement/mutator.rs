//! Seeded mutations of valid manifests. It knows the fields from the server's own OpenAPI, and
//! nothing from stskit.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use fastrand::Rng;
use serde_json::{Value, json};

use crate::harness::{repository, yaml};
use crate::rig::{Cluster, db};

/// The server's own, which no manifest states.
const SKIPPED: [&str; 9] = [
    "status",
    "managedFields",
    "resourceVersion",
    "selfLink",
    "generation",
    "creationTimestamp",
    "deletionTimestamp",
    "deletionGracePeriodSeconds",
    "clusterName",
];

#[rustfmt::skip]
const WORDS: &[&str] = &[
    "", "db", "data", "app", "x", "sql", "a-b", "a.b", "a_b", "Ab", "a b", " a", "-a", "a-", "a/b", "a/b/c", "1", "1a",
    "a=b", "é", ".", "..", "..a", "../a", "a/../b", "/a", "/data", "a.", "_a.b", "example.com/a", "kubernetes.io/a",
    "a:1", "192.0.2.1", "192.0.2.01", "192.0.2", "::1", "v1", "cpu", "memory", "storage", "hugepages-1Gi", "limits.cpu",
    "metadata.name", "metadata.labels", "spec.nodeName", "status.phase", "metadata.annotations['A/b']", "Always", "Never",
    "In", "Exists", "Enabled", "Recursive", "MountOption", "linux", "windows", "CAP_SYS_ADMIN", "net.ipv4.x", "orphan",
    "PersistentVolumeClaim", "unconfined", "50%", "a\\b", "sixteen-letters-x",
];
const NUMBERS: [i64; 16] =
    [-1, 0, 1, 2, 31, 100, 101, 256, 511, 512, 599, 5432, 65535, 65536, 2147483647, 2147483648];
const QUANTITIES: [&str; 11] =
    ["0", "-1", "1", "1m", "500m", "1500m", "8", "1Mi", "3Mi", "64Gi", "1GB"];

pub struct Mutator {
    schemas: Value,
    fragments: Vec<Value>,
    /// Each as `Object.field`.
    pub touched: BTreeSet<String>,
}

impl Mutator {
    pub fn new(cluster: &Cluster) -> Self {
        let fragments = yaml(&fs::read_to_string(repository("testdata/fragments.yaml")).unwrap());
        let schemas = cluster.get("/openapi/v3/apis/apps/v1")["components"]["schemas"].take();
        Self { schemas, fragments: fragments.as_array().unwrap().clone(), touched: BTreeSet::new() }
    }

    pub fn case(&mut self, seed: u64) -> Value {
        let rng = &mut Rng::with_seed(seed);
        let (plain, mut set) = (db("{}"), db("{}"));
        for _ in 0..[1, 1, 1, 2, 3][rng.usize(..5)] {
            for (part, fragment) in rng.choice(&self.fragments).unwrap().as_object().unwrap() {
                graft(set.pointer_mut(&super::pointer(part)).unwrap(), fragment);
            }
        }
        for _ in 0..[1, 1, 1, 1, 2][rng.usize(..5)] {
            let mut objects = BTreeMap::<&str, Vec<String>>::new();
            self.find_objects(
                &set,
                &json!({"$ref": "io.k8s.api.apps.v1.StatefulSet"}),
                "",
                &mut objects,
            );
            // With another `spec` altogether, a manifest reads as a patch.
            objects.retain(|name, _| !name.ends_with(".StatefulSet"));
            // What the fragments have added gets most of the attention.
            if rng.u8(..4) > 0 {
                objects
                    .values_mut()
                    .for_each(|all| all.retain(|at| set.pointer(at) != plain.pointer(at)));
                objects.retain(|name, all| {
                    !all.is_empty() && !name.contains("Stateful") && !name.contains("PodTemplate")
                });
            }
            let Some((name, places)) = rng.choice(&objects) else { continue };
            let (name, place) = (name.to_string(), rng.choice(places).unwrap().clone());
            let Some(key) = self.field(rng, &name, set.pointer(&place).unwrap(), &place) else {
                continue;
            };
            let words = words_of(&set);
            let object = set.pointer_mut(&place).unwrap();
            object[&key] =
                self.mutated(rng, &self.schemas[&name]["properties"][&key], &object[&key], &words);
            object.as_object_mut().unwrap().retain(|_, value| !value.is_null());
            self.touched.insert(format!("{}.{key}", name.rsplit('.').next().unwrap()));
        }
        set
    }

    fn field(&self, rng: &mut Rng, name: &str, object: &Value, place: &str) -> Option<String> {
        let is_stated = rng.bool();
        let keys = self.schemas[name]["properties"].as_object().unwrap().keys().filter(|key| {
            let is_identity = place == "/metadata" && *key == "namespace";
            !SKIPPED.contains(&key.as_str())
                && !is_identity
                && (!is_stated || object.get(key).is_some())
        });
        rng.choice(keys.collect::<Vec<_>>()).cloned()
    }

    /// The name of the type that `schema` refers to, if it does, and that type.
    fn resolve<'a>(&'a self, schema: &'a Value) -> (&'a str, &'a Value) {
        let target = schema["$ref"].as_str().or(schema["allOf"][0]["$ref"].as_str());
        let named = target
            .and_then(|target| self.schemas.as_object()?.get_key_value(target.rsplit('/').next()?));
        named.map_or(("", schema), |(name, schema)| (name, schema))
    }

    fn find_objects<'a>(
        &'a self,
        value: &Value,
        schema: &Value,
        at: &str,
        found: &mut BTreeMap<&'a str, Vec<String>>,
    ) {
        let (name, schema) = self.resolve(schema);
        for (index, item) in value.as_array().into_iter().flatten().enumerate() {
            self.find_objects(item, &schema["items"], &format!("{at}/{index}"), found);
        }
        if let Some(entries) = value.as_object().filter(|_| schema["properties"].is_object()) {
            let name = self.schemas.as_object().unwrap().get_key_value(name).unwrap().0;
            found.entry(name).or_default().push(at.into());
            for (key, child) in entries {
                self.find_objects(child, &schema["properties"][key], &format!("{at}/{key}"), found);
            }
        }
    }

    fn mutated(&self, rng: &mut Rng, schema: &Value, old: &Value, words: &[String]) -> Value {
        let mut new = old.clone();
        match (&mut new, rng.u8(..20)) {
            (Value::Null, _) => return self.fresh(rng, schema, words, 0),
            (_, 0..3) => return Value::Null,
            (_, 3) => {
                return [json!("a"), json!(1), json!(true), json!([]), json!({})][rng.usize(..5)]
                    .clone();
            }
            (Value::Array(items), 4..10) if !items.is_empty() => {
                let copy = rng.choice(&*items).unwrap().clone();
                items.extend(vec![copy; [1, 1, 1, 3, 32][rng.usize(..5)]]);
            }
            (Value::Array(items), 10..17) => {
                items.push(self.fresh(rng, &schema["items"], words, 0))
            }
            (Value::Object(entries), 4..17) if schema["additionalProperties"].is_object() => {
                let key = rng
                    .choice(entries.keys())
                    .filter(|_| rng.bool())
                    .cloned()
                    .unwrap_or_else(|| word(rng, words));
                entries.insert(key, self.fresh(rng, &schema["additionalProperties"], words, 0));
            }
            _ => return self.fresh(rng, schema, words, 0),
        }
        new
    }

    fn fresh(&self, rng: &mut Rng, schema: &Value, words: &[String], depth: u8) -> Value {
        let (name, schema) = self.resolve(schema);
        let number = json!(rng.choice(NUMBERS));
        match (schema["type"].as_str().unwrap_or_default(), schema["enum"].as_array()) {
            _ if name.ends_with("Quantity") => json!(rng.choice(QUANTITIES)),
            _ if name.ends_with("IntOrString") && rng.bool() => number,
            (_, Some(values)) if rng.u8(..4) > 0 => rng.choice(values).unwrap().clone(),
            ("integer", _) => number,
            ("boolean", _) => json!(rng.bool()),
            ("array", _) => {
                (0..rng.u8(..3)).map(|_| self.fresh(rng, &schema["items"], words, depth)).collect()
            }
            ("object", _) if schema["additionalProperties"].is_object() => {
                json!({word(rng, words): self.fresh(rng, &schema["additionalProperties"], words, depth)})
            }
            ("object", _) => {
                let mut object = json!({});
                let fields = schema["properties"].as_object().into_iter().flatten();
                let count = fields.clone().count();
                for (key, field) in
                    fields.filter(|(key, _)| !SKIPPED.contains(&key.as_str()) && depth < 3)
                {
                    let is_required =
                        schema["required"].as_array().is_some_and(|all| all.contains(&json!(key)));
                    if if is_required { rng.u8(..8) > 0 } else { rng.usize(..count + 1) == 0 } {
                        object[key] = self.fresh(rng, field, words, depth + 1);
                    }
                }
                object
            }
            _ => json!(word(rng, words)),
        }
    }
}

/// Often one that the manifest has, so that names collide and references hold.
fn word(rng: &mut Rng, own: &[String]) -> String {
    match rng.u8(..40) {
        0 => "a".repeat([53, 63, 64, 65, 254][rng.usize(..5)]),
        1..14 => rng.choice(own).unwrap().clone(),
        _ => rng.choice(WORDS).unwrap().to_string(),
    }
}

fn words_of(value: &Value) -> Vec<String> {
    match value {
        Value::String(text) => vec![text.clone()],
        Value::Array(items) => items.iter().flat_map(words_of).collect(),
        Value::Object(entries) => entries.values().flat_map(words_of).collect(),
        _ => Vec::new(),
    }
}

fn graft(onto: &mut Value, fragment: &Value) {
    match (onto, fragment) {
        (Value::Array(items), Value::Array(more)) => items.extend(more.iter().cloned()),
        (onto @ Value::Object(_), Value::Object(entries)) => {
            entries.iter().for_each(|(key, value)| graft(&mut onto[key], value))
        }
        (onto, _) => *onto = fragment.clone(),
    }
}
