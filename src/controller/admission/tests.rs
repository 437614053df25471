//! What takes a real server is in `tests/e2e/controller`.

use super::{Pending, Reading, Request, Ruling, Scrutiny};
use crate::data::{Value, object};
use crate::k8s::marks::PENDING;
use crate::k8s::{Field, Owner, Server, annotate, annotation};
use crate::reconcile::{Carrier, Model, Observed, Purpose, Record};
use crate::yaml;

const DB: &str = include_str!("../../../testdata/db.yaml");

fn request(old: &Value, new: &Value, manager: &str) -> Request {
    let request = object! {
        "uid" => "1",
        "namespace" => "prod",
        "oldObject" => old,
        "object" => new,
        "options" => object! { "fieldManager" => manager },
    };
    let review = object! { "apiVersion" => "admission.k8s.io/v1", "request" => request };
    Request::parse(review.to_string().as_bytes()).unwrap()
}

fn read(old: &Value, new: &Value, manager: &str) -> Reading {
    Reading::of_update(&request(old, new, manager), &Server::default(), None).unwrap()
}

fn pending(object: &Value) -> Option<Pending> {
    Pending::of(object).unwrap()
}

/// The old manifest, the grown one, and what is stored when `helm` applies that.
fn held() -> [Value; 3] {
    let (old, new) = (yaml::value(DB), yaml::value(&DB.replace("1Gi", "2Gi")));
    let stored = read(&old, &new, "helm").stored;
    [old, new, stored]
}

#[test]
fn only_what_must_wait_is_held_and_its_release_gives_what_was_applied() {
    let cases: [(&str, &str, &[&str]); 6] = [
        ("1Gi", "2Gi", &["volumeClaimTemplates"]),
        ("1Gi", "1024Mi", &[]),
        (
            "replicas: 3",
            "replicas: 5\n  podManagementPolicy: Parallel",
            &["podManagementPolicy", "replicas", "template"],
        ),
        (
            "serviceName: db",
            "serviceName: peers\n  updateStrategy: {type: OnDelete}",
            &["serviceName", "template", "updateStrategy"],
        ),
        ("serviceName: db", "serviceName: peers", &["serviceName", "template"]),
        ("wal", "log", &["template", "volumeClaimTemplates"]),
    ];
    for (from, to, fields) in cases {
        let (old, new) =
            (yaml::value(DB), yaml::value(&DB.replace(from, to).replace(":16", ":17")));
        let stored = read(&old, &new, "helm").stored;
        let pending = pending(&stored);
        assert_eq!(pending.as_ref().map_or(&[][..], |it| &it.fields), fields, "{to}");
        for key in new["spec"].entries().keys() {
            let source = if fields.contains(&key.as_str()) { &old } else { &new };
            assert_eq!(stored["spec"][key], source["spec"][key], "{to}: {key}");
        }
        assert_eq!(
            pending.map_or(stored.clone(), |it| it.released(&stored).unwrap())["spec"],
            new["spec"]
        );
    }
}

fn read_beside(observed: &Observed, old: &Value, new: &Value) -> Result<Reading, String> {
    Reading::of_update(&request(old, new, "helm"), &Server::default(), Some(observed))
}

#[test]
fn nothing_that_calls_off_the_end_of_a_pod_waits() {
    let [three, new, _] = held();
    let mut observed = Model::running(&three, &Server::default());
    observed.pods.remove(&1);
    let old = yaml::value(&DB.replace("replicas: 3", "replicas: 2"));
    let fields =
        |observed| pending(&read_beside(observed, &old, &new).unwrap().stored).unwrap().fields;
    assert_eq!(fields(&observed), ["volumeClaimTemplates"]);
    assert_eq!(
        fields(&Model::running(&old, &Server::default())),
        ["replicas", "volumeClaimTemplates"]
    );
}

