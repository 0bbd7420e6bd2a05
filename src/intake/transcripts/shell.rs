//! Enough of the shell's grammar to say which programs a command line runs.

use std::iter::Peekable;
use std::str::Chars;

use crate::domain::paths::file_name;
use crate::domain::words::{is_word_char, mentions};

/// What follows this many bytes is a script or a document, and says no more about the command.
const MAX_BYTES: usize = 2_000;
const MAX_PROGRAM_BYTES: usize = 40;
const MAX_SUBCOMMAND_BYTES: usize = 24;
/// A label has at most this many words after the program, as in `npm run test`.
const MAX_SUBCOMMANDS: usize = 2;
/// A hexadecimal word of this length is taken for a commit id.
const MIN_HASH_DIGITS: usize = 7;
/// These words come before the program that does the work.
const WRAPPERS: &[&str] = &["sudo", "time", "timeout", "env", "nice", "nohup", "exec", "do", "then", "else", "!"];
/// These only set up the shell for another command, or print.
const SHELL_SETUP: &[&str] =
    &["cd", "pushd", "popd", "export", "set", "source", ".", "echo", "printf", "true", "for", "done", "fi", "if"];
/// These usually only read, and what they find is no failure of theirs.
const READ_ONLY: &[&str] = &[
    "ls", "cat", "head", "tail", "grep", "egrep", "rg", "ag", "find", "fd", "wc", "which", "type", "command", "test",
    "[", "[[", "diff", "cmp", "pwd", "stat", "file", "tree", "pgrep", "ps", "lsof", "nl",
];
/// The first word after one of these is a file or a pattern.
const NO_SUBCOMMAND: &[&str] = &[
    "rm", "cp", "mv", "mkdir", "touch", "chmod", "ln", "sed", "awk", "jq", "curl", "wget", "ssh", "kill", "pkill",
    "pytest", "jest", "mypy", "eslint", "rspec", "black", "gofmt", "node", "bash", "sh", "psql", "mysql", "tar",
];
/// These subcommands change what later commands find.
const PREPARATIONS: &[&str] = &[
    "install", "ci", "add", "sync", "update", "upgrade", "tidy", "download", "fetch", "pull", "rebase", "merge",
    "checkout", "switch", "stash", "reset", "restore", "clean", "build", "generate", "migrate", "up", "start",
    "restart", "login",
];
/// The word after one of these names the real command.
const DISPATCHERS: &[&str] = &["run", "exec", "compose", "pr", "issue", "tool", "mod"];

#[derive(Clone, Debug, Default)]
pub struct ShellCommand {
    pub statements: Vec<ShellStatement>,
    /// It has an `||`, so it can succeed though its work failed.
    pub has_fallback: bool,
    /// It redirects to a file, or has a script of its own that may do anything.
    pub writes: bool,
}

/// One program with its arguments, without redirections. For a pipeline, it is the first program.
#[derive(Clone, Debug, Default)]
pub struct ShellStatement {
    /// The words include any assignments and wrappers before the program.
    pub words: Vec<String>,
    /// The program and its subcommand, such as `npm run test`.
    pub label: String,
    /// Whether its output goes to another program, which then gives the exit status.
    pub is_piped: bool,
}

impl ShellCommand {
    pub fn parse(text: &str) -> Self {
        let mut lexer = ShellLexer::default();
        let mut chars = text[..text.floor_char_boundary(MAX_BYTES)].chars().peekable();
        while let Some(c) = chars.next() {
            match c {
                '\'' => lexer.word().extend(chars.by_ref().take_while(|&c| c != '\'')),
                '"' => read_double_quoted(&mut chars, lexer.word()),
                '\\' => {
                    // A backslash before a newline only continues the line.
                    if let Some(escaped) = chars.next()
                        && escaped != '\n'
                    {
                        lexer.word().push(escaped);
                    }
                }
                '$' if chars.next_if_eq(&'(').is_some() => {
                    lexer.word().push('$');
                    skip_substitution(&mut chars);
                }
                // A comment runs to the end of its line.
                '#' if lexer.word.is_none() => while chars.next_if(|&c| c != '\n').is_some() {},
                // A here-document follows, and its text is not made of commands.
                '<' if chars.peek() == Some(&'<') => {
                    lexer.command.writes = true;
                    break;
                }
                '<' | '>' => {
                    // A number just before a redirection is a file descriptor, and not an argument.
                    if lexer.word.as_ref().is_some_and(|word| word.bytes().all(|byte| byte.is_ascii_digit())) {
                        lexer.word = None;
                    }
                    lexer.end_word();
                    while chars.next_if(|c| matches!(c, '>' | '&')).is_some() {}
                    lexer.redirection = Some(if c == '<' { Redirection::Input } else { Redirection::Output });
                }
                '|' if chars.next_if_eq(&'|').is_some() => {
                    lexer.command.has_fallback = true;
                    lexer.end_statement();
                }
                '|' => lexer.pipe(),
                '&' | ';' | '\n' | '(' | ')' => {
                    lexer.end_statement();
                }
                _ if c.is_whitespace() => lexer.end_word(),
                _ => lexer.word().push(c),
            }
        }
        lexer.end_statement();
        lexer.command
    }

