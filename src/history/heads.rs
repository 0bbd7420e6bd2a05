//! Finding the heads of pull requests, wherever this clone keeps them.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result};

use crate::cache::Key;
use crate::domain::{Oid, PrNumber};
use crate::git::{Repo, Signature, branch_of};

/// One ref that keeps every fetched head alive: they are its ancestors, and its tree lists them.
const ANCHOR_REF: &str = "refs/improve/local/pulls";
const ANCHOR_FILE: &str = "heads";
const REMOTE_FILE: &str = "remote";

#[derive(Debug, Default)]
pub struct Heads {
    pub numbered: BTreeMap<PrNumber, Oid>,
    /// Local and remote-tracking branches, any of which may be a copy of a pull request.
    pub branches: Vec<(String, Oid)>,
}

impl Heads {
    pub fn find(repo: &Repo) -> Result<Self> {
        let mut heads = Self { numbered: Anchor::read(repo)?.heads, branches: Vec::new() };
        for (name, id) in repo.references(&["refs/heads/", "refs/remotes/", "refs/pull/", "refs/merge-requests/"])? {
            match (number_in(&name), branch_of(&name)) {
                // The anchor holds what the forge said after the merge; a copy may be older.
                (Some(number), _) => drop(heads.numbered.entry(number).or_insert(id)),
                (None, Some(branch)) if !branch.starts_with("improve/") => heads.branches.push((branch.to_owned(), id)),
                _ => {}
            }
        }
        Ok(heads)
    }

    /// Stands for the numbered heads, but for some.
    pub fn key_without(&self, left_out: &BTreeSet<PrNumber>) -> Key {
        Key::of(&Vec::from_iter(self.numbered.iter().filter(|(number, _)| !left_out.contains(number))))
    }

    pub fn key(&self) -> Key {
        self.key_without(&BTreeSet::new())
    }

    /// Of the branches.
    pub fn tips(&self) -> impl Iterator<Item = Oid> {
        self.branches.iter().map(|&(_, tip)| tip)
    }
}

/// The number in `refs/pull/7/head`, `refs/remotes/origin/pr/7` and their kin.
pub fn number_in(name: &str) -> Option<PrNumber> {
    let mut parts = name.strip_suffix("/head").unwrap_or(name).rsplit('/');
    let number = parts.next()?.parse().ok()?;
    matches!(parts.next()?, "pull" | "pulls" | "pr" | "mr" | "merge-requests").then_some(PrNumber(number))
}

/// The remote that heads last came from, if it is still configured. In a fork, `origin` has other pull requests under
/// the same numbers.
pub fn remote_of_heads(repo: &Repo) -> Option<String> {
    let tree = repo.commit(repo.reference(ANCHOR_REF).ok()??).ok()?.tree;
    Some(repo.file_text(tree, REMOTE_FILE).ok()??.as_str().to_owned()).filter(|name| repo.has_remote(name))
}

/// The heads that `git improve fetch` brought.
#[derive(Default)]
pub struct Anchor {
    tip: Option<Oid>,
    pub heads: BTreeMap<PrNumber, Oid>,
}

impl Anchor {
    pub fn read(repo: &Repo) -> Result<Self> {
        let Some(tip) = repo.reference(ANCHOR_REF)? else { return Ok(Self::default()) };
        let read = || -> Result<_> {
            let blob = repo.file(repo.commit(tip)?.tree, ANCHOR_FILE)?.context("it lists no heads")?;
            let parse = |line: &str| {
                let (number, id) = line.split_once(' ')?;
                Some((PrNumber(number.parse().ok()?), id.parse().ok()?))
            };
            String::from_utf8(repo.blob(blob)?)?
                .lines()
                .map(|line| parse(line).context("a line is malformed"))
                .collect()
        };
        let heads = read().map_err(|error| {
            let hint = format!("delete it (git update-ref -d {ANCHOR_REF}), then run: git improve fetch");
            crate::domain::Refusal::new(format!("{ANCHOR_REF} is damaged: {error:#}"), hint)
        })?;
        Ok(Self { tip: Some(tip), heads })
    }

    pub fn add(&mut self, repo: &Repo, remote: &str, heads: &[(PrNumber, Oid)]) -> Result<()> {
        self.heads.extend(heads.iter().copied());
        let listing: String = self.heads.iter().map(|(number, id)| format!("{} {id}\n", number.0)).collect();
        let mut files = vec![(ANCHOR_FILE.into(), Some(repo.write_blob(listing)?))];
        // A URL may hold a password.
        if repo.has_remote(remote) {
            files.push((REMOTE_FILE.into(), Some(repo.write_blob(remote)?)));
        }
        let tree = repo.write_tree(None, &files)?;
        let mut parents: Vec<Oid> = heads.iter().map(|(_, id)| *id).collect();
        parents.sort();
        parents.dedup();
        parents.splice(0..0, self.tip);
        let tip = repo.write_commit(tree, &parents, &Signature::tool(repo.now()), "Keep pull request heads\n")?;
        if !repo.swap_ref(ANCHOR_REF, self.tip, Some(tip))? {
            *self = Self::read(repo)?;
            return self.add(repo, remote, heads);
        }
        self.tip = Some(tip);
        Ok(())
    }
}
