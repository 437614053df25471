//! Whoever may only list PVCs learns nothing of the pod template.

use super::marks::{RECORD, pvcs_during_the_change, unpacked};
use super::way::Way;
use crate::harness::patched;
use crate::rig::{db, grown};

fn no_pvc_shows_a_secret(way: Way) {
    let mut old = db("{metadata: {annotations: {token: hunter-1}},
        spec: {template: {metadata: {annotations: {token: hunter-2}}}}}");
    let container = &mut old["spec"]["template"]["spec"]["containers"][0];
    *container =
        patched(container, "{env: [{name: PGPASSWORD, value: hunter-3}], args: [--key=hunter-4]}");
    let namespace = way.running(&old, &grown(&old));
    for pvc in pvcs_during_the_change(way, &namespace) {
        assert!(!pvc.to_string().contains("hunter-"), "{pvc}");
        for (key, mark) in pvc["metadata"]["annotations"].as_object().into_iter().flatten() {
            match unpacked(mark.as_str().unwrap()) {
                Some((_, json)) => assert!(!json.contains("hunter-"), "{key}: {json}"),
                None => assert_ne!(key, RECORD, "{mark} cannot be searched"),
            }
        }
    }
    namespace.assert_reached_new("");
}

#[test]
fn a_migration_puts_no_env_value_argument_or_annotation_on_a_pvc() {
    no_pvc_shows_a_secret(Way::Migrate);
}

#[test]
fn the_controller_puts_no_env_value_argument_or_annotation_on_a_pvc() {
    no_pvc_shows_a_secret(Way::Apply);
}
