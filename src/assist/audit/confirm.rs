//! The second and third questions to a model. It sees some hits of each check and may mend the check, and then it judges
//! fresh hits without seeing the check.

use serde_json::json;

use super::candidate::{Candidate, ShownHit, record_judgements};
use super::draft::heading;
use super::questions::{FailedRequest, Question, entry_id, fill_packets, statement_index, with_forms_of_a_check};
use super::reply::{ConfirmReply, HitJudgement, MendReply};
use super::statements::DatedStatement;
use crate::assist::session::{CheckedReply, Interruption, ModelSession, ensure_same_packet};
use crate::domain::words::{list_some, shorten};
use crate::git::{FileEntry, Repo};
use crate::history::History;
use crate::model::packet::{EntryId, Packet, PacketEntry};
use crate::rules::outcome::past_hit::HitPlace;
use crate::rules::outcome::survey::{DatedCheck, Surveyor};

/// How many statements on each side of one are shown with it, since its exceptions may stand there.
const NEIGHBOURS: usize = 2;
const MAX_NEIGHBOUR_CHARS: usize = 300;
/// How many of a change's files are named beside a hit that is no line of code.
const MAX_FILES: usize = 15;

pub struct Confirmer<'a> {
    pub repo: &'a Repo,
    pub history: &'a History,
    pub surveyor: &'a Surveyor<'a>,
    pub statements: &'a [DatedStatement],
    pub at_head: &'a [FileEntry],
    pub packet_bytes: usize,
}

