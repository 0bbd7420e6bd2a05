//! Finding the marks that nobody listed: what recurs on unmarked changes, looks like an agent's, and would add much.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use regex::Regex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::domain::words::{count, pattern};
use crate::domain::{Change, Language, paths};
use crate::git::Repo;
use crate::history::authorship::identities::Writer;
use crate::history::authorship::marks::Marks;
use crate::history::authorship::possible_marks::{MarkKind, PossibleMark};
use crate::history::graph::node::NodeId;
use crate::history::graph::plan::Plan;

/// A mark is shown if it would add this many changes, and a tenth to those that are marked.
const MIN_CHANGES: usize = 5;
const MAX_SHOWN: usize = 3;
/// How many of a mark's changes are compared with their parents, to see what kind of files they change.
const SAMPLE: usize = 20;
/// Source files in languages that have no grammar here.
const OTHER_SOURCE_EXTENSIONS: [&str; 12] =
    ["clj", "dart", "erl", "ex", "hs", "jl", "lua", "m", "ml", "pl", "scala", "zig"];

/// Something that recurs on unmarked changes and looks like an agent's mark.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct UnlistedMark {
    pub kind: MarkKind,
    /// The start of the line or of the branch's name, or the address.
    pub text: String,
    /// How many unmarked changes have it.
    pub changes: usize,
    /// The command that makes it count as an agent's mark.
    pub command: String,
}

impl UnlistedMark {
    fn new(kind: MarkKind, text: &str, changes: usize) -> Self {
        let setting = match kind {
            MarkKind::Footer | MarkKind::Trailer => format!("improve.agentLine '{text}*'"),
            MarkKind::BranchPrefix => format!("improve.agentBranch '{text}*'"),
            MarkKind::Account => format!("improve.agent '{text}'"),
        };
        Self { kind, text: text.to_owned(), changes, command: format!("git config --add {setting}") }
    }

    /// The words that lead up to the command, wherever it is shown.
    pub fn advice(&self) -> String {
        format!("{} may be an agent's. If so:", count(self.changes, "more change"))
    }
}

/// The unmarked changes that have one possible mark.
#[derive(Default)]
struct Occurrences {
    landings: BTreeMap<Change, NodeId>,
    /// How many times the mark's own words say that it is an agent's, and how many times it was seen.
    says_agent: usize,
    seen: usize,
}

/// Returns the marks that would add the most. No change is counted for two of them.
pub fn find(repo: &Repo, plan: &Plan, marks: &Marks) -> Vec<UnlistedMark> {
    let marked: BTreeSet<Change> = plan.changes().filter(|change| change.is_marked).map(|change| change.id).collect();
    let fewest = MIN_CHANGES.max(marked.len() / 10);
    let mut candidates = collect(plan, marks, &marked);
    remove_addresses_of_people(plan, &mut candidates);
    candidates.retain(|_, found| found.landings.len() >= fewest && looks_like_an_agents_work(repo, plan, found));

    let mut unlisted = Vec::new();
    while unlisted.len() < MAX_SHOWN {
        // Of two that add as much, the earlier kind says more about who wrote a commit.
        let most = candidates.iter().rev().max_by_key(|(_, found)| found.landings.len());
        let Some(key) = most.filter(|(_, found)| found.landings.len() >= fewest).map(|(key, _)| key.clone()) else {
            break;
        };
        let chosen = candidates.remove(&key).unwrap_or_default();
        for other in candidates.values_mut() {
            other.landings.retain(|change, _| !chosen.landings.contains_key(change));
        }
        unlisted.push(UnlistedMark::new(key.0, &key.1, chosen.landings.len()));
    }
    unlisted
}

