//! The first question to a model: which statements can history judge, and with what check?

use std::cmp::Reverse;
use std::collections::BTreeMap;

use anyhow::Result;

use super::questions::{Answers, Question, entry_id, fill_packets, statement_index, with_forms_of_a_check};
use super::reply::{DraftReply, EnforcedStatement, StatementCheck};
use super::statements::DatedStatement;
use crate::assist::lint_files;
use crate::assist::session::{CheckedReply, Interruption, ModelSession, ensure_same_packet};
use crate::domain::paths;
use crate::domain::words::{one_line, shorten};
use crate::git::{Commit, FileEntry, Repo};
use crate::model::Request;
use crate::model::packet::{EntryId, Packet, PacketEntry};
use crate::rules::{Checker, RuleId};

const MAX_STATEMENT_CHARS: usize = 1_500;
const MAX_LINT_FILE_CHARS: usize = 3_000;
const MAX_QUOTED_SETTING_CHARS: usize = 120;
/// How many folders describe the layout of the repository, and how many extensions describe each.
const FOLDERS: usize = 50;
const EXTENSIONS: usize = 4;
const SUBJECTS: usize = 10;

/// What a model said of one statement.
pub enum Draft {
    Check(Box<Checker>),
    /// Its check could not be used, for this reason.
    TurnedDown(String),
    /// A linter or hook enforces it, by this setting.
    Enforced(String),
}

pub struct Drafter<'a> {
    statements: &'a [DatedStatement],
    at_head: &'a [FileEntry],
    question: Question,
}

impl<'a> Drafter<'a> {
    /// `wanted` are the indices of the statements to send.
    pub fn new(
        repo: &Repo,
        head: &Commit,
        statements: &'a [DatedStatement],
        wanted: &[usize],
        at_head: &'a [FileEntry],
        packet_bytes: usize,
    ) -> Result<Self> {
        let mut groups = Vec::new();
        let is_same_section = |&a: &usize, &b: &usize| {
            statements[a].path == statements[b].path && statements[a].section == statements[b].section
        };
        for section in wanted.chunk_by(is_same_section) {
            let mut group = vec![PacketEntry::background(&heading(&statements[section[0]]), "")];
            for &index in section {
                let DatedStatement { text, example, .. } = &statements[index];
                let text = shorten(text, MAX_STATEMENT_CHARS);
                group.push(PacketEntry::new(entry_id(index), &text, example.as_deref().unwrap_or_default()));
            }
            groups.push(group);
        }
        let question = Question {
            step: "draft",
            activity: "Drafting checks for",
            task: with_forms_of_a_check(include_str!("draft.md")),
            packets: fill_packets(&background(repo, head, at_head, packet_bytes)?, groups),
        };
        Ok(Self { statements, at_head, question })
    }

    pub fn requests(&self) -> Vec<Request> {
        self.question.requests::<DraftReply>()
    }

    /// Each answer has the index of its statement.
    pub fn ask(&self, session: &mut ModelSession<'_>) -> Result<Answers<(usize, Draft)>, Interruption> {
        self.question.ask(session, |packet, reply: DraftReply| {
            ensure_same_packet(reply.packet.as_deref(), &packet.digest())?;
            let mut checked = CheckedReply { usable: Vec::new(), problems: Vec::new() };
            for drafted in &reply.checks {
                match statement_index(packet, &drafted.statement) {
                    Ok(index) => self.add_check(index, drafted, &mut checked),
                    Err(problem) => checked.problems.push(problem),
                }
            }
            for claim in &reply.enforced {
                match enforcement(packet, claim) {
                    Ok(answer) => checked.usable.push(answer),
                    Err(problem) => checked.problems.push(format!("That {} is enforced: {problem}", claim.statement)),
                }
            }
            Ok(checked)
        })
    }

