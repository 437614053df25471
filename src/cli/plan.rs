//! `stskit plan`.

use std::path::Path;

use anyhow::{Result, bail};

use super::args::{self, PlanFormat};
use super::{Outcome, git, input, output};
use crate::finding::Finding;
use crate::plan::{self, Plan, Settings, Side};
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
    #[cfg(feature = "cluster")]
    if args.live {
        return super::cluster::plan(args, notices);
    } else if args.connection.context.is_some() || args.connection.namespace.is_some() {
        bail!("--context and --namespace need --live");
    }
    let assumed = args.assumptions.settings()?;
    let settings = Settings {
        server: assumed.server,
        apply_mode: assumed.apply_mode,
        acknowledged: args.acknowledge.clone(),
    };
    let (old, new) = match (&args.git_base, &args.paths[..]) {
        (Some(reference), paths) => git::sides(reference, paths, notices)?,
        (None, [old, new]) => {
            let mut more = Vec::new();
            let (old, new) = rayon::join(|| side(old, notices), || side(new, &mut more));
            notices.extend(more);
            (old?, new?)
        }
        (None, _) => {
            bail!("plan compares two things; give OLD and NEW, or --git-base REF, or --live NEW")
        }
    };
    Ok(plan::compare(&old, &new, &settings, notices)?)
}

pub fn side(path: &Path, notices: &mut Vec<Finding>) -> Result<Side> {
    let files = input::load_strictly(input::expand(&[path.into()])?, notices)?;
    // A `/dev/fd/63` can be read only once, whatever stands behind it.
    let is_on_disk = (path.is_file() || path.is_dir())
        && !path.starts_with("/dev")
        && !path.starts_with("/proc");
    if let [(_, source)] = &files[..]
        && !path.is_dir()
    {
        let is_blank = source.stream.documents().all(|document| document.is_omitted());
        if is_blank && !is_on_disk && path != Path::new("/dev/null") {
            bail!(
                "{} is empty; did the command that writes it fail? For a side with nothing, give /dev/null",
                source.name
            );
        }
        if !is_blank
            && source.stream.documents().all(|document| document.text_of("kind").is_empty())
        {
            bail!("{} holds no Kubernetes resource; is it the right file?", source.name);
        }
    }
    let files =
        files.into_iter().map(|(input, source)| (input.found_as.unwrap_or_default(), source));
    Ok(Side { files: files.collect(), is_on_disk, is_repository: false })
}