impl Confirmer<'_> {
    /// Has the hits of the candidates judged. Returns the requests that got no usable reply.
    pub fn run(
        &self,
        session: &mut ModelSession<'_>,
        candidates: &mut [Candidate],
    ) -> Result<Vec<FailedRequest>, Interruption> {
        for candidate in candidates.iter_mut() {
            candidate.draw_first_sample(self.repo)?;
        }
        let mut failures = self.mend(session, candidates)?;

        let mended: Vec<&mut Candidate> = candidates.iter_mut().filter(|candidate| candidate.is_mended).collect();
        let checks: Vec<DatedCheck<'_>> = mended.iter().map(|mended| (&mended.checker, mended.survey.since)).collect();
        let surveys = self.surveyor.run_each(&checks);
        for (candidate, survey) in mended.into_iter().zip(surveys) {
            candidate.survey = survey;
        }

        for candidate in candidates.iter_mut().filter(|candidate| candidate.may_be_faithful()) {
            candidate.draw_fresh_sample(self.repo)?;
        }
        failures.extend(self.confirm(session, candidates)?);
        Ok(failures)
    }

    fn mend(
        &self,
        session: &mut ModelSession<'_>,
        candidates: &mut [Candidate],
    ) -> Result<Vec<FailedRequest>, Interruption> {
        let mut entries = Vec::new();
        for candidate in candidates.iter().filter(|candidate| !candidate.first_sample.is_empty()) {
            let rule = &candidate.checker.rule;
            let check = json!({ "paths": rule.paths, "check": rule.check, "when": rule.when });
            entries.push(vec![self.entry(candidate, &format!("Check: {check}\n"), &candidate.first_sample)]);
        }
        let question = Question {
            step: "mend",
            activity: "Judging and mending the checks of",
            task: with_forms_of_a_check(include_str!("mend.md")),
            packets: fill_packets(&Packet::new(self.packet_bytes), entries),
        };
        let answers = question.ask(session, |packet, reply: MendReply| {
            ensure_same_packet(reply.packet.as_deref(), &packet.digest())?;
            let answered = reply.statements.iter().map(|answer| (&answer.statement, &answer.hits[..])).collect();
            let mut problems = unjudged(packet, candidates, |candidate| &candidate.first_sample, answered);
            let mut usable = Vec::new();
            for answer in reply.statements {
                let Some(index) = candidate_index(packet, candidates, &answer.statement) else { continue };
                let Candidate { statement, checker, .. } = &candidates[index];
                let mut mended = None;
                if let Some(drafted) = &answer.mended {
                    match drafted.compile(checker.rule.id.clone(), &self.statements[*statement], self.at_head) {
                        Ok(checker) => mended = Some(checker),
                        Err(problem) => problems.push(format!("The mended check for {}: {problem}", answer.statement)),
                    }
                }
                usable.push((index, answer.hits, mended));
            }
            Ok(CheckedReply { usable, problems })
        })?;
        for (index, judgements, mended) in answers.answers {
            let candidate = &mut candidates[index];
            record_judgements(&mut candidate.first_sample, &judgements);
            if let Some(checker) = mended.filter(|mended| mended.rule != candidate.checker.rule) {
                candidate.checker = checker;
                candidate.is_mended = true;
            }
        }
        Ok(answers.failures)
    }

    fn confirm(
        &self,
        session: &mut ModelSession<'_>,
        candidates: &mut [Candidate],
    ) -> Result<Vec<FailedRequest>, Interruption> {
        let mut entries = Vec::new();
        for candidate in candidates.iter().filter(|candidate| !candidate.fresh_sample.is_empty()) {
            entries.push(vec![self.entry(candidate, "", &candidate.fresh_sample)]);
        }
        let question = Question {
            step: "confirm",
            activity: "Judging fresh hits for",
            task: include_str!("confirm.md").into(),
            packets: fill_packets(&Packet::new(self.packet_bytes), entries),
        };
        let answers = question.ask(session, |packet, reply: ConfirmReply| {
            ensure_same_packet(reply.packet.as_deref(), &packet.digest())?;
            let answered = reply.statements.iter().map(|answer| (&answer.statement, &answer.hits[..])).collect();
            let problems = unjudged(packet, candidates, |candidate| &candidate.fresh_sample, answered);
            let mut usable = Vec::new();
            for answer in reply.statements {
                usable.extend(candidate_index(packet, candidates, &answer.statement).map(|index| (index, answer.hits)));
            }
            Ok(CheckedReply { usable, problems })
        })?;
        for (index, judgements) in answers.answers {
            record_judgements(&mut candidates[index].fresh_sample, &judgements);
        }
        Ok(answers.failures)
    }

    /// A statement with its hits. It is one entry, so that it is never split between packets.
    fn entry(&self, candidate: &Candidate, about_the_check: &str, sample: &[ShownHit]) -> PacketEntry {
        let index = candidate.statement;
        let statement = &self.statements[index];
        let mut around = Vec::new();
        for other in self.statements.iter().take(index + NEIGHBOURS + 1).skip(index.saturating_sub(NEIGHBOURS)) {
            if other.path == statement.path && other.section == statement.section {
                around.push(shorten(&other.text, MAX_NEIGHBOUR_CHARS));
            }
        }
        let mut text = format!("Statement: {}\n", statement.text);
        if let Some(example) = &statement.example {
            text += &format!("The code under it:\n{}\n", textwrap::indent(example.trim_end(), "  "));
        }
        text += &format!("Among its neighbours: {}\n{about_the_check}", around.join(" "));
        for (shown, number) in sample.iter().zip(1..) {
            text += &self.describe_hit(shown, number);
        }
        PacketEntry::new(entry_id(index), &heading(statement), &text)
    }

    fn describe_hit(&self, shown: &ShownHit, number: usize) -> String {
        let hit = &shown.in_context;
        let mut text = format!("Hit {number}: {}, in the commit {:?}\n", hit.place(), hit.subject);
        if !matches!(shown.hit.place, HitPlace::Line { .. })
            && let Some(files) = self.history.touched_files.get(&hit.change)
        {
            let paths = files.touched.iter().chain(files.regenerated.iter());
            text += &format!("  The change touches: {}\n", list_some(paths, MAX_FILES));
        }
        for line in &hit.context {
            let mark = if Some(line.line) == hit.line { '>' } else { '|' };
            text += &format!("  {mark} {}\n", line.text);
        }
        text
    }
}

fn candidate_index(packet: &Packet, candidates: &[Candidate], id: &EntryId) -> Option<usize> {
    let statement = statement_index(packet, id).ok()?;
    candidates.iter().position(|candidate| candidate.statement == statement)
}

/// A problem for each entry of the packet that has a hit which the reply does not judge.
fn unjudged(
    packet: &Packet,
    candidates: &[Candidate],
    sample_of: fn(&Candidate) -> &[ShownHit],
    answered: Vec<(&EntryId, &[HitJudgement])>,
) -> Vec<String> {
    let mut problems = Vec::new();
    for id in packet.ids() {
        let Some(index) = candidate_index(packet, candidates, id) else { continue };
        let judgements = answered.iter().find(|(other, _)| *other == id).map_or(&[][..], |(_, hits)| hits);
        let mut missing: Vec<usize> = (1..=sample_of(&candidates[index]).len()).collect();
        missing.retain(|&number| judgements.iter().all(|judgement| judgement.hit != number));
        if !missing.is_empty() {
            problems.push(format!("These hits of {id} are not judged: {}", list_some(missing, usize::MAX)));
        }
    }
    problems
}
