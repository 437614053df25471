//! One side of a plan, from a path.

use std::path::Path;

use anyhow::{Result, bail};

use super::input;
use crate::finding::Finding;
use crate::plan::Side;

pub fn load(path: &Path, notices: &mut Vec<Finding>) -> Result<Side> {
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
