//! Plans for a terminal. The colours are stripped where they are not wanted.

use std::collections::BTreeMap;
use std::fmt::{self, Write};

use anstyle::{AnsiColor, Style};

use super::one_line;
use crate::data::{Change, Severity, counted, listing};
use crate::plan::{Concern, Plan, Verdict};

const BOLD: Style = Style::new().bold();
const RED: Style = AnsiColor::Red.on_default().bold();
const YELLOW: Style = AnsiColor::Yellow.on_default().bold();
const GREEN: Style = AnsiColor::Green.on_default().bold();

pub fn text(plans: &[Plan]) -> String {
    let changed = plans.iter().filter(|plan| plan.is_eventful());
    let mut out: String = changed.map(|plan| one(plan) + "\n").collect();
    out += &format!("{BOLD}{}{BOLD:#}\n", summary(plans));
    out.extend(advice(plans).map(|advice| one_line(&advice) + "\n"));
    out
}

pub fn one(plan: &Plan) -> String {
    fmt::from_fn(|f| write_plan(f, plan)).to_string()
}

fn write_plan(out: &mut impl Write, plan: &Plan) -> fmt::Result {
    let colour = match plan.verdict {
        Verdict::Blocked | Verdict::Delete => RED,
        Verdict::Prepare | Verdict::Recreate => YELLOW,
        _ => GREEN,
    };
    writeln!(out, "{BOLD}StatefulSet {}{BOLD:#} ({})", plan.id, one_line(&plan.file))?;
    let verdict = format!("{}{}", plan.verdict.meaning(), acknowledgement(&plan.acknowledged));
    writeln!(out, "  {colour}{}{colour:#}: {}", plan.verdict.name(), one_line(&verdict))?;
    if !plan.changes.is_empty() {
        writeln!(out)?;
    }
    for (Change { path, old, new }, immutable) in &plan.changes {
        let (style, sign, values) = match (old, new) {
            (Some(old), Some(new)) => (YELLOW, '~', format!("{} -> {}", old.brief(), new.brief())),
            (Some(old), None) => (RED, '-', old.brief()),
            (None, new) => (GREEN, '+', new.clone().unwrap_or_default().brief()),
        };
        let mark = if *immutable { format!(" {RED}(immutable){RED:#}") } else { String::new() };
        writeln!(out, "  {style}{sign}{style:#} {path:#}: {}{mark}", one_line(&values))?;
    }
    let remarks: Vec<String> =
        restarts(plan).into_iter().chain(plan.notes.iter().cloned()).collect();
    if !remarks.is_empty() || !plan.risks.is_empty() {
        writeln!(out)?;
    }
    remarks.iter().try_for_each(|remark| writeln!(out, "  {}", one_line(remark)))?;
    plan.risks.iter().try_for_each(|concern| writeln!(out, "  {}", risk(concern)))?;
    if !plan.steps.is_empty() {
        writeln!(out, "\n  {BOLD}Steps{BOLD:#} (stop at the first that fails)")?;
    }
    for (index, step) in plan.steps.iter().enumerate() {
        writeln!(out, "  {:2}. {}", index + 1, one_line(&step.description))?;
        writeln!(out, "      {}", one_line(&step.command.to_string()))?;
    }
    Ok(())
}

/// The notes and the risks alone.
pub fn remarks(plan: &Plan) -> String {
    let notes = plan.notes.iter().map(|note| one_line(note));
    notes.chain(plan.risks.iter().map(risk)).map(|line| line + "\n").collect()
}

fn risk(Concern { risk, message, acknowledged }: &Concern) -> String {
    let style = if risk.severity() == Severity::Error { RED } else { YELLOW };
    let message = one_line(&format!("{message}{}", acknowledgement(acknowledged)));
    format!("{style}{}[{}]{style:#}: {message}", risk.severity().name(), risk.id())
}

pub(super) fn acknowledgement(reason: &Option<String>) -> String {
    reason.as_ref().map_or(String::new(), |reason| format!(" (acknowledged: {reason})"))
}

/// Which pods restart when, where that is worth saying.
pub(super) fn restarts(plan: &Plan) -> Option<String> {
    const SHOWN: usize = 12;
    if plan.waves.is_empty() {
        return matches!(plan.verdict, Verdict::Prepare | Verdict::Recreate)
            .then(|| "No pod restarts.".into());
    }
    let wave =
        |wave: &Vec<i64>| listing(wave.iter().map(|ordinal| format!("{}-{ordinal}", plan.id.name)));
    let mut shown: Vec<String> = plan.waves.iter().take(SHOWN).map(wave).collect();
    shown.extend((plan.waves.len() > SHOWN).then(|| format!("{} more", plan.waves.len() - SHOWN)));
    Some(format!(
        "Pods restart in {}: {}.",
        counted(plan.waves.len(), "wave"),
        shown.join("; then ")
    ))
}

pub(super) fn summary(plans: &[Plan]) -> String {
    let mut counts = BTreeMap::<Verdict, usize>::new();
    plans.iter().for_each(|plan| *counts.entry(plan.verdict).or_default() += 1);
    if counts.keys().all(|verdict| *verdict == Verdict::Unchanged) {
        return format!("No changes in {}.", counted(plans.len(), "StatefulSet"));
    }
    let parts = counts.iter().rev().map(|(verdict, count)| format!("{count} {}", verdict.name()));
    format!("Plan: {}.", parts.collect::<Vec<_>>().join(", "))
}

/// How to get a deliberate change past the gate.
pub(super) fn advice(plans: &[Plan]) -> Option<String> {
    let mut open: Vec<&str> = plans.iter().flat_map(Plan::objections).collect();
    open.sort_unstable();
    open.dedup();
    (!open.is_empty()).then(|| {
        format!(
            "Not acknowledged: {}. To accept one, annotate the StatefulSet with `acknowledge.stskit.dev/{}: REASON`, \
             or pass `--acknowledge {1}`.",
            open.join(", "),
            open[0],
        )
    })
}
