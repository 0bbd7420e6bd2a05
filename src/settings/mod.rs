//! Typed settings, from the user's git config and the team's `.improve/config`.

mod patterns;
mod reader;
pub mod revise;
pub mod scan;

use std::time::Duration;

use anyhow::Result;

pub use self::patterns::Layered;
#[cfg(test)]
pub use self::patterns::Patterns;
use self::reader::{KeyReader, SHARED_FILE};
use crate::domain::{ForgeKind, Oid, Refusal};
use crate::git::{Config, Repo};

const SHARE_UNCOMMITTED: &str = "improve.shareUncommitted";

#[derive(Clone, Debug, Default)]
pub struct Settings {
    pub agents: Layered,
    pub humans: Layered,
    pub agent_branches: Layered,
    /// Footers and trailers that mark a commit as an agent's.
    pub agent_lines: Layered,
    /// Logins whose comments are trusted, whatever the forge says of them.
    pub reviewers: Layered,
    pub guardrails: Guardrails,
    pub judge: Option<String>,
    /// The kind of forge, for a host whose name does not tell.
    pub forge: Option<ForgeKind>,
    pub model: ModelSettings,
    pub revise: revise::Revise,
    pub scan: scan::Scan,
    /// A sentence for each key that has no effect, which says why.
    pub ignored: Vec<String>,
}

/// What `propose` demands of a rule.
#[derive(Clone, Copy, Debug, Default)]
pub struct Guardrails {
    pub min_edits: usize,
    pub min_changes: usize,
    pub min_catch_percent: usize,
    pub max_rules: usize,
    pub budget_bytes: usize,
}

#[derive(Clone, Debug, Default)]
pub struct ModelSettings {
    /// A preset's name, or a shell command.
    pub command: Option<String>,
    pub timeout: Duration,
    /// The limit applies to each run of a command.
    pub max_calls: usize,
    pub packet_bytes: usize,
}

impl Settings {
    /// Reads the user's config, and the shared file as committed in `tree`.
    pub fn load(repo: &Repo, tree: Oid) -> Result<Self> {
        let unreadable = |error: anyhow::Error| {
            Refusal::new(
                format!("cannot read {SHARED_FILE}: {error:#}"),
                "it uses git's config syntax; fix it and commit",
            )
        };
        let shared = match repo.file_text(tree, SHARED_FILE).map_err(unreadable)? {
            Some(text) => Config::parse(text.as_str()).map_err(unreadable)?,
            None => Config::default(),
        };
        let keys = KeyReader::new(repo.config(), shared);
        // The ledger reads this key for itself. Reading it here too checks it, and makes it a known key.
        keys.own_flag(SHARE_UNCOMMITTED)?;
        Ok(Self {
            guardrails: Guardrails {
                min_edits: keys.number("improve.minEdits", 10)?,
                min_changes: keys.number("improve.minChanges", 3)?,
                // Nothing beats 100, and a far higher bar would overflow when it is multiplied.
                min_catch_percent: keys.number("improve.minCatch", 80)?.min(100),
                max_rules: keys.number("improve.maxRules", 5)?,
                budget_bytes: keys.number("improve.ruleBudget", 4000)?,
            },
            judge: keys.command("improve.judge"),
            forge: keys.text("improve.forge").map(forge_kind).transpose()?,
            model: ModelSettings {
                command: keys.command("improve.model"),
                timeout: keys.seconds("improve.modelTimeout", 600)?,
                max_calls: keys.own_number("improve.maxCalls", 50)?,
                packet_bytes: keys.own_number("improve.packetBytes", 80_000)?,
            },
            revise: revise::Revise::read(&keys)?,
            scan: scan::Scan::read(&keys)?,
            agents: keys.globs("improve.agent")?,
            humans: keys.globs("improve.human")?,
            agent_branches: keys.globs("improve.agentBranch")?,
            agent_lines: keys.globs("improve.agentLine")?,
            reviewers: keys.globs("improve.reviewer")?,
            ignored: keys.ignored(),
        })
    }
}

/// Whether the user shares the fixes that they make before a commit, or by amending one.
pub fn shares_uncommitted(repo: &Repo) -> Result<bool> {
    KeyReader::new(repo.config(), Config::default()).own_flag(SHARE_UNCOMMITTED)
}

fn forge_kind(name: &str) -> Result<ForgeKind, Refusal> {
    clap::ValueEnum::from_str(name, true)
        .map_err(|_| Refusal::new(format!("improve.forge is {name:?}"), "set it to github or gitlab"))
}
