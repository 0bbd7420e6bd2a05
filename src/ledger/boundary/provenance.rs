//! Where the text in each type of event comes from.
//!
//! This reads events as they are stored, so it also judges those that an earlier release wrote. Several types are
//! defined above the ledger, so the fields that matter are declared again here.

use anyhow::Result;
use serde::Deserialize;

use crate::domain::incident::Written;
use crate::domain::request::{PromptedCommit, Request};
use crate::domain::{Change, Correction, EventKey, Oid, PrNumber};
use crate::git::Repo;

/// The commits and the other events that an event's text comes from.
#[derive(Default)]
pub struct Provenance {
    pub commits: Vec<Oid>,
    pub citations: Vec<StoredCitation>,
    pub source: TextOrigin,
    /// A forge or a branch may have held the commits once, so their absence now does not show that they were private.
    pub may_have_been_published: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum TextOrigin {
    /// The commits and the cited events hold all of the text, or a person typed it in order to share it.
    #[default]
    Accounted,
    /// The text is in two commits, of which the second replaced the first.
    Amend,
    /// Some of the text was only ever in the work tree, in a file that was then committed.
    WorkTree,
    /// Some of the text is from a transcript, which the user chose to share.
    SharedTranscript,
    /// The text is from a file that was never committed.
    UntrackedFile,
    /// The event does not say where its text comes from.
    Unrecorded,
}

/// Another event that an event draws on.
pub struct StoredCitation {
    pub kind: &'static str,
    pub key: EventKey,
    /// Without the cited event, nothing says where the text comes from.
    pub is_required: bool,
}

/// The fields of each type of event that say where its text comes from.
#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum StoredEvent {
    Correction(Box<Correction>),
    Episode {
        change: Change,
        removals: Vec<StoredRemoval>,
    },
    Finding {
        evidence: Vec<EventKey>,
        subject: StoredSubject,
        derived_from: Option<Vec<Oid>>,
    },
    Triage {
        finding: EventKey,
        #[serde(default)]
        helpers: Vec<String>,
    },
    Comment {
        anchor: Option<StoredAnchor>,
        pr: Option<PrNumber>,
    },
    /// Its text is the forge's own.
    PullRequest,
    Written {
        commit: Oid,
    },
    Prompted {
        commit: Oid,
    },
    Case {
        source: String,
    },
    Eval {
        head: Oid,
        results: Vec<StoredCaseResult>,
    },
    Proposal {
        tip: Oid,
    },
    Drop {
        proposal: EventKey,
    },
    Staged {
        proposal: EventKey,
    },
    Revision {
        agenda: AtHead,
    },
    Attempt {
        revision: EventKey,
        diff: String,
    },
    Distill {
        derived_from: Option<Vec<Oid>>,
    },
    Review {
        derived_from: Option<Vec<Oid>>,
    },
    Refine {
        derived_from: Option<Vec<Oid>>,
    },
    Action {
        derived_from: Option<Vec<Oid>>,
    },
    Trial {
        derived_from: Option<Vec<Oid>>,
    },
    /// Every other type holds only ids and numbers, or words that a person chose to share.
    #[serde(other)]
    Other,
}

#[derive(Deserialize)]
struct StoredRemoval {
    evidence: EventKey,
    commit: Oid,
}

#[derive(Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
enum StoredSubject {
    Convention,
    Candidate,
    FollowUp,
    Failure,
    Defect,
    Rule,
    Helpers,
    Companion,
    FailingCheck,
    /// Every other finding is made from corrections alone.
    #[serde(other)]
    OfCorrections,
}

#[derive(Deserialize)]
struct StoredAnchor {
    commit: Option<Oid>,
}

#[derive(Deserialize)]
struct StoredCaseResult {
    case: EventKey,
}

#[derive(Deserialize)]
struct AtHead {
    head: Option<Oid>,
}

