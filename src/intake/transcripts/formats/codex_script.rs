//! Finding the calls in a script of Codex's code mode, which is JavaScript such as `tools.exec_command({cmd: "ls"})`.
//!
//! The script is only cut into tokens. An argument that is computed stays unknown.

use std::sync::LazyLock;

use regex::Regex;

use crate::intake::transcripts::codex_event::{CallKind, ProcessId};
use crate::intake::transcripts::json::LazyJson;
use crate::intake::transcripts::shell::ShellCommand;
use crate::intake::transcripts::step::{Role, ToolCall, hash};

/// No more of a script is read than this, so that the work for each record is bounded.
const MAX_TOKENS: usize = 10_000;
const MAX_CALLS: usize = 64;
const QUOTES: [char; 3] = ['"', '\'', '`'];

/// Returns the calls in the order of the text. A script that calls no tool is itself the call.
pub fn calls(script: &str) -> Vec<(CallKind, ToolCall)> {
    let tokens = tokens(script);
    let script_hash = hash(script, 0);
    let named = |tool: &str| ToolCall { input: Some(script_hash), ..ToolCall::named(tool) };
    let mut calls = Vec::new();
    for start in 0..tokens.len() {
        if let ["tools", ".", tool, "(", rest @ ..] = &tokens[start..]
            && calls.len() < MAX_CALLS
        {
            let mut call = named(tool);
            // Calls of one script must differ, or a script that makes four of them would look like a loop.
            call.input = Some(hash(&start.to_string(), script_hash));
            calls.push(with_arguments(call, arguments(rest)));
        }
    }
    if calls.is_empty() {
        calls.push((CallKind::Other, named("exec")));
    }
    calls
}

fn with_arguments(call: ToolCall, arguments: &[&str]) -> (CallKind, ToolCall) {
    if call.tool == "write_stdin" {
        let process = field(arguments, "session_id").and_then(|number| number.parse().ok()).map(ProcessId);
        let interrupts = field(arguments, "chars").and_then(string).is_some_and(|chars| chars.contains('\x03'));
        return (CallKind::Poll { process, interrupts }, call);
    }
    match call.role {
        Role::Edit => (CallKind::Patch, call),
        Role::Shell => match field(arguments, "cmd").or_else(|| field(arguments, "command")).and_then(string) {
            Some(command) => (CallKind::Command, call.running(&command)),
            None => {
                // A command that is not known may have changed any file.
                let command = ShellCommand { writes: true, ..ShellCommand::default() };
                (CallKind::Command, ToolCall { command: Some(command), ..call })
            }
        },
        _ => (CallKind::Other, call),
    }
}

/// Cuts a script into strings, words and single marks, and leaves its comments out.
fn tokens(script: &str) -> Vec<&str> {
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
        let strings = r#""(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'|`(?:[^`\\]|\\.)*`"#;
        Regex::new(&format!(r"(?s)//[^\n]*|{strings}|[0-9A-Za-z_$]+|[!-~]")).expect("the pattern is valid")
    });
    let tokens = TOKEN.find_iter(script).take(MAX_TOKENS).map(|token| token.as_str());
    tokens.filter(|token| !token.starts_with("//")).collect()
}

/// Returns the tokens up to the parenthesis that closes a call.
fn arguments<'t, 's>(rest: &'t [&'s str]) -> &'t [&'s str] {
    let mut depth = 0;
    for (position, &token) in rest.iter().enumerate() {
        match token {
            "(" => depth += 1,
            ")" if depth == 0 => return &rest[..position],
            ")" => depth -= 1,
            _ => {}
        }
    }
    rest
}

/// Returns the value that an object gives to a key, if that is a single token.
fn field<'s>(arguments: &[&'s str], name: &str) -> Option<&'s str> {
    for window in arguments.windows(4) {
        if let [key, ":", value, "," | "}"] = window
            && key.trim_matches(QUOTES) == name
        {
            return Some(value);
        }
    }
    None
}

/// Returns the text of a string, unless it is a template with something to fill in.
fn string(token: &str) -> Option<String> {
    if let Some(text) = LazyJson::parse(token).and_then(LazyJson::string) {
        return Some(text.into_owned());
    }
    if token.starts_with('`') && token.contains("${") {
        return None;
    }
    let mut characters = token.strip_prefix(QUOTES)?.strip_suffix(QUOTES)?.chars();
    let mut text = String::new();
    while let Some(character) = characters.next() {
        text.push(match character {
            '\\' => match characters.next()? {
                'n' => '\n',
                't' => '\t',
                escaped => escaped,
            },
            plain => plain,
        });
    }
    Some(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_calls_outside_strings_count_and_only_plain_commands_are_known() {
        let script = r#"// tools.commented(1)
            const patch = "+ tools.exec_command({cmd: \"rm x\"})"; await tools.apply_patch(patch);
            await Promise.all([tools.exec_command({"cmd": "git log \"a b\"", yield_time_ms: f(1)}),
              tools.exec_command({workdir: "/", cmd: 'make it\'s'}), tools.exec_command({cmd: `cat ${file}`}),
              tools.exec_command({cmd: "ls " + folder}), tools.write_stdin({session_id: 7, chars: "\u0003"})])"#;
        let calls = calls(script);
        let labels: Vec<&str> = calls.iter().map(|(_, call)| call.label()).collect();
        assert_eq!(labels, ["apply_patch", "git log", "make its", "exec_command", "exec_command", "write_stdin"]);
        assert!(calls[5].0 == CallKind::Poll { process: Some(ProcessId(7)), interrupts: true });
    }
}
