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

/// The parts of a remote's URL that name a site and a project. Any credentials in it are left out.
#[derive(Clone)]
pub struct RemoteUrl {
    /// For SSH this may be an alias. It has a port only if that is the port of a web site, and is not the usual one.
    pub host: String,
    pub is_ssh: bool,
    pub project: String,
}

impl RemoteUrl {
    pub fn parse(url: &str) -> Option<Self> {
        let (scheme, (authority, path)) = match url.split_once("://") {
            Some(("file", _)) => return None,
            Some((scheme, rest)) => (scheme, rest.split_once('/')?),
            // These are the forms `[user@host:port]:path` and `user@host:path`.
            None => ("ssh", url.split_once("]:").or_else(|| url.split_once(':'))?),
        };
        let address = authority.rsplit('@').next()?.trim_start_matches('[');
        let host = match scheme {
            "https" => address.strip_suffix(":443").unwrap_or(address),
            "http" => address.strip_suffix(":80").unwrap_or(address),
            _ => address.split(':').next()?,
        };
        let project = path.trim_matches('/').trim_end_matches(".git");
        if !is_plain(host, ".-_:") || !is_plain(project, "./-_") || !project.contains('/') || project.contains("..") {
            return None;
        }
        Some(Self { host: host.into(), is_ssh: scheme.contains("ssh"), project: project.into() })
    }

    /// The host of the web site. Forges also take SSH at names such as `ssh.github.com`.
    pub fn site(&self) -> String {
        let host = self.host.to_lowercase();
        ["ssh.", "altssh.", "www."].iter().find_map(|prefix| host.strip_prefix(prefix)).unwrap_or(&host).to_owned()
    }

    /// Whether the site is known to keep no ref for the head of a merged pull request.
    pub fn keeps_no_heads(&self) -> bool {
        let site = self.site();
        site == "bitbucket.org" || site == "dev.azure.com" || site.ends_with(".visualstudio.com")
    }
}

impl ForgeKind {
    pub fn named_by(host: &str) -> Option<Self> {
        if host.contains("github") || host.ends_with(".ghe.com") {
            Some(Self::GitHub)
        } else if host.contains("gitlab") {
            Some(Self::GitLab)
        } else {
            None
        }
    }
}

impl Forge {
    pub fn at(url: &RemoteUrl, kind: ForgeKind) -> Option<Self> {
        let host = url.site();
        is_plain(&host, ".-_:").then(|| Self { kind, host, project: url.project.clone() })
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
        let pull = |url: &str| {
            let url = RemoteUrl::parse(url)?;
            Some(Forge::at(&url, ForgeKind::named_by(&url.site())?)?.pull_url(PrNumber(7)))
        };
        for url in [
            "https://github.com/acme/shop.git",
            "https://ci:secret@github.com/acme/shop/",
            "git@github.com:acme/shop.git",
            "ssh://git@ssh.github.com:443/acme/shop",
            "[git@github.com:22]:acme/shop",
            "https://github.com:443/acme/shop",
        ] {
            assert_eq!(pull(url).as_deref(), Some("https://github.com/acme/shop/pull/7"), "{url}");
        }
        assert_eq!(pull("git@gitlab.test:a/b/c").as_deref(), Some("https://gitlab.test/a/b/c/-/merge_requests/7"));
        for url in ["/srv/github/a/b", "../github:a/b", "file:///github/a/b", "https://git.test/a/b", "-github:a/b"] {
            assert_eq!(pull(url), None, "{url}");
        }
    }
}
