//! `failing-check`: the agent keeps pushing work that fails the same check, and then has to repair it.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::check_commands::{also_runs, command_for};
use super::input::DetectorInput;
use super::{Detected, MIN_OCCASIONS, commonest, too_few};
use crate::domain::redact::redact;
use crate::domain::words::{count, grouped, list_some, shorten};
use crate::domain::{
    Against, Change, CheckCommand, Class, Count, DAY, FailingCheck, Finding, FindingId, Severity, Subject,
};
use crate::history::{AgentChange, CheckRepair, KnownCheck};
use crate::instructions::commands::ProjectCommands;

/// Failures that all fall within less time than this may be one broken week.
const MIN_SPAN: i64 = 14 * DAY;
/// Repairs that are closer together than this have one cause, such as a new rule of the linter.
const MIN_SECONDS_APART: i64 = 3_600;
/// A check that fails in fewer than one in this many of the agent's recent pull requests has become rare.
const RAREST: usize = 100;
/// A check that has become rare is still a finding, though a weak one, if it failed in this many pull requests in all.
const MIN_OCCASIONS_IF_RARE: usize = 8;
const MAX_SUBJECT_CHARS: usize = 100;

pub fn detect(input: &DetectorInput<'_>) -> Detected {
    let mut by_family: BTreeMap<&str, Vec<&CheckRepair>> = BTreeMap::new();
    for repair in input.check_repairs {
        by_family.entry(repair.check.family()).or_default().push(repair);
    }
    let mut judged = Vec::new();
    for (family, mut repairs) in by_family {
        repairs.sort_by_key(|repair| (Reverse(repair.evidence.at), repair.evidence.id));
        if pulls_of(&repairs).len() > 1 {
            judged.push(judge(input, family, &repairs));
        }
    }
    judged.sort_by_key(|(recent, finding, _)| Reverse((*recent, finding.occasions)));
    let mut detected = Detected::default();
    for (_, finding, objection) in judged {
        detected.push(finding, objection);
    }
    detected
}

fn pulls_of(repairs: &[&CheckRepair]) -> BTreeSet<Change> {
    repairs.iter().map(|repair| repair.evidence.change).collect()
}

/// How many separate times the check had to be repaired. A stack of pull requests is repaired all at once.
fn separate_repairs(newest_first: &[&CheckRepair]) -> usize {
    let are_close = |later: &&CheckRepair, earlier: &&CheckRepair| {
        later.evidence.at.seconds_after(earlier.evidence.at) < MIN_SECONDS_APART
    };
    newest_first.chunk_by(are_close).count()
}

