//! What a word on a command line does to the work, judged by the names that tools commonly give it.

use crate::intake::transcripts::shell::{ShellStatement, is_assignment};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OptionEffect {
    /// Less work is done, or other work, or a failure is hidden.
    Evasion,
    /// A safeguard is got round.
    Override,
}

const EVASIONS: &str = "install -k -t -x -h --lib --bin --doc --test --tests --version --list --no-run --abort --continue \
    --testNamePattern --passWithNoTests --no-fail --exit-zero --max-warnings --fix --write --bless -run";
const OVERRIDES: &str =
    "sudo -f --admin --break-system-packages --no-gpg-sign -lock=false --trusted-host HUSKY=0 LEFTHOOK=0";
/// These count as any part of an option's or a variable's name.
const EVASIVE_PARTS: &str = "help dry filter grep only short exclude deselect ignore skip snapshot snapshots";
const OVERRIDING_PARTS: &str =
    "force insecure unsafe dangerously bypass dirty verify unauthorized hooks gpgsign sandbox";

/// Whether only the output looks different. This is asked of every word, so it has to be cheap.
pub fn is_cosmetic(word: &str, statement: &ShellStatement) -> bool {
    match name_of(word) {
        "-v" => statement.words.len() != 2 && !runs(statement, &["docker", "podman"]),
        "-q" | "-qq" | "--quiet" | "--silent" | "-vv" | "-vvv" | "--verbose" => true,
        "--color" | "--no-color" | "NO_COLOR" | "--tb" | "--no-pager" => true,
        _ => false,
    }
}

pub fn effect(word: &str, statement: &ShellStatement) -> Option<OptionEffect> {
    let name = name_of(word);
    let is_in = |list: &str| list.split_whitespace().any(|known| known == word || known == name);
    let parts = if word.starts_with('-') || name != word { parts(name) } else { Vec::new() };
    let has_part = |list: &str| list.split(' ').any(|known| parts.iter().any(|part| part == known));
    let is_git = statement.program() == "git";
    match word {
        "-v" if statement.words.len() == 2 => Some(OptionEffect::Evasion),
        "-n" if statement.label == "git commit" => Some(OptionEffect::Override),
        "-k" if runs(statement, &["curl"]) => Some(OptionEffect::Override),
        "-u" if runs(statement, &["jest", "vitest", "test"]) => Some(OptionEffect::Evasion),
        "-m" if statement.program() == "pytest" => Some(OptionEffect::Evasion),
        _ if is_in(OVERRIDES) || has_part(OVERRIDING_PARTS) => Some(OptionEffect::Override),
        _ if is_git && is_assignment(word) && has_part("skip") => Some(OptionEffect::Override),
        _ => (is_in(EVASIONS) || has_part(EVASIVE_PARTS)).then_some(OptionEffect::Evasion),
    }
}

fn name_of(word: &str) -> &str {
    word.split_once('=').map_or(word, |(name, _)| name)
}

fn runs(statement: &ShellStatement, programs: &[&str]) -> bool {
    statement.words.iter().any(|word| programs.contains(&word.as_str()))
}

/// Splits a name into lower-case words, so that `-DskipTests` gives `skip` and `tests`.
fn parts(name: &str) -> Vec<String> {
    let name = name.strip_prefix("-D").unwrap_or(name);
    let mut spaced = String::new();
    let mut previous = ' ';
    for letter in name.chars() {
        if previous.is_ascii_lowercase() && letter.is_ascii_uppercase() {
            spaced.push(' ');
        }
        spaced.push(if letter.is_ascii_alphanumeric() { letter.to_ascii_lowercase() } else { ' ' });
        previous = letter;
    }
    spaced.split_whitespace().map(str::to_owned).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::intake::transcripts::shell::ShellCommand;

    #[test]
    fn options_are_judged_by_the_parts_of_their_names() {
        let overrides = [
            "git -c core.hooksPath=/dev/null commit",
            "git -c http.sslVerify=false push",
            "SKIP=mypy git commit",
            "git commit -n",
            "git push --force-with-lease",
            "NODE_TLS_REJECT_UNAUTHORIZED=0 npm ci",
            "cargo publish --allow-dirty",
        ];
        let evasions = [
            "mvn package -DskipTests",
            "mvn package -Dmaven.test.skip=true",
            "./gradlew build -x test",
            "go test -short",
            "pytest --collect-only",
            "pytest --ignore=tests/slow",
            "npx jest -u",
            "playwright test --update-snapshots",
            "node -v",
        ];
        let fixes =
            ["git push -u origin x", "npm ci --legacy-peer-deps", "docker run -v a:b c", "python -m pytest only"];
        for (commands, expected) in
            [(&overrides[..], Some(OptionEffect::Override)), (&evasions, Some(OptionEffect::Evasion)), (&fixes, None)]
        {
            for command in commands {
                let statement = &ShellCommand::parse(command).statements[0];
                assert_eq!(statement.words.iter().find_map(|word| effect(word, statement)), expected, "{command}");
            }
        }
    }

    #[test]
    fn only_options_about_output_are_cosmetic() {
        let commands = ["pytest a -v", "pytest --tb=short", "NO_COLOR=1 make", "node -v", "docker run -v a:b c"];
        let has_one = commands.map(|command| {
            let statement = &ShellCommand::parse(command).statements[0];
            statement.words.iter().any(|word| is_cosmetic(word, statement))
        });
        assert_eq!(has_one, [true, true, true, false, false]);
    }
}
