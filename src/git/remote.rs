//! The network, through the user's own git, with their credentials and transport settings.

use anyhow::{Result, bail};

use super::refs::parse_listing;
use super::{Config, Git, Repo};
use crate::domain::{Oid, Refusal};

pub struct Remote<'a> {
    repo: &'a Repo,
    /// A remote's name, or a URL.
    pub name: String,
    show_progress: bool,
}

impl Repo {
    pub fn has_remote(&self, name: &str) -> bool {
        self.config().get(&format!("remote.{name}.url")).is_some()
    }

    pub fn has_any_remote(&self) -> bool {
        !self.remote_names().is_empty()
    }

    pub fn remote_names(&self) -> Vec<String> {
        let mut names = Vec::new();
        for (key, _) in self.config().entries() {
            names.extend(key.strip_prefix("remote.").and_then(|rest| rest.strip_suffix(".url")).map(str::to_owned));
        }
        names.dedup();
        names
    }

    /// The remote that was asked for; otherwise `origin`, or the only one.
    pub fn remote(&self, asked: Option<&str>, show_progress: bool) -> Result<Remote<'_>> {
        let names = self.remote_names();
        let names: Vec<&str> = names.iter().map(String::as_str).collect();
        let name = match (asked, &names[..]) {
            (Some(name), _) => name,
            (None, _) if names.contains(&"origin") => "origin",
            (None, [only]) => only,
            (None, []) => bail!(Refusal::new("this repository has no remote", "add one: git remote add origin URL")),
            (None, _) => bail!(Refusal::new("no remote is named origin", format!("name one of: {}", names.join(", ")))),
        };
        Ok(Remote { repo: self, name: name.to_owned(), show_progress })
    }
}

impl Remote<'_> {
    /// The URL as it is written in the configuration, or on the command line.
    pub fn configured_url(&self) -> String {
        let key = format!("remote.{}.url", self.name);
        self.repo.config().all(&key).next().unwrap_or(&self.name).to_owned()
    }

    /// The URL as `insteadOf` rewrites it, if git can give one.
    pub fn rewritten_url(&self) -> Option<String> {
        let url = self.repo.git().args(["ls-remote", "--get-url", "--", &self.name]).run().ok()?;
        Some(url.trim().to_owned())
    }

    /// The remote's refs that match any of the patterns, or all of them if none is given.
    pub fn list(&self, patterns: &[&str]) -> Result<Vec<(String, Oid)>> {
        let listing = self.repo.git().args(["ls-remote", "--refs", "--", &self.name]).args(patterns).run();
        Ok(parse_listing(&listing.map_err(|error| self.failure("reach", &error))?))
    }

    /// Brings commits and all they need. No ref, tag or `FETCH_HEAD` is written.
    pub fn fetch(&self, commits: &[Oid]) -> Result<()> {
        self.fetch_objects(self.repo.git(), commits, &[])
    }

    /// Brings a commit with all its files, even into a partial clone.
    pub fn fetch_whole(&self, commit: Oid) -> Result<()> {
        self.fetch_objects(self.repo.git(), &[commit], &["--no-filter"])
    }

    /// Points the remote's ref at a commit that descends from it or, with a lease, that replaces exactly that one.
    pub fn push(&self, commit: Oid, name: &str, lease: Option<Oid>) -> Result<()> {
        // The user's pre-push hook is for their code, and `mirror` would push the local refs too.
        let git = self.repo.git().args(["-c", &format!("remote.{}.mirror=false", self.name.replace('=', ""))]);
        let git = git.args(["push", "--quiet", "--no-verify", "--no-follow-tags", "--recurse-submodules=no"]);
        let git = git.args(lease.map(|old| format!("--force-with-lease={name}:{old}")));
        git.args(["--", &self.name, &format!("{commit}:{name}")]).run().map_err(|error| {
            Refusal::new(
                format!("cannot push to {}: {error:#}", self.name),
                "check that you may push there; everything is still recorded here",
            )
        })?;
        Ok(())
    }

    /// Whether this remote promised the objects that a partial clone left out.
    pub fn is_promisor(&self) -> bool {
        let config = self.repo.config();
        config.get(&format!("remote.{}.promisor", self.name)).and_then(Config::boolean) == Some(true)
            || config.get("extensions.partialClone") == Some(&self.name)
    }

    /// Brings objects that a partial clone left out, as git's own lazy fetch does, but in one go.
    pub fn fill(&self, objects: &[Oid]) -> Result<()> {
        let git = self.repo.git().args(["-c", "fetch.negotiationAlgorithm=noop"]);
        self.fetch_objects(git, objects, &["--filter=blob:none"])
    }

    fn fetch_objects(&self, git: Git, ids: &[Oid], options: &[&str]) -> Result<()> {
        let git = git
            .args(["fetch", "--no-tags", "--no-prune", "--no-write-fetch-head", "--recurse-submodules=no"])
            .args(["--no-auto-gc", "--stdin"])
            .args(options);
        let git = if self.show_progress { git.args(["--progress"]).show_progress() } else { git.args(["--quiet"]) };
        let wanted: String = ids.iter().map(|id| format!("{id}\n")).collect();
        git.args(["--", &self.name]).input(wanted).run().map_err(|error| self.failure("fetch from", &error))?;
        Ok(())
    }

    fn failure(&self, action: &str, error: &anyhow::Error) -> Refusal {
        Refusal::new(
            format!("cannot {action} {}: {error:#}", self.name),
            format!("check that `git fetch {}` works; what was already brought is kept", self.name),
        )
    }
}