/// Makes the finding for one family of checks, whose repairs are sorted newest first. It comes with the number of
/// recent pull requests that needed one, and with the objection to it, if there is one.
fn judge(input: &DetectorInput<'_>, family: &str, repairs: &[&CheckRepair]) -> (usize, Finding, Option<String>) {
    let recent: Vec<&CheckRepair> =
        repairs.iter().copied().filter(|repair| repair.evidence.at >= input.current_since).collect();
    let occasions = pulls_of(repairs).len();
    let recent_occasions = pulls_of(&recent).len();
    let agent_pulls: Vec<&AgentChange> =
        input.agent_changes.iter().filter(|change| !change.is_direct && change.is_seen).collect();
    let recent_pulls = agent_pulls.iter().filter(|pull| pull.dates.iter().any(|&at| at >= input.current_since)).count();

    let is_rare =
        recent_occasions.min(separate_repairs(&recent)) < MIN_OCCASIONS || recent_occasions * RAREST < recent_pulls;

    // What fails today decides which command is named.
    let deciding = if recent.is_empty() { repairs } else { &recent };
    let check = commonest(deciding.iter().map(|repair| repair.check.id.as_str()))
        .and_then(|(id, _)| KnownCheck::with_id(id))
        .unwrap_or(repairs[0].check);
    let of_that_check: Vec<&CheckRepair> =
        deciding.iter().copied().filter(|repair| repair.check.id == check.id).collect();
    let command = command_for(input.project_commands, check, &of_that_check);

    // A command goes in the title only if it would have caught most of the failures.
    let mut caught = deciding.to_vec();
    caught.retain(|repair| {
        let also_runs = |command: &CheckCommand| also_runs(input.project_commands, command, check, repair.check);
        repair.check.id == check.id || command.as_ref().is_some_and(also_runs)
    });
    let is_mixed = pulls_of(&caught).len() * 3 < pulls_of(deciding).len() * 2;
    let title = match &command {
        _ if is_mixed => "Pushes code that fails the linter, the formatter or the type checker".into(),
        // A formatter's command rewrites the files, and does not fail.
        Some(command) if check.id == "format" => format!("Pushes code without running `{}`", command.command),
        Some(command) if family == "lint" => format!("Pushes code that fails `{}`", command.command),
        _ => format!("Pushes code that {}", check.fails),
    };
    let others = other_commands(input.project_commands, check, repairs);
    let mut other_commands = Vec::new();
    for (other, found) in &others {
        let is_covered =
            command.as_ref().is_some_and(|command| also_runs(input.project_commands, command, check, other));
        if !is_covered && !other_commands.contains(&found.command) {
            other_commands.push(found.command.clone());
        }
    }
    let mut support = format!("a follow-up commit was needed in {}", count(occasions, "pull request"));
    if recent_pulls < agent_pulls.len() {
        support +=
            &format!(", {} of the last {}", grouped(recent_occasions), grouped(recent_pulls.max(recent_occasions)));
    }
    let mut seen = BTreeSet::new();
    let one_for_each_pull = repairs.iter().filter(|repair| seen.insert(repair.evidence.change));
    let merged = Count::exact(agent_pulls.len().saturating_sub(occasions));
    let example = clearest(&of_that_check);
    let finding = Finding {
        id: FindingId::of(&["failing-check", family]),
        class: Class::FailingCheck,
        severity: if is_rare { Severity::Low } else { Severity::of_occasions(recent_occasions) },
        title,
        path: None,
        section: None,
        line: None,
        occasions,
        evidence: one_for_each_pull.map(|repair| repair.evidence.id).collect(),
        support,
        detail: detail(check, command.as_ref(), &others, repairs),
        example: None,
        against: Some(Against {
            merged,
            people: Count::default(),
            summary: format!("{} show no such commit", count(merged.count, "other agent pull request")),
        }),
        subject: Subject::FailingCheck(FailingCheck {
            check: check.id.clone(),
            command,
            other_commands,
            example_change: example.evidence.change,
            example_subject: shorten(&redact(&example.evidence.human.subject), MAX_SUBJECT_CHARS),
        }),
    };

    let span = repairs[0].evidence.at.seconds_after(repairs[repairs.len() - 1].evidence.at);
    let times_repaired = separate_repairs(repairs);
    let objection = if occasions < MIN_OCCASIONS {
        too_few(occasions, MIN_OCCASIONS)
    } else if span < MIN_SPAN {
        Some(format!("all of them fall within {} days", MIN_SPAN / DAY))
    } else if times_repaired < MIN_OCCASIONS {
        Some(format!("repairs within an hour of each other count once, which leaves {times_repaired}"))
    } else if is_rare && occasions < MIN_OCCASIONS_IF_RARE {
        Some(format!("it is now rare: {recent_occasions} of the last {}", count(recent_pulls, "pull request")))
    } else {
        None
    };
    (recent_occasions, finding, objection)
}

/// The newest repair whose subject names the check. A message may name it only in its body.
fn clearest<'a>(repairs: &[&'a CheckRepair]) -> &'a CheckRepair {
    repairs.iter().find(|repair| repair.check.is_named_in(&repair.evidence.human.subject)).unwrap_or(&repairs[0])
}

fn detail(
    check: &KnownCheck,
    command: Option<&CheckCommand>,
    others: &[(&KnownCheck, CheckCommand)],
    repairs: &[&CheckRepair],
) -> String {
    let mut pulls_by_tool: BTreeMap<&str, BTreeSet<Change>> = BTreeMap::new();
    for repair in repairs {
        if let Some(tool) = &repair.tool {
            pulls_by_tool.entry(tool).or_default().insert(repair.evidence.change);
        }
    }
    let mut tools: Vec<(&str, usize)> = pulls_by_tool.iter().map(|(tool, pulls)| (*tool, pulls.len())).collect();
    tools.sort_by_key(|&(_, pulls)| Reverse(pulls));
    let mut sentences = Vec::new();
    match command {
        Some(command) => {
            sentences.push(format!(
                "`{}`, from {}, catches code that {}.",
                command.command, command.defined_in, check.fails
            ));
            sentences.push(command.remedy());
        }
        None => sentences.push(format!("No command for this check was found. {}", check.advice)),
    }
    for (other, found) in others {
        sentences.push(format!("`{}` catches code that {}.", found.command, other.fails));
    }
    if !tools.is_empty() {
        let tools = list_some(tools.iter().map(|(tool, pulls)| format!("{tool} ({pulls})")), 5);
        sentences.push(format!("The follow-up commits name {tools}."));
    }
    sentences.join(" ")
}

/// The other checks of a family that also failed more than once, each with its command.
fn other_commands(
    project: &ProjectCommands,
    main: &KnownCheck,
    repairs: &[&CheckRepair],
) -> Vec<(&'static KnownCheck, CheckCommand)> {
    let mut by_check: BTreeMap<&str, Vec<&CheckRepair>> = BTreeMap::new();
    for &repair in repairs.iter().filter(|repair| repair.check.id != main.id) {
        by_check.entry(&repair.check.id).or_default().push(repair);
    }
    let mut commands = Vec::new();
    for repairs in by_check.values().filter(|repairs| pulls_of(repairs).len() > 1) {
        let check = repairs[0].check;
        commands.extend(command_for(project, check, repairs).map(|found| (check, found)));
    }
    commands
}
