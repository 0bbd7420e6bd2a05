//! Finding transcripts: where each agent keeps them, or under the paths that the user names.

use std::path::{Path, PathBuf};

use anyhow::Result;
use sha2::{Digest, Sha256};
use walkdir::WalkDir;

use super::entire;
use super::formats::opencode_store::{self, OpencodeSession};
use super::transcript::{LocatedTranscripts, Transcript, TranscriptLocation};
use super::work_trees::WorkTreeRoots;
use crate::domain::{DAY, Refusal, Timestamp};
use crate::git::Repo;

/// Agents and Entire keep these files and folders beside their transcripts.
const SIDECARS: &[&str] = &[
    ".git",
    ".DS_Store",
    ".project_root",
    "tool-results",
    "memory",
    "sessions-index.json",
    "logs.json",
    "journal.jsonl",
    "metadata.json",
    "content_hash.txt",
    "context.md",
    "prompt.txt",
];
const SIDECAR_ENDINGS: &[&str] = &[".meta.json", ".db-wal", ".db-shm"];

/// Claude Code cuts the name of a project's folder to this length.
const MAX_PROJECT_NAME_CHARS: usize = 200;

/// How far to look in the places where agents keep transcripts.
#[derive(Clone, Copy)]
pub(super) enum Search {
    Whole,
    /// Looks only where this repository's transcripts from a period are likely to be, and only where that is quick.
    Quick {
        since: Timestamp,
        until: Timestamp,
    },
}

/// Finds the transcripts that may have records since a time: all those under `paths`, or without any path, those that
/// may be this repository's.
pub fn locate(repo: &Repo, paths: &[PathBuf], since: Timestamp) -> Result<LocatedTranscripts> {
    let mut located = LocatedTranscripts::default();
    for path in paths {
        let unreadable = |error| {
            Refusal::new(format!("cannot read {}: {error}", path.display()), "name a transcript, or a folder of them")
        };
        path.metadata().map_err(unreadable)?;
        located.walk(&std::path::absolute(path)?, true);
    }
    if paths.is_empty() {
        located.roots = WorkTreeRoots(repo.work_trees()?);
        located.standard_places(Search::Whole);
        entire::locate(repo, since, &mut located)?;
    }
    for transcript in std::mem::take(&mut located.transcripts) {
        let name = &transcript.name;
        if let TranscriptLocation::Opencode(session) = &transcript.place
            && !transcript.is_ours
            && !located.roots.contain(&session.directory)
        {
            log::debug!("skipped the transcript {name}: it is from outside this repository");
        } else if transcript.modified < since {
            log::debug!("skipped the transcript {name}: it was last written before {since}");
            if transcript.is_ours {
                located.coverage.older += 1;
            }
        } else {
            log::debug!("found the transcript {name}");
            located.transcripts.push(transcript);
        }
    }
    Ok(located)
}

