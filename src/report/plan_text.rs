//! Plans for a terminal. The colours are stripped where they are not wanted.

use std::collections::BTreeMap;
use std::fmt::{self, Write};

use anstyle::{AnsiColor, Style};
use rayon::prelude::*;

use super::excerpt::excerpts;
use super::one_line;
use crate::data::{Severity, counted, listing};
use crate::plan::{Concern, Means, Plan, Verdict};
use crate::review::{NOT_EVALUATED, OLD_SIDE_BROKEN, Review, Unbuilt, Unevaluated};

pub(super) const BOLD: Style = Style::new().bold();
pub(super) const RED: Style = AnsiColor::Red.on_default().bold();
pub(super) const YELLOW: Style = AnsiColor::Yellow.on_default().bold();
const GREEN: Style = AnsiColor::Green.on_default().bold();

/// In pieces, a few hundred at a time, as it can be very long.
pub fn text(review: &Review) -> impl Iterator<Item = String> {
    let pieces = review.plans.chunks(256).flat_map(|plans| {
        let changed = plans.par_iter().filter(|plan| plan.is_eventful());
        changed.map(|plan| one(plan) + "\n").collect::<Vec<_>>()
    });
    pieces.chain([conclusion(review)])
}

fn conclusion(review: &Review) -> String {
    let unbuilt = review.unbuilt.iter().map(|it| format!("{} ({})", it.root, it.file));
    let mut out = section("Not built", RED, unbuilt);
    out +=
        &section("Stale", RED, review.stale.iter().map(|it| format!("{}: {}", it.file, it.reason)));
    let gap = |Unevaluated { file, resource, reason }: &Unevaluated| match resource {
        Some(resource) => format!("{file} ({resource}): {reason}"),
        None => format!("{file}: {reason}"),
    };
    out += &section("Not evaluated", YELLOW, review.unevaluated.iter().map(gap));
    out += &section("Left out by the config", BOLD, review.left_out.iter().map(gap));
    out += &format!("{BOLD}{}{BOLD:#}\n", summary(review));
    out.extend(advice(review).iter().map(|advice| one_line(advice) + "\n"));
    out
}

fn section(title: &str, style: Style, lines: impl Iterator<Item = String>) -> String {
    let lines: String = lines.map(|line| format!("  {}\n", one_line(&line))).collect();
    if lines.is_empty() { lines } else { format!("{style}{title}{style:#}\n{lines}\n") }
}

/// Why each root was not built. One reason that many share is given once.
pub fn failures(unbuilt: &[Unbuilt]) -> String {
    let mut roots = BTreeMap::<&str, Vec<&str>>::new();
    unbuilt.iter().for_each(|it| roots.entry(&it.reason).or_default().push(&it.root));
    let line = |(reason, roots): (&str, Vec<&str>)| {
        one_line(&format!("error: cannot build {}: {reason}", listing(roots))) + "\n"
    };
    roots.into_iter().map(line).collect()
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
    writeln!(out, "{BOLD}StatefulSet {}{BOLD:#} ({})", plan.id, one_line(&plan.origin.file))?;
    if let Some(root) = &plan.origin.root {
        let files = Some(listing(&plan.origin.changed_files)).filter(|files| !files.is_empty());
        let cause = files.map_or(String::new(), |files| format!("; changed by {files}"));
        writeln!(out, "  {}", one_line(&format!("built from {root}{cause}")))?;
    }
    let verdict = format!("{}{}", plan.meaning(), acknowledgement(&plan.acknowledged));
    writeln!(out, "  {colour}{}{colour:#}: {}", plan.verdict.name(), one_line(&verdict))?;
    if !plan.changes.is_empty() {
        writeln!(out)?;
    }
    for (change, immutable) in &plan.changes {
        let (style, sign, values) = match excerpts(change) {
            [Some(old), Some(new)] => (YELLOW, '~', format!("{old} -> {new}")),
            [Some(old), None] => (RED, '-', old),
            [None, new] => (GREEN, '+', new.unwrap_or_default()),
        };
        let mark = if *immutable { format!(" {RED}(immutable){RED:#}") } else { String::new() };
        writeln!(out, "  {style}{sign}{style:#} {:#}: {}{mark}", change.path, one_line(&values))?;
    }
    let remarks: Vec<String> = restarts(plan)
        .into_iter()
        .chain(plan.notes.iter().map(|note| note.text().into()))
        .collect();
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
        writeln!(out, "      {}", one_line(&step.command.line()))?;
    }
    Ok(())
}

/// The notes and the risks alone.
pub fn remarks(plan: &Plan) -> String {
    let notes = plan.notes.iter().map(|note| one_line(note.text()));
    notes.chain(plan.risks.iter().map(risk)).map(|line| line + "\n").collect()
}

fn risk(concern @ Concern { risk, acknowledged, .. }: &Concern) -> String {
    let message = concern.message(Means::Flag);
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

/// It says "No changes" only where nothing was passed over.
pub(super) fn summary(review: &Review) -> String {
    let mut counts = BTreeMap::<Verdict, usize>::new();
    review.plans.iter().for_each(|plan| *counts.entry(plan.verdict).or_default() += 1);
    let others = [
        (review.unbuilt.len(), "not built"),
        (review.stale.len(), "stale"),
        (review.unevaluated.len(), "not evaluated"),
        (review.left_out.len(), "left out"),
    ];
    let is_quiet = review.plans.iter().all(|plan| !plan.is_eventful());
    if is_quiet && others.iter().all(|(count, _)| *count == 0) {
        return match review.plans.len() {
            0 if review.is_built => "No changes: no changed file reaches a StatefulSet.".into(),
            count => format!("No changes in {}.", counted(count, "StatefulSet")),
        };
    }
    let verdicts = counts.iter().rev().map(|(verdict, count)| (*count, verdict.name()));
    let parts = verdicts.chain(others).filter(|(count, _)| *count > 0);
    format!(
        "Plan: {}.",
        parts.map(|(count, what)| format!("{count} {what}")).collect::<Vec<_>>().join(", ")
    )
}

/// Why the gate fails, and how to get a deliberate change past it.
pub(super) fn advice(review: &Review) -> Vec<String> {
    let open = review.objections();
    let acknowledge = open.first().map(|first| {
        let is_removal = |plan: &Plan| {
            plan.verdict == Verdict::Delete && review.fail_on.objections(plan).contains(first)
        };
        let lead = if *first == Verdict::Blocked.name() {
            "Its errors give the way out. To merge it as it is, annotate the StatefulSet"
        } else if review.plans.iter().any(is_removal) {
            "To accept one, annotate the StatefulSet in an earlier merge"
        } else {
            "To accept one, annotate the StatefulSet"
        };
        format!(
            "Not acknowledged: {}. {lead} with `acknowledge.stskit.dev/{first}: REASON`, or pass `--acknowledge {first}`.",
            open.join(", "),
        )
    });
    let strict =
        review.fails_for_unevaluated().then(|| format!("This gate fails on `{NOT_EVALUATED}`."));
    let broken = review.is_old_side_broken.then(|| {
        format!("To merge with no plan for what did not build before this change, pass `--acknowledge {OLD_SIDE_BROKEN}`.")
    });
    let stale = (!review.stale.is_empty()).then(|| {
        "A stale compiled file fails the gate. Run `stskit compile`, and commit what it writes."
            .into()
    });
    acknowledge.into_iter().chain(stale).chain(strict).chain(broken).collect()
}
