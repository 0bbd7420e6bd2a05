//! Reading and updating refs.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};

use super::Repo;
use super::repo::from_gix;
use super::write::WRITE_HINT;
use crate::domain::{Oid, PrNumber, Refusal};

/// A writer holds a ref's lock for milliseconds, so a lock of this age was left by a process that died.
const STALE_LOCK: Duration = Duration::from_secs(2);
const RETRY_INTERVAL: Duration = Duration::from_millis(20);
/// Git follows no longer chain of symbolic refs.
const MAX_SYMBOLIC_DEPTH: usize = 5;

/// The one ref that keeps alive every pull request head that `git improve fetch` brought.
pub const PULL_HEADS_REF: &str = "refs/improve/local/pulls";

/// Returns the number in a ref's name such as `refs/pull/7/head` or `refs/remotes/origin/pr/7`.
pub fn pull_number_in(name: &str) -> Option<PrNumber> {
    let mut parts = name.strip_suffix("/head").unwrap_or(name).rsplit('/');
    let number = parts.next()?.parse().ok()?;
    matches!(parts.next()?, "pull" | "pulls" | "pr" | "mr" | "merge-requests").then_some(PrNumber(number))
}

/// The branch that a local or remote-tracking ref stands for.
pub fn branch_of(reference: &str) -> Option<&str> {
    let remote = || Some(reference.strip_prefix("refs/remotes/")?.split_once('/')?.1);
    reference.strip_prefix("refs/heads/").or_else(remote)
}

impl Repo {
    /// gix cannot read a reftable, and reports its refs as absent instead of failing.
    pub(super) fn uses_reftable(&self) -> bool {
        self.gix().config_snapshot().string("extensions.refStorage").is_some_and(|storage| storage == "reftable")
    }

    /// The commit at HEAD.
    pub fn head(&self) -> Result<Oid> {
        let refusal = || Refusal::new("this branch has no commits yet", "commit something, or try: git improve demo");
        Ok(self.reference("HEAD")?.ok_or_else(refusal)?)
    }

    /// What a fully named ref points to.
    pub fn reference(&self, name: &str) -> Result<Option<Oid>> {
        if self.uses_reftable() {
            return Ok(self.targets(&[name.into()])?.pop());
        }
        let mut name = name.to_owned();
        for _ in 0..MAX_SYMBOLIC_DEPTH {
            let found = self.gix().try_find_reference(name.as_str()).with_context(|| format!("cannot read {name}"))?;
            match found.map(|reference| reference.detach().target) {
                None => break,
                Some(gix::refs::Target::Object(id)) => return Ok(Some(from_gix(&id))),
                Some(gix::refs::Target::Symbolic(target)) => name = target.to_string(),
            }
        }
        Ok(None)
    }

    /// Returns what each of the refs points to, leaving out those that do not exist.
    pub(super) fn targets(&self, names: &[String]) -> Result<Vec<Oid>> {
        if self.uses_reftable() {
            let answers = self.git().args(["cat-file", "--batch-check=%(objectname)"]).input(names.join("\n") + "\n");
            // For a ref that does not exist, git prints its name and "missing" in place of an id.
            return Ok(answers.run()?.lines().filter_map(|answer| answer.parse().ok()).collect());
        }
        names.iter().filter_map(|name| self.reference(name).transpose()).collect()
    }

    /// The refs under any of the prefixes, sorted by name. Symbolic and broken ones are left out.
    pub fn references(&self, prefixes: &[&str]) -> Result<Vec<(String, Oid)>> {
        let mut found = Vec::new();
        if self.uses_reftable() {
            let format = "--format=%(objectname) %(refname)%(if)%(symref)%(then) symbolic%(end)";
            found = parse_listing(&self.git().args(["for-each-ref", format]).args(prefixes).run()?);
        } else {
            let store = self.gix().references().context("cannot read refs")?;
            for prefix in prefixes {
                for reference in store.prefixed(*prefix).context("cannot read refs")? {
                    match reference {
                        Ok(reference) => {
                            if let Some(id) = reference.try_id() {
                                found.push((reference.name().to_string(), from_gix(&id)));
                            }
                        }
                        // Git too goes on without a ref that it cannot read.
                        Err(error) => log::debug!("skipped a broken ref under {prefix}: {error}"),
                    }
                }
            }
        }
        found.sort();
        Ok(found)
    }