#[test]
fn a_template_that_would_wait_for_the_rollout_that_it_withdraws_is_denied() {
    let old = yaml::value(&DB.replace(":16", ":bad"));
    let mut observed = Model::running(&old, &Server::default());
    let [entwined, grown] =
        [("wal", "log"), ("1Gi", "2Gi")].map(|(a, b)| yaml::value(&DB.replace(a, b)));
    assert!(read_beside(&observed, &old, &entwined).is_ok());
    observed.pods.get_mut(&0).unwrap().revision = "earlier".into();
    assert!(read_beside(&observed, &old, &entwined).err().unwrap().contains("alone first"));
    assert!(read_beside(&observed, &old, &grown).is_ok());
}

#[test]
fn a_template_that_is_held_back_reaches_no_pod_by_a_roll_or_a_count_while_its_successor_waits() {
    let (on_delete, server) = ("  updateStrategy: {type: OnDelete}\n", Server::default());
    let new = yaml::value(&(DB.replace("wal", "log") + on_delete));
    for (count, roll, is_denied) in [(3, "manual", false), (3, "auto", true), (2, "manual", true)] {
        let mut old = yaml::value(&(DB.replace(":16", ":bad") + on_delete));
        annotate(&mut old, "stskit.dev/roll", roll);
        let mut observed = Model::running(&old, &server);
        Field::Replicas.set(&mut old, count);
        observed.live.iter_mut().for_each(|live| live.set = live.set.scaled_to(count));
        observed.pods.values_mut().for_each(|pod| pod.revision = "earlier".into());
        assert_eq!(read_beside(&observed, &old, &new).is_err(), is_denied, "{count} {roll}");
    }
}

fn with_policy(object: &Value, end: &str, policy: &str) -> Value {
    let mut object = object.clone();
    Field::Retention.set(&mut object, object! { end => policy });
    object
}

fn counting(count: i64) -> Value {
    yaml::value(&DB.replace("replicas: 3", &format!("replicas: {count}")))
}

fn without_wal(mut object: Value) -> Value {
    let data = Field::Claims.of(&object).items()[..1].to_vec();
    Field::Claims.set(&mut object, data);
    object
}

#[test]
fn a_claim_is_not_removed_while_a_scale_down_could_take_its_pvcs() {
    let mut observed = Model::running(&yaml::value(DB), &Server::default());
    let old = with_policy(&counting(1), "whenScaled", "Delete");
    let is_denied = |observed: &Observed, count, policy| {
        let new = with_policy(&without_wal(counting(count)), "whenScaled", policy);
        read_beside(observed, &old, &new).is_err_and(|it| it.contains("PVCs of `wal`"))
    };
    assert!(is_denied(&observed, 1, "Delete") && is_denied(&observed, 2, "Delete"));
    assert!(!is_denied(&observed, 3, "Delete") && !is_denied(&observed, 1, "Retain"));

    // An open run has lifted its guards while it waits for the disks.
    let record = Record::new(Purpose::Migrate, old.clone(), None, Some(1));
    observed.records.insert(Carrier::Vault, record);
    assert!(is_denied(&observed, 1, "Delete"));
    for pvc in observed.pvcs.values_mut() {
        pvc.meta.owners.push(Owner::new(Owner::PVC, &pvc.meta));
    }
    assert!(!is_denied(&observed, 1, "Delete"));
}

#[test]
fn neither_the_deployer_nor_anyone_else_makes_a_wait_harmful() {
    // A server that has the policy fills it in.
    let kept = |count| with_policy(&counting(count), "whenScaled", "Retain");
    let old = kept(3);
    let [grown, fewer, more] =
        [3, 2, 4].map(|count| yaml::value(&kept(count).to_string().replace("1Gi", "2Gi")));
    let removed = without_wal(old.clone());
    let arm = |end| (Field::Retention, object! { end => "Delete" });
    for (change, (field, value), is_denied) in [
        (&grown, (Field::Ordinals, object! { "start" => 1 }), true),
        (&removed, arm("whenScaled"), true),
        (&removed, arm("whenDeleted"), true),
        (&fewer, arm("whenScaled"), true),
        (&fewer, arm("whenDeleted"), true),
        (&more, arm("whenScaled"), false),
        (&grown, arm("whenScaled"), false),
    ] {
        let stored = read(&old, change, "helm").stored;
        for (before, written, manager) in
            [(&old, change, "helm"), (&stored, change, "helm"), (&stored, &stored, "kubectl")]
        {
            let mut new = written.clone();
            field.set(&mut new, &value);
            let reading =
                Reading::of_update(&request(before, &new, manager), &Server::default(), None);
            assert_eq!(reading.is_err(), is_denied, "{value} by {manager} on {change}");
        }
    }
}

