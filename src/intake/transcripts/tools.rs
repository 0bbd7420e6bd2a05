//! What agents' tools have in common: their purposes, their arguments, and how their results read.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;

use super::json::{JsonFields, LazyJson};
use super::shell::ShellCommand;
use super::step::{CallOutcome, FileEdit, Role, ToolCall, hash};

/// A message is kept to this length, so that a secret which starts within its excerpt is still recognised.
const MESSAGE_BYTES: usize = 600;
/// This much of each end of a result is enough to tell it from another.
const SAMPLE_BYTES: usize = 256;
const MAX_TOOL_NAME_BYTES: usize = 100;
/// Only this many lines of a failed call's output are searched for the error.
const MAX_LINES_SEARCHED: usize = 2_000;
/// Harnesses start an error in these ways when the user turned the call down.
const DENIALS: &[&str] = &["The user doesn't want to", "The user rejected", "User rejected"];
/// Harnesses start an error in these ways when the call was stopped from outside.
const CANCELLATIONS: &[&str] =
    &["Sibling tool call", "Cancelled", "[Request interrupted", "Tool execution aborted", "Interrupted"];

impl Role {
    pub fn of(tool: &str) -> Self {
        let name: String = tool.chars().filter(|&c| c != '_').map(|c| c.to_ascii_lowercase()).collect();
        match &*name {
            "bash" | "shell" | "powershell" | "shellcommand" | "execcommand" | "localshell" | "runshellcommand"
            | "container.exec" => Self::Shell,
            "read" | "readfile" | "readmanyfiles" | "grep" | "grepsearch" | "searchfilecontent" | "glob" | "ls"
            | "list" | "listdirectory" | "listdir" | "view" | "rg" => Self::Read,
            "edit" | "multiedit" | "editfile" | "write" | "writefile" | "replace" | "applypatch" | "patch"
            | "notebookedit" | "strreplace" | "create" => Self::Edit,
            "task" | "agent" | "subagent" | "spawnagent" | "delegatetoagent" => Self::Spawn,
            "skill" | "activateskill" => Self::Skill,
            "taskoutput" | "bashoutput" | "agentoutputtool" | "tasklist" | "writestdin" | "askuserquestion"
            | "askuser" | "question" | "exitplanmode" | "askquestion" | "readbash" | "writebash" | "readpowershell"
            | "writepowershell" | "readagent" => Self::Wait,
            _ if ["wait", "sleep", "poll"].iter().any(|word| name.contains(word)) => Self::Wait,
            _ => Self::Other,
        }
    }
}

impl ToolCall {
    pub fn named(tool: &str) -> Self {
        let name = &tool[..tool.floor_char_boundary(MAX_TOOL_NAME_BYTES)];
        Self { tool: name.into(), role: Role::of(tool), ..Self::default() }
    }

    /// Makes this a shell call. Only the command counts as its input, since agents reword the description beside it.
    pub fn running(self, command: &str) -> Self {
        Self {
            role: Role::Shell,
            input: Some(hash(command.trim(), 0)),
            command: Some(ShellCommand::parse(command)),
            ..self
        }
    }
}

/// Reads a command that is given as a string, or as the arguments of a process.
pub fn command_line(command: LazyJson<'_>) -> Cow<'_, str> {
    if let Some(line) = command.string() {
        return line;
    }
    let words: Vec<Cow<'_, str>> = command.items().into_iter().filter_map(LazyJson::string).collect();
    match &words[..] {
        [_, flag, script] if matches!(&**flag, "-c" | "-lc" | "-Command") => script.clone(),
        // Joining fails only for a word with a zero byte, which no process can have been given.
        _ => shlex::try_join(words.iter().map(|word| &**word)).unwrap_or_default().into(),
    }
}

/// Reads the arguments of an editing tool, which hold one edit or a list of them.
pub fn edits_in_arguments(input: &JsonFields<'_>) -> Vec<FileEdit> {
    let path = input.any(&["file_path", "filePath", "path"]).text();
    let read_edit = |fields: &JsonFields<'_>| {
        let old = fields.any(&["old_string", "oldString", "old_str"]).string().filter(|old| !old.is_empty());
        Some(FileEdit {
            path: path.to_string(),
            old: old.map(Cow::into_owned),
            new: fields
                .any(&["new_string", "newString", "new_str", "content", "contents", "file_text"])
                .string()?
                .into_owned(),
            all: fields.any(&["replace_all", "replaceAll", "allow_multiple"]).is_true(),
            line: None,
        })
    };
    let mut edits = Vec::from_iter(read_edit(input));
    for listed in input.get("edits").items() {
        edits.extend(read_edit(&listed.fields()));
    }
    edits
}

