//! Working out which forge a remote is on, from its URL, the user's SSH configuration and the settings.

use std::time::Duration;

use crate::domain::{Forge, ForgeKind, RemoteUrl};
use crate::exec::Job;
use crate::git::Remote;

const SSH_TIMEOUT: Duration = Duration::from_secs(10);
/// Nobody makes one of these an alias for another forge, so `ssh` need not be asked about them.
const PUBLIC_FORGES: [&str; 2] = ["github.com", "gitlab.com"];

/// Returns the forge that the remote's URL names as it is configured, or else as `insteadOf` rewrites it. `kind` is the
/// setting `improve.forge`.
pub fn forge_of(remote: &Remote<'_>, kind: Option<ForgeKind>) -> Option<Forge> {
    forge_of_url(&remote.configured_url(), kind).or_else(|| forge_of_url(&remote.rewritten_url()?, kind))
}

fn forge_of_url(url: &str, kind: Option<ForgeKind>) -> Option<Forge> {
    let mut url = RemoteUrl::parse(url)?;
    if url.is_ssh
        && !PUBLIC_FORGES.contains(&url.site().as_str())
        && let Some(host) = real_host(&url.host)
    {
        let resolved = RemoteUrl { host, ..url.clone() };
        // A full name may stand for an address or a tunnel, and the site is then still at that name.
        if !url.host.contains('.') || kind_of(&resolved).is_some() {
            url = resolved;
        }
    }
    Forge::at(&url, kind.or_else(|| kind_of(&url))?)
}

/// A host whose name does not tell its kind may be named by the variable that `gh` or `glab` reads.
fn kind_of(url: &RemoteUrl) -> Option<ForgeKind> {
    if let Some(kind) = ForgeKind::named_by(&url.site()) {
        return Some(kind);
    }
    for (variable, kind) in [("GH_HOST", ForgeKind::GitHub), ("GITLAB_HOST", ForgeKind::GitLab)] {
        if let Ok(value) = std::env::var(variable)
            && value.to_lowercase().trim_end_matches('/').rsplit('/').next() == Some(&url.site())
        {
            return Some(kind);
        }
    }
    None
}

/// Asks `ssh` which host a name stands for in the user's configuration. It makes no connection. If `ssh` is missing or
/// fails, the name is taken as it is.
fn real_host(alias: &str) -> Option<String> {
    let finished = Job::program("ssh", ["-G", "--", alias], SSH_TIMEOUT).run().ok()?;
    let options = String::from_utf8_lossy(&finished.stdout);
    options.lines().find_map(|line| line.strip_prefix("hostname ")).map(|host| host.trim().to_owned())
}
