use super::*;
use crate::k8s::schema::ROOT;
use crate::yaml::value;

fn in_pod(pod: &str) -> Value {
    value(&format!("spec: {{template: {{spec: {pod}}}}}"))
}

fn in_container(fields: &str) -> Value {
    in_pod(&format!("{{containers: [{{name: db, {fields}}}]}}"))
}

fn claims(list: &str) -> Value {
    value(&format!("spec: {{volumeClaimTemplates: {list}}}"))
}

/// Also checks that a second merge changes nothing.
#[track_caller]
fn assert_merges(wrap: fn(&str) -> Value, base: &str, patch: &str, expected: &str) {
    let merged = merge(&wrap(base), &wrap(patch), &ROOT, Order::Base, &mut vec![]).unwrap();
    assert_eq!(merged, wrap(expected), "{merged}");
    assert_eq!(merge(&merged, &wrap(patch), &ROOT, Order::Base, &mut vec![]).unwrap(), merged);
}

fn refusal(wrap: fn(&str) -> Value, base: &str, patch: &str) -> String {
    merge(&wrap(base), &wrap(patch), &ROOT, Order::Base, &mut vec![]).unwrap_err().to_string()
}

#[test]
fn claims_merge_by_name() {
    let (a, b) = ("{metadata: {name: a}, spec: {volumeName: x}}", "{metadata: {name: b}}");
    let both = format!("[{a}, {b}]");
    let grown = "{metadata: {name: a}, spec: {volumeName: x, volumeMode: Block}}";
    let patch = "[{metadata: {name: a}, spec: {volumeMode: Block}}]";
    assert_merges(claims, &both, patch, &format!("[{grown}, {b}]"));
    assert_merges(claims, &both, "[]", &both);
    assert_merges(claims, &both, "[{metadata: {name: a}, $patch: delete}]", &format!("[{b}]"));
    assert_merges(claims, &both, &format!("[{b}, {{$patch: replace}}]"), &format!("[{b}]"));
    assert_merges(claims, &both, "[{$patch: replace}]", "[]");
}

#[test]
fn keyed_lists_keep_their_order_and_append() {
    assert_merges(
        in_container,
        "env: [{name: A}, {name: B}]",
        "env: [{name: C}, {name: B, value: b}, {name: A, value: a}]",
        "env: [{name: A, value: a}, {name: B, value: b}, {name: C}]",
    );
}

#[test]
fn an_item_deleted_and_restated_keeps_its_place() {
    assert_merges(
        in_container,
        "env: [{name: A, value: a}, {name: B}]",
        "env: [{name: A, $patch: delete}, {name: A}, {name: C}]",
        "env: [{name: A}, {name: B}, {name: C}]",
    );
}

#[test]
fn ports_are_keyed_by_number_and_protocol() {
    let both = "ports: [{containerPort: 53}, {containerPort: 53, protocol: UDP}]";
    assert_merges(
        in_container,
        both,
        "ports: [{containerPort: 53, protocol: TCP, name: t}]",
        "ports: [{containerPort: 53, protocol: TCP, name: t}, {containerPort: 53, protocol: UDP}]",
    );
    assert_merges(in_container, "ports: [{containerPort: 53}]", both, both);
    assert_merges(
        in_container,
        "ports: [{containerPort: 53, protocol: UDP}]",
        "ports: [{containerPort: 53, name: u}]",
        "ports: [{containerPort: 53, protocol: UDP, name: u}]",
    );
    let message = refusal(in_container, both, "ports: [{containerPort: 53, name: x}]");
    assert!(message.ends_with("fits several: 53/TCP, 53/UDP; add its `protocol`"), "{message}");
}

#[test]
fn spread_constraints_are_keyed_by_topology_and_action() {
    let list = |items: &str| format!("{{topologySpreadConstraints: [{items}]}}");
    let hard = "{topologyKey: zone, whenUnsatisfiable: DoNotSchedule}";
    let soft = "{topologyKey: zone, whenUnsatisfiable: ScheduleAnyway}";
    assert_merges(in_pod, &list(hard), &list(soft), &list(&format!("{hard}, {soft}")));
}

