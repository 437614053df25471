//! Findings as SARIF 2.1.0.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::findings::full_message;
use crate::data::{Value, object};
use crate::finding::Finding;
use crate::lint::{RULES, Rule};

pub fn sarif(findings: &[Finding]) -> String {
    let driver = object! {
        "name" => "stskit",
        "version" => env!("CARGO_PKG_VERSION"),
        "rules" => RULES.iter().map(rule).collect::<Value>(),
    };
    let run = object! {
        "tool" => object! { "driver" => driver },
        "columnKind" => "unicodeCodePoints",
        "results" => findings.iter().map(result).collect::<Value>(),
    };
    let schema = "https://json.schemastore.org/sarif-2.1.0.json";
    format!("{:#}\n", object! { "$schema" => schema, "version" => "2.1.0", "runs" => vec![run] })
}

/// SARIF reads `{0}` as a placeholder and `[text](target)` as a link.
fn message(text: &str) -> Value {
    let mut text = text.replace('{', "{{").replace('}', "}}");
    if text.contains("](") {
        text = text.replace('\\', r"\\").replace('[', r"\[").replace(']', r"\]");
    }
    object! { "text" => text }
}

fn rule(rule: &Rule) -> Value {
    object! {
        "id" => rule.id,
        "shortDescription" => message(rule.summary),
        "fullDescription" => message(rule.explanation),
        "help" => message(rule.explanation),
        "defaultConfiguration" => object! { "level" => rule.severity.name() },
    }
}

fn result(finding: &Finding) -> Value {
    const ESCAPED: &AsciiSet =
        &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');
    let scheme = if finding.file.starts_with('/') { "file://" } else { "" };
    let uri = format!("{scheme}{}", utf8_percent_encode(&finding.file, ESCAPED));
    let mut location = Value::nested("artifactLocation.uri", uri);
    if let Some(place) = &finding.place {
        let (line, column) = (place.start.line as i64, place.start.column as i64);
        let end = column + place.width as i64;
        location.set(
            "region",
            object! { "startLine" => line, "startColumn" => column, "endColumn" => end },
        );
    }
    object! {
        "ruleId" => finding.rule.unwrap_or_default(),
        "level" => finding.severity.name(),
        "message" => message(&full_message(finding)),
        "locations" => vec![object! { "physicalLocation" => location }],
    }
}
