//! `stskit compile`.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Context, Result, bail};

use super::args::{self, Assumptions, Building};
use super::gate::Gate;
use super::outcome::Outcome;
use super::{output, side};
use crate::build::compiled::{self, Header};
use crate::build::{self, Options, kustomize};
use crate::compile::{self, Adopted, Listed, Renewed, State};
use crate::data::counted;
use crate::finding::{Failure, Finding};
use crate::plan::{self, Side, Stale};
use crate::repo::{Change, Checkout};
use crate::report::{findings, one_line, plan_text};

pub fn run(args: &args::Compile) -> Result<Outcome> {
    let (assumptions, building) =
        (Assumptions::default(), Building { build: true, enable_exec: args.enable_exec });
    let gate = Gate::new(&assumptions, &building)?;
    let before = Checkout::around(&args.configs)?;
    let options = gate.options([&Checkout::default(), &before])?;
    let request = Request::of(&before)?;
    if args.check {
        check(&before, &options, request)
    } else {
        write(&before, &options, &gate, request)
    }
}

/// What the arguments stand for.
#[derive(Default)]
struct Request {
    /// The compiled files below the folders among them.
    found: BTreeSet<PathBuf>,
    /// Those that are no patch of a kustomization.
    configs: Vec<PathBuf>,
    /// Each to be adopted, and whether it was named itself. The last that applies comes first.
    patches: Vec<(Listed, bool)>,
}

impl Request {
    fn of(checkout: &Checkout) -> Result<Self> {
        let (tree, mut request) = (&checkout.tree, Self::default());
        for typed in checkout.scope() {
            let path = &tree.resolve(typed, &mut BTreeSet::new()).unwrap_or(typed.clone());
            if !tree.is_file(path) {
                if !checkout.on_disk(path).is_dir() {
                    bail!(
                        "git ignores {}, or it leads out of the repository",
                        checkout.shown(typed)
                    );
                }
                let files = tree.under(path).filter(|file| compile::is_own(checkout, file));
                request.found.extend(files.map(PathBuf::from));
            } else if let Some(folder) =
                typed.parent().filter(|it| kustomize::file_in(tree, it).as_ref() == Some(typed))
            {
                request.patches.extend(
                    compile::touching_disks(tree, folder).into_iter().map(|it| (it, false)),
                );
                let files = tree
                    .under(folder)
                    .filter(|it| it.parent() == Some(folder) && compile::is_own(checkout, it));
                request.found.extend(files.map(PathBuf::from));
            } else if compiled::is_compiled(path) {
                let header = Header::of(path, tree.read(path)?);
                header.with_context(|| {
                    format!("stskit has not compiled {}; name a config", checkout.shown(typed))
                })?;
                request.found.insert(path.clone());
            } else {
                let listings = compile::listings_of(tree, path);
                request.configs.extend(listings.is_empty().then(|| path.clone()));
                request.patches.extend(listings.into_iter().map(|patch| (patch, true)));
            }
        }
        request
            .patches
            .sort_by_key(|(patch, is_named)| std::cmp::Reverse((patch.place(), *is_named)));
        request.patches.dedup_by_key(|(patch, _)| patch.place());
        Ok(request)
    }

    /// Lists the configs' compiled files, and then renews those and the ones that were found.
    fn renew(&self, checkout: &mut Checkout, options: &Options) -> Result<Vec<Renewed>> {
        let listed = self.configs.iter().map(|config| compile::list(checkout, config));
        let named: BTreeSet<PathBuf> = listed.collect::<Result<_>>()?;
        compile::renew(checkout, options, &(&named | &self.found), &named)
    }
}

fn title(checkout: &Checkout, patch: &Listed) -> String {
    match &patch.file {
        Some(file) => checkout.shown(file),
        None => format!("an inline patch of {}", checkout.shown(&patch.folder)),
    }
}

/// Why one thing could not be done.
fn tell_of(what: &str, error: &anyhow::Error) {
    output::tell(&match error.downcast_ref() {
        Some(Failure(reasons)) => format!("{}error: {}\n", findings::text(reasons), one_line(what)),
        None => format!("error: {}\n", one_line(&format!("{what}: {error:#}"))),
    });
}

fn check(before: &Checkout, options: &Options, request: Request) -> Result<Outcome> {
    let mut after = before.clone();
    let renewed = request.renew(&mut after, options)?;
    let (count, mut stale, mut is_failed) = (renewed.len(), Vec::new(), false);
    for renewed in &renewed {
        match &renewed.state {
            Err(error) if renewed.is_unchecked() => {
                tell_of(&format!("cannot check {}", before.shown(&renewed.file)), error);
                is_failed = true;
            }
            _ => stale.extend(renewed.stale(before)),
        }
    }
    let edited = after.tree.unwritten().filter(|(path, _)| !compiled::is_compiled(path));
    stale.extend(edited.map(|(path, _)| Stale {
        file: before.shown(path).into(),
        reason: "it does not list the compiled file; compile the config".into(),
    }));
    stale.extend(request.patches.iter().map(|(patch, _)| Stale {
        file: title(before, patch).into(),
        reason: "it is still a kustomize patch; compile it".into(),
    }));
    let lines = stale.iter().map(|it| one_line(&format!("{}: {}", it.file, it.reason)) + "\n");
    output::print(&lines.collect::<String>())?;
    output::tell(&format!("Checked {}: {} stale.\n", counted(count, "compiled file"), stale.len()));
    Ok(if is_failed { Outcome::Failed } else { Outcome::found_if(!stale.is_empty()) })
}