    /// Returns the statements that do the command's work, as opposed to setting up the shell.
    pub fn work(&self) -> impl DoubleEndedIterator<Item = &ShellStatement> + Clone {
        self.statements
            .iter()
            .filter(|statement| !statement.label.is_empty() && !SHELL_SETUP.contains(&statement.program()))
    }

    /// Returns the statement that an error names, or else the last, whose status is the command's.
    pub fn main(&self, error: &str) -> Option<&ShellStatement> {
        if !error.is_empty() {
            // A program usually starts its complaint with its own name and a colon.
            for statement in self.statements.iter().rev() {
                if !statement.label.is_empty() && error.contains(&format!("{}:", statement.program())) {
                    return Some(statement);
                }
            }
        }
        self.work().rfind(|statement| mentions(error, statement.program())).or_else(|| self.work().next_back())
    }

    /// Returns the folder that the command first changes to, if that is one of the project's.
    pub fn subfolder(&self) -> Option<&str> {
        let folder = self.statements.first().filter(|first| first.label == "cd")?.words.get(1)?;
        let is_outside = folder.starts_with(['/', '~', '$']) || folder.contains(':');
        if is_outside { None } else { Some(folder) }
    }

    /// Returns the main statement, as it could be typed.
    pub fn spelling(&self, error: &str) -> String {
        let Some(main) = self.main(error).or(self.statements.last()) else { return String::new() };
        let mut words = Vec::new();
        if main.label != "cd"
            && let Some(folder) = self.subfolder()
        {
            words.push(format!("cd {folder} &&"));
        }
        words.extend(main.words.iter().map(|word| quoted(word)));
        words.join(" ")
    }
}

/// Appends to `word` the text up to the closing quote.
fn read_double_quoted(chars: &mut Peekable<Chars<'_>>, word: &mut String) {
    while let Some(c) = chars.next() {
        match c {
            '"' => break,
            '\\' => word.extend(chars.next()),
            _ => word.push(c),
        }
    }
}

/// Skips to the end of a `$(…)` whose opening has been read.
fn skip_substitution(chars: &mut Peekable<Chars<'_>>) {
    let mut depth = 1;
    for c in chars {
        match c {
            '(' => depth += 1,
            ')' if depth == 1 => break,
            ')' => depth -= 1,
            _ => {}
        }
    }
}

fn quoted(word: &str) -> String {
    if word.contains(|c: char| c.is_whitespace() || "'\"|&;()<>#\\".contains(c)) {
        format!("'{}'", word.replace('\'', "’"))
    } else {
        word.to_owned()
    }
}

impl ShellStatement {
    pub fn program(&self) -> &str {
        self.label.split(' ').next().unwrap_or_default()
    }

    /// The last word of the subcommand.
    pub fn task(&self) -> Option<&str> {
        self.label.rsplit_once(' ').map(|(_, task)| task).filter(|task| !DISPATCHERS.contains(task))
    }

    /// Whether it changes what later commands find, as installing a package does.
    pub fn prepares(&self) -> bool {
        matches!(self.program(), "rm" | "cp" | "mv" | "mkdir" | "chmod" | "kill" | "pkill")
            || (!self.is_read_only() && self.words.iter().any(|word| PREPARATIONS.contains(&word.as_str())))
    }

    pub fn edits_in_place(&self) -> bool {
        let is_in_place = |word: &String| ["-i", "-pi", "--in-place"].iter().any(|flag| word.starts_with(flag));
        matches!(&*self.label, "patch" | "git apply")
            || (matches!(self.program(), "sed" | "perl") && self.words.iter().any(is_in_place))
    }

    pub fn is_read_only(&self) -> bool {
        READ_ONLY.contains(&self.program())
            || matches!(&*self.label, "git status" | "git diff" | "git log" | "git show" | "git grep" | "git config")
    }
}

/// Whether a word could name a subcommand or a script, as opposed to a file, a number or a sentence.
pub fn is_name(word: &str) -> bool {
    let is_hash = word.len() >= MIN_HASH_DIGITS && word.bytes().all(|byte| byte.is_ascii_hexdigit());
    word.starts_with(|c: char| c.is_ascii_lowercase())
        && word.len() <= MAX_SUBCOMMAND_BYTES
        && !is_hash
        && word.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_:".contains(&byte))
}

