//! Where HEAD has been, if git keeps a log of that.

use super::Repo;
use super::repo::from_gix;
use crate::domain::Oid;

/// One entry of HEAD's reflog.
pub struct HeadMove {
    pub to: Oid,
    pub cause: MoveCause,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum MoveCause {
    /// A commit was made or amended.
    Commit,
    Reset,
    /// A rebase had stopped, and went on with what was staged.
    Continue,
    Other,
}

impl Repo {
    /// Returns the last moves of HEAD, newest first.
    ///
    /// A reflog is optional and expires, so every caller must already do without one. For that reason, one that cannot
    /// be read counts as absent, and a damaged one ends at the damage.
    pub fn head_moves(&self, most: usize) -> Vec<HeadMove> {
        let moves = if self.uses_reftable() { self.head_moves_from_git(most) } else { self.head_moves_from_gix(most) };
        moves.unwrap_or_else(|error| {
            log::debug!("cannot read the reflog of HEAD: {error:#}");
            Vec::new()
        })
    }

    fn head_moves_from_git(&self, most: usize) -> anyhow::Result<Vec<HeadMove>> {
        let log = self.git().args(["log", "--walk-reflogs", "--no-show-signature", "--format=%H %gs"]);
        let listing = log.args([&format!("-{most}"), "HEAD", "--"]).run()?;
        let mut moves = Vec::new();
        for line in listing.lines() {
            if let Some((id, message)) = line.split_once(' ')
                && let Ok(id) = id.parse()
            {
                moves.push(HeadMove::new(id, message));
            }
        }
        Ok(moves)
    }

    fn head_moves_from_gix(&self, most: usize) -> anyhow::Result<Vec<HeadMove>> {
        let head = self.gix().head()?;
        let mut log = head.log_iter();
        let Some(lines) = log.rev()? else { return Ok(Vec::new()) };
        let lines = lines.map_while(Result::ok).take(most);
        Ok(lines.map(|line| HeadMove::new(from_gix(&line.new_oid), &line.message.to_string())).collect())
    }

    /// Returns where HEAD was before it last moved. As in [`Self::head_moves`], an unreadable reflog counts as absent.
    pub fn previous_head(&self) -> Option<Oid> {
        if self.uses_reftable() {
            return self.resolve("HEAD@{1}").ok();
        }
        let head = self.gix().head().ok()?;
        let mut log = head.log_iter();
        let mut lines = log.rev().ok()??;
        let newest = lines.next()?.ok()?;
        Some(from_gix(&newest.previous_oid))
    }
}

impl HeadMove {
    fn new(to: Oid, message: &str) -> Self {
        let cause = match message.split(':').next().unwrap_or_default() {
            "commit" | "commit (amend)" => MoveCause::Commit,
            "reset" => MoveCause::Reset,
            action if action.ends_with("(continue)") => MoveCause::Continue,
            _ => MoveCause::Other,
        };
        Self { to, cause }
    }
}