/// Returns an edit for each hunk of a patch in the `*** Begin Patch` form, which has no line numbers.
pub fn edits_in_patch(text: &str) -> Vec<FileEdit> {
    let mut edits: Vec<FileEdit> = Vec::new();
    let start = |path: &str, old: Option<String>| FileEdit { path: path.trim().into(), old, ..FileEdit::default() };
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
            edit.add_line(sign, rest);
        }
    }
    edits.retain(|edit| edit.old.as_ref() != Some(&edit.new));
    edits
}

/// Returns an edit for each hunk of one file's unified diff.
pub fn edits_in_unified_diff(path: &str, diff: &str) -> Vec<FileEdit> {
    let mut edits: Vec<FileEdit> = Vec::new();
    let mut previous_sign = "";
    for line in diff.lines() {
        let (sign, rest) = line.split_at_checked(1).unwrap_or((" ", ""));
        if sign == "@" {
            // The earlier hunks have been applied by the time that this one is, so it starts at its new position.
            let position = rest.split_once('+').and_then(|(_, new)| new.split([',', ' ']).next()?.parse().ok());
            edits.push(FileEdit { path: path.into(), old: Some(String::new()), line: position, ..FileEdit::default() });
        } else if let Some(edit) = edits.last_mut() {
            if sign == "\\" {
                edit.drop_last_newline(previous_sign);
            } else {
                edit.add_line(sign, rest);
            }
        }
        previous_sign = sign;
    }
    edits
}

impl FileEdit {
    /// Adds a line of a hunk to the sides that its sign puts it on.
    fn add_line(&mut self, sign: &str, line: &str) {
        if let (" " | "-", Some(old)) = (sign, &mut self.old) {
            old.extend([line, "\n"]);
        }
        if let " " | "+" = sign {
            self.new.extend([line, "\n"]);
        }
    }

    /// Takes the newline off the line that was added last, with this sign, since its file ends without one.
    fn drop_last_newline(&mut self, sign: &str) {
        if let (" " | "-", Some(old)) = (sign, &mut self.old) {
            old.pop();
        }
        if let " " | "+" = sign {
            self.new.pop();
        }
    }
}

/// How a call ended.
#[derive(Clone, Default)]
pub struct ToolResult {
    pub outcome: CallOutcome,
    pub output: Option<u64>,
    pub message: String,
    /// Whether the outcome is the exit status of a command.
    pub has_exit_status: bool,
}

impl ToolResult {
    pub fn apply_to(self, call: ToolCall) -> ToolCall {
        // A poll passes on the status of the command that it waited for, and has not failed itself.
        if call.role == Role::Wait && self.has_exit_status {
            return ToolCall { outcome: CallOutcome::Ok, output: self.output, ..call };
        }
        ToolCall { outcome: self.outcome, output: self.output, message: self.message, ..call }
    }

    pub fn ok(output: &str) -> Self {
        Self { outcome: CallOutcome::Ok, output: Some(sample(output)), ..Self::default() }
    }

    pub fn unrecorded(output: &str) -> Self {
        Self { outcome: CallOutcome::Unrecorded, ..Self::ok(output) }
    }

    pub fn exited(status: i64, output: &str) -> Self {
        Self { has_exit_status: true, ..if status == 0 { Self::ok(output) } else { Self::failed(output) } }
    }

    pub fn with(outcome: CallOutcome, message: &str) -> Self {
        let message = message.trim();
        Self { outcome, message: message[..message.floor_char_boundary(MESSAGE_BYTES)].into(), ..Self::default() }
    }

    pub fn failed(output: &str) -> Self {
        Self { output: Some(sample(output)), ..Self::with(CallOutcome::Failed, &error_line(output)) }
    }

    /// Reads an error that the harness reported. One that a person, a policy or another call caused is no failure.
    pub fn error(text: &str) -> Self {
        static REFUSED: LazyLock<Regex> = LazyLock::new(|| {
            pattern(
                r"^(Permission (to use|for this|denied and could not request)|Claude requested permissions|This command requires approval|The user has specified a rule|Tool execution (for [ -~]* )?(denied|blocked))|^\w+ToolUse:[ -~]* hook|(blocked|denied) by (a |the |your )?(\w+ )?(hook|polic|permission)|^Hook [ -~]* denied",
            )
        });
        let text = text.trim().trim_start_matches("<tool_use_error>").trim_end_matches("</tool_use_error>");
        let text = text.strip_prefix("Error: ").unwrap_or(text);
        let first = text[..text.floor_char_boundary(MESSAGE_BYTES)].lines().next().unwrap_or_default();
        let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| first.starts_with(prefix));
        let reason = reason_given_by_user(text);
        if starts(DENIALS) || (reason.is_some() && starts(&["Permission for this"])) {
            // A reason that speaks of "The user" was written by the harness.
            Self::with(
                CallOutcome::Denied,
                reason.filter(|reason| !reason.starts_with("The user ")).unwrap_or_default(),
            )
        } else if starts(CANCELLATIONS) || text.ends_with("[Request interrupted by user for tool use]") {
            Self::with(CallOutcome::Cancelled, "")
        } else if !starts(&["Exit code"]) && REFUSED.is_match(first) {
            Self::with(CallOutcome::Refused, first)
        } else {
            Self::failed(text)
        }
    }
}

