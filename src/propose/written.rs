//! A written proposal, for a finding that a sentence to the agent would not cure.

use std::collections::BTreeSet;

use super::ProposalStep;
use super::draft::lowercase_first;
use super::proposals::{ProposalItem, ProposalKind, Risk};
use crate::domain::incident::{Ending, Failure};
use crate::domain::words::list_some;
use crate::domain::{Class, ConstructKind, Correction, Finding, Subject};
use crate::rules::file::block::safe_sentence;

/// What a proposal says about one kind of finding.
struct Explanation {
    hypothesis: &'static str,
    fix: &'static str,
    /// The files that the fix probably changes. Empty if only the evidence can say.
    files: &'static str,
}

pub fn proposal(finding: &Finding, evidence: &[&Correction]) -> ProposalStep {
    let diagnosis = diagnose(finding);
    // A failure's detail quotes transcripts, which never go on a branch.
    let detail = if matches!(finding.subject, Subject::Failure(_)) { "" } else { &finding.detail };
    let risk = match finding.subject {
        Subject::Failure(_) => "Medium. A wider limit or permission also lets a run that has gone wrong do more.",
        Subject::Habit { .. } => {
            "Low. A new setting may also rewrite existing files once; do that in a commit of its own."
        }
        _ => "Low.",
    };
    let validation = format!(
        "Run `git improve triage {} --status resolved`. The agenda shows it as regressed if it happens again.",
        finding.id
    );
    let sections = [
        ("Hypothesis", format!("{} {detail}", diagnosis.hypothesis)),
        ("Sketch of a fix", diagnosis.fix.into()),
        ("Likely files", likely_files(&diagnosis, finding, evidence)),
        ("Risk", risk.into()),
        ("How to validate", validation),
    ];
    let title = safe_sentence(&finding.title);
    let mut page = format!("# {title}\n");
    for (heading, text) in sections {
        page += &format!("\n## {heading}\n\n{}\n", safe_sentence(&text));
    }
    let path = format!(".improve/proposals/{}.md", finding.id);
    ProposalStep {
        body: vec![diagnosis.fix.into(), format!("Why: {title}; {} (finding {}).", finding.support, finding.id)],
        files: [(path.clone(), Some(page.into_bytes()))].into(),
        entry: ProposalItem {
            finding: Some(finding.id),
            notes: vec!["This needs no rule, so the commit holds a written proposal.".into()],
            ..ProposalItem::new(
                ProposalKind::Written,
                format!("Propose a fix: {title}"),
                finding.class,
                Risk::Low,
                path,
            )
        },
    }
}

/// The fix that the page would sketch, worded as the summary of a remedy.
pub(super) fn summary(finding: &Finding) -> String {
    lowercase_first(diagnose(finding).fix)
}

fn likely_files(diagnosis: &Explanation, finding: &Finding, evidence: &[&Correction]) -> String {
    let seen_in: BTreeSet<&str> = evidence.iter().map(|edit| &*edit.path).chain(finding.path.as_deref()).collect();
    match (diagnosis.files, list_some(seen_in, 5).as_str()) {
        ("", "") => "Not known.".into(),
        (files, "") | ("", files) => format!("{files}."),
        (files, seen_in) => format!("{files}. It was seen in {seen_in}."),
    }
}

fn diagnose(finding: &Finding) -> Explanation {
    match &finding.subject {
        Subject::Habit { constructs, .. }
            if constructs.iter().any(|construct| construct.kind == ConstructKind::Import) =>
        {
            Explanation {
                hypothesis: "Nothing tells the agent that the import is unused or redundant here.",
                fix: "Turn on the linter's rule for needless imports, with its automatic fix, and run it where the agent works.",
                files: "the linter's configuration",
            }
        }
        Subject::Habit { .. } => Explanation {
            hypothesis: "The agent's tools save files their own way, and nothing converts them.",
            fix: "State the convention in `.editorconfig`, and have the formatter apply it before each commit.",
            files: "`.editorconfig`, `.gitattributes` and the formatter's configuration",
        },
        Subject::FailingCheck(_) => Explanation {
            hypothesis: "The agent is told to run the check, and nothing makes it.",
            fix: "Run the command from a pre-push hook, and install that hook wherever the agent works.",
            files: "the hook manager's configuration, and the script that sets up the agent's environment",
        },
        Subject::Failure(failure) => diagnose_failure(failure),
        _ => {
            let (hypothesis, fix) = by_class(finding.class);
            Explanation { hypothesis, fix, files: "" }
        }
    }
}

/// The hypothesis and the fix, for a finding whose class is enough to tell them.
fn by_class(class: Class) -> (&'static str, &'static str) {
    match class {
        Class::BrokenReference => (
            "What the instructions name was moved or removed, and they were not updated. `git improve revise` tries to repair that.",
            "Edit the sentence to name what took its place, or take the mention out.",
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

/// For a failure that lies in how the agent is run.
fn diagnose_failure(failure: &Failure) -> Explanation {
    let launcher = "the script or workflow that starts the agent";
    let hooks = "the agent's hooks and permission settings";
    match failure {
        Failure::ClosureAnomaly { ending: Ending::Timeout } => Explanation {
            hypothesis: "A step takes longer than the run is allowed.",
            fix: "Give the agent a faster form of the slow step, such as one test file, or raise the time limit.",
            files: launcher,
        },
        Failure::ClosureAnomaly { ending: Ending::Budget | Ending::TurnLimit } => Explanation {
            hypothesis: "Tasks are larger than the limit, or runs spend it on retries and searching.",
            fix: "Split the tasks, and answer any finding about loops or failing commands, before raising the limit.",
            files: launcher,
        },
        Failure::ClosureAnomaly { ending: Ending::Block } => Explanation {
            hypothesis: "A hook ends the run over something that the agent was never told.",
            fix: "State the hook's condition in the instruction file, and have it refuse the one call instead of ending the run.",
            files: hooks,
        },
        Failure::SubagentBlock { .. } => Explanation {
            hypothesis: "A hook or a policy refuses subagents, and the agent keeps asking for them.",
            fix: "Allow the subagents that are wanted, and say in the instruction file which are not.",
            files: hooks,
        },
        Failure::SubagentReadDenial { .. } => Explanation {
            hypothesis: "Subagents may read less than their tasks need.",
            fix: "Let subagents read the folders that their parent can, or hand them the content in their prompt.",
            files: hooks,
        },
        _ => Explanation {
            hypothesis: "Runs go somewhere that their user did not want, or are killed from outside.",
            fix: "Open the transcripts that `git improve show` lists, and state what their last steps have in common as a rule.",
            files: "the instruction file",
        },
    }
}
