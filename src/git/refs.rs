//! Reading and updating refs.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};

use super::Repo;
use super::repo::from_gix;
use super::write::WRITE_HINT;
use crate::domain::{Oid, PrNumber, Refusal};

const STALE_LOCK: Duration = Duration::from_secs(2);

/// The one ref that keeps alive every pull request head that `git improve fetch` brought.
pub const PULL_HEADS_REF: &str = "refs/improve/local/pulls";

/// The number in `refs/pull/7/head`, `refs/remotes/origin/pr/7` and their kin.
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
        for _ in 0..5 {
            let found = self.gix().try_find_reference(name.as_str()).with_context(|| format!("cannot read {name}"))?;
            match found.map(|reference| reference.detach().target) {
                None => break,
                Some(gix::refs::Target::Object(id)) => return Ok(Some(from_gix(&id))),
                Some(gix::refs::Target::Symbolic(target)) => name = target.to_string(),
            }
        }
        Ok(None)
    }

    /// Where those of the refs point that exist.
    pub(super) fn targets(&self, names: &[String]) -> Result<Vec<Oid>> {
        if self.uses_reftable() {
            let answers = self.git().args(["cat-file", "--batch-check=%(objectname)"]).input(names.join("\n") + "\n");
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
                for reference in store.prefixed(*prefix).context("cannot read refs")?.flatten() {
                    found.extend(reference.try_id().map(|id| (reference.name().to_string(), from_gix(&id))));
                }
            }
        }
        found.sort();
        Ok(found)
    }

    /// Moves a ref from `old` to `new`, where `None` is its absence. False if another writer had moved it.
    pub fn swap_ref(&self, name: &str, old: Option<Oid>, new: Option<Oid>) -> Result<bool> {
        let spell =
            |id: Option<Oid>| id.map_or_else(|| self.gix().object_hash().null().to_string(), |id| id.to_string());
        let (started, lock) = (Instant::now(), self.common_dir().join(format!("{name}.lock")));
        loop {
            let update =
                self.git().uninterruptible().args(["update-ref", "--no-deref", name, &spell(new), &spell(old)]);
            let Err(error) = update.run() else { return Ok(true) };
            if self.reference(name)? != old {
                return Ok(false);
            }
            // A writer holds the lock for milliseconds, so an old one on a ref of ours belongs to a dead process.
            let age = lock.metadata().and_then(|lock| lock.modified()).map(|time| time.elapsed().unwrap_or_default());
            let is_ours = name.starts_with("refs/improve/") || name == "refs/notes/improve";
            if is_ours && age.as_ref().is_ok_and(|&age| age > STALE_LOCK) && std::fs::remove_file(&lock).is_ok() {
                continue;
            }
            if started.elapsed() > if age.is_ok() || self.uses_reftable() { 2 * STALE_LOCK } else { STALE_LOCK / 10 } {
                bail!(Refusal::new(format!("cannot update {name}: {error:#}"), WRITE_HINT));
            }
            std::thread::sleep(Duration::from_millis(20));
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
        Ok(listing.lines().filter_map(|line| line.parse().ok()).collect())
    }

    /// The full name of the branch that HEAD is on.
    pub(super) fn current_branch(&self) -> Option<String> {
        match self.uses_reftable() {
            true => self.git().args(["symbolic-ref", "HEAD"]).run().ok().map(|name| name.trim().to_owned()),
            false => self.gix().head_name().ok().flatten().map(|name| name.to_string()),
        }
    }

    pub fn is_branch_name(&self, name: &str) -> bool {
        !name.starts_with('-') && name != "HEAD" && gix::refs::FullName::try_from(format!("refs/heads/{name}")).is_ok()
    }

    /// Whether any work tree is on a branch.
    pub fn is_checked_out(&self, branch: &str) -> Result<bool> {
        Ok(self
            .git()
            .args(["worktree", "list", "--porcelain"])
            .run()?
            .lines()
            .any(|line| line == format!("branch refs/heads/{branch}")))
    }
}

/// Parses lines of exactly an object id and a ref name.
pub(super) fn parse_listing(listing: &str) -> Vec<(String, Oid)> {
    let parse = |line: &str| match line.split_ascii_whitespace().collect::<Vec<_>>()[..] {
        [id, name] => Some((name.to_owned(), id.parse().ok()?)),
        _ => None,
    };
    listing.lines().filter_map(parse).collect()
}
