//! `stskit plan`.

use anyhow::{Result, bail};

use super::args::{self, PlanFormat};
#[cfg(feature = "cluster")]
use super::live;
use super::outcome::Outcome;
use super::{git, output, side};
use crate::finding::Finding;
use crate::plan::{self, Plan, Settings};
use crate::report::{plan_json, plan_markdown, plan_text};

pub fn run(args: &args::Plan) -> Result<Outcome> {
    let mut notices = Vec::new();
    let plans = plans(args, &mut notices);
    output::notify(&notices);
    let plans = plans?;
    match args.format {
        PlanFormat::Text => output::show(&plan_text::text(&plans)),
        PlanFormat::Json => output::print(&plan_json::json(&plans)),
        PlanFormat::Markdown => output::print(&plan_markdown::markdown(&plans)),
    }?;
    Ok(Outcome::found_if(plans.iter().any(|plan| !plan.objections().is_empty())))
}

fn plans(args: &args::Plan, notices: &mut Vec<Finding>) -> Result<Vec<Plan>> {
    let assumed = args.assumptions.settings()?;
    let settings = Settings {
        server: assumed.server,
        apply_mode: Some(assumed.apply_mode),
        acknowledged: args.acknowledge.clone(),
    };
    #[cfg(feature = "cluster")]
    if args.live {
        let [new] = &args.paths[..] else { bail!("--live takes one path, to the new manifests") };
        // The cluster knows its version and its deployer better than a config. Only flags say more.
        let (flags, connection) = (&args.assumptions, &args.connection);
        let settings = Settings { apply_mode: flags.apply_mode, ..settings };
        return live::plans(new, connection, settings, flags.kube_version, notices);
    } else if args.connection.context.is_some() || args.connection.namespace.is_some() {
        bail!("--context and --namespace need --live");
    }
    let (old, new) = match (&args.git_base, &args.paths[..]) {
        (Some(reference), paths) => git::sides(reference, paths, notices)?,
        (None, [old, new]) => {
            let mut more = Vec::new();
            let (old, new) =
                rayon::join(|| side::load(old, notices), || side::load(new, &mut more));
            notices.extend(more);
            (old?, new?)
        }
        (None, _) => {
            bail!("plan compares two things; give OLD and NEW, or --git-base REF, or --live NEW")
        }
    };
    Ok(plan::compare(&old, &new, &settings, notices)?)
}
