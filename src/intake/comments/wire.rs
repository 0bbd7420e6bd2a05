//! Comments as GitHub and GitLab spell them, and whose are trusted. Anyone can comment on a public pull request,
//! and what is kept here may end up in an agent's instructions.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::domain::comment::{Anchor, Comment, CommentKind};
use crate::domain::pull_request::Account;
use crate::domain::redact::redact;
use crate::domain::words::shorten;
use crate::domain::{EvidenceId, PrNumber, Timestamp};
use crate::git::Signature;
use crate::history::{Identities, Writer};

const TRUSTED: [&str; 3] = ["OWNER", "MEMBER", "COLLABORATOR"];
/// GitLab's Developer role, the lowest that may push.
const DEVELOPER: u64 = 30;
const EXCERPT_LINES: usize = 12;
const MAX_LOGIN_CHARS: usize = 255;
/// The most that either forge accepts. A longer body is no comment.
const MAX_BODY_BYTES: usize = 1_000_000;
/// A review bot says what it wants first, and follows that with pages of reasoning.
const MAX_BOT_CHARS: usize = 2_000;

pub enum Standing {
    Trusted(Box<Comment>),
    Bot,
    Outsider,
    Unreadable,
}

/// What is known of the comments from where they were found.
#[derive(Clone, Copy)]
pub struct Wire<'a> {
    pub pr: Option<PrNumber>,
    pub command: &'a str,
    pub identities: &'a Identities,
    /// The pull request's own URL.
    pub page: Option<&'a str>,
    /// Each member's access level.
    pub members: Option<&'a BTreeMap<String, u64>>,
}

impl Wire<'_> {
    /// The comments in a value: itself, a list, a GitLab discussion, or the output of `gh pr view --json`.
    pub fn read(&self, value: &Value) -> Vec<Standing> {
        if let Value::Array(items) = value {
            return items.iter().flat_map(|item| self.read(item)).collect();
        }
        let lists: Vec<&Vec<Value>> =
            ["comments", "reviews", "notes"].iter().filter_map(|list| value[list].as_array()).collect();
        if lists.is_empty() {
            return Vec::from_iter(self.comment(value, false));
        }
        let inner = Self { pr: self.pr.or(number(&value["number"]).map(PrNumber)), ..*self };
        let items = lists.into_iter().flat_map(|list| list.iter().enumerate());
        items.filter_map(|(index, item)| inner.comment(item, index > 0 && value["notes"].is_array())).collect()
    }

    /// `None` for what says nothing: an approval without words, a draft, or GitLab's own bookkeeping.
    fn comment(&self, value: &Value, follows: bool) -> Option<Standing> {
        let field = |names: &[&str]| names.iter().find_map(|name| value[name].as_str());
        let body = match value.get("body") {
            Some(Value::String(body)) if body.len() <= MAX_BODY_BYTES => body,
            Some(Value::Null) => return None,
            _ => return Some(Standing::Unreadable),
        };
        if body.trim().is_empty() || value["system"] == true || value["state"] == "PENDING" {
            return None;
        }
        // A deleted account can no longer be told from a passer-by's.
        let Some(account) = account(value) else { return Some(Standing::Outsider) };
        let anchor = github_anchor(value).or_else(|| gitlab_anchor(&value["position"]));
        let is_reply = follows || !value["in_reply_to_id"].is_null();
        let is_bot = self.is_bot(value, &account, body);
        // All that a bot's comment can show is that it asked for an edit to some lines.
        if is_bot && (is_reply || anchor.as_ref().is_none_or(|anchor| anchor.line.is_none())) {
            return Some(Standing::Bot);
        }
        let Some(association) = self.association(value, &account) else {
            return Some(Standing::Outsider);
        };
        let author = account.login;
        let time = |names: &[&str]| field(names).and_then(|time| time.parse::<Timestamp>().ok());
        let at = time(&["created_at", "submitted_at", "createdAt", "submittedAt"]).unwrap_or_default();
        let kind = match anchor {
            Some(_) => CommentKind::Inline,
            None if value["state"].is_string() => CommentKind::Review,
            None => CommentKind::Conversation,
        };
        let own_id = value["id"].as_u64().map(|id| id.to_string()).or(field(&["id"]).map(str::to_owned));
        let note = || Some(format!("{}#note_{}", self.page?, own_id.as_ref()?));
        let url = field(&["html_url", "url"]).map(str::to_owned).or_else(note).unwrap_or_default();
        // `gh pr view` gives another id than the API does, but the same address.
        let in_url =
            url.rsplit_once('#').map(|(_, fragment)| fragment.trim_start_matches(|c: char| !c.is_ascii_digit()));
        let own_id = in_url.filter(|id| !id.is_empty() && !value["id"].is_u64()).map(str::to_owned).or(own_id);
        let in_urls =
            ["html_url", "pull_request_url", "issue_url", "url"].iter().find_map(|name| pull_in(value[name].as_str()?));
        let pr = in_urls.or(number(&value["noteable_iid"]).map(PrNumber)).or(self.pr);
        let name = own_id.unwrap_or_else(|| format!("{url} {author} {at} {body}"));
        Some(Standing::Trusted(Box::new(Comment {
            id: EvidenceId::of(&["comment", kind.as_str(), &pr.map(|pr| pr.to_string()).unwrap_or_default(), &name]),
            revision: 0,
            kind,
            pr,
            url,
            author,
            association,
            is_bot,
            body: if is_bot { shorten(&redact(body), MAX_BOT_CHARS) } else { body.clone() },
            at,
            updated_at: time(&["updated_at", "updatedAt"]).unwrap_or(at),
            command: self.command.into(),
            anchor,
            is_reply,
            answered_by: None,
        })))
    }

    /// Agents also post under people's accounts, where only their footer tells.
    fn is_bot(&self, value: &Value, account: &Account, body: &str) -> bool {
        let signature = Signature { name: account.login.clone(), email: account.email(), ..Signature::default() };
        let marks = &self.identities.marks;
        // People also post their own words through apps, so the app must be a known agent or review bot.
        let app = &value["performed_via_github_app"];
        let is_by_known_app = marks.agents.iter().chain([&marks.reviewers]).any(|known| {
            app["slug"].as_str().is_some_and(|slug| known.has_bot(slug))
                || app["name"].as_str().is_some_and(|name| known.is_called(name))
        });
        account.is_bot
            || account.login.contains("_bot_")
            || self.identities.identify(&signature).writer != Writer::Human
            || is_by_known_app
            || self.identities.agent_in_footer(body).is_some()
    }

    /// Why an author is trusted, if they are.
    fn association(&self, value: &Value, account: &Account) -> Option<String> {
        let stated = value["author_association"].as_str().or(value["authorAssociation"].as_str());
        if let Some(stated) = stated.map(str::to_uppercase)
            && TRUSTED.contains(&stated.as_str())
        {
            return Some(stated);
        }
        let listed_level = self.members.and_then(|members| members.get(&account.login).copied());
        if author_of(value)["access_level"].as_u64().or(listed_level).is_some_and(|level| level >= DEVELOPER) {
            return Some("MEMBER".into());
        }
        if self.identities.settings.reviewers.matches(&account.login) {
            return Some("improve.reviewer".into());
        }
        // An app can comment only where an owner has installed it.
        account.is_bot.then(|| "BOT".into())
    }
}

