//! One commit of the graph, and who wrote each of its lines.
//!
//! Three things can say who wrote a line. The first that a commit has is used: lines that a note or a transcript
//! attests, then what the hooks recorded, and last the commit's own author and message.

use serde::{Deserialize, Serialize};

use super::attested_lines::AttestedLines;
use crate::domain::attribution::{FileAuthorship, Hand, LineAuthorship};
use crate::domain::{EventKey, Oid, Party, PrNumber, Timestamp};
use crate::git::Commit;
use crate::history::authorship::identities::{Authorship, GITHUB_COMMITTER, Identities, MarkedLine, Writer};
use crate::history::authorship::merge_message::{MergeMessage, Title};
use crate::history::authorship::message;
use crate::history::authorship::possible_marks::PossibleMark;
use crate::history::diff::hunks::{ChangedLine, Hunk};

/// A commit's index in the graph. Parents always come before their children.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct NodeId(pub(super) u32);

/// A commit, reduced to what the analysis needs.
#[derive(Serialize, Deserialize)]
pub struct Node {
    pub id: Oid,
    pub tree: Oid,
    /// See [`Commit::fingerprint`].
    pub fingerprint: EventKey,
    pub parents: Vec<NodeId>,
    /// Whether the commit has parents that are not in the graph, so that nothing is known of what it changed.
    pub is_boundary: bool,
    /// False for a node that stands for a state of the work tree.
    pub is_committed: bool,
    /// Who made the commit as a whole.
    pub who: Authorship,
    #[serde(skip)]
    pub attested_lines: Option<Box<AttestedLines>>,
    #[serde(skip)]
    pub hook_record: Option<Box<LineAuthorship>>,
    /// The name of the person or bot in the author field, after the mailmap.
    pub author: String,
    pub email: String,
    /// The author date, which a rebase keeps.
    pub time: Timestamp,
    /// For a merge or a squash whose subject is a forge's own sentence, this is the pull request's title.
    pub subject: String,
    /// The pull request that this commit lands, as far as its message or the forge says. Of a batch, it is the first.
    pub pr: Option<PrNumber>,
    /// What the message says of the work that this commit lands.
    pub message: MergeMessage,
    /// Whether a forge made the commit, as it does when its merge button is pressed.
    pub is_by_forge: bool,
    /// Whether `improve.human` names its author.
    pub is_by_listed_person: bool,
    /// The footer or trailer that marks it as an agent's.
    pub marked_line: Option<Box<MarkedLine>>,
    /// Whether it has such a line, and no agent's address.
    pub is_marked_by_words_alone: bool,
    /// What looks like an agent's mark on it, if it has no known one.
    pub possible_marks: Vec<PossibleMark>,
    pub skill: Option<String>,
    pub phase: Option<String>,
    pub model: Option<String>,
    /// Whether it has no mark, and yet has the kind of long message that agents write.
    pub reads_like_a_report: bool,
}

impl Node {
    pub fn new(commit: &Commit, parents: Vec<NodeId>, identities: &Identities) -> Self {
        let author = identities.canonical(&commit.author);
        let who = identities.classify(commit);
        let is_agents = who.writer == Writer::Agent;
        let marked_line = if is_agents { identities.marked_line(commit).map(Box::new) } else { None };
        let merge_message = MergeMessage::parse(&commit.message).unwrap_or_default();
        Self {
            id: commit.id,
            tree: commit.tree,
            fingerprint: commit.fingerprint(),
            is_boundary: parents.len() < commit.parents.len(),
            parents,
            is_committed: true,
            attested_lines: None,
            hook_record: None,
            time: author.time,
            author: author.name,
            email: author.email.to_lowercase(),
            subject: match &merge_message.title {
                Title::Wrapped(title) => title.clone(),
                Title::Missing | Title::InSubject => commit.subject().to_owned(),
            },
            pr: merge_message.numbers.first().copied(),
            message: merge_message,
            is_by_forge: commit.committer.email == GITHUB_COMMITTER,
            is_by_listed_person: identities.is_listed_person(&commit.author),
            is_marked_by_words_alone: marked_line.is_some() && !identities.is_signed_by_agent(commit),
            marked_line,
            possible_marks: if is_agents { Vec::new() } else { PossibleMark::of_commit(commit, identities) },
            skill: message::trailer(&commit.message, "Improve-Skill:"),
            phase: message::trailer(&commit.message, "Improve-Phase:"),
            model: if is_agents { message::model(&commit.message) } else { None },
            reads_like_a_report: who.writer == Writer::Human && message::reads_like_a_report(&commit.message),
            who,
        }
    }

