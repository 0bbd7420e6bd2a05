//! The commands that a repository defines for itself: in its manifests, its hooks and its CI.

use std::collections::BTreeMap;

use anyhow::Result;

use super::files::Instructions;
use super::loading::Loading;
use super::markdown::Fences;
use super::names::{NameKind, tasks};
use crate::domain::words::{code_spans, mentions, one_line};
use crate::domain::{Oid, Text, paths};
use crate::git::{FileEntry, Repo};

/// A longer line of a workflow is a script, and not something to tell an agent to type.
const MAX_STEP_CHARS: usize = 80;
const PRE_COMMIT_CONFIG: &str = ".pre-commit-config.yaml";
const TASKFILES: [&str; 2] = ["Taskfile.yml", "Taskfile.yaml"];

/// Something that a person can type in order to run one of the repository's checks or generators.
pub struct ProjectCommand {
    pub command: String,
    /// The name of the script or target, if it has one.
    pub name: Option<String>,
    /// What it runs.
    pub body: String,
    pub defined_in: String,
}

#[derive(Default)]
pub struct ProjectCommands {
    /// Named tasks come first, then hooks, and then the steps of CI.
    pub commands: Vec<ProjectCommand>,
    /// The instruction files that are always loaded, those nearest to the root first.
    instructions: Vec<(String, Text)>,
}

impl ProjectCommands {
    pub fn read(repo: &Repo, tree: Oid) -> Result<Self> {
        let files = repo.files(tree)?;
        let runner = package_runner(&files);
        let mut named = Vec::new();
        let mut hooks = Vec::new();
        let mut steps = Vec::new();
        for file in &files {
            let path = &*file.path;
            let is_at_root = !path.contains('/');
            let is_workflow =
                path.starts_with(".github/workflows/") && matches!(paths::extension(path), "yml" | "yaml");
            let is_ci = is_workflow || path == ".gitlab-ci.yml";
            let is_hook = path.starts_with(".husky/") || path.trim_start_matches('.').starts_with("lefthook.");
            let is_manifest = tasks::defined_by(path).is_some()
                || path.ends_with(".toml")
                || path == PRE_COMMIT_CONFIG
                || TASKFILES.contains(&path);
            if !(is_ci || is_hook || (is_at_root && is_manifest)) {
                continue;
            }
            let text = match repo.text(file.blob) {
                Ok(text) => text,
                // The finding then says that no command is known, which is true.
                Err(why) => {
                    log::debug!("did not look for commands in {path}, which is {why}");
                    continue;
                }
            };
            if is_ci {
                steps.extend(shell_steps(path, text.as_str()));
            } else if is_hook {
                hooks.extend(shell_steps(path, text.as_str()));
            } else if path == PRE_COMMIT_CONFIG {
                let command = "pre-commit run --all-files".to_owned();
                let body = format!("{command}\n{}", pre_commit_hooks(text.as_str()));
                hooks.push(ProjectCommand { command, name: None, body, defined_in: path.into() });
            } else {
                named.extend(named_tasks(path, text.as_str(), runner));
            }
        }
        let found = Instructions::read(repo, tree)?;
        let mut instructions = Vec::new();
        // A skill or a command is read only for one kind of task, so it does not tell the agent what to do in general.
        let is_for_one_task = |path: &str| Loading::of(path).is_some_and(|loading| loading.on_demand);
        for file in found.files.iter().filter(|file| !is_for_one_task(&file.path)) {
            instructions.extend(found.text(&file.path).map(|text| (file.path.to_string(), text)));
        }
        instructions.sort_by_key(|(path, _)| path.matches('/').count());
        Ok(Self { commands: named.into_iter().chain(hooks).chain(steps).collect(), instructions })
    }

    /// The first place, as `path:line`, at which the instructions pass a test.
    pub fn stated_at(&self, test: impl Fn(&str) -> bool) -> Option<String> {
        for (path, text) in &self.instructions {
            if let Some(index) = text.as_str().lines().position(&test) {
                return Some(format!("{path}:{}", index + 1));
            }
        }
        None
    }

    /// The first command with arguments that the instructions give and that passes a test, as if they defined it.
    pub fn given_by_instructions(&self, test: impl Fn(&str) -> bool) -> Option<ProjectCommand> {
        for (path, text) in &self.instructions {
            let mut fences = Fences::default();
            for line in text.as_str().lines() {
                let snippets: Vec<&str> = if fences.read(line) {
                    vec![line.split_once('#').map_or(line, |(code, _comment)| code).trim()]
                } else {
                    code_spans(line).collect()
                };
                let is_command = |code: &&str| code.contains(' ') && code.len() <= MAX_STEP_CHARS && test(code);
                if let Some(code) = snippets.into_iter().find(is_command) {
                    let (command, body) = (code.to_owned(), code.to_owned());
                    return Some(ProjectCommand { command, name: None, body, defined_in: path.clone() });
                }
            }
        }
        None
    }

