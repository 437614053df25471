//! `stskit plan --live`, `stskit migrate` and `stskit delete`.

use std::io::IsTerminal;

use anyhow::{Context, Result, bail};

use super::args::{self, Connection, Execution};
use super::{Outcome, output};
use crate::cluster::{self, Api, Cascade, Journals, Proposal, Request};
use crate::finding::Finding;
use crate::plan::{Plan, Verdict};
use crate::report::{one_line, plan_text};

fn connect(connection: &Connection) -> Result<(Api, Request)> {
    let request = Request { namespace: connection.namespace.clone(), ..Request::default() };
    Ok((Api::connect(connection.context.as_deref(), connection.timeout)?, request))
}

fn journals(execution: &Execution) -> Result<Journals> {
    let folder = execution.journal_dir.clone().or_else(Journals::default_folder);
    folder
        .map(Journals)
        .context("there is no home directory to keep the journal in; pass --journal-dir")
}

pub fn plan(args: &args::Plan, notices: &mut Vec<Finding>) -> Result<Vec<Plan>> {
    let [new] = &args.paths[..] else { bail!("--live takes one path, to the new manifests") };
    let side = super::plan::side(new, notices)?;
    let entries = side.stateful_sets(notices)?;
    let (api, request) = connect(&args.connection)?;
    let request = Request {
        version: args.assumptions.kube_version,
        gates: args.assumptions.settings()?.server.gates,
        apply_mode: args.assumptions.apply_mode,
        acknowledged: args.acknowledge.clone(),
        ..request
    };
    let server = request.server(&api)?;
    let mut plans = Vec::new();
    for entry in entries {
        let plan = request.plan(&api, &server, &entry.resource.value()?, entry.own_file)?.plan;
        plans.extend(plan.map(|plan| Plan { file: entry.resource.source.name.clone(), ..plan }));
    }
    Ok(plans)
}

pub fn migrate(args: &args::Migrate) -> Result<Outcome> {
    let mut notices = Vec::new();
    let side = super::plan::side(&args.new, &mut notices)?;
    let entries = side.stateful_sets(&mut notices)?;
    output::notify(&notices);
    if entries.is_empty() {
        bail!("{} holds no whole StatefulSet", args.new.display());
    }
    let (api, request) = connect(&args.execution.connection)?;
    let journals = journals(&args.execution)?;
    let request = Request {
        apply_mode: args.apply_mode,
        acknowledged: args.acknowledge.clone(),
        journals,
        ..request
    };
    let server = request.server(&api)?;
    let mut proposals = Vec::new();
    for entry in entries {
        let mut proposal = request.migration(&api, &server, &entry.resource.value()?)?;
        if let Some(plan) = &mut proposal.plan {
            // stskit takes the steps itself, and lists them in its own words.
            (plan.file, plan.steps) = (entry.resource.source.name.clone(), Vec::new());
        }
        proposals.push(proposal);
    }
    carry_out(&api, proposals, &args.execution)
}

pub fn delete(args: &args::Delete) -> Result<Outcome> {
    let (api, request) = connect(&args.execution.connection)?;
    let request = Request { journals: journals(&args.execution)?, ..request };
    let cascade = match args.cascade {
        args::Cascade::Ordered => Cascade::Ordered,
        args::Cascade::Orphan => Cascade::Orphan,
    };
    let proposal = request.deletion(&api, &request.server(&api)?, &args.name, cascade)?;
    carry_out(&api, vec![proposal], &args.execution)
}

fn say(line: &str) -> Result<()> {
    output::show(&(one_line(line) + "\n"))
}

fn carry_out(api: &Api, mut proposals: Vec<Proposal>, execution: &Execution) -> Result<Outcome> {
    proposals.iter().try_for_each(present)?;
    say(&format!("Context: {} ({})", api.context.as_deref().unwrap_or("in-cluster"), api.server))?;
    let mut failures: Vec<String> =
        proposals.iter().filter_map(|p| p.plan.as_ref()).flat_map(objections).collect();
    if failures.is_empty() {
        for journal in proposals.iter().filter_map(|proposal| proposal.journal.as_ref()) {
            failures.extend(cluster::check(api, journal)?);
        }
    }
    if !failures.is_empty() {
        let lines: String =
            failures.iter().map(|failure| format!("error: {}\n", one_line(failure))).collect();
        output::tell(&(lines + "Nothing was changed.\n"));
        return Ok(Outcome::Found);
    }
    if proposals.iter().all(|proposal| proposal.journal.is_none()) {
        return say("There is nothing to migrate: a plain apply does all that is needed.")
            .map(|()| Outcome::Fine);
    }
    if execution.dry_run {
        return say("All checks passed. This was a dry run, and nothing was changed.")
            .map(|()| Outcome::Fine);
    }
    say("All checks passed.")?;
    if !execution.yes && !confirmed()? {
        return say("Nothing was changed.").map(|()| Outcome::Found);
    }
    for proposal in &mut proposals {
        // A closed stdout must not stop a migration halfway.
        if let Err(error) = cluster::execute(api, proposal, &|line| _ = say(&line)) {
            let standing = proposal
                .journal
                .as_ref()
                .filter(|journal| journal.path.exists())
                .map(|journal| journal.standing());
            let standing = standing.unwrap_or_else(|| "Nothing was changed.".into());
            output::tell(&format!(
                "error: {}\n{}\n",
                one_line(&error.to_string()),
                one_line(&standing)
            ));
            return Ok(Outcome::Failed);
        }
    }
    say("Done.").map(|()| Outcome::Fine)
}

fn present(proposal: &Proposal) -> Result<()> {
    proposal.plan.iter().try_for_each(|plan| output::show(&(plan_text::one(plan) + "\n")))?;
    proposal.remarks.iter().try_for_each(|remark| say(remark))?;
    if let Some(journal) = &proposal.journal {
        say("stskit will:")?;
        journal
            .outline()
            .iter()
            .enumerate()
            .try_for_each(|(index, step)| say(&format!("  {}. {step}", index + 1)))?;
        say("")?;
    }
    Ok(())
}

fn objections(plan: &Plan) -> Vec<String> {
    if plan.verdict == Verdict::Blocked {
        return vec![format!(
            "the change to StatefulSet {} is blocked, for the reasons above",
            plan.id
        )];
    }
    let risks =
        plan.risks.iter().filter(|risk| risk.stops_a_migration() && !plan.actions.is_empty());
    risks
        .map(|risk| format!("{} If that is meant, pass `--acknowledge {}`.", risk.message, risk.id))
        .collect()
}

fn confirmed() -> Result<bool> {
    if !std::io::stdin().is_terminal() {
        bail!("there is no terminal to confirm on, so nothing was changed; pass --yes to go ahead");
    }
    output::tell("Go ahead? Type yes: ");
    let mut answer = String::new();
    std::io::stdin().read_line(&mut answer)?;
    Ok(matches!(answer.trim().to_lowercase().as_str(), "yes" | "y"))
}