#[test]
fn a_lower_count_that_was_held_does_not_pass_with_a_new_policy_as_the_rest_is_called_off() {
    let (kept, server) =
        (|count| with_policy(&counting(count), "whenScaled", "Retain"), Server::default());
    let change = yaml::value(&kept(2).to_string().replace("1Gi", "2Gi"));
    let stored = read(&kept(3), &change, "helm").stored;
    for end in ["whenScaled", "whenDeleted"] {
        for (count, is_denied) in [(2, true), (3, false)] {
            let request = request(&stored, &with_policy(&counting(count), end, "Delete"), "helm");
            assert_eq!(Reading::of_update(&request, &server, None).is_err(), is_denied);
            match Reading::farewell(&request, &server, None) {
                Ruling::Admitted { warnings, .. } => {
                    assert!(!is_denied && warnings[0].contains("calls off"))
                }
                ruling => assert!(is_denied, "{ruling:?}"),
            }
        }
    }
}

#[test]
fn a_policy_that_the_controller_has_turned_off_is_new_only_if_the_pending_change_lacks_it() {
    let owned_by = |object: &Value, manager: &str| {
        let mut object = object.clone();
        let keys = "f:spec.f:persistentVolumeClaimRetentionPolicy.f:whenScaled";
        let entry =
            object! { "manager" => manager, "fieldsV1" => Value::nested(keys, Value::empty_map()) };
        object.entry("metadata").set("managedFields", vec![entry]);
        object
    };
    let set = |object: &Value, policy| owned_by(&with_policy(object, "whenScaled", policy), "helm");
    let (old, new) = (counting(3), without_wal(counting(3)));
    for (policy, is_denied) in [("Delete", false), ("Retain", true)] {
        let stored = read(&set(&old, policy), &set(&new, policy), "helm").stored;
        let off = owned_by(&set(&stored, "Retain"), "stskit");
        let request = request(&off, &set(&new, "Delete"), "helm");
        assert_eq!(Reading::of_update(&request, &Server::default(), None).is_err(), is_denied);
    }
}

#[test]
fn a_create_in_the_gap_brings_no_new_policy_over_pods_that_are_to_go() {
    let (server, new) = (Server::default(), with_policy(&counting(2), "whenDeleted", "Delete"));
    let observed = Model::running(&counting(3), &server);
    for (policy, is_denied) in [("Retain", true), ("Delete", false)] {
        let before = with_policy(&counting(3), "whenDeleted", policy);
        let owed = Record::new(Purpose::Migrate, before, Some("uid".into()), Some(3));
        let reading = Reading::of_create(&request(&Value::Null, &new, "helm"), Some(&owed));
        let refusal = reading.refuse_to_adopt_leavers(Some(&owed), &server, &observed);
        assert_eq!(refusal.is_err(), is_denied);
    }
}

#[test]
fn a_strategy_that_would_start_a_rollout_waits_as_a_template_does() {
    let canary = "  updateStrategy: {type: RollingUpdate, rollingUpdate: {partition: 2}}\n";
    let old = yaml::value(&format!("{DB}{canary}  podManagementPolicy: Parallel\n"));
    let promoted = yaml::value(&format!("{DB}{}", canary.replace('2', "0")));
    let fields = pending(&read(&old, &promoted, "helm").stored).unwrap().fields;
    assert_eq!(fields, ["podManagementPolicy", "updateStrategy"]);
}

