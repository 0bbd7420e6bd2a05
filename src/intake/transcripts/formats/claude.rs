//! Claude Code. Most of a transcript is tool output, so a record is typed down to its blocks and read in one pass.

use std::sync::LazyLock;

use memchr::memmem::Finder;
use serde::Deserialize;

use super::{Decoded, Unread};
use crate::domain::incident::Ending;
use crate::intake::transcripts::event::{Event, Events, Id};
use crate::intake::transcripts::json::{Content, Fields, Json};
use crate::intake::transcripts::step::Action;
use crate::intake::transcripts::tools::Reply;

/// Records that say nothing of what the agent did.
const BOOKKEEPING: &[&str] = &[
    "summary",
    "file-history-snapshot",
    "queue-operation",
    "pr-link",
    "permission-mode",
    "mode",
    "custom-title",
    "ai-title",
    "agent-name",
    "last-prompt",
    "tag",
];
/// How the harness opens the messages that it writes in the user's turn.
const INJECTED: &[&str] =
    &["Implement the following plan:", "This session is being continued", "Stop hook feedback", "Caveat: The messages"];

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct Record<'a> {
    r#type: Json<'a>,
    subtype: Json<'a>,
    uuid: Json<'a>,
    timestamp: Json<'a>,
    #[serde(alias = "session_id")]
    session_id: Json<'a>,
    agent_id: Json<'a>,
    cwd: Json<'a>,
    is_sidechain: Json<'a>,
    is_meta: Json<'a>,
    is_compact_summary: Json<'a>,
    is_api_error_message: Json<'a>,
    prevented_continuation: Json<'a>,
    attribution_skill: Json<'a>,
    origin: Json<'a>,
    attachment: Json<'a>,
    message: Option<Message<'a>>,
    data: Option<Box<Progress<'a>>>,
}

/// A subagent's record, relayed in its parent's transcript.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct Progress<'a> {
    agent_id: Json<'a>,
    message: Option<Record<'a>>,
}

#[derive(Deserialize)]
#[serde(bound(deserialize = "'de: 'a"))]
struct Message<'a> {
    content: Content<Block<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Block<'a> {
    r#type: Json<'a>,
    text: Json<'a>,
    id: Json<'a>,
    name: Json<'a>,
    input: Json<'a>,
    tool_use_id: Json<'a>,
    content: Json<'a>,
    is_error: Json<'a>,
}

pub fn recognises(record: &Fields<'_>) -> bool {
    match record.get("type").word() {
        "user" | "assistant" => record.get("message").get("content").is_present(),
        "summary" => record.has("leafUuid"),
        kind => matches!(kind, "file-history-snapshot" | "queue-operation"),
    }
}

/// The record without `toolUseResult`: a second copy of a result, or of a whole edited file, that makes up two fifths of
/// a transcript. A quote inside a string is escaped, so the two marks can only be keys.
pub fn abridged(record: &[u8]) -> Option<String> {
    static MARKS: LazyLock<[Finder<'_>; 2]> =
        LazyLock::new(|| [r#","toolUseResult":"#, r#","sourceToolAssistantUUID":"#].map(Finder::new));
    let (head, rest) = record.split_at(MARKS[0].find(record)?);
    String::from_utf8([head, &rest[MARKS[1].find(rest)?..]].concat()).ok()
}

pub fn decode(text: &str, events: &mut Events) -> Decoded {
    let Some(record) =
        Some(text).filter(|text| text.starts_with('{')).and_then(|text| serde_json::from_str::<Record<'_>>(text).ok())
    else {
        // Other types of record use the same keys for other things.
        return match Fields::parse(text).ok_or(Unread::Broken)?.get("type").word() {
            "user" | "assistant" => Err(Unread::Broken),
            "progress" | "system" => Ok(()),
            _ => Err(Unread::Unknown),
        };
    };
    let relayed = record.data.as_ref().and_then(|data| Some((data.message.as_ref()?, data.agent_id)));
    let ending = match record.r#type.word() {
        "user" | "assistant" => None,
        "progress" if relayed.is_some() => None,
        "system" if record.prevented_continuation.is_true() => Some(Ending::Block),
        "attachment" | "result" => match record.subtype.or(record.attachment.get("type")).word() {
            "error_max_turns" | "max_turns_reached" => Some(Ending::TurnLimit),
            "error_max_budget_usd" => Some(Ending::Budget),
            "hook_stopped_continuation" => Some(Ending::Block),
            _ => return Ok(()),
        },
        kind if matches!(kind, "progress" | "system") || BOOKKEEPING.contains(&kind) => return Ok(()),
        _ => return Err(Unread::Unknown),
    };
    let subagent = match relayed.map(|(_, agent)| agent).or(record.is_sidechain.is_true().then_some(record.agent_id)) {
        Some(agent) if agent.is_present() => agent.word(),
        Some(_) => "sidechain",
        None => "",
    };
    let inner = relayed.map_or(&record, |(inner, _)| inner);
    events.at = inner.timestamp.or(record.timestamp).time();
    events.speaker("", record.session_id.word(), subagent);
    events.directory(&record.cwd.text());
    events.skill(record.attribution_skill.word());
    match ending {
        Some(ending) => events.push(Event::Did(Id::of(record.uuid.word()), Action::End(ending))),
        None => message(inner, events)?,
    }
    Ok(())
}

fn message(record: &Record<'_>, events: &mut Events) -> Decoded {
    let reads_text = record.r#type.word() == "user" || record.is_api_error_message.is_true();
    let blocks = match &record.message.as_ref().ok_or(Unread::Broken)?.content {
        Content::Parts(blocks) => blocks,
        Content::Text(text) => {
            reads_text.then(|| words(record, text, events));
            return Ok(());
        }
    };
    for block in blocks {
        match block.r#type.word() {
            "tool_use" => events.call(Id::of(block.id.word()), block.name.word(), block.input),
            "tool_result" => {
                let reply = if block.is_error.is_true() {
                    Reply::error(&block.content.text())
                } else {
                    Reply::ok(block.content.raw())
                };
                events.push(Event::Finished(Id::of(block.tool_use_id.word()), reply));
            }
            "text" if reads_text => words(record, &block.text.text(), events),
            _ => {}
        }
    }
    Ok(())
}

fn words(record: &Record<'_>, text: &str, events: &mut Events) {
    let id = Id::of(record.uuid.word());
    let is_injected = record.is_meta.is_true()
        || record.is_compact_summary.is_true()
        || (record.origin.is_present() && record.origin.get("kind").word() != "human")
        || INJECTED.iter().any(|start| text.starts_with(start));
    if record.is_api_error_message.is_true() {
        let text = text.to_lowercase();
        let endings = [
            ("timed out", Ending::Timeout),
            ("limit reached", Ending::Budget),
            ("hit your limit", Ending::Budget),
            ("balance is too low", Ending::Budget),
        ];
        let ending = endings.into_iter().find(|(phrase, _)| text.contains(phrase));
        ending.into_iter().for_each(|(_, ending)| events.push(Event::Did(id, Action::End(ending))));
    } else if let Some(rest) = text.strip_prefix("[Request interrupted by user") {
        events.push(Event::Did(id, Action::Interrupt { declines: rest.starts_with(" for tool use") }));
        events.prompt(id, rest.split_once(']').map_or("", |(_, typed)| typed));
    } else if let Some((_, name)) = text.split_once("<command-name>").filter(|_| text.starts_with("<command-")) {
        events.skill(name.split('<').next().unwrap_or_default().trim_start_matches('/'));
    } else if !is_injected {
        events.prompt(id, text);
    }
}
