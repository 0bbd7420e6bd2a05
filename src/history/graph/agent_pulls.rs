//! Crediting an agent with a pull request that is marked as a whole, though its commits are not.
//!
//! Git keeps no record of pushes, so the first commit stands for the agent's draft. Nothing says who made the same
//! author's later commits, and so they are nobody's corrections.

use rustc_hash::{FxHashMap, FxHashSet};

use super::node::{Node, NodeId};
use super::numbers;
use super::plan::{Plan, Pull};
use super::pull_heads::PullRequests;
use crate::domain::EventKey;
use crate::domain::pull_request::PullRequest;
use crate::git::{Repo, Signature};
use crate::history::authorship::identities::{Authorship, Identities, MarkedLine, Writer};
use crate::history::authorship::marks::UNNAMED_AGENT;

pub fn credit(
    repo: &Repo,
    plan: &mut Plan,
    identities: &Identities,
    recorded: &PullRequests,
    branches: &[(&str, NodeId)],
) {
    let branch_at: FxHashMap<NodeId, &str> = branches.iter().map(|&(name, tip)| (tip, name)).collect();
    // A stacked pull request starts with copies of the commits below it, which are no draft of its own.
    let mut earlier_commits: FxHashSet<EventKey> = FxHashSet::default();
    for index in 0..plan.pulls.len() {
        let pull = &plan.pulls[index];
        let mut work = pull.commits.clone();
        work.retain(|&id| plan.graph.is_work(id) && earlier_commits.insert(plan.graph[id].fingerprint));
        let Some((&first, later)) = work.split_first() else { continue };
        if pull.is_release || !may_be_an_agents(&plan.graph[first], identities) {
            continue;
        }
        let branch_at_tip = pull.commits.last().and_then(|tip| branch_at.get(tip)).copied();
        let mut names = pull.branch.as_deref().into_iter().chain(branch_at_tip);
        if let Some(branch) = names.find(|name| identities.settings.agent_branches.matches(name)) {
            // The setting speaks of the first push alone, so the later commits stay what they seem to be.
            let name = identities.marks.agent_name(branch.split('/').next().unwrap_or(branch));
            let reason = format!("it opens the branch {branch}, which improve.agentBranch names");
            credit_draft(&mut plan.graph[first], Authorship::new(Writer::Agent, &name, reason));
            continue;
        }
        let record = numbers::record_of(plan, recorded, pull);
        let mark = record
            .and_then(|record| mark_on_forge(record, identities))
            .or_else(|| mark_in_landing(repo, plan, pull, &work))
            .or_else(|| mark_in_branch(pull.branch.as_deref()?, &plan.graph[first], record, identities));
        let Some(mark) = mark else { continue };
        if work.iter().any(|&id| shows_that_agent_signs_commits(&plan.graph[id], &mark.name)) {
            continue;
        }
        credit_draft(&mut plan.graph[first], mark);
        for &id in later {
            let (draft, node) = (&plan.graph[first], &plan.graph[id]);
            let has_same_author = node.email == draft.email || node.author == draft.author;
            if has_same_author && !node.has_agent_work() && may_be_an_agents(node, identities) {
                let who = &mut plan.graph[id].who;
                who.writer = Writer::Unknown;
                who.reason = "its author committed the agent's draft of this pull request, also with no mark".into();
            }
        }
    }
}

fn credit_draft(draft: &mut Node, agent: Authorship) {
    if !draft.has_agent_work() {
        draft.who = agent;
    }
}

/// Whether a commit is an agent's, or nothing surer than the lack of a mark says that it is not.
fn may_be_an_agents(node: &Node, identities: &Identities) -> bool {
    if node.has_agent_work() {
        return true;
    }
    if node.is_by_listed_person || node.attested_lines.is_some() {
        return false;
    }
    match node.who.writer {
        Writer::Agent | Writer::Human | Writer::Unknown => true,
        Writer::Suggestion => false,
        Writer::Automation => {
            let author = Signature { name: node.author.clone(), email: node.email.clone(), time: node.time };
            identities.is_unlisted_bot(&author)
        }
    }
}