fn collect(plan: &Plan, marks: &Marks, marked: &BTreeSet<Change>) -> BTreeMap<(MarkKind, String), Occurrences> {
    let mut candidates: BTreeMap<(MarkKind, String), Occurrences> = BTreeMap::new();
    let mut add = |mark: &PossibleMark, commit: NodeId| {
        let change = plan.change(commit);
        if !marked.contains(&change) {
            let found = candidates.entry((mark.kind, mark.text.clone())).or_default();
            found.landings.insert(change, plan.pull(commit).map_or(commit, |pull| pull.landing));
            found.says_agent += usize::from(mark.says_agent);
            found.seen += 1;
        }
    };
    let mut last_pull = None;
    for id in plan.graph.ids().filter(|&id| plan.is_landed(id) || !plan.is_direct(id)) {
        let node = &plan.graph[id];
        let pull = plan.pull_id(id);
        // Bots push formatting and snapshots to people's pull requests, so an account counts only where it opens one.
        let opens_change = pull.is_none() || pull != last_pull || plan.landing(id) == id;
        last_pull = pull;
        for mark in &node.possible_marks {
            let is_description = node.pr.is_some() && mark.kind != MarkKind::Account;
            if (!node.is_merge() || is_description) && (opens_change || mark.kind != MarkKind::Account) {
                add(mark, id);
            }
        }
    }
    for pull in plan.pulls().filter(|pull| !pull.is_release) {
        let Some(&first) = pull.commits.first() else { continue };
        let of_branch = pull.branch.as_deref().and_then(|branch| PossibleMark::of_branch(branch, marks));
        let is_authors_name =
            |mark: &PossibleMark| plan.graph[first].is_authored_by_someone_called(mark.text.trim_end_matches('/'));
        for mark in pull.possible_marks.iter().chain(of_branch.iter().filter(|mark| !is_authors_name(mark))) {
            add(mark, first);
        }
    }
    candidates
}

/// An agent may commit under its own name and its user's address. Adopting that address would make the person an agent.
fn remove_addresses_of_people(plan: &Plan, candidates: &mut BTreeMap<(MarkKind, String), Occurrences>) {
    let mut people: BTreeSet<&str> = BTreeSet::new();
    for id in plan.graph.ids() {
        let node = &plan.graph[id];
        let is_own_address = |mark: &PossibleMark| mark.text.eq_ignore_ascii_case(&node.email);
        if node.who.writer == Writer::Human && !node.possible_marks.iter().any(is_own_address) {
            people.insert(&node.email);
        }
    }
    candidates.retain(|(kind, text), _| *kind != MarkKind::Account || !people.contains(&*text.to_lowercase()));
}

/// A script makes the same few changes over and over, mostly to manifests and lock files. An agent's changes are each
/// about something else, and are to source code.
fn looks_like_an_agents_work(repo: &Repo, plan: &Plan, found: &Occurrences) -> bool {
    static ROUTINE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"\b(bump\w*|releases?|versions?|deps|dependenc\w+|sync|format\w*|translat\w+|locali[sz]\w+|(re)?generat\w+)\b",
        )
    });
    if found.says_agent * 2 > found.seen {
        return true;
    }
    let landings: Vec<NodeId> = found.landings.values().copied().collect();
    let mut titles = BTreeSet::new();
    for &landing in &landings {
        let subject = plan.graph[landing].subject.as_str();
        if !ROUTINE.is_match(subject) {
            titles.insert(subject.rsplit_once(" (#").map_or(subject, |(title, _)| title));
        }
    }
    if titles.len() * 2 <= landings.len() {
        return false;
    }
    let sample: Vec<NodeId> = landings.iter().copied().step_by(landings.len().div_ceil(SAMPLE)).collect();
    sample.iter().filter(|&&landing| changes_source_code(repo, plan, landing)).count() * 2 >= sample.len()
}

fn changes_source_code(repo: &Repo, plan: &Plan, commit: NodeId) -> bool {
    // A commit that cannot be compared speaks for no suggestion, and no count depends on it.
    let changes = repo.changes(plan.graph[commit].tree, &[plan.graph.parent_tree(commit)]).unwrap_or_default();
    changes.iter().any(|change| {
        Language::of(&change.path).is_code() || OTHER_SOURCE_EXTENSIONS.contains(&paths::extension(&change.path))
    })
}
