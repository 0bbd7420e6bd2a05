//! The skills that tell a user's own agent how to run this tool.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use schemars::JsonSchema;
use serde::Serialize;

use super::hooks::agents::AgentCli;
use super::hooks::files::{read_if_present, replace_file};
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

fn folder(agent: AgentCli) -> &'static str {
    match agent {
        AgentCli::Claude => ".claude/skills",
        AgentCli::Codex => ".agents/skills",
        AgentCli::Cursor => ".cursor/skills",
        AgentCli::Gemini => ".gemini/skills",
    }
}

/// The skills for the work tree's folder of each agent.
pub fn plan_for_agents(repo: &Repo, agents: &[AgentCli], force: bool) -> Result<Vec<Skill>> {
    let no_work_tree = || Refusal::new("a bare repository has no place for skills", "name a folder with --dir");
    let root = repo.work_tree().ok_or_else(no_work_tree)?;
    let mut skills = Vec::new();
    for &agent in agents {
        skills.extend(plan(&root.join(folder(agent)), Some(repo), force)?);
    }
    Ok(skills)
}

/// Where each skill goes. Refuses before anything is written if one would leave the repository, or replace other text.
pub fn plan(folder: &Path, within: Option<&Repo>, force: bool) -> Result<Vec<Skill>> {
    let mut skills = Vec::new();
    for (name, text) in SKILLS {
        let path = folder.join(name).join("SKILL.md");
        if let Some(repo) = within {
            repo.ensure_no_way_out(&path)?;
        }
        let existing = read_if_present(&path)?.map(|bytes| Text::characters(bytes).0.replace("\r\n", "\n"));
        let is_current = existing.as_deref() == Some(text);
        ensure!(
            existing.is_none() || is_current || force,
            Refusal::new(
                format!("{} differs from this version's skill", path.display()),
                "it was left alone; replace it with --force"
            )
        );
        skills.push(Skill { name, path, is_current, text });
    }
    Ok(skills)
}

impl Skill {
    pub fn write(&self) -> Result<()> {
        if self.is_current { Ok(()) } else { replace_file(&self.path, self.text.as_bytes()) }
    }
}
