//! The record of a migration, from which an interrupted one is finished.
//! `docs/migrate.md` gives its format, which every later release must read.

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::api::Api;
use super::objects::{Kind, Object, segment, uid};
use super::{Error, Result};
use crate::data::Value;
use crate::k8s::{ApplyMode, Id};
use crate::plan::Action;

const VERSION: i64 = 1;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum State {
    #[default]
    Running,
    Finished,
    /// Someone else changed the StatefulSet, and the rest of the plan was dropped.
    Abandoned,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Journal {
    pub(super) version: i64,
    pub(super) state: State,
    pub(super) server: String,
    /// How many of the actions are complete.
    pub(super) done: usize,
    /// Set before the delete is sent, to tell that delete from someone else's.
    pub(super) deleting: bool,
    pub(super) created_uid: Option<String>,
    pub(super) actions: Vec<Action>,
    pub(super) apply_mode: ApplyMode,
    pub(super) field_manager: String,
    /// UIDs by name, from before the first write.
    pub(super) pods: BTreeMap<String, String>,
    pub(super) pvcs: BTreeMap<String, String>,
    /// The StatefulSet as it was before the first write.
    pub(super) live: Value,
    /// Null for a delete.
    pub(super) manifest: Value,
    /// The manifest applied over the live object: what is created.
    pub(super) desired: Value,
    /// The plan as `stskit plan --format json` gives it, for people to read.
    pub(super) plan: Value,
    #[serde(skip)]
    pub path: PathBuf,
}

impl Journal {
    pub(super) fn id(&self) -> Id {
        Id::of(&self.live)
    }

    pub(super) fn recreates(&self) -> bool {
        self.actions.iter().any(|action| matches!(action, Action::Recreate { .. }))
    }

    /// The field manager of the create. It marks the new object as this migration's, even if the
    /// process dies before it hears the answer.
    pub(super) fn creator(&self) -> String {
        format!("stskit-{}", uid(&self.live))
    }

    pub(super) fn has_created(&self, object: &Value) -> bool {
        let managers = object["metadata"]["managedFields"].items();
        self.created_uid.as_deref() == Some(uid(object))
            || managers.iter().any(|entry| entry["manager"] == *self.creator())
    }

    /// On disk, whole, before it returns. Only the user can read it, as env values may be secret.
    pub(super) fn save(&self) -> Result<()> {
        let folder = self.path.parent().unwrap_or(Path::new("."));
        let write = || -> io::Result<()> {
            fs::create_dir_all(folder)?;
            let mut file = tempfile::NamedTempFile::new_in(folder)?;
            file.write_all(&serde_json::to_vec_pretty(self)?)?;
            file.as_file().sync_all()?;
            file.persist(&self.path)?;
            if cfg!(unix) { fs::File::open(folder)?.sync_all() } else { Ok(()) }
        };
        write().map_err(|error| {
            Error::Journal(format!(
                "cannot write the journal {}: {error}; name another folder with --journal-dir",
                self.path.display()
            ))
        })
    }

    pub(super) fn close(&mut self, state: State) -> Result<()> {
        self.state = state;
        self.save()
    }

    fn load(path: &Path) -> Result<Self> {
        let unreadable = |cause: &dyn std::fmt::Display| {
            Error::Journal(format!("cannot read the journal {}: {cause}", path.display()))
        };
        let bytes = fs::read(path).map_err(|error| unreadable(&error))?;
        let json: serde_json::Value =
            serde_json::from_slice(&bytes).map_err(|error| unreadable(&error))?;
        if json["version"] != VERSION {
            return Err(unreadable(&format_args!(
                "its format is version {}; use the stskit that wrote it",
                json["version"]
            )));
        }
        let journal: Self = serde_json::from_value(json).map_err(|error| unreadable(&error))?;
        Ok(Self { path: path.into(), ..journal })
    }

    /// Addresses change with every tunnel and repeat between clusters, so UIDs decide.
    fn is_of_this_cluster(&self, api: &Api, live: Option<&Value>) -> Result<bool> {
        if live.is_some_and(|live| uid(live) == uid(&self.live) || self.has_created(live)) {
            return Ok(true);
        }
        let pvcs = self.pvcs.iter().map(|entry| (Kind::Pvc, entry));
        for (kind, (name, known)) in pvcs.chain(self.pods.iter().map(|entry| (Kind::Pod, entry))) {
            if let Some(found) = api
                .get(&Object::named(kind, &self.id(), name.clone()))?
                .filter(|o| kind == Kind::Pvc || uid(o) == known)
            {
                return Ok(uid(&found) == known);
            }
        }
        Ok(live.is_none()
            && self.server == api.server
            && (self.manifest.is_null() || self.pods.is_empty()))
    }
}

/// The folder that holds the journals.
#[derive(Default)]
pub struct Journals(pub PathBuf);

impl Journals {
    pub fn default_folder() -> Option<PathBuf> {
        Some(dirs::state_dir().or_else(dirs::data_local_dir)?.join("stskit"))
    }

    fn prefix(id: &Id) -> String {
        format!("{}_{}_", segment(&id.namespace), segment(&id.name))
    }

    pub(super) fn start(&self, api: &Api, live: &Value) -> Journal {
        let generation = live["metadata"]["generation"].as_int().unwrap_or(0);
        let name =
            format!("{}{}_{generation}.json", Self::prefix(&Id::of(live)), segment(uid(live)));
        Journal {
            version: VERSION,
            server: api.server.clone(),
            live: live.clone(),
            path: self.0.join(name),
            ..Journal::default()
        }
    }

    pub(super) fn unfinished(
        &self,
        api: &Api,
        id: &Id,
        live: Option<&Value>,
    ) -> Result<Option<Journal>> {
        let prefix = Self::prefix(id);
        for entry in fs::read_dir(&self.0).into_iter().flatten().flatten() {
            let name = entry.file_name().to_string_lossy().into_owned();
            if name.starts_with(&prefix) && name.ends_with(".json") {
                let journal = Journal::load(&entry.path())?;
                if journal.state == State::Running && journal.is_of_this_cluster(api, live)? {
                    return Ok(Some(journal));
                }
            }
        }
        Ok(None)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn released_journals_open_whole() {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("testdata/journals");
        let paths: Vec<_> =
            fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
        assert!(!paths.is_empty());
        for path in paths {
            let stored: serde_json::Value =
                serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
            assert_eq!(serde_json::json!(Journal::load(&path).unwrap()), stored, "{path:?}");
        }
    }

    #[test]
    fn a_journal_from_a_later_release_is_named_as_such() {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, r#"{"version": 2}"#).unwrap();
        assert!(Journal::load(file.path()).unwrap_err().to_string().contains("version 2"));
    }
}