    /// The commands that run `inner`, directly or through others, with the most direct first.
    pub fn callers_of<'a>(&'a self, inner: &'a ProjectCommand) -> Vec<&'a ProjectCommand> {
        let mut found = vec![inner];
        let mut next = 0;
        while let Some(&callee) = found.get(next) {
            for outer in &self.commands {
                if found.iter().all(|known| known.command != outer.command) && outer.calls(callee) {
                    found.push(outer);
                }
            }
            next += 1;
        }
        found.split_off(1)
    }
}

impl ProjectCommand {
    /// Whether this command is another name for `inner`, depends on it, or has it as a step.
    fn calls(&self, inner: &Self) -> bool {
        let is_sibling = self.defined_in == inner.defined_in;
        if is_sibling && self.body == inner.body && !self.body.is_empty() {
            return true;
        }
        for step in self.body.lines() {
            let mut words = step.split(|c: char| c.is_whitespace() || "\"',[]".contains(c));
            if inner.is_run_by(step) || (is_sibling && words.any(|word| inner.name.as_deref() == Some(word))) {
                return true;
            }
        }
        false
    }

    /// Whether a line has this very command. `pre-commit install` names the program of `pre-commit run`, and is not it.
    pub fn is_run_by(&self, line: &str) -> bool {
        self.is_named_in(line) && (self.name.is_some() || line.contains(self.short_form()))
    }

    /// Whether this command runs a program, such as `ruff check`.
    pub fn runs_program(&self, program: &str) -> bool {
        self.body.split(['\n', '"', '\'']).any(|step| has_program(step, program))
    }

    /// The command without its options.
    pub fn short_form(&self) -> &str {
        self.command.split(" -").next().unwrap_or(&self.command)
    }

    /// Whether a line of prose names this command, with or without `run` and its options, or as in `make lint|test`.
    pub fn is_named_in(&self, line: &str) -> bool {
        let words = |text: &'_ str| -> Vec<String> {
            let words = text.split(|c: char| c.is_whitespace() || "`'\",;()".contains(c));
            let words = words.map(|word| word.trim_end_matches('.'));
            words
                .filter(|word| !word.is_empty() && *word != "run" && !word.starts_with('-'))
                .map(str::to_owned)
                .collect()
        };
        let own = words(&self.command);
        let Some((last, start)) = own.split_last() else { return false };
        let has_last =
            |word: &str| word == last || (self.name.is_some() && word.split(['/', '|']).any(|part| part == last));
        words(line).windows(own.len()).any(|window| window.starts_with(start) && has_last(&window[start.len()]))
    }
}

/// Whether a line of shell has a program, such as `ruff check`, as whole words.
pub fn has_program(code: &str, program: &str) -> bool {
    format!(" {code} ").contains(&format!(" {program} "))
}

/// The lines of pre-commit's settings, each also as a command would spell it. A hook has `ruff format` as the id
/// `ruff-format`, or as the arguments `[ruff, format]`.
pub fn pre_commit_hooks(settings: &str) -> String {
    let mut lines = Vec::new();
    for line in settings.lines().map(str::trim).filter(|line| !line.starts_with('#')) {
        lines.push(line.to_owned());
        lines.push(match line.strip_prefix("- id: ") {
            Some("ruff") => "ruff check".into(),
            Some("golangci-lint") => "golangci-lint run".into(),
            Some("clippy") => "cargo clippy".into(),
            _ => one_line(&line.replace(['-', ',', '[', ']', '"'], " ")),
        });
    }
    lines.join("\n")
}

/// Puts each step of a task on a line, and leaves out those that only print. A help text names every other task.
fn steps_that_run(body: &str) -> String {
    let mut steps = Vec::new();
    // A manifest may give the steps as a list of strings.
    for step in body.split("\",").flat_map(|part| part.split(['\n', ';', '&', '|'])) {
        let step = step.trim().trim_start_matches('@');
        let only_prints = ["echo", "ECHO", "printf"].iter().any(|word| mentions(step, word)) && !step.contains(" > ");
        if !step.is_empty() && !step.starts_with('#') && !only_prints {
            steps.push(step);
        }
    }
    steps.join("\n")
}

/// How a script of `package.json` is run here, going by the lock file.
fn package_runner(files: &[FileEntry]) -> &'static str {
    for file in files {
        match &*file.path {
            "pnpm-lock.yaml" | "pnpm-workspace.yaml" => return "pnpm",
            "yarn.lock" => return "yarn",
            "bun.lock" | "bun.lockb" => return "bun run",
            _ => {}
        }
    }
    "npm run"
}

