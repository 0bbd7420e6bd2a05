//! Who wrote a commit: an agent, a person or automation, and how we know.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use anyhow::Result;
use regex::Regex;

use super::credit::{self, Credit};
use super::hook_records::HookRecords;
use super::marks::{MarkSet, Marks, UNNAMED_AGENT, strip_prefix_in_any_case};
use super::merge_message;
use crate::domain::attribution::Hand;
use crate::domain::incident::Written;
use crate::domain::{Oid, Text};
use crate::git::{Commit, Mailmap, Repo, Signature, TOOL_EMAIL};
use crate::settings::Settings;

/// This trailer is on every commit that this tool stages, so that its repairs are never mined as corrections.
pub const TOOL_TRAILER: &str = "Improve-Generated:";
/// The committer of every commit that is made on GitHub's site.
pub const GITHUB_COMMITTER: &str = "noreply@github.com";

/// Who wrote a commit, or a line of one.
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
    /// How that is known, in words for the user.
    pub reason: String,
}

impl Authorship {
    pub fn new(writer: Writer, name: &str, reason: impl Into<String>) -> Self {
        Self { writer, name: name.into(), reason: reason.into() }
    }
}

/// A footer or a trailer, and the agent that it names.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub struct MarkedLine {
    pub agent: String,
    pub line: String,
}

/// Everything that decides who made a commit.
pub struct Identities {
    pub marks: Marks,
    pub settings: Settings,
    mailmap: Mailmap,
    mailmap_text: String,
    pub hook_records: HookRecords,
    /// The lines of unmarked commits that transcripts show agents writing.
    pub(in crate::history) written: BTreeMap<Oid, Written>,
    /// Whether some of those transcripts are known only to this clone.
    pub(in crate::history) is_local: bool,
}

