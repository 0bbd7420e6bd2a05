//! The agents that differ in which instruction files they load, and the names of those files.

use std::collections::BTreeSet;
use std::fmt;

pub const AGENTS: &str = "AGENTS.md";
pub const AGENTS_OVERRIDE: &str = "AGENTS.override.md";
pub const CLAUDE: &str = "CLAUDE.md";
pub const CLAUDE_IN_FOLDER: &str = ".claude/CLAUDE.md";
pub const CURSOR_LEGACY: &str = ".cursorrules";
pub const COPILOT: &str = ".github/copilot-instructions.md";
pub const GEMINI: &str = "GEMINI.md";

/// Agents that load fewer kinds of file come first, since a file that suits them often suits the later ones too.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Agent {
    /// Any agent that is not listed here. It is taken to load AGENTS.md.
    Other,
    Codex,
    /// One that loads AGENTS.md, or CLAUDE.md where there is none.
    OtherWithFallback,
    ClaudeCode,
    Gemini,
    Copilot,
    Cursor,
}

/// A folder in which an agent takes one file for each rule.
#[derive(Clone, Copy)]
pub struct RulesFolder {
    pub path: &'static str,
    /// How the name of each file ends.
    pub suffix: &'static str,
}

impl Agent {
    pub const ALL: [Self; 7] = [
        Self::Other,
        Self::Codex,
        Self::OtherWithFallback,
        Self::ClaudeCode,
        Self::Gemini,
        Self::Copilot,
        Self::Cursor,
    ];

    /// Takes a name as it is spelled in `agents.toml`.
    pub fn named(name: &str) -> Self {
        match name {
            "Claude Code" => Self::ClaudeCode,
            "Codex" => Self::Codex,
            "Gemini CLI" => Self::Gemini,
            "Copilot" => Self::Copilot,
            "Cursor" => Self::Cursor,
            "Amp" | "Devin" | "OpenHands" | "opencode" => Self::OtherWithFallback,
            _ => Self::Other,
        }
    }

    /// The agents behind some names. The set is empty if one of them could be any agent.
    pub fn all_named(names: &BTreeSet<String>) -> BTreeSet<Self> {
        if names.contains("an unnamed agent") {
            return BTreeSet::new();
        }
        names.iter().map(|name| Self::named(name)).collect()
    }

    /// Whether it loads the files that `@path` names.
    pub fn follows_imports(self) -> bool {
        matches!(self, Self::ClaudeCode | Self::Gemini)
    }

    pub fn rules_folder(self) -> Option<RulesFolder> {
        match self {
            Self::ClaudeCode => Some(RulesFolder { path: ".claude/rules", suffix: ".md" }),
            Self::Cursor => Some(RulesFolder { path: ".cursor/rules", suffix: ".mdc" }),
            Self::Copilot => Some(RulesFolder { path: ".github/instructions", suffix: ".instructions.md" }),
            _ => None,
        }
    }
}

impl fmt::Display for Agent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Other | Self::OtherWithFallback => "other agents",
            Self::Codex => "Codex",
            Self::ClaudeCode => "Claude Code",
            Self::Gemini => "Gemini CLI",
            Self::Copilot => "Copilot",
            Self::Cursor => "Cursor",
        })
    }
}
