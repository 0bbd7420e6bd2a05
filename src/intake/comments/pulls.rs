//! Pull requests as GitHub and GitLab list them, and as the ledger keeps them.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use anyhow::Result;
use regex::Regex;
use serde_json::Value;

use super::wire;
use crate::domain::pull_request::PullRequest;
use crate::domain::redact::redact;
use crate::domain::words::{pattern, shorten};
use crate::domain::{EventKey, Forge, Oid, PrNumber};
use crate::history::Identities;
use crate::ledger::{self, Ledger, LedgerScope, Record};

const MAX_MARK_LINES: usize = 8;
const MAX_LABELS: usize = 30;
const MAX_TEXT_CHARS: usize = 300;

/// The latest recorded version of each pull request. Where a fork and its original both have a number, the project with
/// more pull requests wins.
pub fn pull_requests(ledger: &Ledger<'_>) -> Result<BTreeMap<PrNumber, PullRequest>> {
    let latest = latest_versions(ledger)?;
    let mut project_sizes: BTreeMap<String, usize> = BTreeMap::new();
    for pull in latest.values() {
        *project_sizes.entry(pull.project.clone()).or_default() += 1;
    }
    let mut pulls: Vec<PullRequest> = latest.into_values().collect();
    pulls.sort_by_key(|pull| project_sizes[&pull.project]);
    Ok(pulls.into_iter().map(|pull| (pull.number, pull)).collect())
}

fn latest_versions(ledger: &Ledger<'_>) -> Result<BTreeMap<EventKey, PullRequest>> {
    let mut versions: Vec<PullRequest> = ledger::all_cached(ledger.repo(), LedgerScope::Shared)?;
    versions.sort_by_key(|version| version.updated_at);
    Ok(versions.into_iter().map(|version| (ledger::Event::key(&version), version)).collect())
}

/// Makes records of the pull requests that say something new. Every comment changes a pull request's time, so a new
/// time alone is not recorded.
pub(super) fn new_records(ledger: &Ledger<'_>, listed: &[PullRequest]) -> Result<Vec<Record>> {
    let known = latest_versions(ledger)?;
    let mut records = Vec::new();
    for pull in listed {
        let is_known = known
            .get(&ledger::Event::key(pull))
            .is_some_and(|known| *known == PullRequest { updated_at: known.updated_at, ..pull.clone() });
        if !is_known {
            records.push(Record::new(pull)?);
        }
    }
    Ok(records)
}

pub(super) fn number_of(value: &Value) -> Option<PrNumber> {
    wire::number(&value["number"]).or(wire::number(&value["iid"])).map(PrNumber)
}

/// Reads one entry of a forge's list. An open pull request gives nothing, since it is listed again when it closes.
pub(super) fn read(value: &Value, forge: &Forge, identities: &Identities) -> Option<PullRequest> {
    if matches!(value["state"].as_str(), Some("open" | "opened")) {
        return None;
    }
    // Until a pull request is merged, GitHub gives a trial merge here.
    let is_merged = value["merged_at"].is_string() || value["state"] == "merged";
    let landed_as = commit(&value["merge_commit_sha"]).or(commit(&value["squash_commit_sha"]));
    let mut labels = Vec::new();
    for label in value["labels"].as_array().into_iter().flatten().take(MAX_LABELS) {
        labels.extend(label["name"].as_str().or(label.as_str()).map(excerpt));
    }
    Some(PullRequest {
        project: forge.name(),
        number: number_of(value)?,
        title: excerpt(value["title"].as_str().unwrap_or_default()),
        author: wire::account(value),
        branch: excerpt(value["head"]["ref"].as_str().or(value["source_branch"].as_str()).unwrap_or_default()),
        labels,
        head: commit(&value["head"]["sha"]).or(commit(&value["sha"])),
        landed_as: landed_as.filter(|_| is_merged),
        mark_lines: mark_lines(
            value["body"].as_str().or(value["description"].as_str()).unwrap_or_default(),
            identities,
        ),
        updated_at: wire::updated_at(value).unwrap_or_default(),
    })
}

fn commit(value: &Value) -> Option<Oid> {
    value.as_str()?.parse().ok()
}

/// A secret is removed before the text is cut, since a part of one may not be recognised.
fn excerpt(text: &str) -> String {
    shorten(&redact(text), MAX_TEXT_CHARS)
}

/// Picks the last few lines of a description that could be an agent's mark. They are picked by their form, so that an
/// agent which is listed later is found in what was recorded before.
fn mark_lines(description: &str, identities: &Identities) -> Vec<String> {
    static FORM: LazyLock<Regex> = LazyLock::new(|| {
        let forms = [
            // A credit, such as "Generated with X" or "This was written by X".
            r"(\b|_)(generated|made|written|created|authored|assisted|built|implemented)( automatically)?[ -](with|by|using)\b",
            // A disclosure.
            r"\b(ai|llm|agent)[ -](assist|generated|authored|disclosure)|🤖",
            // A trailer.
            r"^\w+(-\w+)+: ",
            // A link to the session that did the work.
            r"https://\S*[/-](sessions?|tasks?|threads?|agents?|conversations?)[/_?]",
        ];
        pattern(&forms.join("|"))
    });
    let mut lines = Vec::new();
    let mut is_in_code = false;
    for line in redact(description).lines().map(str::trim) {
        if line.starts_with("```") || line.starts_with("~~~") {
            is_in_code = !is_in_code;
        }
        // A quotation is someone else's words, and a box of the template that was not ticked says nothing.
        if is_in_code || line.starts_with('>') || line.starts_with("- [ ]") || line.starts_with("* [ ]") {
            continue;
        }
        let line = shorten(line, MAX_TEXT_CHARS);
        if FORM.is_match(&line) || identities.marks.agents.iter().any(|agent| agent.starts_line(&line)) {
            lines.push(line);
        }
    }
    lines.split_off(lines.len().saturating_sub(MAX_MARK_LINES))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_lines_with_the_form_of_a_mark_are_kept() {
        let marks = [
            "Link to Devin run: https://app.devin.ai/sessions/1",
            "- [x] AI-assisted — Tool: Codex",
            "This was written by Newcomer on behalf of Robin",
            "Agent-Logs-Url: https://example.com/1",
            "https://claude.ai/code/session_1",
            "_Generated with `mux`_",
        ];
        let rest = "Adds carts.\r\n- [ ] AI-assisted\n> Written by a reviewer\n```\nGenerated by protoc\n```\nSee #3";
        let description = format!("{rest}\n{}", marks.join("\r\n"));
        assert_eq!(mark_lines(&description, &Identities::built_in()), marks);
    }

    #[test]
    fn the_lines_are_few_and_short() {
        let lines = mark_lines(&format!("Made with {}\n", "é ".repeat(999)).repeat(99), &Identities::built_in());
        assert_eq!((lines.len(), lines[0].chars().count()), (MAX_MARK_LINES, MAX_TEXT_CHARS));
    }
}
