//! Sends a question about a rule to the module of its linter.

use super::linter_rule::{Linter, LinterRule, Setting};
use super::settings_files::SettingsFiles;
use super::{biome, clippy, eslint, golangci, ruff};

impl LinterRule {
    pub(super) fn setting_for(&self, files: &SettingsFiles<'_>, path: &str) -> Setting {
        let setting = match self.linter {
            Linter::Ruff => ruff::setting(files, self, path),
            Linter::Biome => biome::setting(files, self, path),
            Linter::Clippy => clippy::setting(files, self, path),
            Linter::Eslint => eslint::setting(files, self, path),
            Linter::GolangciLint => golangci::setting(files, self, path),
        };
        setting.unwrap_or(Setting::NotLinted)
    }

    /// The text of a file of settings after one step towards turning the rule on. `None` if a person has to edit it.
    pub(super) fn turn_on(&self, files: &SettingsFiles<'_>, file: &str) -> Option<String> {
        match self.linter {
            Linter::Ruff => ruff::turn_on(files, self, file),
            Linter::Biome => biome::turn_on(files, self, file),
            Linter::Clippy => clippy::turn_on(files, self, file),
            Linter::Eslint | Linter::GolangciLint => None,
        }
    }

    /// What a person would add to the settings, and where.
    pub(super) fn line(&self) -> String {
        match self.linter {
            Linter::Ruff => format!("`\"{}\"` under `lint.extend-select`", self.name),
            Linter::Biome => format!("`{}` under `linter.rules`", self.name),
            Linter::Clippy => format!("`{} = \"warn\"` under `lints.clippy`", self.name),
            Linter::Eslint => eslint::line(self),
            Linter::GolangciLint => format!("`- {}` under `linters.enable`", self.name),
        }
    }
}