fn author_of(value: &Value) -> &Value {
    if value["user"].is_null() { &value["author"] } else { &value["user"] }
}

/// The author of a comment or a pull request, unless their account was deleted.
pub fn account(value: &Value) -> Option<Account> {
    let user = author_of(value);
    let login = user["login"].as_str().or(user["username"].as_str()).or(user.as_str())?;
    if login == "ghost" {
        return None;
    }
    Some(Account {
        login: shorten(login, MAX_LOGIN_CHARS),
        id: user["id"].as_u64().unwrap_or_default(),
        is_bot: user["type"] == "Bot" || user["bot"] == true || user["is_bot"] == true || login.ends_with("[bot]"),
    })
}

pub fn updated_at(value: &Value) -> Option<Timestamp> {
    value["updated_at"].as_str()?.parse().ok()
}

/// An outdated comment has no `line`, so it is anchored where it was made.
fn github_anchor(value: &Value) -> Option<Anchor> {
    let is_original = !value["original_commit_id"].is_null();
    let at = |name: &str| if is_original { &value[format!("original_{name}")] } else { &value[name] };
    let on_new_side = |line: Option<u32>| line.filter(|_| value["side"] != "LEFT" && value["subject_type"] != "file");
    let line = on_new_side(number(at("line")).or(number(&value["line"])));
    let start_line = number(at("start_line")).filter(|&start| Some(start) <= line).or(line);
    let length = line.zip(start_line).map_or(1, |(last, first)| (last - first) as usize + 1);
    let hunk = value["diff_hunk"].as_str().unwrap_or_default().lines();
    let kept: Vec<&str> = hunk.filter(|line| !line.starts_with(['-', '@', '\\'])).collect();
    let shown = kept.iter().skip(kept.len().saturating_sub(length.min(EXCERPT_LINES))).filter(|_| line.is_some());
    Some(Anchor {
        path: value["path"].as_str()?.into(),
        commit: at("commit_id").as_str().and_then(|commit| commit.parse().ok()),
        start_line,
        line,
        excerpt: shown.map(|line| shorten(line.get(1..).unwrap_or_default(), 300)).collect::<Vec<_>>().join("\n"),
    })
}

fn gitlab_anchor(position: &Value) -> Option<Anchor> {
    let line = number(&position["new_line"]);
    Some(Anchor {
        path: position["new_path"].as_str()?.into(),
        commit: position["head_sha"].as_str().and_then(|commit| commit.parse().ok()),
        start_line: number(&position["line_range"]["start"]["new_line"]).filter(|&start| Some(start) <= line).or(line),
        line,
        excerpt: String::new(),
    })
}

pub fn number(value: &Value) -> Option<u32> {
    value.as_u64()?.try_into().ok().filter(|&number| number > 0)
}

pub fn member(value: &Value) -> Option<(String, u64)> {
    Some((value["username"].as_str()?.into(), value["access_level"].as_u64()?))
}

pub fn is_issue_page(url: &str) -> bool {
    url.split('#').next().and_then(|page| page.rsplit('/').nth(1)) == Some("issues")
}

fn pull_in(url: &str) -> Option<PrNumber> {
    let parts: Vec<&str> = url.split('#').next()?.split('/').collect();
    let names_one = |pair: &&[&str]| matches!(pair[0], "pull" | "pulls" | "issues" | "merge_requests");
    parts.windows(2).rev().filter(names_one).find_map(|pair| pair[1].parse().ok()).map(PrNumber)
}
