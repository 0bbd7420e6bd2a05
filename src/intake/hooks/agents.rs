//! Wiring snapshots to an agent's own hooks: one as its turn starts, and one as it ends.

use std::path::{Path, PathBuf};

use anyhow::Result;
use jsonc_parser::ast::Value as Node;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::files::{file_contains, read_if_present, remove_if_present, replace_file, replace_private_file};
use super::json_edit::{JsonDocument, field};
use crate::domain::{Refusal, spelled_enum};
use crate::git::Repo;

const COMMAND: &str = "git improve capture --snapshot";
const EMPTY_SETTINGS: &str = "{}\n";

spelled_enum! {
    pub enum AgentCli {
        Claude = "claude",
        Cursor = "cursor",
        Codex = "codex",
        Gemini = "gemini",
    }
}

/// A command that an agent runs on one of its events.
struct AgentHook {
    event: &'static str,
    command: String,
}

impl AgentCli {
    pub const ALL: [Self; 4] = [Self::Claude, Self::Cursor, Self::Codex, Self::Gemini];

    /// The agent's folder, in a work tree or in the user's home, and the file in it that holds hooks.
    fn settings_file(self) -> (&'static str, &'static str) {
        match self {
            Self::Claude => (".claude", "settings.json"),
            Self::Cursor => (".cursor", "hooks.json"),
            Self::Codex => (".codex", "hooks.json"),
            Self::Gemini => (".gemini", "settings.json"),
        }
    }

    fn settings_path(self, root: &Path) -> PathBuf {
        let (folder, file) = self.settings_file();
        root.join(folder).join(file)
    }

    /// Whether the settings under `root` take snapshots, by this tool's command or by a person's version of it.
    pub(super) fn is_installed(self, root: &Path) -> Result<bool> {
        file_contains(&self.settings_path(root), COMMAND)
    }

    /// Whether the user-level settings take snapshots, as they do after installing in a dotfiles repository.
    pub(super) fn is_installed_for_user(self) -> Result<bool> {
        let moved_folder = match self {
            Self::Claude => std::env::var_os("CLAUDE_CONFIG_DIR"),
            Self::Codex => std::env::var_os("CODEX_HOME"),
            Self::Cursor | Self::Gemini => None,
        };
        if let Some(folder) = moved_folder {
            return file_contains(&Path::new(&folder).join(self.settings_file().1), COMMAND);
        }
        match std::env::home_dir() {
            Some(home) => self.is_installed(&home),
            None => Ok(false),
        }
    }

    fn hooks(self) -> [AgentHook; 2] {
        let (start_event, end_event) = match self {
            Self::Claude | Self::Codex => ("UserPromptSubmit", "Stop"),
            Self::Cursor => ("beforeSubmitPrompt", "stop"),
            Self::Gemini => ("BeforeAgent", "AfterAgent"),
        };
        // Output would be added to the prompt, and a failure could block it.
        let command = |flag: &str| format!("{COMMAND}{flag} --agent {self} --silent >/dev/null 2>&1 || true");
        let mut start_command = command(" --begin");
        if self == Self::Cursor {
            start_command += r#"; echo '{"continue":true}'"#;
        }
        [AgentHook { event: start_event, command: start_command }, AgentHook { event: end_event, command: command("") }]
    }

    /// What goes in an event's list. Cursor lists commands, and the others list groups of commands.
    fn list_item(self, command: &str) -> Value {
        match self {
            Self::Cursor => json!({ "command": command }),
            _ => json!({ "hooks": [{ "type": "command", "command": command }] }),
        }
    }
}

/// An agent's settings file in the work tree.
pub(super) struct AgentSettings {
    agent: AgentCli,
    pub path: PathBuf,
    /// `None` if there is no file.
    text: Option<String>,
    /// Where the file is copied to if removing the hooks would not give back its bytes, as with `"hooks": {}`.
    backup: PathBuf,
}

impl AgentSettings {
    pub fn read(repo: &Repo, agent: AgentCli) -> Result<Self> {
        let root =
            repo.work_tree().ok_or_else(|| Refusal::new("an agent's hooks need a work tree", "run this in one"))?;
        let path = agent.settings_path(&root);
        repo.ensure_no_way_out(&path)?;
        // Each linked work tree has a settings file of its own.
        let work_tree_id = hex::encode(&Sha256::digest(root.canonicalize()?.as_os_str().as_encoded_bytes())[..8]);
        let backup = repo.common_dir().join(format!("improve/{agent}-settings-{work_tree_id}"));
        let mut settings = Self { agent, path, text: None, backup };
        let bytes = read_if_present(&settings.path).map_err(|error| settings.unreadable(error.root_cause()))?;
        settings.text = bytes.map(String::from_utf8).transpose().map_err(|_| settings.unreadable("it is not UTF-8"))?;
        Ok(settings)
    }

    pub fn install(&self, dry_run: bool) -> Result<()> {
        let before = self.text.as_deref();
        let after = self.with_hooks(before.unwrap_or_default())?;
        if dry_run || before == Some(&after) {
            return Ok(());
        }
        match before {
            Some(before) if self.without_hooks(&after)?.as_deref() != Some(before) => {
                replace_private_file(&self.backup, before.as_bytes())?;
            }
            _ => remove_if_present(&self.backup)?,
        }
        replace_file(&self.path, after.as_bytes())
    }

    pub fn uninstall(&self, dry_run: bool) -> Result<()> {
        let Some(before) = self.text.as_deref().filter(|text| text.contains(COMMAND)) else { return Ok(()) };
        let after = match self.original(before)? {
            Some(original) => Some(original),
            None => self.without_hooks(before)?,
        };
        if dry_run {
            return Ok(());
        }
        match after {
            Some(after) if after == before => {}
            Some(after) => replace_file(&self.path, after.as_bytes())?,
            None => self.remove_file()?,
        }
        remove_if_present(&self.backup)
    }