fn named_tasks(path: &str, text: &str, package_runner: &str) -> Vec<ProjectCommand> {
    let (runner, tasks) = match (tasks::defined_by(path), paths::file_name(path)) {
        (Some(NameKind::Script), _) => (package_runner, tasks::listed(NameKind::Script, text)),
        (Some(NameKind::Just), _) => ("just", tasks::listed(NameKind::Just, text)),
        (Some(kind), "Makefile" | "makefile" | "GNUmakefile") => ("make", tasks::listed(kind, text)),
        (_, "mise.toml" | ".mise.toml") => ("mise run", toml_tasks(text, &["tasks"])),
        (_, "tasks.toml") => ("mise run", toml_tasks(text, &[])),
        (_, "pyproject.toml") => ("poe", toml_tasks(text, &["tool", "poe", "tasks"])),
        (_, name) if TASKFILES.contains(&name) => ("task", taskfile_tasks(text)),
        _ => return Vec::new(),
    };
    let mut commands = Vec::new();
    // A manifest that cannot be parsed defines nothing that would run.
    for (name, body) in tasks.unwrap_or_default() {
        commands.push(ProjectCommand {
            command: format!("{runner} {name}"),
            name: Some(name),
            body: steps_that_run(&body),
            defined_in: path.into(),
        });
    }
    commands
}

/// The entries of the table at `keys`, each with its definition as text.
fn toml_tasks(text: &str, keys: &[&str]) -> Option<BTreeMap<String, String>> {
    let document: toml::Table = toml::from_str(text).ok()?;
    let mut table = &document;
    for key in keys {
        table = table.get(*key)?.as_table()?;
    }
    Some(table.iter().map(|(name, body)| (name.clone(), body.to_string())).collect())
}

fn taskfile_tasks(text: &str) -> Option<BTreeMap<String, String>> {
    let document: serde_json::Value = serde_saphyr::from_str(text).ok()?;
    let tasks = document.get("tasks")?.as_object()?;
    Some(tasks.iter().map(|(name, body)| (name.clone(), body.to_string())).collect())
}

/// The lines of a workflow or a hook that are whole commands.
fn shell_steps(path: &str, text: &str) -> Vec<ProjectCommand> {
    let mut steps = Vec::new();
    let mut end_of_here_document = None;
    for line in text.lines() {
        let line = line.trim().trim_start_matches("- ");
        // A here-document is text for another program, such as a prompt, which may quote any command.
        if end_of_here_document.is_some() {
            end_of_here_document = end_of_here_document.filter(|end| *end != line);
            continue;
        }
        if let Some((_, rest)) = line.split_once("<<").filter(|(before, _)| before.ends_with(' ')) {
            end_of_here_document = rest.split([' ', '-', '\'', '"']).find(|word| !word.is_empty());
        }
        let command = line.strip_prefix("run:").unwrap_or(line).trim();
        let is_prose_or_key = command.starts_with(['#', '"', '\'']) || command.contains(": ") || command.ends_with(':');
        let is_part_of_more = command.contains(['$', '{', '|', '\\', '<', '>', '#']);
        let is_for_one_folder = command.starts_with("cd ");
        let only_prepares =
            ["install", "echo", "setup", "clean"].iter().any(|word| command.split(' ').any(|own| own == *word));
        if !is_prose_or_key
            && !is_part_of_more
            && !is_for_one_folder
            && !only_prepares
            && (1..=MAX_STEP_CHARS).contains(&command.len())
        {
            steps.push(ProjectCommand {
                command: command.into(),
                name: None,
                body: command.into(),
                defined_in: path.into(),
            });
        }
    }
    steps
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_is_named_with_or_without_run_and_options() {
        let named = |command: &str, line: &str| {
            ProjectCommand { command: command.into(), name: None, body: String::new(), defined_in: String::new() }
                .is_named_in(line)
        };
        assert!(named("pnpm lint", "Run `pnpm run lint` before you finish."));
        assert!(named("cargo clippy --all-targets", "Always run cargo clippy."));
        assert!(!named("pnpm lint", "Run `pnpm lint:css`."));
        assert!(!named("make lint", "Make sure to lint."));
    }

    #[test]
    fn a_step_that_prints_into_a_file_is_kept() {
        let body = "@echo Writing the version\necho $VERSION > src/version.txt && tsc";
        assert_eq!(steps_that_run(body), "echo $VERSION > src/version.txt\ntsc");
    }

    #[test]
    fn only_whole_commands_are_steps() {
        let workflow = "- name: Run ruff check\n  run: ruff check .\n- run: pip install ruff\n- run: cd lab && mypy .\n- run: |\n    cat << 'END' > a\n    black .\n    END\n    mypy src\n    ruff ${{ x }}\n";
        assert_eq!(
            Vec::from_iter(shell_steps("ci.yml", workflow).iter().map(|step| &*step.command)),
            ["ruff check .", "mypy src"]
        );
    }
}
