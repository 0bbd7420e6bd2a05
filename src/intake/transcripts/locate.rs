//! Finding transcripts: where each agent keeps them, or under the paths that the user names.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use sha2::{Digest, Sha256};
use walkdir::WalkDir;

use super::coverage::Coverage;
use super::entire;
use super::formats::opencode_store::{self, Session};
use crate::domain::{Oid, Refusal, Timestamp};
use crate::git::Repo;

/// What agents and Entire keep beside their transcripts.
const SIDECARS: &[&str] = &[
    ".git",
    ".DS_Store",
    ".project_root",
    "tool-results",
    "memory",
    "sessions-index.json",
    "logs.json",
    "metadata.json",
    "content_hash.txt",
    "context.md",
    "prompt.txt",
];
const SIDECAR_ENDINGS: &[&str] = &[".meta.json", ".db-wal", ".db-shm"];

pub struct Transcript {
    pub name: Arc<str>,
    pub place: Place,
    pub size: u64,
    pub modified: Timestamp,
    /// Known to be this repository's. Otherwise its records must say so.
    pub is_ours: bool,
}

pub enum Place {
    File(PathBuf),
    Blob(Oid),
    Opencode(Session),
}

#[derive(Default)]
pub struct Located {
    pub(super) transcripts: Vec<Transcript>,
    pub(super) roots: Roots,
    pub(super) coverage: Coverage,
}

/// The folders of all of a repository's work trees.
#[derive(Default)]
pub struct Roots(Vec<PathBuf>);

impl Roots {
    pub fn hold(&self, directory: &str) -> bool {
        let is_inside = |path: &Path| self.0.iter().any(|root| path.starts_with(root));
        let path = Path::new(directory);
        path.is_absolute() && (is_inside(path) || path.canonicalize().is_ok_and(|real| is_inside(&real)))
    }
}

/// The transcripts that may have something since a time: all under `paths`, or without any, this repository's.
pub fn locate(repo: &Repo, paths: &[PathBuf], since: Timestamp) -> Result<Located> {
    let mut located = Located::default();
    for path in paths {
        let unreadable = |error| {
            Refusal::new(format!("cannot read {}: {error}", path.display()), "name a transcript, or a folder of them")
        };
        path.metadata().map_err(unreadable)?;
        located.walk(&std::path::absolute(path)?, true);
    }
    if paths.is_empty() {
        located.roots = Roots(repo.work_trees()?);
        located.standard_places();
        entire::locate(repo, since, &mut located)?;
    }
    let Located { transcripts, coverage, roots } = &mut located;
    transcripts.retain(|one| match &one.place {
        Place::Opencode(session) => one.is_ours || roots.hold(&session.directory),
        _ => true,
    });
    coverage.older += transcripts.extract_if(.., |one| one.modified < since).filter(|one| one.is_ours).count();
    Ok(located)
}

impl Located {
    fn standard_places(&mut self) {
        let variable = |name: &str| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        let folder = |name: &str, in_home: &str| variable(name).or_else(|| Some(std::env::home_dir()?.join(in_home)));
        let mut places: Vec<(PathBuf, bool)> = Vec::new();
        // The names of its project folders are lossy, so the records decide.
        places.extend(folder("CLAUDE_CONFIG_DIR", ".claude").map(|claude| (claude.join("projects"), false)));
        if let Some(codex) = folder("CODEX_HOME", ".codex") {
            places.extend(["sessions", "archived_sessions"].map(|name| (codex.join(name), false)));
        }
        if let Some(gemini) = folder("GEMINI_CLI_HOME", "") {
            places.extend(self.gemini_projects(&gemini.join(".gemini")).map(|project| (project.join("chats"), true)));
        }
        if let Some(data) = folder("XDG_DATA_HOME", ".local/share") {
            let is_store =
                |path: &PathBuf| path.ends_with("storage") && opencode_store::is_folder(path) || is_database(path);
            places.extend(children(&data.join("opencode")).filter(is_store).map(|store| (store, false)));
        }
        // A witness trace does not say where it ran.
        if let Some(state) = variable("AFK_STATE_DIR").or_else(|| Some(folder("AFK_HOME", ".afk")?.join("state"))) {
            places.extend(children(&state.join("witness")).map(|session| (session.join("trace.jsonl"), true)));
        }
        places.iter().filter(|(place, _)| place.exists()).for_each(|(place, is_ours)| self.walk(place, *is_ours));
    }

