//! What a forge says about a pull request, as far as that can tell who wrote it.

use serde::{Deserialize, Serialize};

use super::{Oid, PrNumber, Timestamp};

/// One version of a pull request that is no longer open. All of its text is untrusted, since anyone can open one.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PullRequest {
    /// The forge's host and the project's path. A fork numbers its pull requests afresh.
    pub project: String,
    pub number: PrNumber,
    pub title: String,
    /// A deleted account has none.
    pub author: Option<Account>,
    /// The branch that the work was done on, without its owner.
    pub branch: String,
    pub labels: Vec<String>,
    /// The last commit of that branch.
    pub head: Option<Oid>,
    /// The merge, the squash or the last rebased commit. It is absent unless the forge itself did the merging.
    pub landed_as: Option<Oid>,
    /// The few lines of the description that have the form of a footer, a link to a session or a disclosure. They may
    /// name anything, and need not be an agent's mark.
    pub mark_lines: Vec<String>,
    pub updated_at: Timestamp,
}

/// An account on a forge.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Account {
    pub login: String,
    /// The forge's number for it, or 0 if that is not known. Copilot's accounts share a login, and differ only in this.
    pub id: u64,
    /// The forge says that it belongs to a program.
    pub is_bot: bool,
}

impl Account {
    /// The address that GitHub gives the account in commits, by which agents and bots are known.
    pub fn email(&self) -> String {
        format!("{}+{}@users.noreply.github.com", self.id, self.login)
    }
}
