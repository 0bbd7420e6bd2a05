//! The text of a hook script: the marked block that captures, and the call of a hook that was set aside.

use std::path::Path;

use bstr::ByteSlice;

use super::Hook;

pub const SHEBANG: &str = "#!/bin/sh\n";
const START: &str = "# >>> git-improve >>>\n";
const END: &str = "# <<< git-improve <<<\n";

/// The marked block. It falls back on `binary` where git-improve is not on the PATH.
pub fn block(hook: Hook, binary: Option<&Path>) -> String {
    let block = body(match hook {
        Hook::PostCommit => include_str!("../../../hooks/post-commit"),
        Hook::PostMerge => include_str!("../../../hooks/post-merge"),
        Hook::PostRewrite => include_str!("../../../hooks/post-rewrite"),
    });
    match binary {
        Some(binary) => {
            let quoted = binary.to_string_lossy().replace('\'', r"'\''");
            block.replace("improve=''", &format!("improve='{quoted}'"))
        }
        None => block,
    }
}

/// A whole script that captures, and then runs the hook that was set aside.
pub fn wrapper(hook: Hook, block: &str) -> String {
    let call = body(include_str!("../../../hooks/call-set-aside")).replace("HOOK_NAME", hook.as_str());
    format!("{SHEBANG}{block}{call}")
}

/// What a wrapper from version 0.1 is without its block. It ran the other hook under a new name.
pub const RENAMING_WRAPPER: &str = "#!/bin/sh\n[ ! -x \"$0.before-improve\" ] || exec \"$0.before-improve\" \"$@\"\n";

/// A bundled script without its first line. Git may have checked it out with CRLF.
fn body(script: &str) -> String {
    script.replace('\r', "").replacen(SHEBANG, "", 1)
}

/// Puts the block after the first line, where no `exit` can precede it. `None` if this is no plain shell script.
pub fn with_block(script: &[u8], block: &str) -> Option<Vec<u8>> {
    let (first_line, rest) = script.split_once_str("\n")?;
    let mut words = first_line.strip_prefix(b"#!")?.split(|byte| b" /".contains(byte));
    let names_a_shell = words.any(|word| matches!(word, b"sh" | b"bash" | b"dash" | b"zsh" | b"ksh"));
    // A script that starts a second interpreter on itself hides its shell line in a string or a comment.
    let is_polyglot = rest.starts_with(b"\"") || rest.starts_with(b"'") || rest.starts_with(b"//");
    // With nothing after its first line, uninstalling would take the script for one that this tool created.
    if !names_a_shell || is_polyglot || rest.is_empty() {
        return None;
    }
    Some([first_line, b"\n", block.as_bytes(), rest].concat())
}

/// The script without this hook's block, or `None` if it has none. A link may lead to another hook's block.
pub fn without_block(script: &[u8], hook: Hook) -> Option<Vec<u8>> {
    let (before, rest) = script.split_once_str(START)?;
    let (block, after) = rest.split_once_str(END)?;
    let is_for = |other: Hook| block.contains_str(format!("--hook {other}"));
    let is_another_hooks = Hook::ALL.into_iter().any(|other| other != hook && is_for(other));
    (!is_another_hooks).then(|| [before, after].concat())
}
