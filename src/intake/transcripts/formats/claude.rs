//! Claude Code. Most of a transcript is tool output, so a record is typed down to its blocks and read in one pass.

use std::sync::LazyLock;

use memchr::memmem::Finder;
use serde::Deserialize;

use super::decoder::{DecodeError, Decoded};
use crate::domain::incident::Ending;
use crate::intake::transcripts::event::{EventBatch, TranscriptEvent};
use crate::intake::transcripts::json::{JsonFields, LazyJson, TextOrParts};
use crate::intake::transcripts::record_id::RecordId;
use crate::intake::transcripts::step::StepAction;
use crate::intake::transcripts::tools::ToolResult;

/// These types of record may have a `message`, and still say nothing new of what the agent did.
const BOOKKEEPING_WITH_MESSAGES: &[&str] = &["progress", "system", "api-request-blob"];
/// The harness starts in these ways the messages that it writes in the user's turn.
const INJECTED: &[&str] = &["This session is being continued", "Stop hook feedback", "Caveat: The messages"];
/// An error from the API that has one of these phrases ended the run.
const API_ERRORS: [(&str, Ending); 6] = [
    ("timed out", Ending::Timeout),
    ("limit reached", Ending::Budget),
    ("hit your ", Ending::Budget),
    ("usage limit", Ending::Budget),
    ("spend limit", Ending::Budget),
    ("balance is too low", Ending::Budget),
];

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct ClaudeRecord<'a> {
    r#type: LazyJson<'a>,
    subtype: LazyJson<'a>,
    uuid: LazyJson<'a>,
    timestamp: LazyJson<'a>,
    #[serde(alias = "session_id")]
    session_id: LazyJson<'a>,
    agent_id: LazyJson<'a>,
    cwd: LazyJson<'a>,
    is_sidechain: LazyJson<'a>,
    is_meta: LazyJson<'a>,
    is_compact_summary: LazyJson<'a>,
    is_api_error_message: LazyJson<'a>,
    prevented_continuation: LazyJson<'a>,
    attribution_skill: LazyJson<'a>,
    origin: LazyJson<'a>,
    attachment: LazyJson<'a>,
    operation: LazyJson<'a>,
    reason: LazyJson<'a>,
    content: LazyJson<'a>,
    message: Option<ClaudeMessage<'a>>,
    data: Option<Box<RelayedRecord<'a>>>,
}

/// A subagent's record, relayed in its parent's transcript.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct RelayedRecord<'a> {
    agent_id: LazyJson<'a>,
    message: Option<ClaudeRecord<'a>>,
}

#[derive(Deserialize)]
#[serde(bound(deserialize = "'de: 'a"))]
struct ClaudeMessage<'a> {
    content: TextOrParts<ContentBlock<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct ContentBlock<'a> {
    r#type: LazyJson<'a>,
    text: LazyJson<'a>,
    id: LazyJson<'a>,
    name: LazyJson<'a>,
    input: LazyJson<'a>,
    tool_use_id: LazyJson<'a>,
    content: LazyJson<'a>,
    is_error: LazyJson<'a>,
}

pub fn recognises(record: &JsonFields<'_>) -> bool {
    match record.get("type").word() {
        "user" | "assistant" => record.get("message").get("content").is_present(),
        "summary" => record.has("leafUuid"),
        "file-history-snapshot" | "queue-operation" => true,
        // A session in which nothing was said has only bookkeeping.
        kind => !kind.is_empty() && record.has("sessionId") && !record.has("message"),
    }
}

/// Returns the record without `toolUseResult`, which is a second copy of a result, or of a whole edited file, and makes
/// up two fifths of a transcript. A quote inside a string is escaped, so the two texts searched for can only be keys.
///
/// If this returns `None`, the caller decodes the whole record.
pub fn abridged(record: &[u8]) -> Option<String> {
    static KEY: LazyLock<Finder<'_>> = LazyLock::new(|| Finder::new(r#","toolUseResult":"#));
    static NEXT_KEY: LazyLock<Finder<'_>> = LazyLock::new(|| Finder::new(r#","sourceToolAssistantUUID":"#));
    let (head, rest) = record.split_at(KEY.find(record)?);
    let tail = &rest[NEXT_KEY.find(rest)?..];
    String::from_utf8([head, tail].concat()).ok()
}

