//! A model's verdict on a review. One false citation voids the whole reply, since the verdict may rest on it.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::Deserialize;

use super::Brief;
use crate::agenda::FindingStore;
use crate::agenda::inputs::follow_ups::{Action, ActionKind};
use crate::assist::session::{Checked, ensure_same_packet};
use crate::assist::{Halt, Session};
use crate::domain::injection::is_dangerous;
use crate::domain::words::{count, shorten};
use crate::domain::{EvidenceId, Status, Topic, spelled_enum};
use crate::model::packet::{Citation, PacketEntry};
use crate::model::{Fault, Rejection, Request};
use crate::rules::file::block::safe_sentence;

const TASK: &str = include_str!("task.md");
const MAX_ACTIONS: usize = 5;
/// A cited finding stands for this many of its newest pieces of evidence.
const EVIDENCE_PER_FINDING: usize = 8;

spelled_enum! {
    pub enum Verdict {
        OnTrack = "on-track",
        NeedsSteering = "needs-steering",
        Blocked = "blocked",
        InsufficientEvidence = "insufficient-evidence",
    }
}

#[derive(Deserialize, JsonSchema)]
struct Reply {
    /// The packet's digest, from the heading of the evidence.
    packet: Option<String>,
    verdict: Verdict,
    /// Why, in three sentences at most.
    #[serde(default)]
    summary: String,
    /// What the verdict rests on.
    #[serde(default)]
    citations: Vec<Citation>,
    #[serde(default)]
    actions: Vec<Raised>,
}

#[derive(Deserialize, JsonSchema)]
struct Raised {
    kind: ActionKind,
    /// A few lower-case words joined by hyphens.
    topic: String,
    /// One line.
    title: String,
    /// What to do or decide, and why. For a withdrawal, what disproves the premise.
    #[serde(default)]
    detail: String,
    citations: Vec<Citation>,
}

/// Fills in the review's verdict and actions, or its rejection.
pub fn judge(session: &mut Session<'_>, store: &FindingStore, brief: &mut Brief) -> Result<(), Halt> {
    let digest = brief.packet.digest();
    let request = Request::new::<Reply>(&format!("{TASK}\n## Evidence (packet {digest})\n\n{}", brief.packet.render()));
    let answer = session.ask_and_check("review", &request, |reply: Reply| {
        ensure_same_packet(reply.packet.as_deref(), &digest)?;
        Ok(check(&reply, store, brief).map(|actions| Checked { sound: (reply, actions), problems: Vec::new() }))
    })?;
    let review = &mut brief.review;
    review.usage = session.usage;
    match answer {
        Err(rejection) => review.rejection = Some(rejection),
        Ok((reply, actions)) => {
            (review.verdict, review.summary) =
                (Some(reply.verdict), Some(shorten(&safe_sentence(&reply.summary), 1000)));
            let mut topics = BTreeSet::new();
            for action in actions {
                match topics.insert((action.topic.clone(), action.kind == ActionKind::Guidance))
                    && is_news(&action, store)
                {
                    true => review.actions.push(action),
                    false => review.repeats.push(action.title),
                }
            }
        }
    }
    Ok(())
}

fn check(reply: &Reply, store: &FindingStore, brief: &Brief) -> Result<Vec<Action>, Rejection> {
    if reply.actions.len() > MAX_ACTIONS {
        return Err(Rejection::new(
            Fault::Schema,
            format!("it has {}; the most is {MAX_ACTIONS}", count(reply.actions.len(), "action")),
        ));
    }
    if cited(&reply.citations, brief)?.is_empty() && reply.verdict != Verdict::InsufficientEvidence {
        return Err(Rejection::new(Fault::ThinSupport, "the verdict cites nothing"));
    }
    reply.actions.iter().map(|raised| action(raised, store, brief)).collect()
}

fn cited<'b>(citations: &[Citation], brief: &'b Brief) -> Result<Vec<&'b PacketEntry>, Rejection> {
    let entry =
        |one: &Citation| if one.quote.is_empty() { brief.packet.entry(&one.id) } else { brief.packet.cited(one) };
    citations.iter().map(entry).collect()
}

fn action(raised: &Raised, store: &FindingStore, brief: &Brief) -> Result<Action, Rejection> {
    let (topic, entries) = (Topic::from(raised.topic.clone()), cited(&raised.citations, brief)?);
    let fault =
        |kind, what: &str| Err(Rejection::new(kind, format!("the {} on {:?} {what}", raised.kind, topic.as_str())));
    let evidence: BTreeSet<EvidenceId> =
        raised.citations.iter().flat_map(|one| evidence(one.id.as_str(), store)).collect();
    let describe = |(entry, one): (&&PacketEntry, &Citation)| {
        shorten(&safe_sentence(&format!("{}: {} {}", one.id, entry.heading, one.quote)), 240)
    };
    let action = Action {
        kind: raised.kind,
        topic: topic.clone(),
        title: shorten(&safe_sentence(&raised.title), 200),
        detail: shorten(&safe_sentence(&raised.detail), 1000),
        citations: entries.iter().zip(&raised.citations).map(describe).take(10).collect(),
        evidence: evidence.into_iter().collect(),
        as_of: brief.review.at,
    };
    let is_raised = store.items.iter().any(|item| item.finding.id == action.finding_id());
    match action.kind {
        _ if topic.as_str().is_empty() || action.title.is_empty() => fault(Fault::Schema, "needs a topic and a title"),
        _ if entries.is_empty() => fault(Fault::ThinSupport, "cites nothing"),
        _ if is_dangerous(&action.title) || is_dangerous(&action.detail) => fault(Fault::Injection, "passes on orders"),
        ActionKind::Guidance if action.evidence.is_empty() => {
            fault(Fault::ThinSupport, "cites no correction or finding")
        }
        ActionKind::Withdrawal if !is_raised => fault(Fault::UnknownId, "names no task or question"),
        ActionKind::Withdrawal if action.detail.is_empty() => fault(Fault::Schema, "gives no reason"),
        _ => Ok(action),
    }
}

fn evidence(id: &str, store: &FindingStore) -> Vec<EvidenceId> {
    let of_finding =
        store.items.iter().find(|item| id.parse() == Ok(item.finding.id)).map(|item| item.finding.evidence.clone());
    let mut evidence = store.evidence(&of_finding.unwrap_or_else(|| Vec::from_iter(id.parse().ok())));
    evidence.retain(|one| !store.is_local(one));
    evidence.sort_by_key(|one| std::cmp::Reverse(one.at()));
    evidence.iter().take(EVIDENCE_PER_FINDING).map(|one| one.id()).collect()
}

/// A topic is raised again only with evidence that it did not have, and never after a person dismissed it.
fn is_news(action: &Action, store: &FindingStore) -> bool {
    let item = store.items.iter().find(|item| item.finding.id == action.finding_id());
    match (action.kind, item) {
        (_, Some(item)) if item.status == Status::Dismissed => false,
        (ActionKind::Guidance, _) => store.handoffs.iter().all(|handoff| handoff.id != action.handoff_id()),
        (ActionKind::Withdrawal, Some(item)) => item.status != Status::Resolved,
        (_, Some(item)) => action.evidence.iter().any(|id| !item.finding.evidence.contains(id)),
        (_, None) => true,
    }
}
