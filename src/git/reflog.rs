//! Where HEAD has been, if git keeps a log of that.

use super::Repo;
use super::repo::from_gix;
use crate::domain::Oid;

pub struct Move {
    pub to: Oid,
    pub cause: Cause,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Cause {
    /// An amend too.
    Commit,
    Reset,
    /// A rebase had stopped, and went on with what was staged.
    Continue,
    Other,
}

impl Repo {
    /// The last moves of HEAD, newest first.
    pub fn head_moves(&self, most: usize) -> Vec<Move> {
        if self.uses_reftable() {
            let log = self.git().args(["log", "--walk-reflogs", "--no-show-signature", "--format=%H %gs"]);
            let log = log.args([&format!("-{most}"), "HEAD", "--"]).run().unwrap_or_default();
            let moves = log.lines().filter_map(|line| line.split_once(' '));
            return moves.filter_map(|(id, message)| Some(Move::new(id.parse().ok()?, message))).collect();
        }
        let Ok(head) = self.gix().head() else { return Vec::new() };
        let mut log = head.log_iter();
        let lines = log.rev().ok().flatten().into_iter().flatten().map_while(Result::ok);
        lines.take(most).map(|line| Move::new(from_gix(&line.new_oid), &line.message.to_string())).collect()
    }

    /// Where HEAD was before it last moved.
    pub fn previous_head(&self) -> Option<Oid> {
        if self.uses_reftable() {
            return self.resolve("HEAD@{1}").ok();
        }
        let head = self.gix().head().ok()?;
        Some(from_gix(&head.log_iter().rev().ok()??.next()?.ok()?.previous_oid))
    }
}

impl Move {
    fn new(to: Oid, message: &str) -> Self {
        let cause = match message.split(':').next().unwrap_or_default() {
            "commit" | "commit (amend)" => Cause::Commit,
            "reset" => Cause::Reset,
            action if action.ends_with("(continue)") => Cause::Continue,
            _ => Cause::Other,
        };
        Self { to, cause }
    }
}
