//! The strategy fix: makes `updateStrategy` safe to switch in the given apply mode.

use crate::data::{Fault, FieldPath, Value};
use crate::k8s::validate::judged;
use crate::k8s::{ApplyMode, Strategy};

pub fn rolling_update_path() -> FieldPath {
    FieldPath::of("spec.updateStrategy.rollingUpdate")
}

/// Whether the type is known to be something other than `RollingUpdate`.
pub fn is_non_rolling(manifest: &Value) -> bool {
    judged(&manifest["spec"]["updateStrategy"]["type"])
        .is_some_and(|name| !matches!(name, "" | "RollingUpdate"))
}

/// The values in `rollingUpdate` that are not the defaults, as `partition: 2`.
pub fn tuning(manifest: &Value) -> Option<String> {
    let rolling = manifest["spec"]["updateStrategy"]["rollingUpdate"].entries().iter();
    let is_default = |key: &str, value: &Value| {
        matches!(
            (key, value),
            (_, Value::Null) | ("partition", Value::Int(0)) | ("maxUnavailable", Value::Int(1))
        )
    };
    let tuned = rolling.filter(|(key, value)| !is_default(key, value));
    let tuned: Vec<String> = tuned.map(|(key, value)| format!("{key}: {}", value.bare())).collect();
    (!tuned.is_empty()).then(|| tuned.join(", "))
}

/// Fixes `manifest`, which overrides made out of `original`. Warns of values that it clears.
pub fn fix(original: &Value, manifest: &mut Value, mode: ApplyMode) -> Option<Fault> {
    let strategy = manifest["spec"]["updateStrategy"].clone();
    let mut fixed = strategy.clone();
    let mut warning = None;
    let is_rolling = Strategy::of(&strategy) == Some(Strategy::RollingUpdate)
        && (strategy.is_null() || strategy.as_map().is_some());
    if is_non_rolling(manifest) {
        warning = tuning(manifest).map(|values| {
            let name = strategy["type"].text();
            Fault::new(
                &rolling_update_path(),
                format!("cleared `{values}`, which {name} does not allow"),
            )
            .help("state the values again when you switch back to RollingUpdate")
        });
        match mode {
            ApplyMode::Client => fixed.set("rollingUpdate", Value::Null),
            ApplyMode::Server => _ = fixed.remove("rollingUpdate"),
        }
    } else if is_rolling && strategy["rollingUpdate"].is_null() {
        if mode == ApplyMode::Server {
            // Stating the block makes the applier its owner, who can later take it away.
            fixed.set("type", "RollingUpdate");
            fixed.set("rollingUpdate", Value::empty_map());
        } else if is_non_rolling(original) {
            // Left in, it would erase any partition set on the live object.
            fixed.remove("rollingUpdate");
        }
    }
    if fixed != strategy && manifest["spec"].as_map().is_some() {
        manifest.entry("spec").set("updateStrategy", fixed);
    }
    warning
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::yaml::value;
    use ApplyMode::{Client, Server};

    fn with(strategy: &str) -> Value {
        value(&format!("spec: {{updateStrategy: {strategy}}}"))
    }

    #[test]
    fn each_strategy_gets_what_its_apply_mode_needs() {
        let owned = "{type: RollingUpdate, rollingUpdate: {}}";
        for (mode, before, after) in [
            (Client, "{type: OnDelete}", "{type: OnDelete, rollingUpdate: null}"),
            (
                Client,
                "{type: Recreate, rollingUpdate: 'null'}",
                "{type: Recreate, rollingUpdate: null}",
            ),
            (Client, "{type: RollingUpdate}", "{type: RollingUpdate}"),
            (Client, "{rollingUpdate: null}", "{rollingUpdate: null}"),
            (Client, "{type: '${TYPE}'}", "{type: '${TYPE}'}"),
            (Server, "{type: OnDelete, rollingUpdate: null}", "{type: OnDelete}"),
            (Server, "null", owned),
            (Server, "{type: RollingUpdate, rollingUpdate: null}", owned),
            (Server, "{rollingUpdate: {partition: 2}}", "{rollingUpdate: {partition: 2}}"),
            (Server, "'${STRATEGY}'", "'${STRATEGY}'"),
        ] {
            let mut manifest = with(before);
            assert_eq!(fix(&with(before), &mut manifest, mode), None);
            assert_eq!(manifest, with(after), "{mode} {before}");
        }
    }

    #[test]
    fn switching_back_drops_the_stale_null() {
        let mut manifest = with("{type: RollingUpdate, rollingUpdate: null}");
        fix(&with("{type: OnDelete, rollingUpdate: null}"), &mut manifest, Client);
        assert_eq!(manifest, with("{type: RollingUpdate}"));
    }

    #[test]
    fn clearing_warns_only_of_values_that_are_not_defaults() {
        let warning = |rolling: &str| {
            let mut manifest = with(&format!("{{type: OnDelete, rollingUpdate: {rolling}}}"));
            fix(&Value::Null, &mut manifest, Client).map(|fault| fault.message)
        };
        assert_eq!(warning("{partition: 0, maxUnavailable: 1}"), None);
        assert_eq!(
            warning("{partition: 2, maxUnavailable: 50%}").unwrap(),
            "cleared `partition: 2, maxUnavailable: 50%`, which OnDelete does not allow"
        );
    }
}