impl Identities {
    /// Reads the mailmap and the marks that are committed in `tree`.
    pub fn load(repo: &Repo, tree: Oid, settings: &Settings, hook_records: HookRecords) -> Result<Self> {
        let mailmap_text = read_mailmaps(repo, tree);
        Ok(Self {
            marks: Marks::load(repo, tree)?,
            settings: settings.clone(),
            mailmap: Mailmap::parse(&mailmap_text),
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

    /// Adds what transcripts show. Of several scans of one commit, the one that matched most lines counts.
    pub fn with_transcripts(self, shared: Vec<Written>, local: Vec<Written>) -> Self {
        let is_local = !local.is_empty();
        let mut scans = [shared, local].concat();
        scans.sort_by_cached_key(|scan| scan.files.values().flatten().map(ExactSizeIterator::len).sum::<usize>());
        Self { written: scans.into_iter().map(|scan| (scan.commit, scan)).collect(), is_local, ..self }
    }

    /// Differs whenever any commit could be classified differently. Hook records are left out, and have their own key.
    pub fn fingerprint(&self) -> String {
        let Settings { agents, humans, agent_branches, agent_lines, .. } = &self.settings;
        let Self { marks, written, mailmap_text, .. } = self;
        format!("{marks:?} {agents:?} {humans:?} {agent_branches:?} {agent_lines:?} {written:?} {mailmap_text}")
    }

    /// Whether any of a commit may be a person's work.
    pub fn shows_a_person(&self, commit: &Commit) -> bool {
        self.classify(commit).writer == Writer::Human
            || self.hook_records.line_authorship(commit.fingerprint()).is_some()
    }

    /// A name and address as the mailmap spells them.
    pub fn canonical(&self, who: &Signature) -> Signature {
        self.mailmap.resolve(who)
    }

    /// Who made a commit as a whole, judged by its author, its co-authors and its message.
    pub fn classify(&self, commit: &Commit) -> Authorship {
        let author = self.canonical(&commit.author);
        let by_author = |writer, reason: &str| Authorship::new(writer, &author.name, reason);
        let lines = || commit.message.lines().map(str::trim);
        if author.email == TOOL_EMAIL || lines().any(|line| strip_prefix_in_any_case(line, TOOL_TRAILER).is_some()) {
            return by_author(Writer::Automation, "git-improve made it");
        }
        if lines().any(|line| self.marks.automation.starts_line(line)) {
            return by_author(Writer::Automation, "its message marks it as bookkeeping");
        }
        let identity = self.identify(&commit.author);
        if identity.writer == Writer::Agent {
            return Authorship { reason: format!("the author {}", identity.reason), ..identity };
        }
        let co_authors: Vec<Authorship> = lines().filter_map(parse_co_author).map(|who| self.identify(&who)).collect();
        let has_co_author = |writer| co_authors.iter().any(|who| who.writer == writer);
        let agent = self.agent_besides_author(commit, &co_authors);
        if self.accepts_suggestion(commit, agent.is_some(), has_co_author(Writer::Suggestion)) {
            by_author(Writer::Suggestion, "it accepts a bot's suggestion")
        } else if let Some(agent) = agent {
            agent
        } else if identity.writer == Writer::Suggestion && self.marks.automation.has_email(&commit.author.email) {
            by_author(Writer::Automation, "the author is a bot that merges as well as reviews")
        } else if identity.writer != Writer::Human {
            by_author(identity.writer, &format!("the author {}", identity.reason))
        } else if has_co_author(Writer::Unknown) {
            by_author(Writer::Unknown, "its co-author line is one that an editor also adds to people's own work")
        } else if lines().any(|line| self.marks.doubtful.starts_line(line)) && !self.is_listed_person(&commit.author) {
            by_author(Writer::Unknown, "its trailer is on agents' work and people's alike")
        } else {
            by_author(Writer::Human, "no agent or bot marked it")
        }
    }

    /// The agent that a co-author line, another mark in the message or a hook record names.
    fn agent_besides_author(&self, commit: &Commit, co_authors: &[Authorship]) -> Option<Authorship> {
        if let Some(agent) = co_authors.iter().find(|who| who.writer == Writer::Agent) {
            return Some(Authorship::new(Writer::Agent, &agent.name, format!("a co-author {}", agent.reason)));
        }
        if let Some(agent) = self.marked_in_message(commit) {
            return Some(agent);
        }
        let agent = self.hook_records.shell_of(commit)?;
        Some(Authorship::new(Writer::Agent, agent, "a hook saw it made from the agent's shell"))
    }

    /// What a name and address alone say. The reason is worded to follow "the author" or "a co-author".
    pub fn identify(&self, raw: &Signature) -> Authorship {
        let marks = &self.marks;
        for agent in &marks.agents {
            if agent.author_suffix.as_ref().is_some_and(|suffix| raw.name.ends_with(suffix)) {
                return Authorship::new(Writer::Agent, &agent.name, format!("is named {:?}", raw.name));
            }
        }
        let who = self.canonical(raw);
        let emails = [raw.email.as_str(), who.email.as_str()];
        let by_address = |writer, reason: &str| Authorship::new(writer, &who.name, format!("<{}> {reason}", raw.email));
        match self.listed_writer(emails) {
            Some(Writer::Agent) => return by_address(Writer::Agent, "is listed in improve.agent"),
            Some(writer) => return by_address(writer, "is listed in improve.human"),
            None => {}
        }
        let is_in = |set: &MarkSet| emails.iter().any(|email| set.has_email(email));
        if let Some(agent) = marks.agents.iter().find(|agent| is_in(agent)) {
            Authorship { name: agent.name.clone(), ..by_address(Writer::Agent, "is the agent's address") }
        } else if is_in(&marks.reviewers) {
            by_address(Writer::Suggestion, "is a review bot")
        } else if is_in(&marks.doubtful) {
            by_address(Writer::Unknown, "is used for agents and people alike")
        } else if is_in(&marks.automation) || looks_like_bot(raw) {
            by_address(Writer::Automation, "is a bot")
        } else if raw.email.is_empty() && raw.name.is_empty() {
            by_address(Writer::Unknown, "is missing")
        } else {
            by_address(Writer::Human, "is a person")
        }
    }

    /// What the settings say of an address. The user's own win over the repository's, and either wins over the marks.
    fn listed_writer(&self, emails: [&str; 2]) -> Option<Writer> {
        let Settings { agents, humans, .. } = &self.settings;
        for (patterns, writer) in [
            (&humans.user, Writer::Human),
            (&agents.user, Writer::Agent),
            (&humans.shared, Writer::Human),
            (&agents.shared, Writer::Agent),
        ] {
            if emails.iter().any(|email| patterns.matches(email)) {
                return Some(writer);
            }
        }
        None
    }

    /// Whether `improve.human` names someone.
    pub fn is_listed_person(&self, who: &Signature) -> bool {
        self.listed_writer([&who.email, &self.canonical(who).email]) == Some(Writer::Human)
    }

    /// Whether an account is a bot that the marks do not know, and so may be an agent.
    pub fn is_unlisted_bot(&self, who: &Signature) -> bool {
        self.identify(who).writer == Writer::Automation
            && who.email != TOOL_EMAIL
            && !self.marks.automation.has_email(&who.email)
    }

    /// The agent that signs a text, such as a review comment, in its last three lines.
    pub fn agent_in_footer(&self, text: &str) -> Option<String> {
        let mut footer =
            text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('>')).rev().take(3);
        footer.find_map(|line| self.credited_agent(line))
    }

    /// The agent that the words of a message name, as opposed to its addresses.
    fn marked_in_message(&self, commit: &Commit) -> Option<Authorship> {
        let agents = &self.marks.agents;
        let starts_subject = |prefix: &String| commit.subject().starts_with(prefix);
        if let Some(agent) = agents.iter().find(|agent| agent.subject_prefix.as_ref().is_some_and(starts_subject)) {
            return Some(Authorship::new(Writer::Agent, &agent.name, "its subject has the agent's prefix"));
        }
        let MarkedLine { agent, line } = self.marked_line(commit)?;
        Some(Authorship::new(Writer::Agent, &agent, format!("its message says {line:?}")))
    }

    /// The first line of a message's body that is an agent's mark. Git's own trailer parser misses indented and
    /// mid-message trailers, so every line is tried.
    pub fn marked_line(&self, commit: &Commit) -> Option<MarkedLine> {
        for line in credit::body_lines(&commit.message) {
            // A bot that updates a dependency quotes its release notes, with any marks that they have.
            if line.starts_with("<summary>") && self.marks.automation.has_email(&commit.author.email) {
                break;
            }
            if let Some(agent) = self.agent_in_line(&line) {
                return Some(MarkedLine { agent, line: line.into_owned() });
            }
        }
        None
    }

    /// Whether a commit has an agent's address, or a hook saw an agent make it.
    pub fn is_signed_by_agent(&self, commit: &Commit) -> bool {
        self.identify(&commit.author).writer == Writer::Agent
            || commit.message.lines().any(|line| self.co_author_in(line).is_some())
            || self.hook_records.shell_of(commit).is_some()
    }

    /// The agent whose mark a line of a message or of a pull request's description is.
    pub fn agent_in_line(&self, line: &str) -> Option<String> {
        let text = credit::undecorated(line)?;
        if let Some(agent) = self.marks.agents.iter().find(|agent| agent.starts_line(line) || agent.starts_line(text)) {
            return Some(agent.name.clone());
        }
        if let Some(agent) = self.credited_agent(line) {
            return Some(agent);
        }
        let listed = &self.settings.agent_lines;
        if listed.is_empty() || !(listed.matches(line) || listed.matches(&credit::plain_text(text))) {
            return None;
        }
        let name = Credit::parse(line).map(|credit| credit.name()).filter(|name| !name.is_empty());
        Some(name.unwrap_or_else(|| UNNAMED_AGENT.to_owned()))
    }

    /// The agent that a line names as a co-author.
    pub fn co_author_in(&self, line: &str) -> Option<String> {
        let who = self.identify(&parse_co_author(line)?);
        (who.writer == Writer::Agent).then_some(who.name)
    }

    /// The agent in a line such as "Generated with [X](…)".
    fn credited_agent(&self, line: &str) -> Option<String> {
        let credit = Credit::parse(line)?;
        if let Some(email) = credit.address() {
            let who = self.identify(&Signature { name: credit.name(), email: email.into(), ..Signature::default() });
            if who.writer == Writer::Agent {
                return Some(who.name);
            }
        }
        credit.agent(&self.marks)
    }

    /// Whether a commit was made by a forge's button for accepting a review bot's suggestion.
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
            return commit.committer.email == GITHUB_COMMITTER && SUBJECT.is_match(subject);
        }
        // A squash lists a review bot if any one of its commits did.
        reviewer_co_authored && (merge_message::pr_numbers(&commit.message).is_empty() || SUBJECT.is_match(subject))
    }
}

