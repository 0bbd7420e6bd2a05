//! Who wrote a commit: an agent, a person or automation, and how we know.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use anyhow::Result;
use regex::Regex;

use super::hook_records::HookRecords;
use super::marks::{Marks, strip_prefix};
use super::message;
use crate::domain::handiwork::Hand;
use crate::domain::incident::Written;
use crate::domain::{Oid, Text};
use crate::git::{Commit, Mailmap, Repo, Signature, TOOL_EMAIL};
use crate::settings::Settings;

/// On every commit that this tool stages, so that its repairs are never mined as corrections.
pub const TOOL_TRAILER: &str = "Improve-Generated:";

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Writer {
    Agent,
    Human,
    /// A person accepting what a review bot wrote.
    Suggestion,
    Automation,
    Unknown,
}

impl From<Writer> for Hand {
    fn from(writer: Writer) -> Self {
        match writer {
            Writer::Human => Self::Person,
            Writer::Agent => Self::Agent,
            Writer::Suggestion | Writer::Automation | Writer::Unknown => Self::Unknown,
        }
    }
}

impl From<Hand> for Writer {
    fn from(hand: Hand) -> Self {
        match hand {
            Hand::Person => Self::Human,
            Hand::Agent => Self::Agent,
            Hand::Unknown => Self::Unknown,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Authorship {
    pub writer: Writer,
    /// The agent's name, or else the author's.
    pub name: String,
    pub reason: String,
}

impl Authorship {
    pub fn new(writer: Writer, name: &str, reason: impl Into<String>) -> Self {
        Self { writer, name: name.into(), reason: reason.into() }
    }
}

/// Everything that decides authorship.
pub struct Identities {
    pub marks: Marks,
    pub settings: Settings,
    mailmap: Mailmap,
    mailmap_text: String,
    pub hook_records: HookRecords,
    /// The lines of unmarked commits that transcripts show agents writing.
    pub(in crate::history) written: BTreeMap<Oid, Written>,
    /// Some of that is known only to this clone.
    pub(in crate::history) is_local: bool,
}

impl Identities {
    pub fn load(repo: &Repo, tree: Oid, settings: &Settings, hook_records: HookRecords) -> Result<Self> {
        let committed = repo.file_text(tree, ".mailmap").ok().flatten();
        let mut mailmap_text = committed.map(|text| text.as_str().to_owned()).unwrap_or_default();
        if let Some(own) = repo.config().get("mailmap.file").and_then(|path| std::fs::read(path).ok()) {
            mailmap_text = format!("{mailmap_text}\n{}", Text::characters(own).0);
        }
        let mailmap = Mailmap::parse(&mailmap_text);
        Ok(Self {
            marks: Marks::load(repo, tree)?,
            settings: settings.clone(),
            mailmap,
            mailmap_text,
            hook_records,
            written: BTreeMap::new(),
            is_local: false,
        })
    }

    /// The identities of a repository with no settings.
    #[cfg(test)]
    pub fn built_in() -> Self {
        Self {
            marks: Marks::built_in(),
            settings: Settings::default(),
            mailmap: Mailmap::default(),
            mailmap_text: String::new(),
            hook_records: HookRecords::default(),
            written: BTreeMap::new(),
            is_local: false,
        }
    }

    /// Of several scans of one commit, the one that matched most lines counts.
    pub fn with_transcripts(self, shared: Vec<Written>, local: Vec<Written>) -> Self {
        let (is_local, mut written) = (!local.is_empty(), [shared, local].concat());
        written.sort_by_cached_key(|one| one.files.values().flatten().map(ExactSizeIterator::len).sum::<usize>());
        Self { written: written.into_iter().map(|one| (one.commit, one)).collect(), is_local, ..self }
    }

    /// Differs whenever any commit could be classified differently, but for what hooks saw.
    pub fn fingerprint(&self) -> String {
        let Settings { agents, humans, agent_branches, .. } = &self.settings;
        let Self { marks, written, mailmap_text, .. } = self;
        format!("{marks:?} {agents:?} {humans:?} {agent_branches:?} {written:?} {mailmap_text}")
    }

    /// Whether any of a commit may be a person's work.
    pub fn shows_a_person(&self, commit: &Commit) -> bool {
        self.classify(commit).writer == Writer::Human
            || self.hook_records.line_authorship(commit.fingerprint()).is_some()
    }

    pub fn canonical(&self, who: &Signature) -> Signature {
        self.mailmap.resolve(who)
    }

    pub fn classify(&self, commit: &Commit) -> Authorship {
        let author = self.canonical(&commit.author);
        let by_author = |writer, reason: &str| Authorship::new(writer, &author.name, reason);
        let lines = || commit.message.lines().map(str::trim);
        if author.email == TOOL_EMAIL || lines().any(|line| strip_prefix(line, TOOL_TRAILER).is_some()) {
            return by_author(Writer::Automation, "git-improve made it");
        }
        if lines().any(|line| self.marks.automation.starts_line(line)) {
            return by_author(Writer::Automation, "its message marks it as bookkeeping");
        }
        let identity = self.identify(&commit.author);
        if identity.writer == Writer::Agent {
            return Authorship { reason: format!("the author {}", identity.reason), ..identity };
        }
        let co_authors: Vec<Authorship> = lines().filter_map(co_author).map(|who| self.identify(&who)).collect();
        let co_author = |writer| co_authors.iter().find(|who| who.writer == writer);
        let marked = co_author(Writer::Agent)
            .map(|agent| Authorship { reason: format!("a co-author {}", agent.reason), ..agent.clone() })
            .or_else(|| self.marked_in_message(commit))
            .or_else(|| {
                (self.hook_records.shell_of(commit))
                    .map(|agent| Authorship::new(Writer::Agent, agent, "a hook saw it made from the agent's shell"))
            });
        if self.accepts_suggestion(commit, marked.is_some(), co_author(Writer::Suggestion).is_some()) {
            return by_author(Writer::Suggestion, "it accepts a bot's suggestion");
        }
        match (marked, identity.writer) {
            (Some(agent), _) => agent,
            (None, Writer::Human) if co_author(Writer::Unknown).is_some() => {
                by_author(Writer::Unknown, "its co-author line is one that an editor also adds to people's own work")
            }
            (None, Writer::Human) => by_author(Writer::Human, "no agent or bot marked it"),
            (None, writer) => by_author(writer, &format!("the author {}", identity.reason)),
        }
    }

    /// What a name and address alone say. The reason completes "the author …".
    pub fn identify(&self, raw: &Signature) -> Authorship {
        let who = self.canonical(raw);
        let emails = [raw.email.as_str(), who.email.as_str()];
        let found = |writer, reason: &str| Authorship::new(writer, &who.name, format!("<{}> {reason}", raw.email));
        let marks = &self.marks;
        let suffixed =
            marks.agents.iter().find(|a| a.author_suffix.as_ref().is_some_and(|end| raw.name.ends_with(end)));
        if let Some(agent) = suffixed {
            return Authorship::new(Writer::Agent, &agent.name, format!("is named {:?}", raw.name));
        }
        let Settings { agents, humans, .. } = &self.settings;
        let configured = [(&humans.user, false), (&agents.user, true), (&humans.shared, false), (&agents.shared, true)];
        match configured.iter().find(|(patterns, _)| emails.iter().any(|email| patterns.matches(email))) {
            Some((_, true)) => return found(Writer::Agent, "is listed in improve.agent"),
            Some((_, false)) => return found(Writer::Human, "is listed in improve.human"),
            None => {}
        }
        let has = |set: &super::marks::MarkSet| emails.iter().any(|email| set.has_email(email));
        match marks.agents.iter().find(|agent| has(agent)) {
            Some(agent) => Authorship { name: agent.name.clone(), ..found(Writer::Agent, "is the agent's address") },
            None if has(&marks.reviewers) => found(Writer::Suggestion, "is a review bot"),
            None if has(&marks.doubtful) => found(Writer::Unknown, "is used for agents and people alike"),
            None if has(&marks.automation) || looks_like_bot(raw) => found(Writer::Automation, "is a bot"),
            None if raw.email.is_empty() && raw.name.is_empty() => found(Writer::Unknown, "is missing"),
            None => found(Writer::Human, "is a person"),
        }
    }

    /// The agent that signs a text in its last lines.
    pub fn agent_in_footer(&self, text: &str) -> Option<String> {
        let mut footer =
            text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('>')).rev().take(3);
        footer.find_map(|line| self.credited_agent(line))
    }

    fn marked_in_message(&self, commit: &Commit) -> Option<Authorship> {
        let agents = &self.marks.agents;
        let starts_subject = |prefix: &String| commit.subject().starts_with(prefix);
        if let Some(agent) = agents.iter().find(|agent| agent.subject_prefix.as_ref().is_some_and(starts_subject)) {
            return Some(Authorship::new(Writer::Agent, &agent.name, "its subject has the agent's prefix"));
        }
        // Git's own trailer parser misses indented and mid-message trailers, so every line is tried.
        commit.message.lines().skip(1).map(str::trim).filter(|line| !line.is_empty()).find_map(|line| {
            let name = match agents.iter().find(|agent| agent.starts_line(line)) {
                Some(agent) => agent.name.clone(),
                None => self.credited_agent(line)?,
            };
            Some(Authorship::new(Writer::Agent, &name, format!("its message says {line:?}")))
        })
    }

    /// The agent in a line such as "Generated with [X](…)". Templates and people are credited alike, so the
    /// name must be a known agent's, or have the `AGENT:MODEL` form.
    fn credited_agent(&self, line: &str) -> Option<String> {
        let line = line.trim_start_matches(|c: char| !c.is_ascii_alphabetic());
        let credits = ["generated with ", "generated-by:", "made-with:", "assisted-by:"];
        let credit = credits.iter().find_map(|credit| strip_prefix(line, credit))?.trim();
        let name = credit.trim_start_matches('[').split([']', ':', '(', '/']).next()?.trim().trim_end_matches('.');
        let with_model = strip_prefix(line, "assisted-by:").is_some()
            && credit
                .split_whitespace()
                .next()?
                .split_once(':')
                .is_some_and(|(_, model)| model.starts_with(char::is_alphanumeric));
        let known = self.marks.agents.iter().any(|agent| agent.is_called(name));
        (known || with_model).then(|| self.marks.agent_name(name))
    }

    fn accepts_suggestion(&self, commit: &Commit, agent_marked: bool, reviewer_co_authored: bool) -> bool {
        static SUBJECT: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"^(Apply (\d+ )?suggestion|Potential fix for |Update \S+[./]\S+$)")
                .expect("the pattern is valid")
        });
        let subject = commit.subject();
        if let Some(login) = subject.strip_prefix("Apply suggestion from @") {
            let reviewers = &self.marks.reviewers;
            if login.ends_with("[bot]") || reviewers.is_called(login) || reviewers.has_bot(login) {
                return true;
            }
        }
        if agent_marked {
            return commit.committer.email == "noreply@github.com" && SUBJECT.is_match(subject);
        }
        // A squash lists a review bot if any one of its commits did.
        reviewer_co_authored && (message::pr_number(&commit.message).is_none() || SUBJECT.is_match(subject))
    }
}