fn reason_given_by_user(error: &str) -> Option<&str> {
    let (_, reason) = ["the user said:", "with the following feedback:", "User feedback:"]
        .iter()
        .find_map(|lead| error.split_once(lead))?;
    Some(reason.split("\n\nNote: ").next().unwrap_or_default().trim())
}

fn pattern(pattern: &str) -> Regex {
    Regex::new(&format!("(?i-u){pattern}")).expect("the pattern is valid")
}

/// Hashes both ends of a result. Digits are left out, so that a time or a process id does not make a result new.
fn sample(output: &str) -> u64 {
    let bytes = output.as_bytes();
    let (head, rest) = bytes.split_at(bytes.len().min(SAMPLE_BYTES));
    let mut ends = [head, &rest[rest.len().saturating_sub(SAMPLE_BYTES)..]].concat();
    ends.retain(|byte| !byte.is_ascii_digit());
    xxhash_rust::xxh3::xxh3_64(&ends)
}

/// Returns the first line that reads like an error, or else the first that says anything.
fn error_line(output: &str) -> String {
    static ERROR: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"error\b|\b(err!|fatal|fail(ed|ure)?|panic|conflict|not found|no such|no module|cannot|can't|unknown|unrecognized|invalid|denied|missing|undefined|usage|timed out)\b|^[!-~]+:\d+:",
        )
    });
    let says_something = |line: &&str| line.contains(char::is_alphabetic) && !line.starts_with("Exit code");
    let mut lines = output.split(['\n', '\r']).map(str::trim).filter(says_something).take(MAX_LINES_SEARCHED);
    let line = lines.clone().find(|line| ERROR.is_match(line)).or_else(|| lines.next()).unwrap_or_default();
    anstream::adapter::strip_str(&line[..line.floor_char_boundary(2 * MESSAGE_BYTES)]).to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn errors_are_told_from_refusals() {
        for (text, outcome, message) in [
            ("Exit code 1\nCompiling\n\x1b[31merror\x1b[0m: no rule\nmore", CallOutcome::Failed, "error: no rule"),
            ("Exit code 1\nTraceback:\n  File x\nKeyError: 'a'", CallOutcome::Failed, "KeyError: 'a'"),
            ("Exit code 1\npush blocked by a hook", CallOutcome::Failed, "push blocked by a hook"),
            ("<tool_use_error>Sibling tool call errored</tool_use_error>", CallOutcome::Cancelled, ""),
            (
                "The user doesn't want to proceed. To tell you, the user said:\nUse tabs",
                CallOutcome::Denied,
                "Use tabs",
            ),
            ("The user doesn't want to proceed, the user said:\nThe user wants to clarify", CallOutcome::Denied, ""),
            ("PreToolUse:Task hook error: no agents", CallOutcome::Refused, "PreToolUse:Task hook error: no agents"),
        ] {
            let reply = ToolResult::error(text);
            assert_eq!((reply.outcome, &*reply.message), (outcome, message), "{text}");
        }
    }

    #[test]
    fn a_unified_diff_gives_each_hunk_its_line() {
        let edits = edits_in_unified_diff("a", "@@ -1 +1,2 @@\n k\n+1\n@@ -8,2 +9,2 @@\n k\n-2\n\\ No newline\n+3\n");
        let edits: Vec<_> = edits.iter().map(|edit| (edit.line, edit.old.as_deref(), &*edit.new)).collect();
        assert_eq!(edits, [(Some(1), Some("k\n"), "k\n1\n"), (Some(9), Some("k\n2"), "k\n3\n")]);
    }

    #[test]
    fn a_patch_becomes_one_edit_for_each_hunk() {
        let text =
            "*** Begin Patch\n*** Add File: a\n+1\n*** Update File: b\n@@ fn x\n k\n-2\n+3\n@@\n-4\n*** End Patch";
        let edits = edits_in_patch(text);
        let edits: Vec<_> = edits.iter().map(|edit| (&*edit.path, edit.old.as_deref(), &*edit.new)).collect();
        assert_eq!(edits, [("a", None, "1\n"), ("b", Some("k\n2\n"), "k\n3\n"), ("b", Some("4\n"), "")]);
    }
}
