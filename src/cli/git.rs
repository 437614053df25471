//! The two sides of `plan --git-base`: the manifests at a ref, and those in the working tree.

use std::ffi::OsStr;
use std::io::{Seek, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail};
use foldhash::HashMap;
use rayon::prelude::*;

use super::input::{self, Input};
use super::kustomization::Patches;
use crate::finding::{Failure, Finding};
use crate::plan::Side;

fn git<A: AsRef<OsStr>>(args: impl IntoIterator<Item = A>, stdin: Stdio) -> Result<Vec<u8>> {
    let output = Command::new("git").arg("--literal-pathspecs").args(args).stdin(stdin).output();
    let output = output.context("cannot run git, which --git-base needs")?;
    if !output.status.success() {
        bail!("git says: {}", String::from_utf8_lossy(&output.stderr).trim());
    }
    Ok(output.stdout)
}

/// The NUL-separated records that a git command prints about `paths`.
fn records(args: &[&str], paths: &[PathBuf]) -> Result<Vec<String>> {
    let args =
        args.iter().chain(&["--"]).map(OsStr::new).chain(paths.iter().map(|path| path.as_os_str()));
    let output = git(args, Stdio::null())?;
    Ok(String::from_utf8_lossy(&output).split_terminator('\0').map(String::from).collect())
}

/// The tree of `reference`. `None` for the HEAD of a repository with no commit yet.
fn resolve(reference: &str) -> Result<Option<String>> {
    git(["rev-parse", "--git-dir"], Stdio::null())?;
    let tree = format!("{reference}^{{tree}}");
    match git(["rev-parse", "--verify", "--quiet", "--end-of-options", &tree], Stdio::null()) {
        Ok(id) => Ok(Some(String::from_utf8(id)?.trim().into())),
        Err(_) if reference == "HEAD" => Ok(None),
        Err(_) => bail!(
            "git knows no ref `{reference}`; check its name, and in a shallow clone fetch it first"
        ),
    }
}

/// The manifests of a tree, each with its content.
fn committed(tree: &str, paths: &[PathBuf]) -> Result<Vec<(PathBuf, Vec<u8>)>> {
    let mut wanted = tempfile::tempfile()?;
    let mut files = Vec::new();
    for record in records(&["ls-tree", "-r", "-z", tree], paths)? {
        let (entry, path) =
            record.split_once('\t').context("cannot read the output of git ls-tree")?;
        if let ["100644" | "100755", _, id] = entry.split(' ').collect::<Vec<_>>()[..]
            && is_wanted(Path::new(path), paths)
        {
            writeln!(wanted, "{id}")?;
            files.push(PathBuf::from(path));
        }
    }
    wanted.rewind()?;
    let output = git(["cat-file", "--batch=%(objectsize)"], wanted.into())?;
    let mut rest = &output[..];
    let contents = files.into_iter().map(|path| {
        let (header, after) = rest.split_at(memchr::memchr(b'\n', rest)? + 1);
        let size: usize = str::from_utf8(header).ok()?.trim().parse().ok()?;
        rest = after.get(size + 1..)?;
        Some((path, after[..size].to_vec()))
    });
    contents.collect::<Option<_>>().context("git cannot give the content of every file at that ref")
}

fn is_wanted(file: &Path, named: &[PathBuf]) -> bool {
    input::is_manifest_name(file) || named.iter().any(|path| path.ends_with(file))
}

pub fn sides(
    reference: &str,
    paths: &[PathBuf],
    notices: &mut Vec<Finding>,
) -> Result<(Side, Side)> {
    let committed = resolve(reference)?.map_or(Ok(Vec::new()), |tree| committed(&tree, paths))?;
    if let Some(path) = paths.iter().find(|path| !path.exists() && !was_there(path, reference)) {
        bail!("{} is neither in the working tree nor at `{reference}`", path.display());
    }
    let mut listed =
        records(&["ls-files", "-z", "--cached", "--others", "--exclude-standard"], paths)?;
    listed.sort_unstable();
    listed.dedup();
    let present = listed
        .into_iter()
        .map(PathBuf::from)
        .filter(|path| is_wanted(path, paths) && path.is_file() && !path.is_symlink());
    let inputs: Vec<Input> =
        present.map(|path| Input { found_as: Some(path.clone()), path }).collect();

    let parsed = committed.par_iter().map(|(path, bytes)| {
        input::parse(&format!("{reference}:{}", path.display()), bytes.clone())
    });
    let before = committed.iter().map(|(path, _)| path).zip(parsed.collect::<Vec<_>>());
    let after = inputs.iter().map(|input| &input.path).zip(input::load_all(&inputs));
    let contents: HashMap<&PathBuf, &Vec<u8>> =
        committed.iter().map(|(path, bytes)| (path, bytes)).collect();
    let mut patches = Patches::default();
    let mut side = |files: Vec<(&PathBuf, input::Loaded)>, is_new: bool| -> Result<Side, Failure> {
        let files = files.into_iter().filter_map(|(path, loaded)| match loaded {
            Ok(mut source) => {
                source.is_patch = patches.lists(path);
                Some(Ok((path.clone(), source)))
            }
            // A broken file that the change does not touch is not this change's fault.
            Err(unread)
                if unread.is_template
                    || unread.is_irrelevant
                    || std::fs::read(path).is_ok_and(|now| contents.get(path) == Some(&&now)) =>
            {
                notices.extend((is_new && !unread.is_irrelevant).then(|| unread.into_notice()));
                None
            }
            Err(unread) => Some(Err(unread.finding.into())),
        });
        Ok(Side { files: Failure::gather(files)?, is_on_disk: is_new, is_repository: true })
    };
    Ok((side(before.collect(), false)?, side(after.collect(), true)?))
}

fn was_there(path: &Path, reference: &str) -> bool {
    records(&["ls-tree", "-z", reference], &[path.into()]).is_ok_and(|found| !found.is_empty())
}