/// The person or agent in a `Co-authored-by:` line, with or without angle brackets.
fn co_author(line: &str) -> Option<Signature> {
    let value = strip_prefix(line, "co-authored-by:")?.trim();
    let (name, email) = value.rsplit_once(['<', ' ']).unwrap_or(("", value));
    let name = name.trim().trim_end_matches(" (aider)").into();
    Some(Signature { name, email: email.trim_end_matches('>').into(), time: Default::default() })
        .filter(|who| who.email.contains('@'))
}

fn looks_like_bot(who: &Signature) -> bool {
    let name = who.name.to_ascii_lowercase();
    who.email.contains("[bot]@") || ["[bot]", "-bot", " bot", "_bot", "-robot"].iter().any(|end| name.ends_with(end))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::settings::Patterns;

    fn classify(identities: &Identities, author: &str, message: &str) -> (Writer, String) {
        let (name, email) = author.split_once(" <").unwrap();
        let author =
            Signature { name: name.into(), email: email.trim_end_matches('>').into(), time: Default::default() };
        let id = Oid::from_bytes(&[0; 20]).unwrap();
        let message = message.replace("@NR", "@users.noreply.github.com");
        let author = Signature { email: author.email.replace("@NR", "@users.noreply.github.com"), ..author };
        let commit = Commit { id, tree: id, parents: vec![], committer: author.clone(), author, message };
        let found = identities.classify(&commit);
        (found.writer, found.name)
    }

    fn identities(mailmap: &str, settings: Settings) -> Identities {
        Identities { settings, mailmap: Mailmap::parse(mailmap), ..Identities::built_in() }
    }

    const DEV: &str = "Dev <dev@example.com>";

    #[test]
    fn agents_are_known_by_their_marks() {
        let identities = identities("", Settings::default());
        for (author, message, agent) in [
            ("claude[bot] <41898282+claude[bot]@NR>", "x", "Claude Code"),
            ("Copilot <198982749+Copilot@NR>", "x", "Copilot"),
            (
                "Devin AI <158243242+devin-ai-integration[bot]@NR>",
                "x\n\nCo-authored-by: Dev <dev@example.com>",
                "Devin",
            ),
            ("Dev (aider) <dev@example.com>", "x", "Aider"),
            (DEV, "aider: x", "Aider"),
            (DEV, "Squashed\n\n    x\n\n    CO-AUTHORED-BY: Opus <NoReply@anthropic.com>\n\nmore", "Claude Code"),
            (DEV, "x\n\n🤖 Generated with [Claude Code](https://claude.com/claude-code)", "Claude Code"),
            (DEV, "x\n\nCo-authored-by: Helper openhands@all-hands.dev", "OpenHands"),
            (DEV, "x\n\nCo-authored-by: Copilot <223556219+Copilot@NR>", "Copilot"),
            (DEV, "x\n\nMade-with: Cursor", "Cursor"),
            (DEV, "x\n\nAssisted-by: Newcomer:model-1 sparse", "Newcomer"),
            (DEV, "x\n\nAssisted-by: gemini-cli", "Gemini CLI"),
        ] {
            assert_eq!(classify(&identities, author, message), (Writer::Agent, agent.into()), "{author} {message}");
        }
    }

    #[test]
    fn traps_are_not_agents() {
        let identities = identities("", Settings::default());
        for (author, message, writer) in [
            ("Claude <claude@example.com>", "x", Writer::Human),
            ("Jules <1+jules@NR>", "x\n\nCo-authored-by: Devin <devin@example.com>", Writer::Human),
            ("Staff <staff@anthropic.com>", "Talk about Generated with Claude Code", Writer::Human),
            (DEV, "x\n\nAssisted-by: Claude Example <claude@example.com>", Writer::Human),
            (DEV, "x\n\nGenerated with [Copier](https://example.com)\nGenerated-by: scripts/gen.py", Writer::Human),
            (DEV, "x (#4)\n\nCo-authored-by: Copilot <175728472+Copilot@NR>", Writer::Human),
            (DEV, "Update a.py\n\nCo-authored-by: Copilot <175728472+Copilot@NR>", Writer::Suggestion),
            (DEV, "Apply suggestion from @Copilot", Writer::Suggestion),
            (DEV, "Apply suggestion from @dev", Writer::Human),
            (DEV, "x\n\nCo-authored-by: Copilot <copilot@github.com>", Writer::Unknown),
            ("github-actions[bot] <41898282+github-actions[bot]@NR>", "x", Writer::Automation),
            ("OpenHands Bot <contact@all-hands.dev>", "x", Writer::Automation),
            (DEV, "x\n\nImprove-Generated: rule\nCo-authored-by: Claude <noreply@anthropic.com>", Writer::Automation),
        ] {
            assert_eq!(classify(&identities, author, message).0, writer, "{author} {message}");
        }
    }

    #[test]
    fn settings_apply_through_the_mailmap_and_the_user_wins() {
        let mut settings = Settings::default();
        settings.agents.shared = Patterns::new("", ["*@agents.example"]).unwrap();
        settings.humans.user = Patterns::new("", ["dev@agents.example"]).unwrap();
        let identities = identities("Runner <runner@agents.example> <old@example.com>", settings);
        assert_eq!(classify(&identities, "x <old@example.com>", "x"), (Writer::Agent, "Runner".into()));
        assert_eq!(classify(&identities, "Dev <dev@agents.example>", "x").0, Writer::Human);
    }
}