impl Provenance {
    /// Reads an event. `pulls` are the pull requests whose heads the remote has.
    pub fn of(repo: &Repo, json: &[u8], pulls: &[PrNumber]) -> Self {
        let Ok(stored) = serde_json::from_slice::<StoredEvent>(json) else { return Self::unrecorded() };
        match stored {
            StoredEvent::Correction(correction) => Self::of_correction(repo, &correction),
            StoredEvent::Episode { change, removals } => Self::of_episode(change, &removals),
            StoredEvent::Finding { evidence, subject, derived_from } => {
                Self::of_finding(&evidence, &subject, derived_from)
            }
            // The names of helpers are code, which the finding has too.
            StoredEvent::Triage { finding, helpers } if !helpers.is_empty() => Self::citing("finding", finding),
            StoredEvent::Comment { anchor: Some(StoredAnchor { commit: Some(commit) }), pr } => {
                // The excerpt of code is from the forge, unless this clone has the commit and never pushed it.
                let is_from_forge = !repo.has_object(commit) || pr.is_some_and(|pr| pulls.contains(&pr));
                if is_from_forge { Self::default() } else { Self::of_commits(vec![commit]) }
            }
            StoredEvent::Case { source } => Self::of_case(repo, &source, pulls),
            StoredEvent::Eval { head, results } => {
                let cite =
                    |result: &StoredCaseResult| StoredCitation { kind: "case", key: result.case, is_required: false };
                Self { citations: results.iter().map(cite).collect(), ..Self::of_commits(vec![head]) }
            }
            StoredEvent::Written { commit }
            | StoredEvent::Prompted { commit }
            | StoredEvent::Proposal { tip: commit } => Self::of_commits(vec![commit]),
            StoredEvent::Drop { proposal } | StoredEvent::Staged { proposal } => Self::citing("proposal", proposal),
            StoredEvent::Revision { agenda } => Self::of_recorded_commits(agenda.head.map(|head| vec![head])),
            StoredEvent::Attempt { revision, diff } => {
                let mut provenance = Self::citing("revision", revision);
                // A diff is new code, so it waits for the branch that its revision staged.
                if !diff.is_empty() {
                    provenance.citations.push(StoredCitation { kind: "staged", key: revision, is_required: true });
                }
                provenance
            }
            StoredEvent::Distill { derived_from }
            | StoredEvent::Review { derived_from }
            | StoredEvent::Refine { derived_from }
            | StoredEvent::Trial { derived_from }
            | StoredEvent::Action { derived_from } => Self::of_recorded_commits(derived_from),
            StoredEvent::Triage { .. }
            | StoredEvent::Comment { .. }
            | StoredEvent::PullRequest
            | StoredEvent::Other => Self::default(),
        }
    }

    pub fn unrecorded() -> Self {
        Self { source: TextOrigin::Unrecorded, ..Self::default() }
    }

    fn of_commits(commits: Vec<Oid>) -> Self {
        Self { commits, may_have_been_published: true, ..Self::default() }
    }

    fn of_recorded_commits(commits: Option<Vec<Oid>>) -> Self {
        commits.map_or_else(Self::unrecorded, Self::of_commits)
    }

    fn citing(kind: &'static str, key: EventKey) -> Self {
        Self { citations: vec![StoredCitation { kind, key, is_required: true }], ..Self::default() }
    }

    fn of_correction(repo: &Repo, correction: &Correction) -> Self {
        let mut provenance = Self {
            commits: correction.agent.commit.into_iter().chain(correction.human.commit).collect(),
            may_have_been_published: correction.pr.is_some(),
            ..Self::default()
        };
        provenance.source = match source_of_versions(repo, correction) {
            Ok(source) => source,
            Err(_) if correction.agent.commit.is_none() => TextOrigin::UntrackedFile,
            // A commit that is missing here is judged as such. One that is here could not be compared.
            Err(_) if provenance.commits.iter().all(|&commit| repo.has_object(commit)) => TextOrigin::Unrecorded,
            Err(_) => TextOrigin::Accounted,
        };
        if let Some(commit) = correction.human.commit
            && correction.agent.reason == Correction::SEEN_IN_TRANSCRIPT
        {
            provenance.source = TextOrigin::SharedTranscript;
            let (kind, key) = if correction.request.is_some_and(Request::is_from_transcript) {
                ("prompted", PromptedCommit::key_of(commit))
            } else {
                ("written", Written::key_of(commit))
            };
            provenance.citations.push(StoredCitation { kind, key, is_required: true });
        }
        provenance
    }

    fn of_episode(change: Change, removals: &[StoredRemoval]) -> Self {
        let mut provenance = Self { may_have_been_published: matches!(change, Change::Pr(_)), ..Self::default() };
        for removal in removals {
            provenance.commits.push(removal.commit);
            provenance.citations.push(StoredCitation { kind: "correction", key: removal.evidence, is_required: true });
        }
        provenance
    }