#[test]
fn another_manager_cannot_change_a_strategy_that_is_held() {
    let new = DB.replace("wal", "log") + "  updateStrategy: {type: OnDelete}\n";
    let stored = read(&yaml::value(DB), &yaml::value(&new), "helm").stored;
    let mut halted = stored.clone();
    Field::RollingUpdate.set(&mut halted, object! { "partition" => 3 });
    let denial =
        Reading::of_update(&request(&stored, &halted, "kubectl"), &Server::default(), None);
    assert!(denial.err().unwrap().contains("spec.updateStrategy"));
}

#[test]
fn a_count_that_was_set_since_wins_over_the_one_that_is_held() {
    let new = yaml::value(&DB.replace("1Gi", "2Gi").replace("replicas: 3", "replicas: 5"));
    let mut live = read(&yaml::value(DB), &new, "helm").stored;
    Field::Replicas.set(&mut live, 7);
    assert_eq!(
        Field::Replicas.of(&pending(&live).unwrap().released(&live).unwrap()).as_int(),
        Some(7)
    );
}

#[test]
fn a_held_template_does_not_undo_one_that_came_past_the_webhook() {
    let new =
        yaml::value(&DB.replace("serviceName: db", "serviceName: peers").replace(":16", ":17"));
    let mut live = read(&yaml::value(DB), &new, "helm").stored;
    Field::Template.set(&mut live, Field::Template.of(&yaml::value(&DB.replace(":16", ":hotfix"))));
    assert!(pending(&live).unwrap().released(&live).unwrap_err().contains("apply it again"));
    let live = read(&live, &new, "helm").stored;
    assert_eq!(pending(&live).unwrap().released(&live).unwrap()["spec"], new["spec"]);
}

#[test]
fn the_same_manager_calls_it_off_and_another_only_by_removing_it() {
    let [old, new, stored] = held();
    let again = read(&stored, &new, "helm");
    assert_eq!((&again.stored, again.scrutiny), (&stored, Scrutiny::None));
    assert_eq!(pending(&read(&stored, &stored, "helm").stored), None);

    let mut edited = stored.clone();
    annotate(&mut edited, PENDING, "forged");
    assert_eq!(read(&stored, &edited, "kubectl-annotate").stored, stored);
    annotate(&mut edited, PENDING, Value::Null);
    let cleared = read(&stored, &edited, "kubectl-annotate").stored;
    assert_eq!((pending(&cleared), &cleared["spec"]), (None, &old["spec"]));
}

#[test]
fn what_a_later_release_has_recorded_survives_an_unrelated_write() {
    let [.., mut stored] = held();
    annotate(&mut stored, PENDING, "v2/db/AAAA");
    assert_eq!(annotation(&read(&stored, &stored, "kubectl").stored, PENDING), "v2/db/AAAA");
}

#[test]
fn a_change_that_leaves_no_room_for_its_record_is_denied() {
    let [old, mut new, _] = held();
    annotate(&mut new, "notes", "x".repeat((256 << 10) - 100));
    let denial = Reading::of_update(&request(&old, &new, "helm"), &Server::default(), None).err();
    assert!(denial.unwrap().contains("no room"));
}

#[test]
fn no_refusal_has_a_code_or_a_word_on_which_flux_deletes() {
    let [old, new, _] = held();
    for ruling in [Ruling::Denied("x is immutable\nimmutable field".into()), Ruling::Busy] {
        let status = request(&old, &new, "helm").answer(&ruling)["response"]["status"].clone();
        assert_eq!(status["code"].as_int(), Some(403));
        assert!(!status["message"].text().contains("immutable"));
    }
}

#[test]
fn a_released_pending_change_opens_whole() {
    let mut object = yaml::value(DB);
    annotate(&mut object, PENDING, include_str!("../../../testdata/records/pending-v1.txt").trim());
    let stored: Value =
        serde_json::from_str(include_str!("../../../testdata/records/pending-v1.json")).unwrap();
    assert_eq!(Value::from(serde_json::json!(pending(&object))), stored);
}
