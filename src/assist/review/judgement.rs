//! A model's verdict on a review. One false citation voids the whole reply, since the verdict may rest on it.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::Deserialize;

use super::prepared::PreparedReview;
use super::record::{Review, ReviewVerdict};
use crate::agenda::FindingStore;
use crate::agenda::inputs::follow_ups::{Action, ActionKind};
use crate::assist::session::{CheckedReply, Interruption, ModelSession, ensure_same_packet};
use crate::domain::injection::is_dangerous;
use crate::domain::words::{count, shorten};
use crate::domain::{EvidenceId, Status, Topic};
use crate::model::packet::{Citation, PacketEntry};
use crate::model::{Fault, Rejection, Request};
use crate::rules::file::block::safe_sentence;

const TASK: &str = include_str!("task.md");
const MAX_ACTIONS: usize = 5;
/// A cited finding stands for this many of its newest pieces of evidence.
const EVIDENCE_PER_FINDING: usize = 8;
const CITATIONS_KEPT: usize = 10;
const CITATION_CHARS: usize = 240;
const TITLE_CHARS: usize = 200;
/// The summary, and the detail of each action, are cut to this length.
const PARAGRAPH_CHARS: usize = 1000;

#[derive(Deserialize, JsonSchema)]
struct ReviewReply {
    /// The packet's digest, from the heading of the evidence.
    packet: Option<String>,
    verdict: ReviewVerdict,
    /// Why, in three sentences at most.
    #[serde(default)]
    summary: String,
    /// What the verdict rests on.
    #[serde(default)]
    citations: Vec<Citation>,
    #[serde(default)]
    actions: Vec<RaisedAction>,
}

#[derive(Deserialize, JsonSchema)]
struct RaisedAction {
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
pub fn judge(
    session: &mut ModelSession<'_>,
    store: &FindingStore,
    prepared: &mut PreparedReview,
) -> Result<(), Interruption> {
    let digest = prepared.packet.digest();
    let request =
        Request::new::<ReviewReply>(&format!("{TASK}\n## Evidence (packet {digest})\n\n{}", prepared.packet.render()));
    let answer = session.ask_and_check("review", &request, |reply: ReviewReply| {
        ensure_same_packet(reply.packet.as_deref(), &digest)?;
        Ok(check(&reply, store, prepared)
            .map(|actions| CheckedReply { usable: (reply, actions), problems: Vec::new() }))
    })?;
    let review = &mut prepared.review;
    review.usage = session.usage;
    match answer {
        Ok((reply, actions)) => {
            review.verdict = Some(reply.verdict);
            review.summary = Some(shorten(&safe_sentence(&reply.summary), PARAGRAPH_CHARS));
            add_actions(review, actions, store);
        }
        Err(rejection) => review.rejection = Some(rejection),
    }
    Ok(())
}

/// Adds the actions that are news, and lists the others as repeats. A topic may have one piece of guidance, and one
/// action of another kind.
fn add_actions(review: &mut Review, actions: Vec<Action>, store: &FindingStore) {
    let mut topics = BTreeSet::new();
    for action in actions {
        let is_first_on_topic = topics.insert((action.topic.clone(), action.kind == ActionKind::Guidance));
        if is_first_on_topic && is_news(&action, store) {
            review.actions.push(action);
        } else {
            review.repeats.push(action.title);
        }
    }
}

fn check(reply: &ReviewReply, store: &FindingStore, prepared: &PreparedReview) -> Result<Vec<Action>, Rejection> {
    if reply.actions.len() > MAX_ACTIONS {
        return Err(Rejection::new(
            Fault::Schema,
            format!("it has {}; the most is {MAX_ACTIONS}", count(reply.actions.len(), "action")),
        ));
    }
    if cited(&reply.citations, prepared)?.is_empty() && reply.verdict != ReviewVerdict::InsufficientEvidence {
        return Err(Rejection::new(Fault::ThinSupport, "the verdict cites nothing"));
    }
    reply.actions.iter().map(|raised| check_action(raised, store, prepared)).collect()
}

/// Looks up the entries that citations name. A citation needs no quotation, but one that it gives must occur in the entry.
fn cited<'a>(citations: &[Citation], prepared: &'a PreparedReview) -> Result<Vec<&'a PacketEntry>, Rejection> {
    let packet = &prepared.packet;
    let mut entries = Vec::new();
    for citation in citations {
        entries.push(if citation.quote.is_empty() { packet.entry(&citation.id)? } else { packet.cited(citation)? });
    }
    Ok(entries)
}