    /// The backup's text, if the file has not been edited since the hooks were added to that.
    fn original(&self, current: &str) -> Result<Option<String>> {
        let Some(backup) = read_if_present(&self.backup)? else { return Ok(None) };
        let backup = String::from_utf8_lossy(&backup).into_owned();
        // A damaged backup is not needed: the hooks are then taken out of the file itself.
        let is_current = self.with_hooks(&backup).is_ok_and(|installed| installed == current);
        // A backup that has one of the two hooks would put it back.
        let has_a_hook =
            self.agent.hooks().iter().any(|hook| backup.contains(&Value::from(&*hook.command).to_string()));
        Ok((is_current && !has_a_hook).then_some(backup))
    }

    /// Removes a file that held nothing but the hooks, and its folder if that is then empty.
    fn remove_file(&self) -> Result<()> {
        if self.path.is_symlink() {
            return replace_file(&self.path, EMPTY_SETTINGS.as_bytes());
        }
        remove_if_present(&self.path)?;
        if let Some(folder) = self.path.parent()
            && let Err(error) = std::fs::remove_dir(folder)
        {
            log::debug!("kept {}: {error}", folder.display());
        }
        Ok(())
    }

    fn with_hooks(&self, text: &str) -> Result<String, Refusal> {
        // A JSON parser may refuse a byte order mark, and the hooks would then never run.
        let text = text.trim_start_matches('\u{feff}');
        let mut text = if text.trim().is_empty() { EMPTY_SETTINGS } else { text }.to_owned();
        if self.agent == AgentCli::Cursor {
            let document = self.parse(&text)?;
            if field(&document.root, "version").is_none() {
                text = document.append(&(&document.root).into(), Some("version"), &json!(1));
            }
        }
        for hook in self.agent.hooks() {
            text = self.with_hook(&text, &hook)?;
        }
        Ok(text)
    }

    fn with_hook(&self, text: &str, hook: &AgentHook) -> Result<String, Refusal> {
        let document = self.parse(text)?;
        let item = self.agent.list_item(&hook.command);
        let Some((_, events)) = field(&document.root, "hooks") else {
            return Ok(document.append(&(&document.root).into(), Some("hooks"), &json!({ hook.event: [item] })));
        };
        let events = events.as_object().ok_or_else(|| self.refusal("has \"hooks\" that is not an object"))?;
        let Some((_, list)) = field(events, hook.event) else {
            return Ok(document.append(&events.into(), Some(hook.event), &json!([item])));
        };
        let list = list.as_array().ok_or_else(|| self.refusal(&format!("has {:?} that is not a list", hook.event)))?;
        if without_hook(&document, hook).is_some() {
            log::debug!("{} already has the {} hook", self.path.display(), hook.event);
            return Ok(text.to_owned());
        }
        Ok(document.append(&list.into(), None, &item))
    }

    /// Returns `None` if nothing is left but what [`Self::with_hooks`] puts in a new file.
    fn without_hooks(&self, text: &str) -> Result<Option<String>, Refusal> {
        let json = text.trim_start_matches('\u{feff}');
        let byte_order_mark = &text[..text.len() - json.len()];
        let mut json = json.to_owned();
        for hook in self.agent.hooks().iter().rev() {
            while let Some(shorter) = without_hook(&self.parse(&json)?, hook) {
                json = shorter;
            }
        }
        let left: String = json.split_whitespace().collect();
        let is_empty = left == "{}" || self.agent == AgentCli::Cursor && left == r#"{"version":1}"#;
        Ok((!is_empty).then(|| format!("{byte_order_mark}{json}")))
    }

    fn parse<'t>(&self, text: &'t str) -> Result<JsonDocument<'t>, Refusal> {
        JsonDocument::parse(text).map_err(|why| self.refusal(&format!("is not a plain JSON object: {why}")))
    }

    fn unreadable(&self, why: impl std::fmt::Display) -> Refusal {
        self.refusal(&format!("cannot be read: {why}"))
    }

    fn refusal(&self, cause: &str) -> Refusal {
        Refusal::new(format!("{} {cause}", self.path.display()), "it was left untouched; fix it, and try again")
    }
}

/// The text without one copy of the hook, and without the containers that held only that. `None` if it has no copy.
///
/// Only the exact command counts. One that a person has edited is theirs.
fn without_hook(document: &JsonDocument<'_>, hook: &AgentHook) -> Option<String> {
    let (events_index, events) = field(&document.root, "hooks")?;
    let events = events.as_object()?;
    let (list_index, list) = field(events, hook.event)?;
    let list = list.as_array()?;
    for (item_index, item) in list.elements.iter().enumerate() {
        let group = item.as_object().and_then(|item| field(item, "hooks")?.1.as_array());
        if let Some(group) = group {
            let Some(index) = group.elements.iter().position(|handler| runs(handler, hook)) else { continue };
            if group.elements.len() > 1 {
                return Some(document.remove(&group.into(), index));
            }
        } else if !runs(item, hook) {
            continue;
        }
        return Some(if list.elements.len() > 1 || document.has_comment(&list.into()) {
            document.remove(&list.into(), item_index)
        } else if events.properties.len() > 1 || document.has_comment(&events.into()) {
            document.remove(&events.into(), list_index)
        } else {
            document.remove(&(&document.root).into(), events_index)
        });
    }
    None
}

fn runs(handler: &Node<'_>, hook: &AgentHook) -> bool {
    let command = handler.as_object().and_then(|handler| field(handler, "command")?.1.as_string_lit());
    command.is_some_and(|command| command.value == hook.command)
}
