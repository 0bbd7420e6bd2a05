//! One page of a forge's API, through `gh` or `glab` and with their login.
//!
//! Pages are asked for one at a time: `--paginate` prints a failure midway differently in each version.

use std::io::ErrorKind;
use std::time::Duration;

use serde_json::Value;

use crate::domain::words::shorten;
use crate::domain::{Forge, ForgeKind, Timestamp};
use crate::exec::{Job, RunFailure};

const TIMEOUT: Duration = Duration::from_secs(120);
const MAX_PAGE_BYTES: usize = 64 << 20;
/// A longer wait for a rate limit is left to the next run.
const MAX_WAIT_SECONDS: i64 = 60;
const MAX_WAITS: usize = 3;
/// The pause before each new attempt at a request that the server failed.
const RETRY_SECONDS: [u64; 3] = [0, 1, 3];

pub struct Api<'a> {
    pub forge: &'a Forge,
}

pub struct ApiPage {
    pub items: Vec<Value>,
    /// The endpoint of the page after it.
    pub next: Option<String>,
    pub command: String,
}

pub struct ApiFailure {
    /// Completes "review comments: …", and ends with the remedy.
    pub reason: String,
    /// The forge has no such resource.
    pub is_missing: bool,
}

impl From<String> for ApiFailure {
    fn from(reason: String) -> Self {
        Self { reason, is_missing: false }
    }
}

/// What `--include` prints.
struct Response<'a> {
    status: Option<u16>,
    headers: Vec<(&'a str, &'a str)>,
    body: &'a str,
}

impl<'a> Api<'a> {
    pub fn new(forge: &'a Forge) -> Self {
        Self { forge }
    }

    pub fn endpoint(&self, resource: &str, query: &str) -> String {
        format!("{}/{resource}?per_page=100{query}", self.forge.api_path())
    }

    pub fn get(&self, endpoint: &str) -> Result<ApiPage, ApiFailure> {
        let printed = self.request(endpoint)?;
        let response = Response::parse(&printed);
        let program = self.program();
        let Some(items) = response.items() else {
            let instead = shorten(response.body.trim(), 80);
            return Err(format!("{program} printed no list, but {instead:?} (try again)").into());
        };
        let command = format!("{program} {}", shlex::try_join(self.arguments(endpoint)).unwrap_or_default());
        Ok(ApiPage { items, next: response.next(endpoint), command })
    }

    /// Describes the account that is logged in, with its token's scopes. An app's token, as in GitHub Actions, has no
    /// account. Any other failure shows again at the next request, which reports it.
    pub fn viewer(&self) -> Option<String> {
        let printed = self.request("user").ok()?;
        let response = Response::parse(&printed);
        let user: Value = serde_json::from_str(response.body).ok()?;
        let login = user["login"].as_str().or(user["username"].as_str())?;
        Some(format!("{login} {}", response.header(&["x-oauth-scopes"]).unwrap_or_default()))
    }

    fn program(&self) -> &'static str {
        match self.forge.kind {
            ForgeKind::GitHub => "gh",
            ForgeKind::GitLab => "glab",
        }
    }

    fn host_variable(&self) -> &'static str {
        match self.forge.kind {
            ForgeKind::GitHub => "GH_HOST",
            ForgeKind::GitLab => "GITLAB_HOST",
        }
    }

    fn arguments<'s>(&'s self, endpoint: &'s str) -> Vec<&'s str> {
        let mut arguments = vec!["api", endpoint];
        // Both programs refuse a host with a port here, and take it only from their variable.
        if !self.forge.host.contains(':') {
            arguments.extend(["--hostname", &self.forge.host]);
        }
        arguments.push("--include");
        if self.forge.kind == ForgeKind::GitHub {
            arguments.extend(["--header", "X-GitHub-Api-Version:2022-11-28"]);
        }
        arguments
    }

    /// Returns the headers and the body of an answer. It waits out a short rate limit, and retries a server's error.
    fn request(&self, endpoint: &str) -> Result<String, ApiFailure> {
        let program = self.program();
        let mut waits = 0;
        let mut retries = RETRY_SECONDS.into_iter();
        loop {
            let mut job = Job::program(program, self.arguments(endpoint), TIMEOUT).max_output(MAX_PAGE_BYTES);
            if self.forge.host.contains(':') {
                // Inside a repository, glab would take the host from a remote's URL instead.
                job = job.env(self.host_variable(), &self.forge.host).in_empty_directory();
            }
            let finished = job.env("NO_COLOR", "1").env("CLICOLOR_FORCE", "0").env("GH_FORCE_TTY", "").run();
            let finished = finished.map_err(|failure| match failure {
                RunFailure::NotStarted(error) if error.kind() == ErrorKind::NotFound => {
                    format!("{program} is not installed (install it, then run: {program} auth login)")
                }
                failure => format!("{program} failed: {failure}"),
            })?;
            let printed = String::from_utf8_lossy(&finished.stdout).into_owned();
            let response = Response::parse(&printed);
            if let Some(wait) = response.rate_limit(Timestamp::from_seconds(chrono::Utc::now().timestamp())) {
                if wait > MAX_WAIT_SECONDS || waits == MAX_WAITS {
                    let minutes = wait.unsigned_abs().div_ceil(60);
                    return Err(format!("the rate limit is used up (run again in {minutes} min)").into());
                }
                std::thread::sleep(Duration::from_secs(wait.unsigned_abs()));
                waits += 1;
            } else if let Some(status @ 500..) = response.status {
                let Some(pause) = retries.next() else {
                    return Err(format!("{} keeps answering with error {status} (try later)", self.forge.host).into());
                };
                std::thread::sleep(Duration::from_secs(pause));
            } else if let Err(failure) = finished.success() {
                let reason = format!("{program} failed: {failure} (check: {program} auth status)");
                return Err(ApiFailure { reason, is_missing: response.status == Some(404) });
            } else {
                return Ok(printed);
            }
        }
    }
}