#[test]
fn choosing_an_alternative_clears_the_others() {
    let secret = "env: [{name: A, valueFrom: {secretKeyRef: {key: k}}}]";
    let field = "env: [{name: A, valueFrom: {fieldRef: {fieldPath: f}}}]";
    let empty = "env: [{name: A, value: ''}]";
    for (base, patch) in [(secret, field), (secret, empty), (empty, secret)] {
        assert_merges(in_container, base, patch, patch);
    }
    let hook = "lifecycle: {preStop: {sleep: {seconds: 1}}}";
    assert_merges(in_container, "lifecycle: {preStop: {exec: {}}}", hook, hook);
    let volume = "{volumes: [{name: v, secret: {}}]}";
    assert_merges(in_pod, "{volumes: [{name: v, emptyDir: {}}]}", volume, volume);
}

#[test]
fn directives_act_and_never_reach_the_output() {
    let finalizers = "metadata: {finalizers: [a, b]}";
    assert_merges(
        value,
        finalizers,
        "metadata: {finalizers: [c, a]}",
        "metadata: {finalizers: [a, b, c]}",
    );
    assert_merges(
        value,
        finalizers,
        "metadata: {$deleteFromPrimitiveList/finalizers: [a]}",
        "metadata: {finalizers: [b]}",
    );
    assert_merges(
        in_pod,
        "{nodeSelector: {a: b}}",
        "{nodeSelector: {$patch: replace, c: d}}",
        "{nodeSelector: {c: d}}",
    );
    assert_merges(
        in_pod,
        "{}",
        "{nodeSelector: {$patch: replace, c: d, e: null}}",
        "{nodeSelector: {c: d}}",
    );
    assert_merges(
        in_pod,
        "{hostname: a, subdomain: b}",
        "{$retainKeys: [hostname]}",
        "{hostname: a}",
    );
    assert_merges(in_container, "args: [a]", "args: [b, {$patch: replace}]", "args: [b]");
    assert_merges(
        in_container,
        "env: [{name: A}, {name: B}]",
        "$setElementOrder/env: [{name: C}, {name: B}, {name: A}], env: [{name: C}]",
        "env: [{name: C}, {name: B}, {name: A}]",
    );
}

#[test]
fn unclear_patches_are_refused_with_the_cause() {
    for (patch, cause) in [
        ("env: [{name: A, value: x}]", "lists `A` twice"),
        ("env: [{value: x}]", "has no `name`"),
        ("env: [{name: B, $patch: replace}]", "is ambiguous"),
        ("env: [{name: B, $patch: delet}]", "did you mean `delete`?"),
        ("env: [{name: B, value: x, valueFrom: {}}]", "exclude each other"),
        ("$path: delete", "did you mean `$patch`?"),
        ("$setElementOrder/envs: []", "did you mean `env`?"),
        ("$retainKeys: [name], image: x", "not among the `$retainKeys`"),
        ("$deleteFromPrimitiveList/args: [a], args: [b, a]", "\"a\" is both added and deleted"),
        ("envFrom: [{prefix: a, $patch: delete}]", "replaced whole"),
    ] {
        let message = refusal(in_container, "env: [{name: A}, {name: A}]", patch);
        assert!(message.contains(cause), "{patch}: {message}");
    }
}

#[test]
fn json_patch_cannot_copy_without_bound() {
    let double = |n| format!("{{op: copy, from: /a, path: /a/{n}}}");
    let operations = value(&format!("[{}]", (0..40).map(double).collect::<Vec<_>>().join(",")));
    let base = value(&format!("a: {{b: {}}}", "x".repeat(1 << 16)));
    let fault = JsonPatch::parse(operations.items()).unwrap().apply(&base).unwrap_err();
    assert!(fault.message.contains("limit"), "{fault}");
}