/// An agent that puts its address on commits puts it on all of them, so those without it are not its work. A footer is
/// only asked of an agent, and is often left off.
fn shows_that_agent_signs_commits(node: &Node, agent: &str) -> bool {
    node.has_agent_work() && !node.is_marked_by_words_alone && (agent == UNNAMED_AGENT || node.as_agent().name == agent)
}

/// The mark in a pull request's account, description or labels.
pub fn mark_on_forge(record: &PullRequest, identities: &Identities) -> Option<Authorship> {
    let opens = |name: &str, how: String| {
        Some(Authorship::new(Writer::Agent, name, format!("it opens {}, {how}", record.number)))
    };
    if let Some(account) = &record.author {
        let author = Signature { name: account.login.clone(), email: account.email(), ..Signature::default() };
        let who = identities.identify(&author);
        if who.writer == Writer::Agent {
            return opens(&who.name, format!("which the account {} opened", account.login));
        }
        // Such a bot's description quotes other people's release notes.
        if identities.marks.automation.has_email(&author.email) {
            return None;
        }
    }
    let agents = &identities.marks.agents;
    for line in &record.mark_lines {
        let linked = || agents.iter().find(|agent| agent.is_linked_in(line)).map(|agent| agent.name.clone());
        if let Some(name) = identities.agent_in_line(line).or_else(linked).or_else(|| identities.co_author_in(line)) {
            return opens(&name, format!("whose description says {line:?}"));
        }
    }
    for label in &record.labels {
        if let Some(agent) = agents.iter().find(|agent| agent.has_label(label)) {
            return opens(&agent.name, format!("which has the label {label:?}"));
        }
    }
    None
}

/// The mark in the message of a merge or a squash, into which forges copy the pull request's description.
fn mark_in_landing(repo: &Repo, plan: &Plan, pull: &Pull, work: &[NodeId]) -> Option<Authorship> {
    let landing = &plan.graph[pull.landing];
    let MarkedLine { agent, line } = landing.marked_line.as_deref()?;
    let is_description = if landing.is_merge() {
        // An agent that only makes a merge signs it as it does any commit.
        landing.message.numbers.len() == 1 && landing.is_marked_by_words_alone
    } else {
        pull.squashed_head.is_some() && !repeats_commit_messages(repo, plan, landing, work)
    };
    let reason = format!("it opens a pull request whose description says {line:?}");
    is_description.then(|| Authorship::new(Writer::Agent, agent, reason))
}

/// Whether a squash has its mark from one of its commits, whose messages it lists.
fn repeats_commit_messages(repo: &Repo, plan: &Plan, squash: &Node, work: &[NodeId]) -> bool {
    if !plan.graph.any_agent_work(work) {
        return false;
    }
    // The commit was read for the graph. Should it fail now, each commit is left as it is marked.
    let Ok(commit) = repo.commit(squash.id) else { return true };
    let listed: Vec<&str> = commit.message.lines().map(|line| line.trim_start_matches(['*', '-', ' '])).collect();
    work.last().is_some_and(|&last| listed.contains(&plan.graph[last].subject.as_str()))
}

/// A vendor's prefix, unless it is the author's own name, which people also put before their branches.
fn mark_in_branch(
    branch: &str,
    draft: &Node,
    record: Option<&PullRequest>,
    identities: &Identities,
) -> Option<Authorship> {
    let agent = identities.marks.agent_of_branch(branch)?;
    let first_part = branch.split('/').next()?;
    let login = record.and_then(|record| record.author.as_ref()).map_or("", |account| &account.login);
    if draft.is_authored_by_someone_called(first_part) || login.eq_ignore_ascii_case(first_part) {
        return None;
    }
    Some(Authorship::new(Writer::Agent, &agent.name, format!("it opens the branch {branch}")))
}