fn write(
    before: &Checkout,
    options: &Options,
    gate: &Gate<'_>,
    request: Request,
) -> Result<Outcome> {
    let (mut after, mut warnings) = (before.clone(), Vec::<Finding>::new());
    let (renewed, mut confirmed, mut is_failed) =
        (request.renew(&mut after, options)?, Vec::new(), false);
    let count = renewed.len();
    for Renewed { file, state, warnings: own } in renewed {
        warnings.extend(own);
        match state {
            Ok(State::Confirmed(stamp)) => confirmed.push((after.on_disk(&file), stamp)),
            Ok(_) => {}
            Err(error) => {
                tell_of(&format!("cannot compile {}", before.shown(&file)), &error);
                is_failed = true;
            }
        }
    }
    let (unadopted, mut adopted, mut is_any_left) = (after.clone(), Vec::new(), false);
    for (patch, is_named) in request.patches.iter().filter(|_| !is_failed).collect::<Vec<_>>() {
        match compile::adopt(&mut after, options, patch) {
            Ok(one) => adopted.push(one),
            Err(error) => {
                tell_of(&format!("cannot adopt {}", title(before, patch)), &error);
                *(if *is_named { &mut is_failed } else { &mut is_any_left }) = true;
            }
        }
    }
    if is_failed {
        output::tell("No file was changed.\n");
        return Ok(Outcome::Failed);
    }
    let plan =
        (!adopted.is_empty()).then(|| plan(&unadopted, &after, options, gate)).transpose()?;

    let written = Vec::from_iter(
        after
            .tree
            .unwritten()
            .filter(|(path, text)| before.tree.read(path).ok() != Some(text.as_bytes())),
    );
    let paths = Vec::from_iter(written.iter().map(|(path, _)| after.on_disk(path)));
    output::replace_files(
        paths.iter().map(PathBuf::as_path).zip(written.iter().map(|(_, text)| *text)),
    )?;
    confirmed.iter().for_each(|(file, stamp)| compile::remember(file, stamp));

    warnings.extend(adopted.iter_mut().flat_map(|one| one.warnings.drain(..)));
    output::tell(&findings::text(&warnings));
    let mut lines = Vec::from_iter(adopted.iter().rev().flat_map(|one| account(&after, one)));
    lines.extend(written.iter().map(|(path, _)| format!("Wrote {}.", after.shown(path))));
    if lines.is_empty() && !is_any_left {
        lines.push(format!("Checked {}: nothing to write.", counted(count, "compiled file")));
    }
    output::tell(&lines.iter().map(|line| one_line(line) + "\n").collect::<String>());
    plan.map_or(Ok(()), |plan| output::show_all(plan_text::text(&plan)))?;
    Ok(Outcome::found_if(is_any_left))
}

fn account(checkout: &Checkout, Adopted { config, rest, restored, .. }: &Adopted) -> Vec<String> {
    let mut lines = vec![format!("Adopted {}.", checkout.shown(config))];
    lines.extend(rest.iter().map(|rest| {
        format!(
            "  What would come out differently in a compiled file stays a patch, in {}.",
            checkout.shown(rest)
        )
    }));
    lines.extend(restored.iter().map(|phrase| format!("  {phrase}.")));
    lines.extend((!restored.is_empty()).then(|| {
        "  To leave a field out, set it to null in the patch. For a whole item, list it with `$patch: delete`.".into()
    }));
    lines
}

/// Of every root that the adoptions reach.
fn plan(
    before: &Checkout,
    after: &Checkout,
    options: &Options,
    gate: &Gate<'_>,
) -> Result<plan::Review> {
    let build::Outcome { built: [old, new], .. } =
        build::build_change(&Change::everywhere(before, after), options)?;
    let side = |built| {
        anyhow::Ok(Side {
            files: side::outputs(built)?,
            is_repository: true,
            is_built: true,
            ..Side::default()
        })
    };
    let settings = plan::Settings {
        server: gate.settings.server.clone(),
        apply_mode: gate.config.apply_mode,
        acknowledged: Vec::new(),
        passes_managed: gate.config.passes_managed,
    };
    Ok(plan::compare(&side(old)?, &side(new)?, &settings, &mut Vec::new())?)
}
