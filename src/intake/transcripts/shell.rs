//! Enough of the shell's grammar to say which programs a command line runs.

use crate::domain::paths::file_name;
use crate::domain::words::mentions;

/// What follows is a script or a document, and says no more about the command.
const MAX_BYTES: usize = 2_000;
const WRAPPERS: &[&str] = &["sudo", "time", "timeout", "env", "nice", "nohup", "exec", "do", "then", "else", "!"];
/// These set the scene for another command.
const SCENERY: &[&str] =
    &["cd", "pushd", "popd", "export", "set", "source", ".", "echo", "printf", "true", "for", "done", "fi", "if"];
/// These only look, and what they find is no failure of theirs.
const LOOKERS: &[&str] = &[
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
pub struct Command {
    pub statements: Vec<Statement>,
    /// It has an `||`, so it can succeed though its work failed.
    pub has_fallback: bool,
    /// It redirects to a file, or has a script of its own that may do anything.
    pub writes: bool,
}

/// One program with its arguments, less redirections. Of a pipeline, the first.
#[derive(Clone, Debug, Default)]
pub struct Statement {
    /// Variables and wrappers included.
    pub words: Vec<String>,
    /// The program and its subcommand.
    pub label: String,
    /// Its exit status is another program's.
    pub is_piped: bool,
}

impl Command {
    pub fn parse(text: &str) -> Self {
        let mut lexer = Lexer::default();
        let mut chars = text[..text.floor_char_boundary(MAX_BYTES)].chars().peekable();
        while let Some(c) = chars.next() {
            match c {
                '\'' => lexer.word().extend(chars.by_ref().take_while(|&c| c != '\'')),
                '"' => {
                    let word = lexer.word();
                    while let Some(c) = chars.next().filter(|&c| c != '"') {
                        word.extend(if c == '\\' { chars.next() } else { Some(c) });
                    }
                }
                '\\' => chars.next().filter(|&c| c != '\n').into_iter().for_each(|c| lexer.word().push(c)),
                '$' if chars.next_if_eq(&'(').is_some() => {
                    let mut depth = 1;
                    lexer.word().push('$');
                    chars.find(|&c| {
                        depth += i32::from(c == '(') - i32::from(c == ')');
                        depth == 0
                    });
                }
                '#' if lexer.word.is_none() => while chars.next_if(|&c| c != '\n').is_some() {},
                '<' if chars.peek() == Some(&'<') => {
                    lexer.command.writes = true;
                    break;
                }
                '<' | '>' => {
                    lexer.word.take_if(|word| word.bytes().all(|byte| byte.is_ascii_digit()));
                    lexer.end_word();
                    while chars.next_if(|c| matches!(c, '>' | '&')).is_some() {}
                    lexer.is_redirecting = true;
                }
                '|' if chars.next_if_eq(&'|').is_none() => lexer.pipe(),
                '|' | '&' | ';' | '\n' | '(' | ')' => {
                    lexer.command.has_fallback |= c == '|';
                    lexer.end_statement();
                }
                _ if c.is_whitespace() => lexer.end_word(),
                _ => lexer.word().push(c),
            }
        }
        lexer.end_statement();
        lexer.command
    }

    /// The statements that do something.
    pub fn work(&self) -> impl DoubleEndedIterator<Item = &Statement> + Clone {
        self.statements.iter().filter(|one| !one.label.is_empty() && !SCENERY.contains(&one.program()))
    }

    /// The statement that an error names, or else the last, whose status is the command's.
    pub fn main(&self, error: &str) -> Option<&Statement> {
        let blames = |one: &&Statement| error.contains(&format!("{}:", one.program()));
        let blamed = self.statements.iter().rev().filter(|one| !error.is_empty() && !one.label.is_empty()).find(blames);
        blamed.or_else(|| self.work().rfind(|one| mentions(error, one.program()))).or_else(|| self.work().next_back())
    }

    /// The folder that it changes to, if that is one of the project's.
    pub fn subfolder(&self) -> Option<&str> {
        let folder = self.statements.first().filter(|first| first.label == "cd")?.words.get(1)?;
        (!folder.starts_with(['/', '~', '$']) && !folder.contains(':')).then_some(folder)
    }

    /// The main statement, as it could be typed.
    pub fn spelling(&self, error: &str) -> String {
        let Some(main) = self.main(error).or(self.statements.last()) else { return String::new() };
        let quoted = |word: &String| match word.contains(|c: char| c.is_whitespace() || "'\"|&;()<>#\\".contains(c)) {
            true => format!("'{}'", word.replace('\'', "’")),
            false => word.clone(),
        };
        let folder = self.subfolder().filter(|_| main.label != "cd").map(|folder| format!("cd {folder} &&"));
        folder.into_iter().chain(main.words.iter().map(quoted)).collect::<Vec<_>>().join(" ")
    }
}

impl Statement {
    pub fn program(&self) -> &str {
        self.label.split(' ').next().unwrap_or_default()
    }

    /// The last word of the subcommand.
    pub fn task(&self) -> Option<&str> {
        self.label.rsplit_once(' ').map(|(_, task)| task).filter(|task| !DISPATCHERS.contains(task))
    }

    pub fn prepares(&self) -> bool {
        matches!(self.program(), "rm" | "cp" | "mv" | "mkdir" | "chmod" | "kill" | "pkill")
            || (!self.only_looks() && self.words.iter().any(|word| PREPARATIONS.contains(&word.as_str())))
    }

    pub fn edits_in_place(&self) -> bool {
        let is_in_place = |word: &String| ["-i", "-pi", "--in-place"].iter().any(|flag| word.starts_with(flag));
        matches!(&*self.label, "patch" | "git apply")
            || (matches!(self.program(), "sed" | "perl") && self.words.iter().any(is_in_place))
    }

    pub fn only_looks(&self) -> bool {
        LOOKERS.contains(&self.program())
            || matches!(&*self.label, "git status" | "git diff" | "git log" | "git show" | "git grep" | "git config")
    }
}

/// Whether a word could name a subcommand or a script, as opposed to a file, a number or a sentence.
pub fn is_name(word: &str) -> bool {
    let is_hash = word.len() >= 7 && word.bytes().all(|byte| byte.is_ascii_hexdigit());
    word.starts_with(|c: char| c.is_ascii_lowercase())
        && word.len() <= 24
        && !is_hash
        && word.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_:".contains(&byte))
}

pub fn is_assignment(word: &str) -> bool {
    word.split_once('=')
        .is_some_and(|(name, _)| !name.is_empty() && name.chars().all(crate::domain::words::is_word_char))
}

fn label(words: &[String]) -> String {
    let is_preamble = |word: &&str| {
        WRAPPERS.contains(word) || is_assignment(word) || word.starts_with(|c: char| c.is_ascii_digit() || c == '-')
    };
    let mut words = words.iter().map(String::as_str).skip_while(is_preamble);
    let program = words.next().map(file_name).unwrap_or_default();
    if program.len() > 40 || program.contains(|c: char| !c.is_alphanumeric() && !"._-+[".contains(c)) {
        return String::new();
    }
    let mut label = program.to_owned();
    if [LOOKERS, NO_SUBCOMMAND, SCENERY].iter().any(|list| list.contains(&program)) {
        return label;
    }
    for depth in 0..2 {
        let mut next = words.next();
        while depth == 0 && matches!(next, Some("-C" | "-c" | "--prefix" | "--filter" | "--no-pager" | "-m")) {
            if next == Some("-m") {
                label += " -m";
            }
            next = words.nth(usize::from(!matches!(next, Some("--no-pager" | "-m"))));
        }
        let Some(name) = next.filter(|word| is_name(word)) else { break };
        label.extend([" ", name]);
        if !DISPATCHERS.contains(&name) {
            break;
        }
    }
    label
}

#[derive(Default)]
struct Lexer {
    command: Command,
    statement: Statement,
    word: Option<String>,
    is_redirecting: bool,
}

impl Lexer {
    fn word(&mut self) -> &mut String {
        self.word.get_or_insert_default()
    }

    fn end_word(&mut self) {
        let Some(word) = self.word.take() else { return };
        if std::mem::take(&mut self.is_redirecting) {
            self.command.writes |= !matches!(&*word, "1" | "2" | "/dev/null") && !word.starts_with("/tmp/");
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
            self.command.statements.push(Statement { label: label(&statement.words), ..statement });
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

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
            assert_eq!(Command::parse(command).main(error).unwrap().label, expected, "{command}");
        }
        assert_eq!(Command::parse("cd web; grep -n \"a b\" x 2>/dev/null").spelling(""), "cd web && grep -n 'a b' x");
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(512))]

        #[test]
        fn any_text_parses_into_statements_that_have_words(text in r#"([a-c -]|[|&;()<>$#'"\\\n=é]|cd |-m |run ){0,40}"#) {
            let command = Command::parse(&text);
            prop_assert!(command.statements.iter().all(|statement| !statement.words.is_empty()));
            prop_assert!(Command::parse(&command.spelling(&text)).work().count() <= 2);
        }
    }
}