    fn add_check(&self, index: usize, drafted: &StatementCheck, checked: &mut CheckedReply<Vec<(usize, Draft)>>) {
        let statement = &self.statements[index];
        let id = RuleId::from_words(&drafted.name).or_else(|| RuleId::from_words(&statement.text));
        let id = id.ok_or_else(|| "its `name` has no ASCII words".to_owned());
        match id.and_then(|id| drafted.check.compile(id, statement, self.at_head)) {
            Ok(checker) => checked.usable.push((index, Draft::Check(Box::new(checker)))),
            Err(problem) => {
                checked.problems.push(format!("The check for {}: {problem}", drafted.statement));
                checked.usable.push((index, Draft::TurnedDown(problem)));
            }
        }
    }
}

/// Names the file and section of a statement, and the files to which it applies.
pub fn heading(statement: &DatedStatement) -> String {
    let mut heading = statement.path.clone();
    if let Some(section) = &statement.section {
        heading += &format!("#{section}");
    }
    if !statement.scope.is_empty() {
        heading += &format!(" (applies only to {})", statement.scope.join(", "));
    }
    heading
}

/// Accepts a claim that a statement is enforced only if it quotes the settings of a linter or hook.
fn enforcement(packet: &Packet, claim: &EnforcedStatement) -> Result<(usize, Draft), String> {
    let index = statement_index(packet, &claim.statement)?;
    let settings = packet.cited(&claim.by).map_err(|rejection| rejection.reason)?;
    if statement_index(packet, &claim.by.id).is_ok() {
        return Err(format!("{} is a statement, and not a setting", claim.by.id));
    }
    let quote = shorten(&one_line(&claim.by.quote), MAX_QUOTED_SETTING_CHARS);
    Ok((index, Draft::Enforced(format!("{} has `{quote}`", settings.heading))))
}

/// What every packet starts with. It takes less than half of the room.
fn background(repo: &Repo, head: &Commit, at_head: &[FileEntry], packet_bytes: usize) -> Result<Packet> {
    let mut packet = Packet::new(packet_bytes);
    let subjects: Vec<String> =
        repo.first_parents(head).take(SUBJECTS).map(|commit| shorten(commit.subject(), 100)).collect();
    let about_the_repository = [
        PacketEntry::background("The fullest folders, with their files by extension", &layout(at_head)),
        PacketEntry::background("The subjects of the latest commits", &subjects.join("\n")),
    ];
    packet.list("The repository", 15, about_the_repository);
    let mut settings = Vec::new();
    for (file, number) in lint_files::read(repo, head.tree)?.iter().zip(1..) {
        settings
            .push(PacketEntry { id: Some(EntryId::of(format!("lint{number}"))), ..file.entry(MAX_LINT_FILE_CHARS) });
    }
    packet.list("Settings of linters and hooks", 15, settings);
    Ok(packet)
}

/// Describes the folders down to the second level, so that a model can write globs that fit.
fn layout(files: &[FileEntry]) -> String {
    let mut by_folder: BTreeMap<String, BTreeMap<&str, usize>> = BTreeMap::new();
    for file in files {
        let folder: Vec<&str> = paths::directory(&file.path).split('/').take(2).collect();
        *by_folder.entry(folder.join("/")).or_default().entry(paths::extension(&file.path)).or_default() += 1;
    }
    let mut folders = Vec::from_iter(by_folder);
    folders.sort_by_key(|(_, by_extension)| Reverse(by_extension.values().sum::<usize>()));
    folders.truncate(FOLDERS);
    folders.sort();
    let mut lines = Vec::new();
    for (folder, by_extension) in folders {
        let mut extensions = Vec::from_iter(by_extension);
        extensions.sort_by_key(|&(_, files)| Reverse(files));
        let mut counts = Vec::new();
        for (extension, files) in extensions.into_iter().take(EXTENSIONS) {
            counts.push(if extension.is_empty() {
                format!("{files} without one")
            } else {
                format!("{files} .{extension}")
            });
        }
        lines.push(format!("{folder}/: {}", counts.join(", ")));
    }
    lines.join("\n")
}