fn path_in_variable(name: &str) -> Option<PathBuf> {
    std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

/// Returns the folder that an environment variable names, or else one in the user's home.
fn agent_folder(variable: &str, in_home: &str) -> Option<PathBuf> {
    path_in_variable(variable).or_else(|| Some(std::env::home_dir()?.join(in_home)))
}

impl LocatedTranscripts {
    /// Looks where each agent keeps its transcripts.
    pub(super) fn standard_places(&mut self, search: Search) {
        if let Some(claude) = agent_folder("CLAUDE_CONFIG_DIR", ".claude") {
            self.claude_projects(&claude.join("projects"), search);
        }
        if let Some(codex) = agent_folder("CODEX_HOME", ".codex") {
            self.codex_sessions(&codex, search);
        }
        if let Some(copilot) = agent_folder("COPILOT_HOME", ".copilot") {
            for session in children(&copilot.join("session-state")) {
                self.walk_if_present(&session.join("events.jsonl"), false);
            }
        }
        if let Some(home) = std::env::home_dir() {
            self.cursor_projects(&home.join(".cursor/projects"));
        }
        if let Some(gemini) = agent_folder("GEMINI_CLI_HOME", "") {
            for project in self.gemini_projects(&gemini.join(".gemini")) {
                self.walk_if_present(&project.join("chats"), true);
            }
        }
        if let Some(data) = agent_folder("XDG_DATA_HOME", ".local/share") {
            for path in children(&data.join("opencode")) {
                let is_wanted = match search {
                    Search::Whole => {
                        is_database(&path) || (path.ends_with("storage") && opencode_store::is_folder(&path))
                    }
                    Search::Quick { .. } => is_database(&path),
                };
                if is_wanted {
                    self.walk_if_present(&path, false);
                }
            }
        }
        // A trace of agent-afk does not say where it ran, so every one is read.
        let afk = path_in_variable("AFK_STATE_DIR").or_else(|| Some(agent_folder("AFK_HOME", ".afk")?.join("state")));
        if let (Some(state), Search::Whole) = (afk, search) {
            for session in children(&state.join("witness")) {
                self.walk_if_present(&session.join("trace.jsonl"), true);
            }
        }
    }

    /// The names of Claude Code's project folders are lossy, so the records decide which repository they are from.
    fn claude_projects(&mut self, projects: &Path, search: Search) {
        if matches!(search, Search::Whole) {
            return self.walk_if_present(projects, false);
        }
        let names: Vec<String> = self.roots.0.iter().map(|root| claude_project_name(root)).collect();
        for project in children(projects) {
            let project_name = project.file_name().unwrap_or_default().to_string_lossy();
            if names.iter().any(|name| project_name.starts_with(name)) {
                for session in children(&project) {
                    if session.extension().is_some_and(|extension| extension == "jsonl") {
                        self.walk(&session, false);
                    }
                }
            }
        }
    }

    fn codex_sessions(&mut self, home: &Path, search: Search) {
        let Search::Quick { since, until } = search else {
            self.walk_if_present(&home.join("sessions"), false);
            return self.walk_if_present(&home.join("archived_sessions"), false);
        };
        // Each day has a folder, which is named in the user's time zone.
        for day in since.seconds() / DAY - 1..=until.seconds() / DAY + 1 {
            let folder = Timestamp::from_seconds(day * DAY).date().replace('-', "/");
            self.walk_if_present(&home.join("sessions").join(folder), false);
        }
    }

    /// Cursor's records name no directory, so only the name of a project's folder says whose they are.
    fn cursor_projects(&mut self, projects: &Path) {
        let mut roots = self.roots.0.clone();
        roots.sort();
        roots.dedup();
        for root in roots {
            let first = self.transcripts.len();
            self.walk_if_present(&projects.join(cursor_project_name(&root)).join("agent-transcripts"), false);
            for transcript in &mut self.transcripts[first..] {
                transcript.is_ours = true;
                transcript.directory = Some(root.to_string_lossy().into());
            }
        }
    }

    /// Returns Gemini CLI's folders for this repository. Such a folder is named in a registry, or holds a marker file,
    /// or in older versions is named by a hash of the repository's path.
    fn gemini_projects(&self, home: &Path) -> Vec<PathBuf> {
        // Older versions have no registry, and without one the other two ways still find the folder.
        let registry = std::fs::read(home.join("projects.json")).unwrap_or_default();
        let registry: serde_json::Value = serde_json::from_slice(&registry).unwrap_or_default();
        let mut names: Vec<String> = Vec::new();
        if let Some(projects) = registry["projects"].as_object() {
            for (path, name) in projects {
                if self.roots.contain(path)
                    && let Some(name) = name.as_str()
                {
                    names.push(name.to_owned());
                }
            }
        }
        for root in &self.roots.0 {
            names.push(hex::encode(Sha256::digest(root.as_os_str().as_encoded_bytes())));
        }
        let has_marker = |project: &Path| {
            std::fs::read_to_string(project.join(".project_root")).is_ok_and(|path| self.roots.contain(path.trim()))
        };
        let mut projects = children(&home.join("tmp"));
        projects.retain(|project| names.iter().any(|name| project.ends_with(name)) || has_marker(project));
        projects
    }

    fn walk_if_present(&mut self, start: &Path, is_ours: bool) {
        if start.exists() {
            self.walk(start, is_ours);
        } else {
            log::debug!("found no transcripts at {}", start.display());
        }
    }

    /// Adds the transcripts at or under `start`. `is_ours` says that they are known to be this repository's.
    fn walk(&mut self, start: &Path, is_ours: bool) {
        let mut entries = WalkDir::new(start).follow_links(true).sort_by_file_name().into_iter();
        while let Some(entry) = entries.next() {
            let entry = match entry {
                Ok(entry) => entry,
                Err(error) => {
                    // The only other error is a link back to a folder that is being walked already.
                    if let Some(cause) = error.io_error() {
                        self.coverage.cannot_read(error.path().unwrap_or(start).display(), cause);
                    }
                    continue;
                }
            };
            let path = entry.path();
            let name = entry.file_name().to_string_lossy();
            let is_folder = entry.file_type().is_dir();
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
                self.transcripts.push(Transcript {
                    name: path.to_string_lossy().into(),
                    place: TranscriptLocation::File(path.into()),
                    // The size only limits how many files are open together. Opening the file reports any error.
                    size: entry.metadata().map_or(0, |file| file.len()),
                    modified: modified(path),
                    is_ours,
                    directory: None,
                });
            }
        }
    }

    fn add_sessions(&mut self, file: &Path, sessions: Result<Vec<OpencodeSession>>, is_ours: bool) {
        let transcript = |session: OpencodeSession| Transcript {
            name: format!("{}#{}", file.display(), session.id).into(),
            size: 0,
            modified: session.updated.unwrap_or_else(|| modified(file)),
            place: TranscriptLocation::Opencode(session),
            is_ours,
            directory: None,
        };
        match sessions {
            Ok(sessions) => self.transcripts.extend(sessions.into_iter().map(transcript)),
            Err(error) => self.coverage.cannot_read(file.display(), error),
        }
    }
}

fn claude_project_name(root: &Path) -> String {
    let plain = |character: char| if character.is_ascii_alphanumeric() { character } else { '-' };
    root.to_string_lossy().chars().take(MAX_PROJECT_NAME_CHARS).map(plain).collect()
}

fn cursor_project_name(root: &Path) -> String {
    let path = root.to_string_lossy();
    let words: Vec<&str> = path.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    words.join("-")
}

fn is_database(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "db" || extension == "sqlite")
}

/// Lists a folder in the order of its names. It is empty for an agent that is not installed, which is the usual case.
fn children(folder: &Path) -> Vec<PathBuf> {
    let mut paths = Vec::new();
    for entry in WalkDir::new(folder).min_depth(1).max_depth(1).sort_by_file_name() {
        match entry {
            Ok(entry) => paths.push(entry.into_path()),
            Err(error) => log::debug!("found no transcripts in {}: {error}", folder.display()),
        }
    }
    paths
}

/// A file whose time cannot be read counts as the newest, so that it is never skipped as too old.
pub(super) fn modified(path: &Path) -> Timestamp {
    let modified = path.metadata().and_then(|file| file.modified()).ok();
    let since_epoch = modified.and_then(|time| time.duration_since(std::time::UNIX_EPOCH).ok());
    Timestamp::from_seconds(since_epoch.map_or(i64::MAX, |time| time.as_secs().cast_signed()))
}