impl<'a> Response<'a> {
    fn parse(printed: &'a str) -> Self {
        let mut response = Self { status: None, headers: Vec::new(), body: printed };
        if printed.starts_with("HTTP/") {
            response.status = printed.split_whitespace().nth(1).and_then(|status| status.parse().ok());
            while let Some((line, rest)) = response.body.split_once('\n') {
                response.body = rest;
                if line.trim().is_empty() {
                    break;
                }
                response.headers.extend(line.split_once(':'));
            }
        }
        response
    }

    fn header(&self, names: &[&str]) -> Option<&'a str> {
        let is_wanted = |name: &str| names.iter().any(|wanted| wanted.eq_ignore_ascii_case(name));
        self.headers.iter().find(|(name, _)| is_wanted(name)).map(|(_, value)| value.trim())
    }

    fn items(&self) -> Option<Vec<Value>> {
        serde_json::from_str(self.body).ok()
    }

    /// The seconds to wait, if a rate limit refused the request.
    fn rate_limit(&self, now: Timestamp) -> Option<i64> {
        let number = |names: &[&str]| self.header(names)?.parse::<i64>().ok();
        let is_spent = number(&["x-ratelimit-remaining", "ratelimit-remaining"]) == Some(0);
        let reset = number(&["x-ratelimit-reset", "ratelimit-reset"]).filter(|_| is_spent);
        let wait =
            number(&["retry-after"]).or(reset.map(|reset| Timestamp::from_seconds(reset).seconds_after(now) + 1));
        let is_limit = self.status == Some(429) || is_spent || self.body.contains("rate limit");
        let unstated = is_limit.then_some(MAX_WAIT_SECONDS + 1);
        wait.or(unstated).filter(|_| matches!(self.status, Some(403 | 429))).map(|wait| wait.max(0))
    }

    /// Only the query of a link is followed, so that no answer can send the user's login to another address.
    fn next(&self, endpoint: &str) -> Option<String> {
        let (path, query) = endpoint.split_once('?')?;
        let link = self.header(&["link"]).and_then(|links| links.split('<').find(|link| link.contains("rel=\"next\"")));
        let linked = link.and_then(|link| Some(link.split_once('>')?.0.split_once('?')?.1.to_owned()));
        let numbered = || {
            let page: u32 = self.header(&["x-next-page"])?.parse().ok()?;
            let kept: Vec<&str> = query.split('&').filter(|pair| !pair.starts_with("page=")).collect();
            Some(format!("{}&page={page}", kept.join("&")))
        };
        linked.or_else(numbered).map(|query| format!("{path}?{query}"))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::testing::seeded(512))]

        #[test]
        fn no_answer_leads_to_another_resource(
            headers in "((Link|X-Next-Page|Retry-After|X-RateLimit-Reset|X-RateLimit-Remaining):(<|>|\\?|//x|é|-|0|9223372036854775807|rel=\"next\"){0,6}\r?\n){0,4}",
        ) {
            let printed = format!("HTTP/2.0 403 Forbidden\n{headers}\n[]");
            let response = Response::parse(&printed);
            prop_assert!(response.next("repos/a/b?page=1").is_none_or(|next| next.starts_with("repos/a/b?")));
            prop_assert!(response.rate_limit(Timestamp::default()).is_none_or(|wait| wait >= 0));
        }
    }
}
