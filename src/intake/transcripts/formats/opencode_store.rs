//! opencode's two stores: a SQLite database, and before that a folder with a file for each record.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use rusqlite::{Connection, OpenFlags, Row};

use super::opencode::{self, Message};
use crate::domain::Timestamp;
use crate::intake::transcripts::blocks::MAX_LINE_BYTES;
use crate::intake::transcripts::event::Events;
use crate::intake::transcripts::json::Fields;

pub struct Session {
    pub id: String,
    parent: String,
    pub directory: String,
    pub updated: Option<Timestamp>,
    store: Store,
}

enum Store {
    Database(PathBuf),
    Folder(PathBuf),
}

/// Never writes, so opencode may be running.
fn open(path: &Path) -> Result<Connection> {
    let connection = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
    connection.busy_timeout(std::time::Duration::from_secs(2))?;
    Ok(connection)
}

fn has_table(database: &Connection, name: &str) -> Result<bool> {
    Ok(database.prepare("SELECT 1 FROM sqlite_master WHERE type = 'table' AND name = ?")?.exists([name])?)
}

fn column(row: &Row<'_>, name: &str) -> String {
    let bytes = row.get_ref(name).ok().and_then(|value| value.as_bytes().ok());
    String::from_utf8_lossy(bytes.unwrap_or_default()).into_owned()
}

pub fn in_database(path: &Path) -> Result<Vec<Session>> {
    let database = open(path)?;
    ensure!(has_table(&database, "part")? || has_table(&database, "session_message")?, "it is not opencode's database");
    let mut sessions = Vec::new();
    for table in ["session_v2", "session"] {
        if has_table(&database, table)? {
            let session = |row: &Row<'_>| {
                Ok(Session {
                    id: column(row, "id"),
                    parent: column(row, "parent_id"),
                    directory: column(row, "directory"),
                    updated: row.get("time_updated").ok().map(|ms: i64| Timestamp::from_seconds(ms / 1000)),
                    store: Store::Database(path.into()),
                })
            };
            for one in database.prepare(&format!("SELECT * FROM {table}"))?.query_map([], session)? {
                sessions.push(one?);
            }
        }
    }
    sessions.sort_by(|a, b| a.id.cmp(&b.id));
    sessions.dedup_by(|a, b| a.id == b.id);
    Ok(sessions)
}

pub fn is_folder(folder: &Path) -> bool {
    folder.join("session").is_dir() && folder.join("message").is_dir()
}

/// Each file that describes a session, with the session if it can be read.
pub fn in_folder(folder: &Path) -> Vec<(PathBuf, Result<Session>)> {
    let session = |path: &Path| {
        let text = small_file(path)?;
        let info = Fields::parse(&text).context("it is not JSON")?;
        Ok(Session {
            id: info.get("id").word().into(),
            parent: info.get("parentID").word().into(),
            directory: info.get("directory").text().into(),
            updated: info.get("time").get("updated").time(),
            store: Store::Folder(folder.into()),
        })
    };
    json_files(&folder.join("session"), 2).into_iter().map(|path| (path.clone(), session(&path))).collect()
}

fn json_files(folder: &Path, depth: usize) -> Vec<PathBuf> {
    let entries = walkdir::WalkDir::new(folder).max_depth(depth).sort_by_file_name().into_iter().flatten();
    let files = entries.filter(|entry| entry.file_type().is_file()).map(walkdir::DirEntry::into_path);
    files.filter(|path| path.extension().is_some_and(|extension| extension == "json")).collect()
}

fn small_file(path: &Path) -> Result<String> {
    ensure!(path.metadata()?.len() <= MAX_LINE_BYTES as u64, "it is too large");
    Ok(String::from_utf8_lossy(&std::fs::read(path)?).into_owned())
}

/// Decodes one row or file, which counts as a line.
fn record<T>(text: &str, events: &mut Events, decode: impl FnOnce(&Fields<'_>, &mut Events) -> T) -> Option<T> {
    let decoded = Fields::parse(text).map(|fields| decode(&fields, events));
    events.skipped.broken += usize::from(decoded.is_none());
    events.line += 1;
    decoded
}

impl Session {
    pub fn decode(&self, events: &mut Events) -> Result<()> {
        opencode::session(&self.id, &self.parent, &self.directory, events);
        match &self.store {
            Store::Database(path) => self.rows(&open(path)?, events),
            Store::Folder(folder) => {
                self.files(folder, events);
                Ok(())
            }
        }
    }

    fn rows(&self, database: &Connection, events: &mut Events) -> Result<()> {
        // A session that was migrated has its calls in both layouts, under the same ids.
        if has_table(database, "part")? {
            let mut messages =
                database.prepare("SELECT id, data FROM message WHERE session_id = ? ORDER BY time_created, id")?;
            let mut parts = database.prepare("SELECT data FROM part WHERE message_id = ? ORDER BY id")?;
            let mut messages = messages.query([&self.id])?;
            while let Some(row) = messages.next()? {
                let start =
                    |info: &Fields<'_>, events: &mut Events| Message::start(info.get("role").word(), info, events);
                let Some(message) = record(&column(row, "data"), events, start) else { continue };
                for part in parts.query_map([column(row, "id")], |row| Ok(column(row, "data")))? {
                    record(&part?, events, |part, events| message.part(part, events));
                }
                message.end(events);
            }
        }
        if has_table(database, "session_message")? {
            let mut messages = database
                .prepare("SELECT type, data FROM session_message WHERE session_id = ? ORDER BY time_created, id")?;
            for row in messages.query_map([&self.id], |row| Ok((column(row, "type"), column(row, "data"))))? {
                let (role, data) = row?;
                record(&data, events, |info, events| Message::start(&role, info, events).end(events));
            }
        }
        Ok(())
    }

    fn files(&self, folder: &Path, events: &mut Events) {
        // An id comes from the store, and must not lead out of it.
        let under = |kind: &str, id: &str| {
            let is_plain = !id.is_empty() && id.chars().all(|c| c.is_alphanumeric() || "_-".contains(c));
            let files = if is_plain { json_files(&folder.join(kind).join(id), 1) } else { Vec::new() };
            files.into_iter().map(|path| small_file(&path).unwrap_or_default())
        };
        for text in under("message", &self.id) {
            let start = |info: &Fields<'_>, events: &mut Events| {
                (info.get("id").word().to_owned(), Message::start(info.get("role").word(), info, events))
            };
            let Some((id, message)) = record(&text, events, start) else { continue };
            for part in under("part", &id) {
                record(&part, events, |part, events| message.part(part, events));
            }
            message.end(events);
        }
    }
}
