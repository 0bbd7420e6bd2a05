//! The marks that agents and bots leave on commits, read from `agents.toml`.

use anyhow::Result;
use serde::Deserialize;

use crate::domain::{Oid, Refusal};
use crate::git::Repo;

const SHARED_FILE: &str = ".improve/agents.toml";
/// The name of an agent whose mark does not say which it is.
pub const UNNAMED_AGENT: &str = "an unnamed agent";

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Marks {
    /// Review bots, whose suggestions people accept.
    pub reviewers: MarkSet,
    /// Bots that format, release or update dependencies.
    pub automation: MarkSet,
    /// Marks that are on both agents' work and people's own.
    pub doubtful: MarkSet,
    /// The families of models that no one agent is named after.
    pub models: MarkSet,
    #[serde(rename = "agent")]
    pub agents: Vec<MarkSet>,
}

/// The marks of one agent, or of one kind of bot. `agents.toml` describes each field.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct MarkSet {
    pub name: String,
    emails: Vec<String>,
    bots: Vec<String>,
    lines: Vec<String>,
    names: Vec<String>,
    branches: Vec<String>,
    links: Vec<String>,
    labels: Vec<String>,
    env: Vec<String>,
    pub author_suffix: Option<String>,
    pub subject_prefix: Option<String>,
}

impl Marks {
    pub fn built_in() -> Self {
        toml::from_str(include_str!("agents.toml")).expect("a test parses the agent table")
    }

    /// The built-in marks, and those the repository adds in `tree`.
    pub fn load(repo: &Repo, tree: Oid) -> Result<Self> {
        let mut marks = Self::built_in();
        let Some(text) = repo.file_text(tree, SHARED_FILE)? else { return Ok(marks) };
        let refusal = |cause: String| {
            let hint = "each [[agent]] has a name, and any of emails, bots, lines, names, branches, links and labels";
            Refusal::new(format!("cannot read {SHARED_FILE}: {cause}"), hint)
        };
        let shared: Self = toml::from_str(text.as_str()).map_err(|error| refusal(error.to_string()))?;
        if shared.agents.iter().any(|agent| agent.name.is_empty()) {
            return Err(refusal("an [[agent]] has no name".into()).into());
        }
        // The repository's own agents come first, so that they win.
        marks.agents.splice(0..0, shared.agents);
        marks.reviewers.extend(shared.reviewers);
        marks.automation.extend(shared.automation);
        marks.doubtful.extend(shared.doubtful);
        marks.models.extend(shared.models);
        Ok(marks)
    }

    /// The agent whose shell this process runs in.
    pub fn agent_in_environment(&self) -> Option<&str> {
        let is_set = |name: &String| std::env::var(name).is_ok_and(|value| !matches!(&*value, "" | "0" | "false"));
        self.agents.iter().find(|agent| agent.env.iter().any(is_set)).map(|agent| agent.name.as_str())
    }

    pub fn agent_called(&self, spelling: &str) -> Option<&MarkSet> {
        self.agents.iter().find(|agent| agent.is_called(spelling))
    }

    pub fn agent_of_branch(&self, branch: &str) -> Option<&MarkSet> {
        self.agents.iter().find(|agent| agent.branch_prefix(branch).is_some())
    }

    /// The name this tool uses for an agent, given any spelling of it.
    pub fn agent_name(&self, spelling: &str) -> String {
        let known =
            self.agents.iter().find(|agent| agent.name.eq_ignore_ascii_case(spelling) || agent.is_called(spelling));
        known.map_or(spelling, |agent| &agent.name).to_owned()
    }
}

impl MarkSet {
    fn extend(&mut self, other: Self) {
        self.emails.extend(other.emails);
        self.bots.extend(other.bots);
        self.lines.extend(other.lines);
        self.names.extend(other.names);
        self.branches.extend(other.branches);
    }

    pub fn has_email(&self, email: &str) -> bool {
        self.emails.iter().any(|known| known.eq_ignore_ascii_case(email))
            || (!self.bots.is_empty() && bot_login(email).is_some_and(|login| self.has_bot(login)))
    }

    pub fn has_bot(&self, login: &str) -> bool {
        self.bots.iter().any(|bot| bot.eq_ignore_ascii_case(login))
    }

    /// Whether a line of a message starts with one of these marks.
    pub fn starts_line(&self, line: &str) -> bool {
        self.lines.iter().any(|start| !start.is_empty() && strip_prefix_in_any_case(line, start).is_some())
    }

    pub fn is_called(&self, name: &str) -> bool {
        self.names.iter().any(|known| known.eq_ignore_ascii_case(name))
    }

    /// The prefix that makes a branch's name look like this agent's.
    pub fn branch_prefix(&self, branch: &str) -> Option<&str> {
        self.branches.iter().map(String::as_str).find(|prefix| !prefix.is_empty() && branch.starts_with(prefix))
    }

    /// Whether a line has a link to one of this agent's sessions.
    pub fn is_linked_in(&self, line: &str) -> bool {
        self.links.iter().any(|link| !link.is_empty() && line.contains(link))
    }

    pub fn has_label(&self, label: &str) -> bool {
        self.labels.iter().any(|known| known.eq_ignore_ascii_case(label))
    }
}

/// The login in a GitHub app's address: `name` in `123+name[bot]@users.noreply.github.com`.
fn bot_login(email: &str) -> Option<&str> {
    let login = email.strip_suffix("[bot]@users.noreply.github.com")?;
    Some(login.split_once('+').map_or(login, |(_, login)| login))
}

/// Like `str::strip_prefix`, but ignores the case of ASCII letters.
pub fn strip_prefix_in_any_case<'a>(text: &'a str, prefix: &str) -> Option<&'a str> {
    let (start, rest) = text.split_at_checked(prefix.len())?;
    start.eq_ignore_ascii_case(prefix).then_some(rest)
}