/// The committed `.mailmap`, followed by the user's own. As in git, one that cannot be read is left out.
fn read_mailmaps(repo: &Repo, tree: Oid) -> String {
    let mut mailmaps = Vec::new();
    match repo.file_text(tree, ".mailmap") {
        Ok(committed) => mailmaps.extend(committed.map(|text| text.as_str().to_owned())),
        Err(error) => log::debug!("skipped the committed mailmap: {error:#}"),
    }
    if let Some(path) = repo.config().get("mailmap.file") {
        match std::fs::read(path) {
            Ok(bytes) => mailmaps.push(Text::characters(bytes).0),
            Err(error) => log::debug!("skipped the file that mailmap.file names: {error}"),
        }
    }
    mailmaps.join("\n")
}

/// The person or agent in a `Co-authored-by:` line, with or without angle brackets.
pub fn parse_co_author(line: &str) -> Option<Signature> {
    let value = strip_prefix_in_any_case(credit::undecorated(line)?, "co-authored-by:")?.trim();
    let (name, email) = value.rsplit_once(['<', ' ']).unwrap_or(("", value));
    email.contains('@').then(|| Signature {
        // A co-author with this suffix is the person who ran aider, and not the agent.
        name: name.trim().trim_end_matches(" (aider)").into(),
        email: email.trim_end_matches('>').into(),
        time: Default::default(),
    })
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
            (DEV, "x\n\nAssisted-by: Claude Opus 4.6 <noreply@anthropic.com>", "Claude Code"),
            (DEV, "x\n\nAssisted-by: Claude Opus 4.6 (1M context)", "Claude Code"),
            (DEV, "x\n\nAssisted-by: claude-sonnet-4.6 via OpenCode", "opencode"),
            (DEV, "x\n\nAssisted-by: GPT-5.2", UNNAMED_AGENT),
            (DEV, "x\n\nGenerated-by: Claude Code 2.1.100", "Claude Code"),
            (DEV, "x\n\nGenerated-by: Codex CLI v0.9", "Codex"),
            (DEV, "x\n\nMade with [Cursor](https://cursor.com)", "Cursor"),
            (DEV, "x\n\n🤖 Co-Authored-By: Claude <noreply@anthropic.com>", "Claude Code"),
            (DEV, "x\n\nGenerated with [Devin](https://example.com)", "Devin"),
            (DEV, "x\n\n> _This was written by Claude Code on behalf of dev_", "Claude Code"),
            (DEV, "x\n\n*AI-assisted — Tool: Codex; model: unavailable*", "Codex"),
            (DEV, "x\n\n_Generated with `mux` • Model: `a:b`_", "Mux"),
            (DEV, "x\n\n<sub>Generated with [Claude\nCode](https://example.com)</sub>", "Claude Code"),
            (DEV, "x\n\n- [x] This PR was generated by an AI coding assistant.", UNNAMED_AGENT),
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
            (DEV, "x\n\nAssisted-by: Claude Example\nAssisted-by: Claude <claude@example.com>", Writer::Human),
            (DEV, "x\n\nWritten by Devin.\nAssisted-by: Jules", Writer::Human),
            (DEV, "x\n\n> <sup>Written by [Cursor\nBugbot](https://example.com) for commit 1</sup>", Writer::Human),
            (DEV, "x\n\n*This PR description was generated by an AI coding assistant.*", Writer::Human),
            (DEV, "x\n\n- [ ] Generated with Claude Code\nAI-assisted — Tool: none", Writer::Human),
            (DEV, "x\n\nThis reads the logs that are\nwritten by Codex.", Writer::Human),
            (DEV, "x\n\nRemove the footer\n\"Generated with Claude Code\".", Writer::Human),
            (DEV, "x\n\nEntire-Checkpoint: a3b2c4d5e6f7", Writer::Unknown),
            (DEV, "Update a.py\n\nCo-authored-by: qodo <1+qodo-merge-pro[bot]@NR>", Writer::Suggestion),
            (DEV, "Update a.py\n\nCo-authored-by: graphite <1+graphite-app[bot]@NR>", Writer::Suggestion),
            ("graphite-app[bot] <1+graphite-app[bot]@NR>", "x", Writer::Automation),
            ("r <1+renovate[bot]@NR>", "x\n\n<summary>Notes</summary>\n\nMade with Cursor", Writer::Automation),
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
