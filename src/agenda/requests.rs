//! The requests behind a finding: how often it was asked for, and in which words.

use std::collections::BTreeSet;

use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;

use crate::domain::comment::Comment;
use crate::domain::request::{QuotedRequest, RequestKind};
use crate::domain::{Change, Correction, EventKey, Evidence, EvidenceId, FixKind};
use crate::ledger::{Damage, Ledger};

/// In how many sessions with an agent, and in how many reviews of a pull request, someone asked for a finding's fix.
#[derive(Clone, Copy, Default, Serialize, JsonSchema)]
pub struct AskedCounts {
    pub sessions: usize,
    pub reviews: usize,
}

/// Where a request was made. Hooks do not know the session, so there its change stands for it.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Place {
    Session(EventKey),
    Change(Change),
    Comment(EvidenceId),
}

impl AskedCounts {
    pub fn of(evidence: &[&Evidence]) -> Self {
        let mut sessions = BTreeSet::new();
        let mut reviews = BTreeSet::new();
        for piece in evidence {
            match piece {
                Evidence::Prompt(prompt) => {
                    sessions.insert(Place::Session(prompt.session_key()));
                }
                Evidence::Comment(point) => {
                    let pull = point.comment.pr.map(Change::Pr);
                    reviews.insert(pull.map_or(Place::Comment(point.comment.id), Place::Change));
                }
                Evidence::Correction(fix) if fix.reason == Correction::ASKED_IN_PROMPT => {
                    let session = fix.request.and_then(|request| request.session);
                    sessions.insert(session.map_or(Place::Change(fix.change), Place::Session));
                }
                Evidence::Correction(fix) if fix.fix_kind() == Some(FixKind::Requested) => {
                    reviews.insert(Place::Change(fix.place()));
                }
                Evidence::Correction(_) | Evidence::Incident(_) | Evidence::Note(_) => {}
            }
        }
        Self { sessions: sessions.len(), reviews: reviews.len() }
    }
}

/// Returns the words of the requests behind some fixes. `find` looks up evidence by its id. A request that was purged,
/// or that only another clone has, is left out.
pub fn quote_requests<'a>(
    fixes: &[&Evidence],
    find: impl Fn(EvidenceId) -> Option<&'a Evidence>,
    shared: &Ledger<'_>,
) -> Result<Vec<QuotedRequest>> {
    let requests: BTreeSet<_> = fixes.iter().filter_map(|piece| piece.correction()?.request).collect();
    let mut quoted = Vec::new();
    for request in requests {
        let Some(id) = request.id else { continue };
        let kind = request.kind;
        if let Some(Evidence::Prompt(prompt)) = find(id) {
            quoted.push(QuotedRequest { id, kind, author: None, at: prompt.at, text: prompt.text.clone() });
        } else if kind == RequestKind::Review {
            // A corrupt comment is named on the agenda. Here it only means that the fix is shown without it.
            let versions: Vec<Comment> = shared.about(id.into(), &mut Damage::new())?;
            if let Some(Comment { author, at, body, .. }) =
                versions.into_iter().max_by_key(|version| (version.updated_at, version.revision))
            {
                quoted.push(QuotedRequest { id, kind, author: Some(author), at, text: body });
            }
        }
    }
    Ok(quoted)
}
