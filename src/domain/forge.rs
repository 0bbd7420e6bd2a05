//! The site that hosts a repository, as far as its remote's URL tells.

use super::{Oid, PrNumber, paths, spelled_enum};

spelled_enum! {
    pub enum ForgeKind {
        GitHub = "github",
        GitLab = "gitlab",
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Forge {
    pub kind: ForgeKind,
    pub host: String,
    /// The project is `owner/name`, or on GitLab a path through any depth of groups.
    pub project: String,
}

impl Forge {
    /// Reads a remote's URL, leaving out any credentials in it. A host whose name does not tell its kind needs `kind`.
    pub fn of_url(url: &str, kind: Option<ForgeKind>) -> Option<Self> {
        let (is_web, (authority, path)) = match url.split_once("://") {
            Some(("file", _)) => return None,
            Some((scheme, rest)) => (scheme.starts_with("http"), rest.split_once('/')?),
            // This is the form `user@host:path`.
            None => (false, url.split_once(':')?),
        };
        let host = authority.rsplit('@').next()?.to_lowercase();
        // The port of an SSH URL is not the port of the site.
        let host = if is_web { &host } else { host.split(':').next()? };
        let host = ["ssh.", "altssh.", "www."].iter().find_map(|prefix| host.strip_prefix(prefix)).unwrap_or(host);
        let project = path.trim_matches('/').trim_end_matches(".git");
        if !is_plain(host, ".-_:") || !is_plain(project, "./-_") || !project.contains('/') || project.contains("..") {
            return None;
        }
        let kind = kind.or_else(|| kind_named_by(host))?;
        Some(Self { kind, host: host.into(), project: project.into() })
    }

    /// The host and the project, in one spelling.
    pub fn name(&self) -> String {
        format!("{}/{}", self.host, self.project).to_lowercase()
    }

    pub fn pull_url(&self, PrNumber(number): PrNumber) -> String {
        match self.kind {
            ForgeKind::GitHub => format!("{}/pull/{number}", self.pages()),
            ForgeKind::GitLab => format!("{}/merge_requests/{number}", self.pages()),
        }
    }

    pub fn commit_url(&self, commit: Oid) -> String {
        format!("{}/commit/{commit}", self.pages())
    }

    pub fn file_url(&self, commit: Oid, path: &str, line: Option<u32>) -> String {
        let anchor = line.map(|line| format!("#L{line}")).unwrap_or_default();
        format!("{}/blob/{commit}/{}{anchor}", self.pages(), paths::url_encoded(path))
    }

    /// Where the project's resources lie in the forge's REST API.
    pub fn api_path(&self) -> String {
        match self.kind {
            ForgeKind::GitHub => format!("repos/{}", self.project),
            ForgeKind::GitLab => format!("projects/{}", paths::url_encoded(&self.project).replace('/', "%2F")),
        }
    }

    fn pages(&self) -> String {
        format!("https://{}/{}{}", self.host, self.project, if self.kind == ForgeKind::GitLab { "/-" } else { "" })
    }
}

fn kind_named_by(host: &str) -> Option<ForgeKind> {
    if host.contains("github") || host.ends_with(".ghe.com") {
        Some(ForgeKind::GitHub)
    } else if host.contains("gitlab") {
        Some(ForgeKind::GitLab)
    } else {
        None
    }
}

/// Whether a text starts as a word does, and has only letters, digits and these marks.
fn is_plain(text: &str, marks: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '_')
        && text.chars().all(|c| c.is_ascii_alphanumeric() || marks.contains(c))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_of_url_names_the_same_project() {
        let pull = |url: &str| Forge::of_url(url, None).map(|forge| forge.pull_url(PrNumber(7)));
        for url in [
            "https://github.com/acme/shop.git",
            "https://ci:secret@github.com/acme/shop/",
            "git@github.com:acme/shop.git",
            "ssh://git@ssh.github.com:443/acme/shop",
        ] {
            assert_eq!(pull(url).as_deref(), Some("https://github.com/acme/shop/pull/7"), "{url}");
        }
        assert_eq!(pull("git@gitlab.test:a/b/c").as_deref(), Some("https://gitlab.test/a/b/c/-/merge_requests/7"));
        for url in ["/srv/github/a/b", "../github:a/b", "file:///github/a/b", "https://git.test/a/b", "-github:a/b"] {
            assert_eq!(pull(url), None, "{url}");
        }
    }
}
