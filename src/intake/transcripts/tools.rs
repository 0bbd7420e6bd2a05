//! What agents' tools have in common: their purposes, their arguments, and how their results read.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;

use super::event::{Event, Events, Id, hash};
use super::json::{Fields, Json};
use super::shell::Command;
use super::step::{Call, Edit, Outcome, Role};

/// Long enough that a secret which starts within an excerpt is still recognised.
const MESSAGE_BYTES: usize = 600;
/// How much of each end of a result tells it from another.
const SAMPLE_BYTES: usize = 256;

impl Role {
    pub fn of(tool: &str) -> Self {
        let name: String = tool.chars().filter(|&c| c != '_').map(|c| c.to_ascii_lowercase()).collect();
        match &*name {
            "bash" | "shell" | "powershell" | "shellcommand" | "execcommand" | "localshell" | "runshellcommand"
            | "container.exec" => Self::Shell,
            "read" | "readfile" | "readmanyfiles" | "grep" | "grepsearch" | "searchfilecontent" | "glob" | "ls"
            | "list" | "listdirectory" | "listdir" => Self::Read,
            "edit" | "multiedit" | "editfile" | "write" | "writefile" | "replace" | "applypatch" | "patch"
            | "notebookedit" => Self::Edit,
            "task" | "agent" | "subagent" | "spawnagent" | "delegatetoagent" => Self::Spawn,
            "skill" | "activateskill" => Self::Skill,
            "taskoutput" | "bashoutput" | "agentoutputtool" | "tasklist" | "writestdin" | "askuserquestion"
            | "askuser" | "question" | "exitplanmode" => Self::Wait,
            _ if ["wait", "sleep", "poll"].iter().any(|word| name.contains(word)) => Self::Wait,
            _ => Self::Other,
        }
    }
}

impl Call {
    pub fn named(tool: &str) -> Self {
        Self { tool: tool[..tool.floor_char_boundary(100)].into(), role: Role::of(tool), ..Self::default() }
    }

    /// A shell call is its command: agents reword the description beside it.
    pub fn running(self, command: &str) -> Self {
        Self { role: Role::Shell, input: Some(hash(command.trim(), 0)), command: Some(Command::parse(command)), ..self }
    }
}

impl Events {
    /// Starts a call whose input is an object, or a patch.
    pub fn call(&mut self, id: Id, tool: &str, input: Json<'_>) {
        let (mut call, fields) = (Call::named(tool), input.fields());
        call.input = Some(if fields.is_empty() { hash(input.raw(), 0) } else { fields.fingerprint() });
        match call.role {
            Role::Shell => {
                let command = command_line(fields.any(&["command", "cmd"]));
                if command.starts_with("apply_patch") {
                    call.role = Role::Edit;
                    call.edits = if self.wants_edits { patch(&command) } else { Vec::new() };
                } else if !command.is_empty() {
                    call = call.running(&command);
                }
            }
            Role::Edit if self.wants_edits => {
                let text = fields.any(&["input", "patch", "patchText"]).or(input).string();
                call.edits = text.map_or_else(|| edits(&fields), |text| patch(&text));
            }
            Role::Skill => self.skill(fields.any(&["skill", "name", "command"]).word()),
            _ => {}
        }
        self.push(Event::Started(id, Box::new(call)));
    }
}

