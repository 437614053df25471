//! Plans for a pull request comment.

use std::fmt::{self, Write};

use super::one_line;
use super::plan_text::{acknowledgement, advice, restarts, summary};
use crate::data::Value;
use crate::plan::Plan;

pub fn markdown(plans: &[Plan]) -> String {
    let document = fmt::from_fn(|out| {
        writeln!(out, "## StatefulSets\n\n**{}**", summary(plans))?;
        advice(plans).iter().try_for_each(|advice| writeln!(out, "\n{advice}"))?;
        let mut changed = plans.iter().filter(|plan| plan.is_eventful());
        changed.try_for_each(|plan| write_plan(out, plan))
    });
    document.to_string()
}

fn write_plan(out: &mut impl Write, plan: &Plan) -> fmt::Result {
    writeln!(out, "\n### {}: {}\n", code(&plan.id.to_string()), plan.verdict.name())?;
    let verdict =
        prose(&format!("{}{}", plan.verdict.meaning(), acknowledgement(&plan.acknowledged)));
    writeln!(out, "In {}: {verdict}.", code(&plan.file))?;
    if !plan.changes.is_empty() {
        writeln!(out, "\n| Field | Old | New | Immutable |\n|---|---|---|---|")?;
    }
    for (change, immutable) in &plan.changes {
        let cell = |value: &Option<Value>| {
            value.as_ref().map_or(String::new(), |value| code(&value.brief()))
        };
        let cells = [code(&format!("{:#}", change.path)), cell(&change.old), cell(&change.new)];
        let cells = cells.map(|cell| cell.replace('|', r"\|")).join(" | ");
        writeln!(out, "| {cells} | {} |", if *immutable { "**yes**" } else { "no" })?;
    }
    let remarks =
        restarts(plan).into_iter().chain(plan.notes.iter().cloned()).map(|remark| prose(&remark));
    let risks = plan.risks.iter().map(|it| {
        let message = prose(&format!("{}{}", it.message, acknowledgement(&it.acknowledged)));
        format!("**{}** `{}`: {message}", it.risk.severity().name(), it.risk.id())
    });
    for (index, item) in remarks.chain(risks).enumerate() {
        writeln!(out, "{}- {item}", if index == 0 { "\n" } else { "" })?;
    }
    if !plan.steps.is_empty() {
        // Every line starts with `#` or a command, so none can close the fence.
        writeln!(
            out,
            "\n<details><summary>Steps (stop at the first that fails)</summary>\n\n```sh"
        )?;
        for (index, step) in plan.steps.iter().enumerate() {
            let (description, command) =
                (one_line(&step.description), one_line(&step.command.to_string()));
            writeln!(
                out,
                "# {}. {}\n{command}",
                index + 1,
                description.replace(['`', ';', '\'', '$'], "")
            )?;
        }
        writeln!(out, "```\n\n</details>")?;
    }
    Ok(())
}

/// A code span, fenced by more backticks than the text holds in a row.
fn code(text: &str) -> String {
    let text = one_line(text);
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let (fence, pad) =
        ("`".repeat(longest + 1), if longest > 0 || text.is_empty() { " " } else { "" });
    format!("{fence}{pad}{text}{pad}{fence}")
}

/// A sentence in which nothing but its `code` is markup: no link, tag, emphasis or mention.
fn prose(text: &str) -> String {
    let escape = |part: &str| {
        let mut escaped = String::new();
        for character in one_line(part).chars() {
            match character {
                '\\' | '*' | '_' | '[' | ']' | '<' | '>' | '|' | '~' | '&' | '$' => {
                    escaped.extend(['\\', character])
                }
                // GitHub links these even when escaped, but not across a word joiner.
                '@' | '#' => escaped.extend([character, '\u{2060}']),
                _ => escaped.push(character),
            }
        }
        escaped.replace("://", ":\u{2060}//").replace("www.", "www\u{2060}.")
    };
    let parts = text.split('`').enumerate();
    parts.map(|(index, part)| if index % 2 == 1 { code(part) } else { escape(part) }).collect()
}