    /// Moves a ref from `old` to `new`, where `None` is its absence. Returns false if another writer had moved it.
    pub fn swap_ref(&self, name: &str, old: Option<Oid>, new: Option<Oid>) -> Result<bool> {
        let spell =
            |id: Option<Oid>| id.map_or_else(|| self.gix().object_hash().null().to_string(), |id| id.to_string());
        let started = Instant::now();
        let lock = self.common_dir().join(format!("{name}.lock"));
        loop {
            let update =
                self.git().uninterruptible().args(["update-ref", "--no-deref", name, &spell(new), &spell(old)]);
            let Err(error) = update.run() else { return Ok(true) };
            if self.reference(name)? != old {
                return Ok(false);
            }
            // A stale lock is removed only from a ref of this tool's own.
            let lock_age = age_of(&lock);
            let is_ours = name.starts_with("refs/improve/") || name == "refs/notes/improve";
            if is_ours && lock_age.is_some_and(|age| age > STALE_LOCK) && std::fs::remove_file(&lock).is_ok() {
                continue;
            }
            // A failure without a lock is unlikely to pass. A reftable's lock is another file, and is not looked for.
            let may_be_locked = lock_age.is_some() || self.uses_reftable();
            let patience = if may_be_locked { 2 * STALE_LOCK } else { STALE_LOCK / 10 };
            if started.elapsed() > patience {
                bail!(Refusal::new(format!("cannot update {name}: {error:#}"), WRITE_HINT));
            }
            std::thread::sleep(RETRY_INTERVAL);
        }
    }

    /// Empties the reflogs of refs, so that what they pointed to can be pruned.
    pub fn forget_old_values(&self, names: &[&str]) {
        for name in names {
            // It fails for a ref that has no reflog, which is the aim.
            let _ = self.git().uninterruptible().args(["reflog", "expire", "--expire=now", name]).run();
        }
    }

    /// The commit that a revision names.
    pub fn resolve(&self, revision: &str) -> Result<Oid> {
        if let Some(id) = revision.parse().ok().filter(|&id| self.is_commit(id)) {
            return Ok(id);
        }
        let found =
            self.git().args(["rev-parse", "--verify", "--end-of-options", &format!("{revision}^{{commit}}")]).run();
        let unknown = || Refusal::new(format!("{revision:?} is not a commit"), "name a branch, a tag or a commit id");
        Ok(found.ok().and_then(|id| id.trim().parse().ok()).ok_or_else(unknown)?)
    }

    /// The commits in a range such as `main..topic`, newest first.
    pub fn revisions(&self, range: &str, most: Option<usize>) -> Result<Vec<Oid>> {
        let list = self.git().args(["rev-list"]).args(most.map(|most| format!("--max-count={most}")));
        let listing = list.args(["--end-of-options", range, "--"]).run();
        let listing = listing
            .map_err(|error| Refusal::new(format!("{error:#}"), "give a range of commits, such as main..HEAD"))?;
        parse_ids(&listing)
    }

    /// Returns the full name of the branch that HEAD is on. It is `None` for a detached HEAD, and also for one that
    /// cannot be read, which [`Self::head`] reports.
    pub(super) fn current_branch(&self) -> Option<String> {
        if self.uses_reftable() {
            let name = self.git().args(["symbolic-ref", "HEAD"]).run().ok()?;
            return Some(name.trim().to_owned());
        }
        let name = self.gix().head_name().ok()??;
        Some(name.to_string())
    }

    pub fn is_branch_name(&self, name: &str) -> bool {
        !name.starts_with('-') && name != "HEAD" && gix::refs::FullName::try_from(format!("refs/heads/{name}")).is_ok()
    }

    /// Whether any work tree is on a branch.
    pub fn is_checked_out(&self, branch: &str) -> Result<bool> {
        let listing = self.git().args(["worktree", "list", "--porcelain"]).run()?;
        let wanted = format!("branch refs/heads/{branch}");
        Ok(listing.lines().any(|line| line == wanted))
    }
}

/// Returns how long ago a file was written, or `None` if it is not there.
fn age_of(file: &std::path::Path) -> Option<Duration> {
    let modified = file.metadata().ok()?.modified().ok()?;
    // A time in the future counts as now.
    Some(modified.elapsed().unwrap_or_default())
}

/// Parses a listing that has an object id on each line.
pub(super) fn parse_ids(listing: &str) -> Result<Vec<Oid>> {
    listing.lines().map(|line| line.parse().map_err(anyhow::Error::msg)).collect()
}

/// Parses the lines that are exactly an object id and a ref name, and leaves out the others.
pub(super) fn parse_listing(listing: &str) -> Vec<(String, Oid)> {
    let parse = |line: &str| match line.split_ascii_whitespace().collect::<Vec<_>>()[..] {
        [id, name] => Some((name.to_owned(), id.parse().ok()?)),
        _ => None,
    };
    listing.lines().filter_map(parse).collect()
}