/// A command as a string, or as the arguments of a process.
fn command_line(command: Json<'_>) -> Cow<'_, str> {
    command.string().unwrap_or_else(|| {
        let words: Vec<Cow<'_, str>> = command.items().into_iter().filter_map(Json::string).collect();
        match &words[..] {
            [_, flag, script] if matches!(&**flag, "-c" | "-lc" | "-Command") => script.clone(),
            _ => shlex::try_join(words.iter().map(|word| &**word)).unwrap_or_default().into(),
        }
    })
}

fn edits(input: &Fields<'_>) -> Vec<Edit> {
    let path = input.any(&["file_path", "filePath", "path"]).text();
    let edit = |fields: &Fields<'_>| {
        let old = fields.any(&["old_string", "oldString"]).string().filter(|old| !old.is_empty());
        Some(Edit {
            path: path.to_string(),
            old: old.map(Cow::into_owned),
            new: fields.any(&["new_string", "newString", "content"]).string()?.into_owned(),
            all: fields.any(&["replace_all", "replaceAll", "allow_multiple"]).is_true(),
        })
    };
    edit(input).into_iter().chain(input.get("edits").items().iter().filter_map(|one| edit(&one.fields()))).collect()
}

/// The hunks of a patch in the `*** Begin Patch` form, which has no line numbers.
fn patch(text: &str) -> Vec<Edit> {
    let mut edits: Vec<Edit> = Vec::new();
    let start =
        |path: &str, old: Option<String>| Edit { path: path.trim().into(), old, new: String::new(), all: false };
    for line in text.lines().take_while(|line| !line.starts_with("*** End Patch")) {
        if let Some(path) = line.strip_prefix("*** Add File: ") {
            edits.push(start(path, None));
        } else if let Some(path) = line.strip_prefix("*** Update File: ").or_else(|| line.strip_prefix("*** Move to: "))
        {
            edits.push(start(path, Some(String::new())));
        } else if let Some(edit) = edits.last_mut() {
            let (sign, rest) = line.split_at_checked(1).unwrap_or((" ", ""));
            if sign == "@" {
                let next = start(&edit.path, Some(String::new()));
                edits.push(next);
                continue;
            }
            if let (" " | "-", Some(old)) = (sign, &mut edit.old) {
                old.extend([rest, "\n"]);
            }
            if let " " | "+" = sign {
                edit.new.extend([rest, "\n"]);
            }
        }
    }
    edits.retain(|edit| edit.old.as_ref() != Some(&edit.new));
    edits
}

/// How a call ended.
#[derive(Default)]
pub struct Reply {
    pub outcome: Outcome,
    pub output: Option<u64>,
    pub message: String,
}

impl Reply {
    pub fn of(self, call: Call) -> Call {
        Call { outcome: self.outcome, output: self.output, message: self.message, ..call }
    }

    pub fn ok(output: &str) -> Self {
        Self { outcome: Outcome::Ok, output: Some(sample(output)), message: String::new() }
    }

    pub fn with(outcome: Outcome, message: &str) -> Self {
        let message = message.trim();
        Self { outcome, output: None, message: message[..message.floor_char_boundary(MESSAGE_BYTES)].into() }
    }

    pub fn failed(output: &str) -> Self {
        Self { output: Some(sample(output)), ..Self::with(Outcome::Failed, &telling_line(output)) }
    }

    /// An error that the harness reported. Those that a person, a policy or another call caused are no failures.
    pub fn error(text: &str) -> Self {
        static REFUSED: LazyLock<Regex> = LazyLock::new(|| {
            pattern(
                r"^(Permission (to use|for this)|Claude requested permissions|This command requires approval|The user has specified a rule|Tool execution (for [ -~]* )?(denied|blocked))|^\w+ToolUse:[ -~]* hook|(blocked|denied) by (a |the |your )?(\w+ )?(hook|polic|permission)|^Hook [ -~]* denied",
            )
        });
        let text = text.trim().trim_start_matches("<tool_use_error>").trim_end_matches("</tool_use_error>");
        let text = text.strip_prefix("Error: ").unwrap_or(text);
        let first = text[..text.floor_char_boundary(MESSAGE_BYTES)].lines().next().unwrap_or_default();
        let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| first.starts_with(prefix));
        let reason = ["the user said:", "with the following feedback:"].iter().find_map(|lead| text.split_once(lead));
        let reason = reason.map(|(_, reason)| reason.split("\n\nNote: ").next().unwrap_or_default().trim());
        if starts(&["The user doesn't want to", "The user rejected", "User rejected"])
            || (reason.is_some() && starts(&["Permission for this"]))
        {
            Self::with(Outcome::Denied, reason.filter(|reason| !reason.starts_with("The user ")).unwrap_or_default())
        } else if starts(&[
            "Sibling tool call",
            "Cancelled",
            "[Request interrupted",
            "Tool execution aborted",
            "Interrupted",
        ]) || text.ends_with("[Request interrupted by user for tool use]")
        {
            Self::with(Outcome::Cancelled, "")
        } else if !starts(&["Exit code"]) && REFUSED.is_match(first) {
            Self::with(Outcome::Refused, first)
        } else {
            Self::failed(text)
        }
    }
}

