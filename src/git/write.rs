//! Writing objects. Nothing here touches a ref, the index or the work tree.

use anyhow::Result;
use gix::objs::tree::{EntryKind, EntryMode};

use super::repo::{from_gix, to_gix};
use super::{Repo, Signature};
use crate::domain::{Oid, Refusal, Timestamp};

/// The address on the tool's own commits.
pub const TOOL_EMAIL: &str = "git-improve@localhost";

pub(super) const WRITE_HINT: &str = "nothing was changed; check that the disk has room and the repository is writable";

fn write_failed(error: gix::Error) -> Refusal {
    Refusal::new(format!("cannot write to the object database: {error}"), WRITE_HINT)
}

impl Signature {
    /// The tool itself, so that no identity needs to be configured.
    pub fn tool(time: Timestamp) -> Self {
        Self { name: "git-improve".into(), email: TOOL_EMAIL.into(), time }
    }

    fn to_gix(&self) -> gix::actor::Signature {
        let time = gix::date::Time::new(self.time.seconds(), 0);
        gix::actor::Signature { name: self.name.as_str().into(), email: self.email.as_str().into(), time }
    }
}

/// A file to put at a path, or with `None` to remove.
pub type TreeEdit = (String, Option<Oid>);

impl Repo {
    pub fn write_blob(&self, content: impl AsRef<[u8]>) -> Result<Oid> {
        Ok(from_gix(&self.gix().write_blob(content).map_err(write_failed)?))
    }

    /// Applies edits to `base`, or to the empty tree. What it writes is not executable.
    pub fn write_tree(&self, base: Option<Oid>, edits: &[TreeEdit]) -> Result<Oid> {
        self.edit_tree(base, edits, |_| false)
    }

    /// `onto`, with the files that differ between `from` and `to` as they are in `to`.
    pub fn graft(&self, onto: Oid, from: Oid, to: Oid) -> Result<Oid> {
        let changes = self.changes(to, &[Some(from)])?;
        let mut edits: Vec<TreeEdit> = changes.iter().map(|change| (change.path.to_string(), change.after)).collect();
        // A file may give way to a folder.
        edits.sort_by_key(|(_, blob)| blob.is_some());
        self.write_tree(Some(onto), &edits)
    }

    /// Applies edits to tracked files, each of which keeps its mode.
    pub fn edit_files(&self, base: Oid, edits: &[TreeEdit]) -> Result<Oid> {
        // If the base cannot be read here, editing it fails below.
        let is_executable = |path: &str| matches!(self.lookup(base, path, EntryMode::is_executable), Ok(Some(_)));
        self.edit_tree(Some(base), edits, is_executable)
    }

    fn edit_tree(&self, base: Option<Oid>, edits: &[TreeEdit], is_executable: impl Fn(&str) -> bool) -> Result<Oid> {
        let base = base.map_or_else(|| self.gix().object_hash().empty_tree(), to_gix);
        let mut editor = self.gix().edit_tree(base)?;
        for (path, blob) in edits {
            match blob {
                Some(blob) if is_executable(path) => {
                    editor.upsert(path.as_str(), EntryKind::BlobExecutable, to_gix(*blob))?
                }
                Some(blob) => editor.upsert(path.as_str(), EntryKind::Blob, to_gix(*blob))?,
                None => editor.remove(path.as_str())?,
            };
        }
        Ok(from_gix(&editor.write().map_err(write_failed)?))
    }

    pub fn write_commit(&self, tree: Oid, parents: &[Oid], author: &Signature, message: &str) -> Result<Oid> {
        let commit = gix::objs::Commit {
            tree: to_gix(tree),
            parents: parents.iter().copied().map(to_gix).collect(),
            author: author.to_gix(),
            committer: author.to_gix(),
            encoding: None,
            message: message.into(),
            extra_headers: Vec::new(),
        };
        Ok(from_gix(&self.gix().write_object(commit).map_err(write_failed)?))
    }

    /// A commit as `git commit` would make it here: with the user's identity if they have one, and signed if they sign.
    pub fn commit_as_user(&self, tree: Oid, parent: Oid, message: &str) -> Result<Oid> {
        // `git var` fails for an identity that is not configured.
        let is_known = |role: &str| self.git().args(["-c", "user.useConfigOnly=true", "var", role]).run().is_ok();
        let mut git = self.git();
        if !is_known("GIT_AUTHOR_IDENT") || !is_known("GIT_COMMITTER_IDENT") {
            git = git.args(["-c", "user.name=git-improve", "-c", &format!("user.email={TOOL_EMAIL}")]);
        }
        git = git.args(["commit-tree", &tree.to_string(), "-p", &parent.to_string()]);
        if self.config().get("commit.gpgSign").and_then(super::Config::boolean) == Some(true) {
            git = git.args(["-S"]);
        }
        let id = git.input(message).run();
        let id = id.map_err(|error| {
            Refusal::new(format!("cannot commit: {error:#}"), "nothing was staged; check that `git commit` works here")
        })?;
        id.trim().parse().map_err(anyhow::Error::msg)
    }

    /// The time that git would put on a commit made now, so `GIT_COMMITTER_DATE` sets the clock here too.
    pub fn now(&self) -> Timestamp {
        let pinned = std::env::var("GIT_COMMITTER_DATE").ok().and_then(|date| gix::date::parse(&date, None).ok());
        Timestamp::from_seconds(pinned.map_or_else(|| chrono::Utc::now().timestamp(), |time| time.seconds))
    }
}
