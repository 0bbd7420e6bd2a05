//! A written proposal, for a finding that a sentence to the agent would not cure.

use std::collections::BTreeSet;

use super::Step;
use super::proposals::{Entry, Kind, Risk};
use crate::domain::incident::{Ending, Failure};
use crate::domain::words::list_some;
use crate::domain::{Class, ConstructKind, Correction, Finding, Subject};
use crate::rules::block::safe_sentence;

pub fn proposal(finding: &Finding, evidence: &[&Correction]) -> Step {
    let (hypothesis, sketch, files) = match &finding.subject {
        Subject::Habit { constructs, .. }
            if constructs.iter().any(|construct| construct.kind == ConstructKind::Import) =>
        {
            (
                "Nothing tells the agent that the import is unused or redundant here.",
                "Turn on the linter's rule for needless imports, with its automatic fix, and run it where the agent works.",
                "the linter's configuration",
            )
        }
        Subject::Habit { .. } => (
            "The agent's tools save files their own way, and nothing converts them.",
            "State the convention in `.editorconfig`, and have the formatter apply it before each commit.",
            "`.editorconfig`, `.gitattributes` and the formatter's configuration",
        ),
        Subject::Failure(failure) => remedy(failure),
        _ => {
            let (hypothesis, sketch) = by_class(finding.class);
            (hypothesis, sketch, "")
        }
    };
    let seen_in: BTreeSet<&str> = evidence.iter().map(|one| &*one.path).chain(finding.path.as_deref()).collect();
    // A card's detail quotes transcripts, which never go on a branch.
    let is_card = matches!(finding.subject, Subject::Failure(_));
    let seen_in = Some(list_some(seen_in, 5)).filter(|paths| !paths.is_empty());
    let risk = match finding.subject {
        Subject::Failure(_) => "Medium. A wider limit or permission also lets a run that has gone wrong do more.",
        Subject::Habit { .. } => {
            "Low. A new setting may also rewrite existing files once; do that in a commit of its own."
        }
        _ => "Low.",
    };
    let files = match seen_in {
        Some(seen_in) if files.is_empty() => seen_in,
        Some(seen_in) => format!("{files}. It was seen in {seen_in}"),
        None if files.is_empty() => "Not known".into(),
        None => files.into(),
    };
    let sections = [
        ("Hypothesis", format!("{hypothesis} {}", if is_card { "" } else { &finding.detail })),
        ("Sketch of a fix", sketch.into()),
        ("Likely files", format!("{files}.")),
        ("Risk", risk.into()),
        (
            "How to validate",
            format!(
                "Run `git improve triage {} --status resolved`. The agenda shows it as regressed if it happens again.",
                finding.id
            ),
        ),
    ];
    let page: String =
        sections.iter().map(|(heading, text)| format!("\n## {heading}\n\n{}\n", safe_sentence(text))).collect();
    let (marker, title) = (format!(".improve/proposals/{}.md", finding.id), safe_sentence(&finding.title));
    Step {
        body: vec![sketch.into(), format!("Why: {title}; {} (finding {}).", finding.support, finding.id)],
        files: [(marker.clone(), Some(format!("# {title}\n{page}").into_bytes()))].into(),
        entry: Entry {
            finding: Some(finding.id),
            notes: vec!["This needs no rule, so the commit holds a written proposal.".into()],
            ..Entry::new(Kind::Written, format!("Propose a fix: {title}"), finding.class, Risk::Low, marker)
        },
    }
}

/// The hypothesis and the fix, where the class says all.
fn by_class(class: Class) -> (&'static str, &'static str) {
    match class {
        Class::BrokenReference => (
            "What the instructions name was moved or removed, and they were not updated.",
            "Name what took its place, or take the mention out; `git improve revise` tries both.",
        ),
        Class::DuplicateText => (
            "The text was copied between instructions that agents load together.",
            "Keep it in one place, and take it out of the other.",
        ),
        Class::RuleViolation => (
            "The code was written without a run of `git improve check`.",
            "Change the line to follow the rule, or waive it with a reason.",
        ),
        Class::External => (
            "The linter was not run on this code, or its result was passed over.",
            "Fix what it reports, and run it where the agent works.",
        ),
        Class::FollowUp => (
            "A review raised this, and it needs a person.",
            "Do the task or answer the question, and note the outcome with `git improve triage`.",
        ),
        _ => (
            "The rule does not reach the agent, or no longer describes this repository.",
            "Reword the rule, enforce its check in CI, or retire it.",
        ),
    }
}

/// The hypothesis, the fix and the files, for a failure that lies in how the agent is run.
fn remedy(failure: &Failure) -> (&'static str, &'static str, &'static str) {
    let (launcher, hooks) =
        ("the script or workflow that starts the agent", "the agent's hooks and permission settings");
    match failure {
        Failure::ClosureAnomaly { ending: Ending::Timeout } => (
            "A step takes longer than the run is allowed.",
            "Give the agent a faster form of the slow step, such as one test file, or raise the time limit.",
            launcher,
        ),
        Failure::ClosureAnomaly { ending: Ending::Budget | Ending::TurnLimit } => (
            "Tasks are larger than the limit, or runs spend it on retries and searching.",
            "Split the tasks, and answer any card about loops or failing commands, before raising the limit.",
            launcher,
        ),
        Failure::ClosureAnomaly { ending: Ending::Block } => (
            "A hook ends the run over something that the agent was never told.",
            "State the hook's condition in the instruction file, and have it refuse the one call instead of ending the run.",
            hooks,
        ),
        Failure::SubagentBlock { .. } => (
            "A hook or a policy refuses subagents, and the agent keeps asking for them.",
            "Allow the subagents that are wanted, and say in the instruction file which are not.",
            hooks,
        ),
        Failure::SubagentReadDenial { .. } => (
            "Subagents may read less than their tasks need.",
            "Let subagents read the folders that their parent can, or hand them the content in their prompt.",
            hooks,
        ),
        _ => (
            "Runs go somewhere that their user did not want, or are killed from outside.",
            "Open the transcripts that `git improve show` lists, and state what their last steps have in common as a rule.",
            "the instruction file",
        ),
    }
}
