//! Every rule, in the order of the reference. Each has a fixture in `testdata/lint/`.

mod deployers;
mod pod;
mod refused;
mod service;
mod strategy;
mod text;
mod upgrades;

pub use text::UNREADABLE_FILE;

use super::Rule;
use crate::data::did_you_mean;

pub static RULES: &[Rule] = &[
    UNREADABLE_FILE,
    text::UNKNOWN_FIELD,
    text::WRONG_TYPE,
    text::INVALID_QUANTITY,
    text::INVALID_VALUE,
    refused::INVALID_NAME,
    refused::NAME_TOO_LONG,
    refused::INVALID_LABEL,
    refused::INVALID_SELECTOR,
    refused::SELECTOR_MISMATCH,
    refused::NEGATIVE_COUNT,
    strategy::INVALID_STRATEGY,
    strategy::QUOTED_NULL,
    refused::INVALID_CLAIM,
    refused::DUPLICATE_CLAIM,
    refused::MISSING_FIELD,
    refused::INVALID_CONTAINER_NAME,
    refused::INVALID_VOLUME_NAME,
    refused::INVALID_MOUNT,
    refused::INVALID_PORT,
    refused::CONFLICTING_ALTERNATIVES,
    refused::INVALID_RESOURCES,
    refused::POD_LIFETIME,
    refused::REPEATED_KEY,
    strategy::ON_DELETE_WITHOUT_NULL,
    strategy::NULL_UNDER_SERVER_APPLY,
    strategy::NULL_ERASES_PARTITION,
    strategy::MAX_UNAVAILABLE_DROPPED,
    strategy::MAX_UNAVAILABLE_STUCK,
    strategy::PARTITION_STOPS_UPDATES,
    upgrades::VERSIONED_LABEL,
    upgrades::SCALING_DELETES_CLAIMS,
    upgrades::FIELD_DROPPED,
    deployers::FORCE_REPLACE,
    deployers::PULUMI_POLICY,
    service::SERVICE_NOT_HEADLESS,
    service::SERVICE_MISSES_PODS,
    pod::ZERO_GRACE_PERIOD,
    pod::UNMOUNTED_CLAIM,
    pod::SHADOWED_VOLUME,
    pod::ENV_USED_TOO_EARLY,
    pod::DUPLICATE_ENV,
    text::AMBIGUOUS_YAML,
    text::INVALID_IGNORE,
];

pub fn rule(id: &str) -> Result<&'static Rule, String> {
    RULES.iter().find(|rule| rule.id == id).ok_or_else(|| {
        let help = did_you_mean(id, RULES.iter().map(|rule| rule.id));
        format!("unknown rule `{id}`; {}", help.as_deref().unwrap_or("`stskit rules` lists them"))
    })
}
