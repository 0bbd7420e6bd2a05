//! Wiring snapshots to an agent's own hooks: one as its turn starts, one as it ends.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::{Map, Value, json};

use super::replace_file;
use crate::domain::{Refusal, spelled_enum};
use crate::git::Repo;

const COMMAND: &str = "git improve capture --snapshot";

spelled_enum! {
    pub enum Agent {
        Claude = "claude",
        Cursor = "cursor",
        Codex = "codex",
        Gemini = "gemini",
    }
}

impl Agent {
    pub const ALL: [Self; 4] = [Self::Claude, Self::Cursor, Self::Codex, Self::Gemini];

    /// The settings file, and the events at the start and the end of a turn.
    fn wiring(self) -> (&'static str, [&'static str; 2]) {
        match self {
            Self::Claude => (".claude/settings.json", ["UserPromptSubmit", "Stop"]),
            Self::Cursor => (".cursor/hooks.json", ["beforeSubmitPrompt", "stop"]),
            Self::Codex => (".codex/hooks.json", ["UserPromptSubmit", "Stop"]),
            Self::Gemini => (".gemini/settings.json", ["BeforeAgent", "AfterAgent"]),
        }
    }

    pub fn path(self, root: &Path) -> PathBuf {
        root.join(self.wiring().0)
    }

    pub fn is_installed(self, root: &Path) -> bool {
        std::fs::read_to_string(self.path(root)).is_ok_and(|settings| settings.contains(COMMAND))
    }

    /// Adds the two hooks or removes them. Every other setting stays as it is.
    pub fn set(self, repo: &Repo, root: &Path, installed: bool, dry_run: bool) -> Result<()> {
        let (path, events) = (self.path(root), self.wiring().1);
        let refusal = |cause: &str| {
            Refusal::new(format!("{} {cause}", path.display()), "it was left untouched; fix it, and try again")
        };
        repo.ensure_no_way_out(&path)?;
        let text = match std::fs::read_to_string(&path) {
            Err(error) if error.kind() != std::io::ErrorKind::NotFound => {
                return Err(refusal(&format!("cannot be read: {error}")).into());
            }
            text => text.unwrap_or_default(),
        };
        let mut settings: Map<String, Value> = match text.trim_start_matches('\u{feff}').trim() {
            "" => Map::new(),
            json => {
                serde_json::from_str(json).map_err(|error| refusal(&format!("is not a plain JSON object: {error}")))?
            }
        };
        let before = settings.clone();
        if self == Self::Cursor && installed {
            settings.entry("version").or_insert(1.into());
        }
        let hooks = settings
            .entry("hooks")
            .or_insert(json!({}))
            .as_object_mut()
            .ok_or_else(|| refusal("has \"hooks\" that is not an object"))?;
        for (event, flag) in events.into_iter().zip([" --begin", ""]) {
            let list = hooks
                .entry(event)
                .or_insert(json!([]))
                .as_array_mut()
                .ok_or_else(|| refusal(&format!("has {event:?} that is not a list")))?;
            list.retain_mut(without_ours);
            list.extend(installed.then(|| self.handler(flag)));
            if list.is_empty() {
                hooks.shift_remove(event);
            }
        }
        if hooks.is_empty() {
            settings.shift_remove("hooks");
        }
        if dry_run || settings == before {
            return Ok(());
        }
        let json = serde_json::to_string_pretty(&settings)? + "\n";
        replace_file(&path, if text.contains("\r\n") { json.replace('\n', "\r\n") } else { json }.as_bytes(), false)
    }

    fn handler(self, flag: &str) -> Value {
        // Output would be added to the prompt, and a failure could block it.
        let command = format!("{COMMAND}{flag} --agent {self} --silent >/dev/null 2>&1 || true");
        match self {
            Self::Cursor if flag.is_empty() => json!({ "command": command }),
            Self::Cursor => json!({ "command": format!("{command}; echo '{{\"continue\":true}}'") }),
            _ => json!({ "hooks": [{ "type": "command", "command": command }] }),
        }
    }
}

/// Removes this tool's handlers from an entry, and says whether anything is left of it.
fn without_ours(entry: &mut Value) -> bool {
    let is_ours = |handler: &Value| handler["command"].as_str().is_some_and(|command| command.starts_with(COMMAND));
    match entry.get_mut("hooks").and_then(Value::as_array_mut).filter(|handlers| !handlers.is_empty()) {
        Some(handlers) => {
            handlers.retain(|handler| !is_ours(handler));
            !handlers.is_empty()
        }
        None => !is_ours(entry),
    }
}
