//! Hook managers, which write a repository's hooks afresh from their own configuration.

use std::path::Path;

use anyhow::Result;

use super::Hook;
use super::files::file_contains;
use crate::domain::spelled_enum;

spelled_enum! {
    /// A tool that owns the hooks, and writes them afresh from its own configuration.
    pub enum HookManager {
        Husky = "husky",
        Lefthook = "lefthook",
        PreCommit = "pre-commit",
    }
}

impl HookManager {
    pub const ALL: [Self; 3] = [Self::Husky, Self::Lefthook, Self::PreCommit];

    /// The manager that the work tree at `root` uses, if any.
    pub(super) fn in_use(root: &Path, hooks_folder: &Path) -> Option<Self> {
        if hooks_folder.iter().any(|part| part == ".husky") {
            return Some(Self::Husky);
        }
        [Self::Lefthook, Self::PreCommit]
            .into_iter()
            .find(|manager| manager.files(Hook::PostCommit).iter().any(|file| root.join(file).exists()))
    }

    /// Whether the manager's configuration has the line that captures for this hook.
    pub(super) fn captures(self, root: &Path, hook: Hook) -> Result<bool> {
        for file in self.files(hook) {
            if file_contains(&root.join(file), &format!("--hook {hook}"))? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The files that may configure the hook, from the root of the work tree.
    fn files(self, hook: Hook) -> Vec<String> {
        match self {
            Self::Husky => vec![format!(".husky/{hook}")],
            Self::Lefthook => {
                ["lefthook.yml", "lefthook.yaml", ".lefthook.yml", "lefthook-local.yml"].map(String::from).into()
            }
            Self::PreCommit => vec![".pre-commit-config.yaml".into()],
        }
    }

    /// What to add to the manager's configuration.
    pub fn lines(self) -> String {
        let mut lines = String::from(match self {
            Self::Husky => "",
            Self::Lefthook => "# lefthook.yml, then run: lefthook install\n",
            Self::PreCommit => {
                "# .pre-commit-config.yaml, under repos; then run: \
                 pre-commit install -t post-commit -t post-merge -t post-rewrite\n- repo: local\n  hooks:\n"
            }
        });
        for hook in Hook::ALL {
            lines += &self.lines_for(hook);
        }
        lines
    }

    fn lines_for(self, hook: Hook) -> String {
        // Only post-rewrite needs what git passes to the hook.
        let needs_input = hook == Hook::PostRewrite;
        let arguments = match self {
            Self::Husky if needs_input => " \"$@\"",
            Self::Lefthook if needs_input => " {1}",
            _ => "",
        };
        let command = format!("git improve capture --hook {hook}{arguments} 2>/dev/null || true");
        match self {
            Self::Husky => format!("# .husky/{hook}\n{command}\n"),
            Self::Lefthook => {
                let stdin = if needs_input { "      use_stdin: true\n" } else { "" };
                format!("{hook}:\n  commands:\n    git-improve:\n      run: {command}\n{stdin}")
            }
            Self::PreCommit => format!(
                "    - id: git-improve-{hook}\n      name: git-improve\n      entry: sh -c '{command}'\n      \
                 language: system\n      always_run: true\n      pass_filenames: false\n      stages: [{hook}]\n"
            ),
        }
    }
}
