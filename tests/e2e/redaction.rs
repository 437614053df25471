//! A plan is pasted into pull requests, so it shows no env value that only the cluster has.

use serde_json::{Value, json};

use crate::rig::{Namespace, db, grown};

fn with_env(env: Value) -> Value {
    let mut set = db("{}");
    set["spec"]["template"]["spec"]["containers"][0]["env"] = env;
    set
}

#[test]
fn no_format_shows_a_live_env_value() {
    let password = |value: &str| with_env(json!([{"name": "PGPASSWORD", "value": value}]));
    let substituted = password("${PGPASSWORD}");
    let namespace = Namespace::running(&password("hunter-2"), &substituted, "");
    let secret = json!({"secretKeyRef": {"name": "db", "key": "password"}});
    let moved = with_env(json!([{"name": "PGPASSWORD", "valueFrom": secret}]));
    let formats = ["text", "json", "markdown"].map(|it| format!("plan --live --format {it}"));
    for new in [grown(&substituted), substituted, moved, db("{}")] {
        namespace.write("new.yaml", new.to_string());
        for command in formats.iter().map(String::as_str).chain(["migrate --dry-run"]) {
            let ran = namespace.run(&format!("stskit {command} new.yaml"));
            assert!(
                ran.code < 2 && !format!("{ran:?}").contains("hunter-2"),
                "{command}: {ran:#?}"
            );
        }
    }
}
