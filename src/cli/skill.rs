//! `git improve skill`.

use std::path::PathBuf;

use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;

use super::output::OutputFlags;
use super::ui::Ui;
use crate::intake::hooks::agents::AgentCli;
use crate::intake::skills;
use crate::workspace;

/// Install the skills through which your own agent runs `distill` and `revise` when you ask
#[derive(clap::Args)]
#[command(after_help = "Example:\n  git improve skill install --agent claude")]
pub struct Args {
    #[command(subcommand)]
    action: SkillAction,
}

#[derive(clap::Subcommand)]
enum SkillAction {
    /// Write each skill's SKILL.md into the work tree
    Install {
        /// Whose folder of skills to write in (repeatable)
        #[arg(long, value_delimiter = ',', default_value = "claude")]
        agent: Vec<AgentCli>,

        /// Write in this folder instead, such as ~/.claude/skills
        #[arg(long, value_name = "FOLDER", conflicts_with = "agent")]
        dir: Option<PathBuf>,

        /// Replace a skill that was edited
        #[arg(long)]
        force: bool,

        #[command(flatten)]
        output: OutputFlags,
    },
}

#[derive(Serialize, JsonSchema)]
pub struct SkillReport<'a> {
    skills: &'a [skills::Skill],
}

pub fn run(ui: &Ui, args: &Args) -> Result<()> {
    let SkillAction::Install { agent, dir, force, output } = &args.action;
    let planned = match dir {
        Some(folder) => skills::plan(folder, None, *force)?,
        None => skills::plan_for_agents(&workspace::open_repository()?, agent, *force)?,
    };
    let mut lines = Vec::new();
    for skill in &planned {
        if !output.dry_run {
            skill.write()?;
        }
        let verb = if skill.is_current { "Up to date:" } else { output.verb("Wrote", "Would write") };
        lines.push(format!("{verb} {}", skill.path.display()));
    }
    output.report(ui, &SkillReport { skills: &planned }, lines)
}
