//! Guards that outlast their StatefulSet.

use crate::rig::eventually;
use crate::roll::{ROLL, SCALING_DELETES, outdated};

#[test]
fn the_guard_of_an_interrupted_roll_is_shown_and_lifted_after_a_delete() {
    let namespace = outdated(SCALING_DELETES, "postgres:17", "");
    let pvcs = namespace.pvcs();
    namespace.signal_after(ROLL, "KILL", ("POST", "db-2/eviction")).exits(-1);
    namespace.ok("kubectl delete sts/db");
    eventually("the pods to go", || namespace.list("pods").is_empty());
    assert!(!namespace.leftovers().is_empty());

    let status = format!("stskit status -n {}", namespace.name);
    namespace.run(&status).exits(1).says("db");
    namespace.ok("stskit delete db --cascade orphan --yes");
    namespace.assert_kept(&pvcs);
    namespace.assert_tidy();
    namespace.ok(&status);
}
