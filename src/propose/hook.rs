//! The remedy for a check that the agent is told to run, and does not: a hook, in the repository's own hook manager.

use super::Proposer;
use super::linters::SettingsFiles;
use super::setting::SettingPlan;
use crate::domain::words::mentions;
use crate::domain::{CheckCommand, Remedy, RemedyKind};
use crate::history::KnownCheck;
use crate::instructions::commands::pre_commit_hooks;
use crate::rules::file::block::newline_of;

/// These checks fail when something is wrong. The commands of the others rewrite files, which stops no push.
const FAILS_WHEN_WRONG: [&str; 4] = ["lint", "types", "spelling", "build"];

#[derive(Clone, Copy, PartialEq, Eq)]
enum HookManager {
    Lefthook,
    Husky,
    PreCommit,
}

/// The files in which hook managers keep what runs before a commit or a push.
const HOOK_FILES: [(&str, HookManager); 6] = [
    ("lefthook.yml", HookManager::Lefthook),
    (".lefthook.yml", HookManager::Lefthook),
    ("lefthook.yaml", HookManager::Lefthook),
    (HUSKY_PRE_PUSH, HookManager::Husky),
    (".husky/pre-commit", HookManager::Husky),
    (".pre-commit-config.yaml", HookManager::PreCommit),
];
const HUSKY_PRE_PUSH: &str = ".husky/pre-push";
const LINT_STAGED_FILES: [&str; 10] = [
    ".lintstagedrc",
    ".lintstagedrc.json",
    ".lintstagedrc.yaml",
    ".lintstagedrc.yml",
    ".lintstagedrc.js",
    ".lintstagedrc.mjs",
    ".lintstagedrc.cjs",
    "lint-staged.config.js",
    "lint-staged.config.mjs",
    "lint-staged.config.cjs",
];

impl HookManager {
    fn install_command(self) -> &'static str {
        match self {
            Self::Lefthook => "lefthook install",
            Self::Husky => "npx husky",
            Self::PreCommit => "pre-commit install",
        }
    }
}

impl Proposer<'_> {
    /// Returns the edit that adds the hook, or else what a person can do. `instruction` says where the agent is told.
    pub(super) fn plan_hook(
        &self,
        check: &KnownCheck,
        command: &CheckCommand,
        instruction: &str,
    ) -> Result<SettingPlan, String> {
        let files = SettingsFiles::new(self.backtester.repo, self.backtester.head_tree, self.staged_texts());
        let hooks: Vec<(&str, HookManager, String)> =
            HOOK_FILES.iter().filter_map(|&(path, manager)| Some((path, manager, files.text(path)?))).collect();
        let CheckCommand { command, defined_in, stated_at, .. } = command;
        for (path, manager, text) in &hooks {
            let handed_on = match manager {
                HookManager::PreCommit => pre_commit_hooks(text),
                _ if mentions(text, "lint-staged") => lint_staged_settings(&files),
                _ => String::new(),
            };
            let mut lines = text.lines().chain(handed_on.lines()).filter(|line| !line.trim_start().starts_with('#'));
            if defined_in == path || lines.any(|line| line.contains(command) || check.program_in(line).is_some()) {
                let install = manager.install_command();
                return Err(format!(
                    "run `{install}` wherever the agent works. {path} has this check already, and {instruction}"
                ));
            }
        }
        let by_hand = || format!("run `{command}` from a git hook wherever the agent works, since {instruction}");
        // The command comes from the repository, and goes into YAML or a script as it is.
        let is_plain =
            command.chars().all(|c| c.is_ascii_alphanumeric() || " -_:./=".contains(c)) && !command.contains(": ");
        // A command that only the instructions give may be an example, or be meant for one folder.
        let is_from_instructions = stated_at.as_ref().is_some_and(|place| place.starts_with(&format!("{defined_in}:")));
        let Some((path, manager, text)) =
            hooks.first().filter(|_| is_plain && !is_from_instructions && FAILS_WHEN_WRONG.contains(&&*check.id))
        else {
            return Err(by_hand());
        };
        let (path, content) = with_hook(*manager, path, text, &check.id, command).ok_or_else(by_hand)?;
        let summary = format!("run `{command}` from a pre-push hook in {path}, since {instruction}");
        // That manager installs only the hook for commits, unless it is told otherwise.
        let option = if *manager == HookManager::PreCommit { " --hook-type pre-push" } else { "" };
        Ok(SettingPlan {
            remedy: Remedy::new(RemedyKind::Hook, &summary),
            title: format!("Run {command} before each push"),
            explanation: format!("Another sentence about `{command}` would not help, since {instruction}."),
            path: path.into(),
            content,
            notes: vec![format!(
                "After merging, run `{}{option}` wherever the agent works.",
                manager.install_command()
            )],
        })
    }
}

/// The settings that say which commands lint-staged runs, as text.
fn lint_staged_settings(files: &SettingsFiles<'_>) -> String {
    let in_manifest = files.value("package.json").and_then(|manifest| Some(manifest.get("lint-staged")?.to_string()));
    in_manifest.or_else(|| LINT_STAGED_FILES.iter().find_map(|path| files.text(path))).unwrap_or_default()
}

/// The path and the new text of the file with the hook. `None` if adding lines to its end would not do.
fn with_hook<'p>(
    manager: HookManager,
    path: &'p str,
    text: &str,
    id: &str,
    command: &str,
) -> Option<(&'p str, String)> {
    let appended = |lines: &str| format!("{}{}", text.trim_end(), lines.replace('\n', newline_of(text.as_bytes())));
    let yaml = |text: &str| serde_saphyr::from_str::<serde_json::Value>(text).ok();
    match manager {
        HookManager::Husky if path == HUSKY_PRE_PUSH => {
            let may_end_early = ["exit", "exec"].iter().any(|word| mentions(text, word));
            (!may_end_early).then(|| (path, appended(&format!("\n{command}\n"))))
        }
        // Before version 9 a hook loaded `husky.sh`, and had to be executable, which a staged file is not.
        HookManager::Husky => (!text.contains("husky.sh")).then(|| (HUSKY_PRE_PUSH, format!("{command}\n"))),
        HookManager::Lefthook => {
            let new = appended(&format!("\n\npre-push:\n  commands:\n    {id}:\n      run: {command}\n"));
            (yaml(text)?.get("pre-push").is_none() && yaml(&new).is_some()).then_some((path, new))
        }
        HookManager::PreCommit => {
            let indent = text.lines().find_map(|line| line.split_once("- repo:"))?.0;
            let entry = format!(
                "- repo: local\n  hooks:\n    - id: {id}\n      name: {command}\n      entry: {command}\n      \
                 language: system\n      pass_filenames: false\n      stages: [pre-push]"
            );
            let new = appended(&format!("\n{indent}{}\n", entry.replace('\n', &format!("\n{indent}"))));
            let count = |text: &str| Some(yaml(text)?["repos"].as_array()?.len());
            (count(&new)? == count(text)? + 1).then_some((path, new))
        }
    }
}
