use std::path::PathBuf;

use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;

use super::{Context, Output, Ui};
use crate::domain::Refusal;
use crate::intake::hooks::agents::AgentCli;
use crate::intake::skills;

/// Install the skills through which your own agent runs `distill` and `revise` when you ask
#[derive(clap::Args)]
#[command(after_help = "Example:\n  git improve skill install --agent claude")]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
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
        output: Output,
    },
}

#[derive(Serialize, JsonSchema)]
pub struct Report<'a> {
    skills: &'a [skills::Skill],
}

pub fn run(ui: &Ui, args: &Args) -> Result<()> {
    let Action::Install { agent, dir, force, output } = &args.action;
    let planned = match dir {
        Some(folder) => skills::plan(folder, None, *force)?,
        None => {
            let no_work_tree = || Refusal::new("a bare repository has no place for skills", "name a folder with --dir");
            let repo = Context::repository()?;
            let root = repo.work_tree().ok_or_else(no_work_tree)?;
            let plans = agent.iter().map(|&agent| skills::plan(&root.join(skills::folder(agent)), Some(&repo), *force));
            plans.collect::<Result<Vec<_>>>()?.concat()
        }
    };
    if !output.dry_run {
        planned.iter().try_for_each(skills::Skill::write)?;
    }
    let line = |skill: &skills::Skill| {
        let verb = if skill.is_current { "Up to date:" } else { output.verb("Wrote", "Would write") };
        format!("{verb} {}", skill.path.display())
    };
    output.report(ui, &Report { skills: &planned }, planned.iter().map(line))
}