fn check_action(raised: &RaisedAction, store: &FindingStore, prepared: &PreparedReview) -> Result<Action, Rejection> {
    let topic = Topic::from(raised.topic.clone());
    let entries = cited(&raised.citations, prepared)?;
    let reject =
        |kind, what: &str| Err(Rejection::new(kind, format!("the {} on {:?} {what}", raised.kind, topic.as_str())));
    let evidence: BTreeSet<EvidenceId> =
        raised.citations.iter().flat_map(|citation| evidence_behind(citation.id.as_str(), store)).collect();
    let describe = |(entry, citation): (&&PacketEntry, &Citation)| {
        shorten(&safe_sentence(&format!("{}: {} {}", citation.id, entry.heading, citation.quote)), CITATION_CHARS)
    };
    let action = Action {
        kind: raised.kind,
        topic: topic.clone(),
        title: shorten(&safe_sentence(&raised.title), TITLE_CHARS),
        detail: shorten(&safe_sentence(&raised.detail), PARAGRAPH_CHARS),
        citations: entries.iter().zip(&raised.citations).map(describe).take(CITATIONS_KEPT).collect(),
        evidence: evidence.into_iter().collect(),
        as_of: prepared.review.at,
    };
    let is_raised = store.items.iter().any(|triaged| triaged.finding.id == action.finding_id());
    if topic.as_str().is_empty() || action.title.is_empty() {
        return reject(Fault::Schema, "needs a topic and a title");
    }
    if entries.is_empty() {
        return reject(Fault::ThinSupport, "cites nothing");
    }
    if is_dangerous(&action.title) || is_dangerous(&action.detail) {
        return reject(Fault::Injection, "passes on orders");
    }
    match action.kind {
        ActionKind::Guidance if action.evidence.is_empty() => {
            reject(Fault::ThinSupport, "cites no correction or finding")
        }
        ActionKind::Withdrawal if !is_raised => reject(Fault::UnknownId, "names no task or question"),
        ActionKind::Withdrawal if action.detail.is_empty() => reject(Fault::Schema, "gives no reason"),
        _ => Ok(action),
    }
}

/// Returns the newest shareable evidence that a cited id stands for. The id is that of a finding, that of a piece of
/// evidence, or the name of a figure such as `overall`, which has no evidence.
fn evidence_behind(id: &str, store: &FindingStore) -> Vec<EvidenceId> {
    let mut evidence = if let Some(triaged) = store.items.iter().find(|triaged| id.parse() == Ok(triaged.finding.id)) {
        store.evidence(&triaged.finding.evidence)
    } else if let Ok(id) = id.parse() {
        store.evidence(&[id])
    } else {
        return Vec::new();
    };
    evidence.retain(|piece| !store.is_private(piece));
    evidence.sort_by_key(|piece| std::cmp::Reverse(piece.at()));
    evidence.iter().take(EVIDENCE_PER_FINDING).map(|piece| piece.id()).collect()
}

/// A topic is raised again only with evidence that it did not have, and never after a person dismissed it.
fn is_news(action: &Action, store: &FindingStore) -> bool {
    let triaged = store.items.iter().find(|triaged| triaged.finding.id == action.finding_id());
    match (action.kind, triaged) {
        (_, Some(triaged)) if triaged.status == Status::Dismissed => false,
        (ActionKind::Guidance, _) => store.handoffs.iter().all(|handoff| handoff.id != action.handoff_id()),
        (ActionKind::Withdrawal, Some(triaged)) => triaged.status != Status::Resolved,
        (_, Some(triaged)) => action.evidence.iter().any(|id| !triaged.finding.evidence.contains(id)),
        (_, None) => true,
    }
}