pub fn decode(text: &str, events: &mut EventBatch) -> Decoded {
    let parsed = if text.starts_with('{') { serde_json::from_str::<ClaudeRecord<'_>>(text).ok() } else { None };
    let Some(record) = parsed else {
        // Other types of record use the same keys for other things, so the type decides whether this one is broken.
        let record = JsonFields::parse(text).ok_or(DecodeError::Broken)?;
        return match record.get("type").word() {
            "user" | "assistant" => Err(DecodeError::Broken),
            kind => other_record(kind, record.has("message")),
        };
    };
    let relayed = record.data.as_ref().and_then(|data| Some((data.message.as_ref()?, data.agent_id)));
    let queued = queued_message(&record);
    let ending = match record.r#type.word() {
        _ if queued.is_some() => None,
        "user" | "assistant" => None,
        "progress" if relayed.is_some() => None,
        "system" if record.prevented_continuation.is_true() => Some(Ending::Block),
        "attachment" | "result" => match record.subtype.or(record.attachment.get("type")).word() {
            "error_max_turns" | "max_turns_reached" => Some(Ending::TurnLimit),
            "error_max_budget_usd" => Some(Ending::Budget),
            "hook_stopped_continuation" => Some(Ending::Block),
            _ => return Ok(()),
        },
        kind => return other_record(kind, record.message.is_some()),
    };
    let subagent = match relayed {
        Some((_, agent_id)) => subagent_name(agent_id),
        None if record.is_sidechain.is_true() => subagent_name(record.agent_id),
        None => "",
    };
    let inner = relayed.map_or(&record, |(inner, _)| inner);
    // A queued message is dated when it was typed. It takes the time of the record before it, when the agent read it.
    events.at = if queued.is_some() { None } else { inner.timestamp.or(record.timestamp).time() };
    events.speaker("", record.session_id.word(), subagent);
    events.directory(&record.cwd.text());
    events.skill(record.attribution_skill.word());
    if let Some(ending) = ending {
        events.push(TranscriptEvent::Acted(RecordId::of(record.uuid.word()), StepAction::End(ending)));
    } else if let Some(queued) = queued {
        message_text(&record, &queued.text(), events);
    } else {
        message(inner, events)?;
    }
    Ok(())
}

/// Each release adds types of record. One without a message is bookkeeping, whether or not its type is known.
fn other_record(kind: &str, has_message: bool) -> Decoded {
    if kind.is_empty() || (has_message && !BOOKKEEPING_WITH_MESSAGES.contains(&kind)) {
        return Err(DecodeError::Unknown);
    }
    Ok(())
}

/// Returns what the user typed in the middle of a turn, if this record shows the agent being given it. Some versions
/// write both of these records, and some only one.
fn queued_message<'a>(record: &ClaudeRecord<'a>) -> Option<LazyJson<'a>> {
    if record.r#type.word() == "queue-operation" {
        let was_given = record.operation.word() == "remove" && record.reason.word() == "absorbed_mid_turn";
        return was_given.then_some(record.content);
    }
    let attachment = record.attachment.fields();
    let is_typed = attachment.get("type").word() == "queued_command"
        && matches!(attachment.get("commandMode").word(), "" | "prompt")
        && !attachment.get("isMeta").is_true()
        && is_from_a_person(attachment.get("origin"));
    is_typed.then(|| attachment.get("prompt"))
}

/// Older versions give no origin.
fn is_from_a_person(origin: LazyJson<'_>) -> bool {
    !origin.is_present() || origin.get("kind").word() == "human"
}

fn subagent_name(agent_id: LazyJson<'_>) -> &str {
    if agent_id.is_present() { agent_id.word() } else { "sidechain" }
}

fn message(record: &ClaudeRecord<'_>, events: &mut EventBatch) -> Decoded {
    let reads_text = record.r#type.word() == "user" || record.is_api_error_message.is_true();
    let blocks = match &record.message.as_ref().ok_or(DecodeError::Broken)?.content {
        TextOrParts::Parts(blocks) => blocks,
        TextOrParts::Text(text) => {
            if reads_text {
                message_text(record, text, events);
            }
            return Ok(());
        }
    };
    for block in blocks {
        match block.r#type.word() {
            "tool_use" => events.call(RecordId::of(block.id.word()), block.name.word(), block.input),
            "tool_result" => {
                let reply = if block.is_error.is_true() {
                    ToolResult::error(&block.content.text())
                } else {
                    ToolResult::ok(block.content.raw())
                };
                events.push(TranscriptEvent::Finished(RecordId::of(block.tool_use_id.word()), reply));
            }
            "text" if reads_text => message_text(record, &block.text.text(), events),
            _ => {}
        }
    }
    Ok(())
}

/// Decodes text that is an error from the API, an interruption, a slash command or a prompt.
fn message_text(record: &ClaudeRecord<'_>, text: &str, events: &mut EventBatch) {
    let id = RecordId::of(record.uuid.word());
    let is_injected = record.is_meta.is_true()
        || record.is_compact_summary.is_true()
        || !is_from_a_person(record.origin)
        || INJECTED.iter().any(|start| text.starts_with(start));
    if record.is_api_error_message.is_true() {
        let text = text.to_lowercase();
        if let Some((_, ending)) = API_ERRORS.into_iter().find(|(phrase, _)| text.contains(phrase)) {
            events.push(TranscriptEvent::Acted(id, StepAction::End(ending)));
        }
    } else if let Some(rest) = text.strip_prefix("[Request interrupted by user") {
        events.push(TranscriptEvent::Acted(id, StepAction::Interrupt { declines: rest.starts_with(" for tool use") }));
        events.prompt(id, rest.split_once(']').map_or("", |(_, typed)| typed));
    } else if let Some((_, name)) = text.split_once("<command-name>").filter(|_| text.starts_with("<command-")) {
        events.skill(name.split('<').next().unwrap_or_default().trim_start_matches('/'));
        // A command that the agent never sees, such as `/exit` or `/model`, is recorded with its name first.
        if text.starts_with("<command-message>") {
            events.push(TranscriptEvent::Acted(id, StepAction::Command));
        }
    } else if text.starts_with("Implement the following plan:") {
        events.push(TranscriptEvent::Acted(id, StepAction::Command));
    } else if !is_injected {
        events.prompt(id, text);
    }
}