pub fn is_assignment(word: &str) -> bool {
    word.split_once('=').is_some_and(|(name, _)| !name.is_empty() && name.chars().all(is_word_char))
}

/// Returns the program and its subcommand, or an empty string if the words name no program.
fn label(words: &[String]) -> String {
    let is_preamble = |word: &&str| {
        WRAPPERS.contains(word) || is_assignment(word) || word.starts_with(|c: char| c.is_ascii_digit() || c == '-')
    };
    let mut words = words.iter().map(String::as_str).skip_while(is_preamble);
    let program = words.next().map(file_name).unwrap_or_default();
    if program.len() > MAX_PROGRAM_BYTES || program.contains(|c: char| !c.is_alphanumeric() && !"._-+[".contains(c)) {
        return String::new();
    }
    let mut label = program.to_owned();
    if [READ_ONLY, NO_SUBCOMMAND, SHELL_SETUP].iter().any(|list| list.contains(&program)) {
        return label;
    }
    // A few options may come before the subcommand.
    let mut next = words.next();
    loop {
        match next {
            Some("-m") => label += " -m",
            Some("--no-pager") => {}
            Some("-C" | "-c" | "--prefix" | "--filter") => {
                let _value = words.next();
            }
            _ => break,
        }
        next = words.next();
    }
    for name in next.into_iter().chain(words).take(MAX_SUBCOMMANDS) {
        if !is_name(name) {
            break;
        }
        label.extend([" ", name]);
        if !DISPATCHERS.contains(&name) {
            break;
        }
    }
    label
}

#[derive(Default)]
struct ShellLexer {
    command: ShellCommand,
    statement: ShellStatement,
    /// The word that is being read, if one has begun.
    word: Option<String>,
    /// The redirection that the next word is the file of.
    redirection: Option<Redirection>,
}

#[derive(PartialEq)]
enum Redirection {
    Input,
    Output,
}

impl ShellLexer {
    fn word(&mut self) -> &mut String {
        self.word.get_or_insert_default()
    }

    fn end_word(&mut self) {
        let Some(word) = self.word.take() else { return };
        if let Some(redirection) = self.redirection.take() {
            let is_kept_file = !matches!(&*word, "1" | "2" | "/dev/null") && !word.starts_with("/tmp/");
            self.command.writes |= redirection == Redirection::Output && is_kept_file;
        } else if self.statement.is_piped {
            self.command.writes |= matches!(&*word, "xargs" | "tee");
        } else {
            self.statement.words.push(word);
        }
    }

    fn pipe(&mut self) {
        self.end_word();
        self.statement.is_piped = true;
    }

    fn end_statement(&mut self) {
        self.end_word();
        let statement = std::mem::take(&mut self.statement);
        if !statement.words.is_empty() {
            self.command.statements.push(ShellStatement { label: label(&statement.words), ..statement });
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn only_a_redirection_of_output_writes() {
        assert!(ShellCommand::parse("sort < a.txt > b.txt").writes);
        assert!(!ShellCommand::parse("wc -l < a.txt").writes);
    }

    #[test]
    fn labels_name_the_program_and_its_subcommand() {
        for (command, error, expected) in [
            ("cd /app && CI=1 timeout 60 npm run test:unit -- a.ts 2>&1 | tail -5", "", "npm run test:unit"),
            ("git -C '/my repo' --no-pager log -3", "", "git log"),
            ("# try; again\n.venv/bin/python -m pytest tests > out.txt", "", "python -m pytest"),
            ("git commit -m \"$(cat <<'EOF'\nFix; it && more\nEOF\n)\"", "", "git commit"),
            ("cat > a.sh <<EOF\nrm x\nEOF", "", "cat"),
            ("ROOT=$(git rev-parse; pwd) make \\\n  check", "", "make check"),
            ("gofmt -l . && go vet ./...", "", "go vet"),
            ("gofmt -l . && go vet ./...", "gofmt: command not found", "gofmt"),
            ("cd web && npm test", "sh: cd: web: No such file", "cd"),
            ("pytest tests", "", "pytest"),
        ] {
            assert_eq!(ShellCommand::parse(command).main(error).unwrap().label, expected, "{command}");
        }
        assert_eq!(
            ShellCommand::parse("cd web; grep -n \"a b\" x 2>/dev/null").spelling(""),
            "cd web && grep -n 'a b' x"
        );
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(512))]

        #[test]
        fn any_text_parses_into_statements_that_have_words(text in r#"([a-c -]|[|&;()<>$#'"\\\n=é]|cd |-m |run ){0,40}"#) {
            let command = ShellCommand::parse(&text);
            prop_assert!(command.statements.iter().all(|statement| !statement.words.is_empty()));
            prop_assert!(ShellCommand::parse(&command.spelling(&text)).work().count() <= 2);
        }
    }
}
