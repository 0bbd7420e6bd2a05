//! Telling whether an agent ran in one of this repository's work trees, or in one that has been removed since.

use std::path::{Path, PathBuf};

use crate::domain::{Oid, RemoteUrl};
use crate::git::Repo;

/// The folders of all of a repository's work trees.
#[derive(Default)]
pub struct WorkTreeRoots(pub(super) Vec<PathBuf>);

impl WorkTreeRoots {
    /// Whether a directory is inside a work tree. One that no longer exists is judged by its spelling alone.
    pub fn contain(&self, directory: &str) -> bool {
        let is_inside = |path: &Path| self.0.iter().any(|root| path.starts_with(root));
        let path = Path::new(directory);
        path.is_absolute() && (is_inside(path) || path.canonicalize().is_ok_and(|real| is_inside(&real)))
    }
}

/// What a session says of the repository that it started in.
pub struct Origin {
    pub url: Option<String>,
    pub commit: Option<Oid>,
}

impl Origin {
    /// Whether a directory is gone, and held this repository. One that is still there belongs to another clone.
    ///
    /// A fork has the same commits, so the commit decides only where the session names no remote.
    pub fn was_removed_from(&self, repo: &Repo, directory: &str) -> bool {
        let is_gone = match Path::new(directory).read_dir() {
            Ok(mut entries) => entries.next().is_none(),
            Err(error) => error.kind() == std::io::ErrorKind::NotFound,
        };
        if !is_gone {
            return false;
        }
        let Some(url) = &self.url else { return self.commit.is_some_and(|commit| repo.is_commit(commit)) };
        let config = repo.config();
        for remote in repo.remote_names() {
            if config.all(&format!("remote.{remote}.url")).any(|own| project(own) == project(url)) {
                return true;
            }
        }
        false
    }
}

/// Spells a remote's URL in one way, whichever protocol and user it names.
fn project(url: &str) -> String {
    RemoteUrl::parse(url).map_or_else(|| url.to_owned(), |url| format!("{}/{}", url.site(), url.project.to_lowercase()))
}