    fn of_finding(evidence: &[EventKey], subject: &StoredSubject, derived_from: Option<Vec<Oid>>) -> Self {
        let mut provenance = match subject {
            StoredSubject::Defect | StoredSubject::Rule => Self::of_recorded_commits(derived_from),
            _ => Self::of_commits(derived_from.unwrap_or_default()),
        };
        // Other findings also cite notes, comments and incidents, which may all be shared.
        let is_required = matches!(
            subject,
            StoredSubject::Helpers
                | StoredSubject::Companion
                | StoredSubject::FailingCheck
                | StoredSubject::OfCorrections
        );
        for &key in evidence {
            provenance.citations.push(StoredCitation { kind: "correction", key, is_required });
        }
        provenance
    }

    /// A case that was cut from a correction has the source `EVIDENCE in #N` or `EVIDENCE in COMMIT`. Any other was
    /// imported, or made from transcripts that the user chose to share.
    fn of_case(repo: &Repo, source: &str, pulls: &[PrNumber]) -> Self {
        let Some((evidence, place)) = source.split_once(" in ") else { return Self::default() };
        let Ok(key) = evidence.parse::<EventKey>() else { return Self::default() };
        let mut provenance = Self::default();
        let is_required = match place.strip_prefix('#').and_then(|number| number.parse().ok()) {
            Some(number) => !pulls.contains(&PrNumber(number)),
            None => match repo.resolve(place) {
                Ok(commit) => {
                    provenance.commits.push(commit);
                    false
                }
                Err(_) => {
                    provenance.source = TextOrigin::Unrecorded;
                    false
                }
            },
        };
        provenance.citations.push(StoredCitation { kind: "correction", key, is_required });
        provenance
    }
}

/// Tells where the two versions of a corrected file came from.
fn source_of_versions(repo: &Repo, correction: &Correction) -> Result<TextOrigin> {
    let Some(fix) = correction.human.commit else { return Ok(TextOrigin::UntrackedFile) };
    let fix = repo.commit(fix)?;
    let committed = repo.file(fix.tree, &correction.path)?;
    let is_after_committed = correction.new_blob.is_none() || correction.new_blob == committed;
    let Some(draft) = correction.agent.commit.filter(|_| is_after_committed) else {
        return Ok(if committed.is_some() { TextOrigin::WorkTree } else { TextOrigin::UntrackedFile });
    };
    let Some(before) = correction.old_blob else { return Ok(TextOrigin::Accounted) };
    for &parent in &fix.parents {
        if has_version(repo, repo.commit(parent)?.tree, fix.tree, &correction.path, before)? {
            return Ok(TextOrigin::Accounted);
        }
    }
    let is_amend = has_version(repo, repo.commit(draft)?.tree, fix.tree, &correction.path, before)?;
    Ok(if is_amend { TextOrigin::Amend } else { TextOrigin::WorkTree })
}

/// Whether `tree` has a blob at `path`, or under a name that `later` changed.
fn has_version(repo: &Repo, tree: Oid, later: Oid, path: &str, blob: Oid) -> Result<bool> {
    if repo.file(tree, path)? == Some(blob) {
        return Ok(true);
    }
    Ok(repo.changes(later, &[Some(tree)])?.iter().any(|change| change.before[0] == Some(blob)))
}

/// Whether an event is a finding that quotes files as they are at HEAD, and not only its evidence.
pub fn quotes_head(json: &[u8]) -> bool {
    matches!(
        serde_json::from_slice(json),
        Ok(StoredEvent::Finding {
            subject: StoredSubject::Defect
                | StoredSubject::Rule
                | StoredSubject::Helpers
                | StoredSubject::Companion
                | StoredSubject::FailingCheck,
            ..
        })
    )
}

/// The commits that a correction or an episode names.
pub fn named_commits(json: &[u8]) -> Vec<Oid> {
    match serde_json::from_slice(json) {
        Ok(StoredEvent::Correction(correction)) => {
            correction.agent.commit.into_iter().chain(correction.human.commit).collect()
        }
        Ok(StoredEvent::Episode { removals, .. }) => removals.iter().map(|removal| removal.commit).collect(),
        _ => Vec::new(),
    }
}
