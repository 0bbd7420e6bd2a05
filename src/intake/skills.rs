//! The skills that tell a user's own agent how to run this tool.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use schemars::JsonSchema;
use serde::Serialize;

use super::hooks::agents::AgentCli;
use super::hooks::files::replace_file;
use crate::domain::{Refusal, Text};
use crate::git::Repo;

const SKILLS: [(&str, &str); 2] = [
    ("git-improve", include_str!("../../hooks/skills/git-improve/SKILL.md")),
    ("agenda-reviser", include_str!("../../hooks/skills/agenda-reviser/SKILL.md")),
];

#[derive(Clone, Serialize, JsonSchema)]
pub struct Skill {
    pub name: &'static str,
    pub path: PathBuf,
    pub is_current: bool,
    #[serde(skip)]
    text: &'static str,
}

pub fn folder(agent: AgentCli) -> &'static str {
    match agent {
        AgentCli::Claude => ".claude/skills",
        AgentCli::Codex => ".agents/skills",
        AgentCli::Cursor => ".cursor/skills",
        AgentCli::Gemini => ".gemini/skills",
    }
}

/// Where each skill goes. Refuses before anything is written if one would leave the repository, or replace other text.
pub fn plan(folder: &Path, within: Option<&Repo>, force: bool) -> Result<Vec<Skill>> {
    let one = |(name, text): (&'static str, &'static str)| {
        let path = folder.join(name).join("SKILL.md");
        within.map(|repo| repo.ensure_no_way_out(&path)).transpose()?;
        let old = std::fs::read(&path).ok().map(|old| Text::characters(old).0.replace("\r\n", "\n"));
        let is_current = old.as_deref() == Some(text);
        ensure!(
            old.is_none() || is_current || force,
            Refusal::new(
                format!("{} differs from this version's skill", path.display()),
                "it was left alone; replace it with --force"
            )
        );
        Ok(Skill { name, path, is_current, text })
    };
    SKILLS.into_iter().map(one).collect()
}

impl Skill {
    pub fn write(&self) -> Result<()> {
        if self.is_current { Ok(()) } else { replace_file(&self.path, self.text.as_bytes()) }
    }
}
