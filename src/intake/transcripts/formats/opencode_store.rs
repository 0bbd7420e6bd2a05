//! opencode's two stores: a SQLite database, and before that a folder with a file for each record.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use rusqlite::{Connection, OpenFlags, Row};

use super::opencode::{self, OpencodeMessage};
use crate::domain::Timestamp;
use crate::intake::transcripts::blocks::MAX_LINE_BYTES;
use crate::intake::transcripts::event::EventBatch;
use crate::intake::transcripts::json::JsonFields;

pub struct OpencodeSession {
    pub id: String,
    parent: String,
    pub directory: String,
    pub updated: Option<Timestamp>,
    store: OpencodeStore,
}

enum OpencodeStore {
    Database(PathBuf),
    Folder(PathBuf),
}

const BUSY_TIMEOUT: std::time::Duration = std::time::Duration::from_secs(2);

/// Opens the database for reading only, so that opencode may be running at the same time.
fn open(path: &Path) -> Result<Connection> {
    let connection = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
    connection.busy_timeout(BUSY_TIMEOUT)?;
    Ok(connection)
}

fn has_table(database: &Connection, name: &str) -> Result<bool> {
    Ok(database.prepare("SELECT 1 FROM sqlite_master WHERE type = 'table' AND name = ?")?.exists([name])?)
}

/// A column that is null, or that this version of the schema lacks, reads as empty. Empty data counts as broken.
fn column(row: &Row<'_>, name: &str) -> String {
    let bytes = row.get_ref(name).ok().and_then(|value| value.as_bytes().ok());
    String::from_utf8_lossy(bytes.unwrap_or_default()).into_owned()
}

pub fn in_database(path: &Path) -> Result<Vec<OpencodeSession>> {
    let database = open(path)?;
    ensure!(has_table(&database, "part")? || has_table(&database, "session_message")?, "it is not opencode's database");
    let mut sessions = Vec::new();
    for table in ["session_v2", "session"] {
        if has_table(&database, table)? {
            let session = |row: &Row<'_>| {
                Ok(OpencodeSession {
                    id: column(row, "id"),
                    parent: column(row, "parent_id"),
                    directory: column(row, "directory"),
                    // Without this time, the database file's own is used.
                    updated: row.get("time_updated").ok().map(|ms: i64| Timestamp::from_seconds(ms / 1000)),
                    store: OpencodeStore::Database(path.into()),
                })
            };
            for row in database.prepare(&format!("SELECT * FROM {table}"))?.query_map([], session)? {
                sessions.push(row?);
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
pub fn in_folder(folder: &Path) -> Vec<(PathBuf, Result<OpencodeSession>)> {
    let session = |path: &Path| {
        let text = small_file(path)?;
        let info = JsonFields::parse(&text).context("it is not JSON")?;
        Ok(OpencodeSession {
            id: info.get("id").word().into(),
            parent: info.get("parentID").word().into(),
            directory: info.get("directory").text().into(),
            updated: info.get("time").get("updated").time(),
            store: OpencodeStore::Folder(folder.into()),
        })
    };
    json_files(&folder.join("session"), 2).into_iter().map(|path| (path.clone(), session(&path))).collect()
}

fn json_files(folder: &Path, depth: usize) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for entry in walkdir::WalkDir::new(folder).max_depth(depth).sort_by_file_name() {
        match entry {
            Ok(entry) => {
                if entry.file_type().is_file() && entry.path().extension().is_some_and(|extension| extension == "json")
                {
                    files.push(entry.into_path());
                }
            }
            // A session without messages, or a message without parts, has no folder.
            Err(error) => log::debug!("skipped a folder of opencode's store: {error}"),
        }
    }
    files
}

fn small_file(path: &Path) -> Result<String> {
    ensure!(path.metadata()?.len() <= MAX_LINE_BYTES as u64, "it is too large");
    Ok(String::from_utf8_lossy(&std::fs::read(path)?).into_owned())
}

/// Decodes one row or file, which counts as a line.
fn record<T>(
    text: &str,
    events: &mut EventBatch,
    decode: impl FnOnce(&JsonFields<'_>, &mut EventBatch) -> T,
) -> Option<T> {
    let decoded = JsonFields::parse(text).map(|fields| decode(&fields, events));
    if decoded.is_none() {
        events.skipped.broken += 1;
    }
    events.line += 1;
    decoded
}

impl OpencodeSession {
    pub fn decode(&self, events: &mut EventBatch) -> Result<()> {
        opencode::session(&self.id, &self.parent, &self.directory, events);
        match &self.store {
            OpencodeStore::Database(path) => self.rows(&open(path)?, events),
            OpencodeStore::Folder(folder) => {
                self.files(folder, events);
                Ok(())
            }
        }
    }

    fn rows(&self, database: &Connection, events: &mut EventBatch) -> Result<()> {
        // A session that was migrated has its calls in both layouts, under the same ids.
        if has_table(database, "part")? {
            let mut messages =
                database.prepare("SELECT id, data FROM message WHERE session_id = ? ORDER BY time_created, id")?;
            let mut parts = database.prepare("SELECT data FROM part WHERE message_id = ? ORDER BY id")?;
            let mut messages = messages.query([&self.id])?;
            while let Some(row) = messages.next()? {
                let start = |info: &JsonFields<'_>, events: &mut EventBatch| {
                    OpencodeMessage::start(info.get("role").word(), info, events)
                };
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
                record(&data, events, |info, events| OpencodeMessage::start(&role, info, events).end(events));
            }
        }
        Ok(())
    }

    fn files(&self, folder: &Path, events: &mut EventBatch) {
        // An id comes from the store, and must not lead out of it.
        let under = |kind: &str, id: &str| {
            let is_plain = !id.is_empty() && id.chars().all(|c| c.is_alphanumeric() || "_-".contains(c));
            let files = if is_plain { json_files(&folder.join(kind).join(id), 1) } else { Vec::new() };
            // A file that cannot be read gives an empty text, which is then counted as a broken record.
            files.into_iter().map(|path| small_file(&path).unwrap_or_default())
        };
        for text in under("message", &self.id) {
            let start = |info: &JsonFields<'_>, events: &mut EventBatch| {
                (info.get("id").word().to_owned(), OpencodeMessage::start(info.get("role").word(), info, events))
            };
            let Some((id, message)) = record(&text, events, start) else { continue };
            for part in under("part", &id) {
                record(&part, events, |part, events| message.part(part, events));
            }
            message.end(events);
        }
    }
}