    pub fn is_merge(&self) -> bool {
        self.parents.len() > 1
    }

    /// Whether the number in its subject may be an issue's, which someone typed.
    pub fn may_name_an_issue(&self) -> bool {
        self.message.may_name_an_issue && !self.is_by_forge && !self.is_merge()
    }

    /// Whether a word is one of the author's names, or the start of their address.
    pub fn is_authored_by_someone_called(&self, word: &str) -> bool {
        let mailbox = self.email.split('@').next().unwrap_or_default();
        let mut names = self.author.split(' ').chain(mailbox.split(['.', '+']));
        names.any(|name| name.eq_ignore_ascii_case(word))
    }

    /// Whether an agent wrote any of what this commit adds.
    pub fn has_agent_work(&self) -> bool {
        !self.is_boundary && !self.is_merge() && (self.who.writer == Writer::Agent || self.line_level_agent().is_some())
    }

    /// The agent that line-level attribution names.
    fn line_level_agent(&self) -> Option<&str> {
        match &self.attested_lines {
            Some(attested) => attested.agent.as_deref(),
            None => self.hook_record.as_ref()?.agent.as_deref(),
        }
    }

    /// What the hooks recorded of a file, unless attested lines override it.
    pub fn file_authorship(&self, path: &str) -> Option<&FileAuthorship> {
        if self.attested_lines.is_some() {
            return None;
        }
        self.hook_record.as_ref()?.files.get(path)
    }

    /// Who wrote a line that this commit adds. `number` counts from 0, in the commit's version of the file.
    pub fn writer_of(&self, path: &str, number: u32, line: &ChangedLine) -> Writer {
        if let Some(recorded) = self.file_authorship(path) {
            return recorded.writer_of(line).into();
        }
        match self.attested_lines.as_ref().and_then(|attested| attested.by_agent(path, number)) {
            Some(true) => Writer::Agent,
            Some(false) => Writer::Human,
            None => self.writer_of_unattested_lines(),
        }
    }

    /// Who made one of this commit's edits.
    pub fn editor_of(&self, path: &str, hunk: &Hunk) -> Writer {
        if self.attested_lines.is_none() {
            return self.file_authorship(path).map_or(self.who.writer, |recorded| recorded.editor_of(hunk).into());
        }
        for writer in [Writer::Agent, Writer::Human] {
            if hunk.written().any(|(number, line)| self.writer_of(path, number, line) == writer) {
                return writer;
            }
        }
        self.writer_of_unattested_lines()
    }

    /// Where an agent is attested in some lines, nothing says who wrote the others.
    fn writer_of_unattested_lines(&self) -> Writer {
        match &self.attested_lines {
            Some(attested) if attested.agent.is_some() => Writer::Unknown,
            _ => self.who.writer,
        }
    }

    /// This commit as the side of a correction that wrote the lines.
    pub fn as_agent(&self) -> Party {
        match self.line_level_agent() {
            Some(agent) => self.party(agent, "line-level attribution names the agent"),
            None => self.party(&self.who.name, &self.who.reason),
        }
    }

    /// This commit as the side of a correction that edited the lines.
    pub fn as_editor(&self, editor: Writer) -> Party {
        if editor == Writer::Agent {
            self.as_agent()
        } else if editor == self.who.writer {
            self.party(&self.who.name, &self.who.reason)
        } else if editor == Writer::Human {
            self.party(&self.author, "line-level attribution names a person")
        } else {
            self.party(&self.author, "line-level attribution does not cover these lines")
        }
    }

    fn party(&self, name: &str, reason: &str) -> Party {
        Party {
            name: name.into(),
            commit: self.is_committed.then_some(self.id),
            subject: self.subject.clone(),
            reason: reason.into(),
        }
    }
}

impl FileAuthorship {
    fn writer_of(&self, line: &ChangedLine) -> Hand {
        if self.written_by_people.contains(&line.key()) { Hand::Person } else { self.rest }
    }

    pub(in crate::history) fn deleter_of(&self, line: &ChangedLine) -> Hand {
        if self.deleted_by_people.contains(&line.key()) { Hand::Person } else { self.rest }
    }

    /// A hunk is a person's only if every line of it that has letters is.
    pub(in crate::history) fn editor_of(&self, hunk: &Hunk) -> Hand {
        let writers = hunk.written().filter(|(_, line)| line.letters > 0).map(|(_, line)| self.writer_of(line));
        let deleters = hunk.deleted().filter(|(_, line)| line.letters > 0).map(|(_, line)| self.deleter_of(line));
        writers.chain(deleters).max().unwrap_or(self.rest)
    }
}
