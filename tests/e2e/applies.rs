//! What a real API server accepts: the strategy fix, and plan's `applies`.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::agreement::{variations, varied};
use crate::harness::{DB, overrides};
use crate::rig::{BARE, Cluster, GATED, MODES, Namespace, OLD};

#[test]
fn the_strategy_fix_switches_there_and_back_where_a_plain_apply_is_refused() {
    for (mode, flag) in MODES {
        let namespace = Namespace::new(&BARE);
        namespace.write("db.yaml", DB);
        namespace.write("plain.yaml", format!("{DB}  updateStrategy: {{type: OnDelete}}\n"));
        namespace.ok(&format!("kubectl apply {flag} -f db.yaml"));
        namespace
            .run(&format!("kubectl apply {flag} -f plain.yaml"))
            .exits(1)
            .says("only allowed for updateStrategy");
        let deploy = |config: &str| {
            namespace.ok(&format!("stskit render --in-place --apply-mode {mode} {config} db.yaml && kubectl apply {flag} -f db.yaml"))
        };
        if mode == "server" {
            deploy("");
        }
        for strategy in ["OnDelete", "RollingUpdate", "OnDelete"] {
            namespace.write(
                "switch.yaml",
                overrides(&format!(
                    "[{{statefulSet: {{spec: {{updateStrategy: {{type: {strategy}}}}}}}}}]"
                )),
            );
            deploy("-c switch.yaml");
            assert_eq!(namespace.set()["spec"]["updateStrategy"]["type"], strategy);
        }
    }
}

/// The numbers of the StatefulSets in `folder` that an apply gets through.
fn accepted(namespace: &Namespace, flag: &str, folder: &str) -> BTreeSet<usize> {
    let names = namespace.run(&format!("kubectl apply {flag} -f {folder} --output name")).stdout;
    names
        .lines()
        .map(|name| name.strip_prefix("statefulset.apps/db").unwrap().parse().unwrap())
        .collect()
}

fn plan_agrees(cluster: &'static Cluster, random_pairs: usize) {
    let [sound, strategies, faulty] = ["sound", "strategies", "faulty"].map(variations);
    let mut pairs: Vec<[Vec<&Value>; 2]> = Vec::new();
    pairs.extend(
        strategies.iter().flat_map(|old| strategies.iter().map(move |new| [vec![old], vec![new]])),
    );
    if random_pairs > 0 {
        pairs.extend(sound.iter().flat_map(|one| [[vec![], vec![one]], [vec![one], vec![]]]));
    }
    let mut rng = fastrand::Rng::with_seed(4);
    for index in 0..random_pairs {
        let last = if index % 2 == 0 { &sound } else { &faulty };
        let [shared, old, new] = [&sound, &sound, last].map(|from| rng.choice(from).unwrap());
        pairs.push([vec![shared, old], vec![shared, new]]);
    }

    for (mode, flag) in MODES {
        let namespace = Namespace::new(cluster);
        let write = |side: &str, number: usize, variations: &[&Value]| {
            let mut set = varied(variations, number);
            set["metadata"]["name"] = json!(format!("db{number}"));
            if cluster.flags.contains("gates") {
                set["spec"]["replicas"] = json!(0);
            }
            namespace.write(&format!("{side}/{number}.json"), set.to_string());
        };
        for (number, [old, new]) in pairs.iter().enumerate() {
            write("old", number, old);
            write("new", number, new);
        }
        let created = accepted(&namespace, flag, "old");
        let plans = |sides: &str| {
            let plans = namespace
                .run(&format!("stskit plan {sides} --format json --apply-mode {mode}"))
                .exits(1)
                .json();
            plans["statefulSets"].as_array().unwrap().clone()
        };
        let sources = [
            ("offline", plans(&format!("old new {}", cluster.flags))),
            ("live", plans(&format!("--live new {}", cluster.flags))),
        ];
        let applied = accepted(&namespace, flag, "new");

        let mut disagreements = Vec::new();
        for (number, (source, plans)) in
            created.iter().flat_map(|number| sources.iter().map(move |source| (number, source)))
        {
            let plan = plans.iter().find(|plan| plan["name"] == format!("db{number}")).unwrap();
            if plan["applies"] != applied.contains(number) {
                disagreements.push(format!(
                    "{source}, accepted: {}; {}",
                    applied.contains(number),
                    json!(pairs[*number])
                ));
            }
        }
        let refused = created.difference(&applied).count();
        println!("{} {mode}: {} pairs, {refused} refused", cluster.flags, created.len());
        assert!(created.len() >= 100 + random_pairs && refused > 0 && refused < created.len());
        assert!(disagreements.is_empty(), "{mode}:\n{}", disagreements.join("\n"));
    }
}