fn pattern(pattern: &str) -> Regex {
    Regex::new(&format!("(?i-u){pattern}")).expect("the pattern is valid")
}

/// Leaves out digits, so that a time or a process id does not make a result new.
fn sample(output: &str) -> u64 {
    let bytes = output.as_bytes();
    let (head, rest) = bytes.split_at(bytes.len().min(SAMPLE_BYTES));
    let mut ends = [head, &rest[rest.len().saturating_sub(SAMPLE_BYTES)..]].concat();
    ends.retain(|byte| !byte.is_ascii_digit());
    xxhash_rust::xxh3::xxh3_64(&ends)
}

/// The first line that reads like an error, or else the first that says anything.
fn telling_line(output: &str) -> String {
    static TELLING: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"error\b|\b(err!|fatal|fail(ed|ure)?|panic|conflict|not found|no such|no module|cannot|can't|unknown|unrecognized|invalid|denied|missing|undefined|usage|timed out)\b|^[!-~]+:\d+:",
        )
    });
    let says_something = |line: &&str| line.contains(char::is_alphabetic) && !line.starts_with("Exit code");
    let mut lines = output.split(['\n', '\r']).map(str::trim).filter(says_something).take(2_000);
    let line = lines.clone().find(|line| TELLING.is_match(line)).or_else(|| lines.next()).unwrap_or_default();
    anstream::adapter::strip_str(&line[..line.floor_char_boundary(2 * MESSAGE_BYTES)]).to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn errors_are_told_from_refusals() {
        for (text, outcome, message) in [
            ("Exit code 1\nCompiling\n\x1b[31merror\x1b[0m: no rule\nmore", Outcome::Failed, "error: no rule"),
            ("Exit code 1\nTraceback:\n  File x\nKeyError: 'a'", Outcome::Failed, "KeyError: 'a'"),
            ("Exit code 1\npush blocked by a hook", Outcome::Failed, "push blocked by a hook"),
            ("<tool_use_error>Sibling tool call errored</tool_use_error>", Outcome::Cancelled, ""),
            ("The user doesn't want to proceed. To tell you, the user said:\nUse tabs", Outcome::Denied, "Use tabs"),
            ("The user doesn't want to proceed, the user said:\nThe user wants to clarify", Outcome::Denied, ""),
            ("PreToolUse:Task hook error: no agents", Outcome::Refused, "PreToolUse:Task hook error: no agents"),
        ] {
            let reply = Reply::error(text);
            assert_eq!((reply.outcome, &*reply.message), (outcome, message), "{text}");
        }
    }

    #[test]
    fn a_patch_becomes_one_edit_for_each_hunk() {
        let text =
            "*** Begin Patch\n*** Add File: a\n+1\n*** Update File: b\n@@ fn x\n k\n-2\n+3\n@@\n-4\n*** End Patch";
        let edits = patch(text);
        let edits: Vec<_> = edits.iter().map(|edit| (&*edit.path, edit.old.as_deref(), &*edit.new)).collect();
        assert_eq!(edits, [("a", None, "1\n"), ("b", Some("k\n2\n"), "k\n3\n"), ("b", Some("4\n"), "")]);
    }
}
