//! A repository of one base and many overlays.

use std::fs;
use std::path::Path;

use anyhow::Result;

pub const OVERLAYS: usize = 200;
pub const COMMIT: &str = "git add . && git -c user.name=bench -c user.email= commit -qm start";

/// Each overlay gets a namespace of its own, and `fields` in its kustomization and `files` beside it.
pub fn write(folder: &Path, fields: &str, files: &[(&str, &str)]) -> Result<()> {
    fs::create_dir_all(folder.join("base"))?;
    fs::write(folder.join("base/app.yaml"), include_str!("app.yaml").replace("NAME", "db"))?;
    fs::write(folder.join("base/kustomization.yaml"), "resources: [app.yaml]\n")?;
    fs::write(folder.join(".gitignore"), "/out\n/err\n")?;
    for number in 0..OVERLAYS {
        let overlay = folder.join(format!("overlays/env{number}"));
        fs::create_dir_all(&overlay)?;
        for (name, text) in files {
            fs::write(overlay.join(name), text)?;
        }
        let fields = format!("resources: [../../base]\nnamespace: env{number}\n{fields}");
        fs::write(overlay.join("kustomization.yaml"), fields)?;
    }
    Ok(())
}
