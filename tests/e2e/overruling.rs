//! The retention policy is the user's, also in the middle of a run.

use serde_json::json;

use crate::rig::{Fate, MAIN, MIGRATE, MODES, Namespace, THE_DELETE, db, each, grown};

#[test]
fn a_retain_that_is_set_by_hand_just_before_the_delete_stands() {
    let old = db(
        "spec: {persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete, whenScaled: Delete}}",
    );
    let retain = json!({"whenDeleted": "Retain", "whenScaled": "Retain"});
    each(&MODES, |(_, flag)| {
        let namespace = Namespace::running(&old, &grown(&old), flag);
        let (pvcs, path) = (namespace.pvcs(), namespace.set_path() + "?fieldManager=kubectl-patch");
        let patch = json!({"spec": {"persistentVolumeClaimRetentionPolicy": retain}});
        let (method, part) = THE_DELETE;
        let (ran, _) = namespace.run_relayed(MIGRATE, move |request, earlier, _| {
            if request.writes(method, part) && !earlier.iter().any(|it| it.writes(method, part)) {
                MAIN.send("PATCH", &path, &patch);
            }
            Fate::Pass
        });
        assert!([0, 2].contains(&ran.code), "{ran:#?}");
        assert_eq!(namespace.policy(), retain, "{ran:#?}");
        namespace.settle();
        namespace.assert_kept(&pvcs);
    });
}