    /// A project's folder is named in a registry, holds a marker, or in older versions is a hash of its path.
    fn gemini_projects(&self, home: &Path) -> impl Iterator<Item = PathBuf> + use<'_> {
        let registry = std::fs::read(home.join("projects.json")).unwrap_or_default();
        let registry: serde_json::Value = serde_json::from_slice(&registry).unwrap_or_default();
        let registered =
            registry["projects"].as_object().into_iter().flatten().filter(|(path, _)| self.roots.hold(path));
        let hashed = self.roots.0.iter().map(|root| hex::encode(Sha256::digest(root.as_os_str().as_encoded_bytes())));
        let names: Vec<String> =
            registered.filter_map(|(_, name)| name.as_str().map(str::to_owned)).chain(hashed).collect();
        children(&home.join("tmp")).filter(move |project| {
            names.iter().any(|name| project.ends_with(name))
                || std::fs::read_to_string(project.join(".project_root")).is_ok_and(|path| self.roots.hold(path.trim()))
        })
    }

    fn walk(&mut self, start: &Path, is_ours: bool) {
        let mut entries = WalkDir::new(start).follow_links(true).sort_by_file_name().into_iter();
        while let Some(entry) = entries.next() {
            let entry = match entry {
                Ok(entry) => entry,
                Err(error) => {
                    let path = error.path().unwrap_or(start).display();
                    error.io_error().into_iter().for_each(|cause| self.coverage.cannot_read(&path, cause));
                    continue;
                }
            };
            let (path, name, is_folder) =
                (entry.path(), entry.file_name().to_string_lossy(), entry.file_type().is_dir());
            let is_sidecar = entry.depth() > 0
                && (SIDECARS.contains(&&*name) || SIDECAR_ENDINGS.iter().any(|end| name.ends_with(end)));
            if is_folder && is_sidecar {
                entries.skip_current_dir();
            } else if is_folder && opencode_store::is_folder(path) {
                entries.skip_current_dir();
                for (file, session) in opencode_store::in_folder(path) {
                    self.add_sessions(&file, session.map(|session| vec![session]), is_ours);
                }
            } else if is_sidecar || is_folder || (entry.depth() > 0 && !entry.file_type().is_file()) {
                continue;
            } else if is_database(path) {
                self.add_sessions(path, opencode_store::in_database(path), is_ours);
            } else if is_ours || name.contains(".jsonl") {
                let size = entry.metadata().map_or(0, |file| file.len());
                let (name, modified) = (path.to_string_lossy().into(), modified(path));
                self.transcripts.push(Transcript { name, place: Place::File(path.into()), size, modified, is_ours });
            }
        }
    }

    fn add_sessions(&mut self, file: &Path, sessions: Result<Vec<Session>>, is_ours: bool) {
        let transcript = |session: Session| Transcript {
            name: format!("{}#{}", file.display(), session.id).into(),
            size: 0,
            modified: session.updated.unwrap_or_else(|| modified(file)),
            place: Place::Opencode(session),
            is_ours,
        };
        match sessions {
            Ok(sessions) => self.transcripts.extend(sessions.into_iter().map(transcript)),
            Err(error) => self.coverage.cannot_read(file.display(), error),
        }
    }
}

fn is_database(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "db" || extension == "sqlite")
}

fn children(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    WalkDir::new(folder)
        .min_depth(1)
        .max_depth(1)
        .sort_by_file_name()
        .into_iter()
        .flatten()
        .map(|entry| entry.into_path())
}

fn modified(path: &Path) -> Timestamp {
    let since_epoch = path
        .metadata()
        .and_then(|file| file.modified())
        .ok()
        .and_then(|time| time.duration_since(std::time::UNIX_EPOCH).ok());
    Timestamp::from_seconds(since_epoch.map_or(i64::MAX, |time| time.as_secs().cast_signed()))
}
