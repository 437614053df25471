//! Flux's force annotation, under which it deletes a StatefulSet that the server will not update.

use serde_json::Value;

use super::{ARMED, managed, running};
use crate::harness::patched;
use crate::rig::{Installation, eventually, grown};

const AS_FLUX: &str = "--server-side --field-manager kustomize-controller";

fn forced() -> Value {
    patched(
        &managed(ARMED),
        "metadata: {annotations: {kustomize.toolkit.fluxcd.io/force: enabled}}",
    )
}

#[test]
fn a_change_that_is_held_draws_a_warning_of_force() {
    let namespace = running(&forced(), &grown(&forced()), AS_FLUX);
    let ran = namespace.run(&format!("kubectl apply {AS_FLUX} --dry-run=server -f new.yaml"));
    let told = ran.exits(0).stderr;
    assert!(told.lines().any(|it| it.starts_with("Warning:") && it.contains("force")), "{told}");
}

#[test]
fn the_pvcs_outlive_a_forced_delete_while_the_webhook_is_down() {
    let installation = Installation::lend();
    let replica = installation.start("account");
    let namespace = installation.running(&forced(), &grown(&forced()), AS_FLUX);
    let (uid, pvcs) = (namespace.uid(), namespace.pvcs());
    namespace.ok("kubectl annotate sts/db stskit.dev/paused=true && flux-apply < new.yaml");
    namespace.await_guards("persistentvolumeclaims");
    drop(replica);
    namespace.ok("flux-apply < new.yaml");
    assert_ne!(namespace.uid(), uid);
    namespace.settle();
    namespace.assert_kept(&pvcs);

    let _replica = installation.start("account");
    eventually("the guards to be lifted", || namespace.leftovers().is_empty());
    namespace.assert_kept(&pvcs);
}