#[test]
fn applies_on_the_newest_server() {
    plan_agrees(&BARE, 80);
}

#[test]
fn applies_with_the_max_unavailable_gate() {
    plan_agrees(&GATED, 0);
}

#[test]
fn applies_on_an_older_server() {
    plan_agrees(&OLD, 30);
}

/// Every list of up to three of these ports, to every other.
#[test]
fn apply_loses_port_is_raised_exactly_where_a_client_side_apply_gives_other_ports() {
    let port = |name, number, protocol| json!({"name": name, "containerPort": number, "protocol": protocol});
    let ports = [
        port("tcp", 53, "TCP"),
        port("udp", 53, "UDP"),
        port("dns", 53, "UDP"),
        port("web", 80, "TCP"),
    ];
    let lists: Vec<Vec<&Value>> = [
        &[][..],
        &[0],
        &[1],
        &[3],
        &[0, 1],
        &[1, 0],
        &[0, 2],
        &[0, 3],
        &[0, 1, 3],
        &[3, 0, 1],
        &[0, 3, 1],
    ]
    .iter()
    .map(|list| list.iter().map(|index| &ports[*index]).collect())
    .collect();
    let pairs: Vec<_> =
        lists.iter().flat_map(|old| lists.iter().map(move |new| [old, new])).collect();
    let namespace = Namespace::new(&BARE);
    for (number, pair) in pairs.iter().enumerate() {
        for (side, list) in ["old", "new"].into_iter().zip(pair) {
            let mut set = crate::rig::db(&format!("metadata: {{name: db{number}}}"));
            if !list.is_empty() {
                set["spec"]["template"]["spec"]["containers"][0]["ports"] = json!(list);
            }
            namespace.write(&format!("{side}/{number}.json"), set.to_string());
        }
    }
    namespace.ok("kubectl apply -f old");
    namespace.run("kubectl apply -f new");
    let plans = namespace.run("stskit plan old new --format json").exits(1).json();
    let mut disagreements = Vec::new();
    for set in namespace.list("statefulsets") {
        let name = set["metadata"]["name"].as_str().unwrap();
        let [old, new] = pairs[name[2..].parse::<usize>().unwrap()];
        let sorted = |ports: &Value| {
            ports
                .as_array()
                .into_iter()
                .flatten()
                .map(|it| ["name", "containerPort", "protocol"].map(|key| it[key].to_string()))
                .collect::<BTreeSet<_>>()
        };
        let live = &set["spec"]["template"]["spec"]["containers"][0]["ports"];
        let plan = plans["statefulSets"]
            .as_array()
            .unwrap()
            .iter()
            .find(|plan| plan["name"] == name)
            .unwrap();
        if (sorted(live) != sorted(&json!(new)))
            != plan["risks"].to_string().contains("apply-loses-port")
        {
            let names = |ports: &Value| {
                ports
                    .as_array()
                    .into_iter()
                    .flatten()
                    .map(|it| it["name"].to_string())
                    .collect::<String>()
            };
            disagreements.push(format!(
                "{} to {} gives {}",
                names(&json!(old)),
                names(&json!(new)),
                names(live)
            ));
        }
    }
    assert!(disagreements.is_empty(), "{}", disagreements.join("\n"));
    namespace.run("stskit plan old new --apply-mode server").exits(0);
}
