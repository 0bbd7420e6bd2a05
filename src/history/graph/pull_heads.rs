//! Finding the heads of pull requests, wherever this clone keeps them.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result};

use crate::domain::pull_request::PullRequest;
use crate::domain::{Oid, PrNumber, Refusal};
use crate::git::{PULL_HEADS_REF, Repo, Signature, branch_of, pull_number_in};
use crate::history::authorship::merge_message;

/// Each line of this file has a pull request's number and the id of its head.
const HEADS_FILE: &str = "heads";
/// This file names the remote that the heads came from.
const REMOTE_FILE: &str = "remote";

/// What the forge has said of each pull request.
pub type PullRequests = BTreeMap<PrNumber, PullRequest>;

#[derive(Debug, Default)]
pub struct PullHeads {
    pub numbered: BTreeMap<PrNumber, Oid>,
    /// Local and remote-tracking branches, any of which may be a copy of a pull request.
    pub branches: Vec<(String, Oid)>,
}

impl PullHeads {
    pub fn find(repo: &Repo) -> Result<Self> {
        let mut heads = Self { numbered: FetchedHeads::read(repo)?.heads, branches: Vec::new() };
        for (name, id) in repo.references(&["refs/heads/", "refs/remotes/", "refs/pull/", "refs/merge-requests/"])? {
            if let Some(number) = pull_number_in(&name) {
                // A fetched head is what the forge had after the merge, so it wins over a ref, which may be older.
                heads.numbered.entry(number).or_insert(id);
            } else if let Some(branch) = branch_of(&name)
                && !branch.starts_with("improve/")
            {
                heads.branches.push((branch.to_owned(), id));
            }
        }
        Ok(heads)
    }

    /// The tips of the pull requests, and then those of the branches.
    pub fn tips(&self) -> impl Iterator<Item = Oid> {
        self.numbered.values().copied().chain(self.branches.iter().map(|&(_, tip)| tip))
    }
}

/// The pull requests that these commits say they landed.
pub fn pull_numbers(repo: &Repo, commits: &BTreeSet<Oid>) -> Result<BTreeSet<PrNumber>> {
    let mut numbers = BTreeSet::new();
    for &id in commits {
        numbers.extend(merge_message::pr_numbers(&repo.commit(id)?.message));
    }
    Ok(numbers)
}

/// The remote that heads last came from, if it is still configured. In a fork, `origin` has other pull requests under
/// the same numbers.
///
/// A damaged ref names no remote here. [`FetchedHeads::read`] reports the damage before any head is used or added.
pub fn remote_of_heads(repo: &Repo) -> Option<String> {
    let tip = repo.reference(PULL_HEADS_REF).ok()??;
    let name = repo.file_text(repo.commit(tip).ok()?.tree, REMOTE_FILE).ok()??;
    repo.has_remote(name.as_str()).then(|| name.as_str().to_owned())
}

/// The heads that `git improve fetch` brought.
#[derive(Default)]
pub struct FetchedHeads {
    tip: Option<Oid>,
    pub heads: BTreeMap<PrNumber, Oid>,
}

impl FetchedHeads {
    pub fn read(repo: &Repo) -> Result<Self> {
        let Some(tip) = repo.reference(PULL_HEADS_REF)? else { return Ok(Self::default()) };
        let heads = read_heads_file(repo, tip).map_err(|error| {
            let hint = format!("delete it (git update-ref -d {PULL_HEADS_REF}), then run: git improve fetch");
            Refusal::new(format!("{PULL_HEADS_REF} is damaged: {error:#}"), hint)
        })?;
        Ok(Self { tip: Some(tip), heads })
    }

    /// Stores more heads. If another process has moved the ref meanwhile, they are added to what it stored.
    pub fn add(&mut self, repo: &Repo, remote: &str, heads: &[(PrNumber, Oid)]) -> Result<()> {
        loop {
            self.heads.extend(heads.iter().copied());
            let commit = self.write_commit(repo, remote, heads)?;
            if repo.swap_ref(PULL_HEADS_REF, self.tip, Some(commit))? {
                self.tip = Some(commit);
                return Ok(());
            }
            *self = Self::read(repo)?;
        }
    }

    fn write_commit(&self, repo: &Repo, remote: &str, new_heads: &[(PrNumber, Oid)]) -> Result<Oid> {
        let listing: String = self.heads.iter().map(|(number, id)| format!("{} {id}\n", number.0)).collect();
        let mut files = vec![(HEADS_FILE.into(), Some(repo.write_blob(listing)?))];
        // Only a remote's name is stored, since a URL may hold a password.
        if repo.has_remote(remote) {
            files.push((REMOTE_FILE.into(), Some(repo.write_blob(remote)?)));
        }
        let tree = repo.write_tree(None, &files)?;
        let distinct_heads: BTreeSet<Oid> = new_heads.iter().map(|&(_, id)| id).collect();
        let parents: Vec<Oid> = self.tip.into_iter().chain(distinct_heads).collect();
        repo.write_commit(tree, &parents, &Signature::tool(repo.now()), "Keep pull request heads\n")
    }
}

fn read_heads_file(repo: &Repo, tip: Oid) -> Result<BTreeMap<PrNumber, Oid>> {
    let blob = repo.file(repo.commit(tip)?.tree, HEADS_FILE)?.context("it lists no heads")?;
    let parse = |line: &str| {
        let (number, id) = line.split_once(' ')?;
        Some((PrNumber(number.parse().ok()?), id.parse().ok()?))
    };
    String::from_utf8(repo.blob(blob)?)?.lines().map(|line| parse(line).context("a line is malformed")).collect()
}
