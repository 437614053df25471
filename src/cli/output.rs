//! Stdout, stderr, and files replaced all or nothing.

use std::fmt::Display;
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use tempfile::{NamedTempFile, TempPath};

use crate::finding::Finding;
use crate::report::findings;

/// Data, byte for byte.
pub fn print(text: &(impl Display + ?Sized)) -> Result<()> {
    write(io::BufWriter::with_capacity(1 << 16, io::stdout().lock()), text)
}

/// Text for people, whose colours are kept only on a terminal.
pub fn show(text: &str) -> Result<()> {
    match anstream::AutoStream::choice(&io::stdout()) {
        // The stream would strip them too, but with a write for each line.
        anstream::ColorChoice::Never => print(&anstream::adapter::strip_str(text)),
        _ => write(anstream::stdout().lock(), text),
    }
}

fn write(mut out: impl Write, text: &(impl Display + ?Sized)) -> Result<()> {
    match write!(out, "{text}").and_then(|()| out.flush()) {
        // The reader has seen enough.
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => written.context("cannot write to stdout"),
    }
}

/// To stderr. If that fails, there is nowhere left to say so.
pub fn tell(text: &str) {
    _ = anstream::stderr().write_all(text.as_bytes());
}

pub fn notify(notices: &[Finding]) {
    tell(&notices.iter().map(findings::notice).collect::<String>());
}

/// Every new text is on disk before the first file is replaced, so a full disk changes nothing.
pub fn replace_files<'a>(files: impl IntoIterator<Item = (&'a Path, &'a str)>) -> Result<()> {
    let staged = files.into_iter().map(|(path, text)| {
        stage(path, text)
            .with_context(|| format!("cannot write {}, so no file was changed", path.display()))
    });
    for (temporary, target) in staged.collect::<Result<Vec<_>>>()? {
        temporary
            .persist(&target)
            .with_context(|| format!("cannot replace {}", target.display()))?;
    }
    Ok(())
}

/// The new text beside the file that `path` leads to, so that a symlink stays one.
fn stage(path: &Path, text: &str) -> Result<(TempPath, PathBuf)> {
    let target = fs::canonicalize(path)?;
    let metadata = fs::metadata(&target)?;
    if !metadata.is_file() {
        bail!("it is not a regular file");
    }
    if metadata.permissions().readonly() {
        bail!("it is read-only");
    }
    let mut file = NamedTempFile::new_in(target.parent().unwrap_or(Path::new(".")))?;
    file.as_file_mut().write_all(text.as_bytes())?;
    #[cfg(unix)]
    {
        use std::os::unix::fs::{MetadataExt, fchown};
        // Only root may give a file away. For anyone else it stays theirs, as with any editor.
        _ = fchown(file.as_file(), Some(metadata.uid()), Some(metadata.gid()));
    }
    file.as_file().set_permissions(metadata.permissions())?;
    file.as_file().sync_all()?;
    Ok((file.into_temp_path(), target))
}
