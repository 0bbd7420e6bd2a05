//! opencode's sessions, messages and parts, as `opencode export` prints them and as its stores hold them.

use super::decoder::{DecodeError, Decoded, LineTracker};
use crate::domain::incident::Ending;
use crate::intake::transcripts::event::{EventBatch, TranscriptEvent};
use crate::intake::transcripts::json::JsonFields;
use crate::intake::transcripts::record_id::RecordId;
use crate::intake::transcripts::step::StepAction;
use crate::intake::transcripts::tools::ToolResult;

pub fn recognises(record: &JsonFields<'_>) -> bool {
    record.has("messages") && record.get("info").get("id").is_present()
}

pub fn decode<'a>(text: &'a str, export: &JsonFields<'a>, events: &mut EventBatch) -> Decoded {
    if !recognises(export) {
        return Err(DecodeError::Unknown);
    }
    let info = export.get("info").fields();
    session(info.get("id").word(), info.get("parentID").word(), &info.get("directory").text(), events);
    let mut lines = LineTracker::new(text);
    for exported in export.get("messages").items() {
        let info = exported.get("info").or(exported).fields();
        let message = OpencodeMessage::start(info.any(&["role", "type"]).word(), &info, events);
        for part in exported.get("parts").items() {
            lines.advance_to(part.raw(), events);
            message.part(&part.fields(), events);
        }
        message.end(events);
    }
    Ok(())
}

pub fn session(id: &str, parent: &str, directory: &str, events: &mut EventBatch) {
    if parent.is_empty() {
        events.speaker("", id, "")
    } else {
        events.speaker("", parent, id)
    }
    events.directory(directory);
}

/// A message whose parts are being decoded.
pub struct OpencodeMessage {
    is_from_user: bool,
    /// What cut the message short. It is recorded after the parts.
    cut_short_by: Option<StepAction>,
}

impl OpencodeMessage {
    /// Decodes the message's own record. In the newest layout, that also holds its text and its calls.
    pub fn start(role: &str, info: &JsonFields<'_>, events: &mut EventBatch) -> Self {
        events.at = info.get("time").get("created").time();
        let error = info.get("error").fields();
        let cut_short_by = match error.any(&["name", "type"]).word() {
            "MessageAbortedError" | "aborted" => Some(StepAction::Interrupt { declines: false }),
            "MessageOutputLengthError" => Some(StepAction::End(Ending::Budget)),
            _ => None,
        };
        let message = Self { is_from_user: role == "user", cut_short_by };
        match role {
            "user" => events.prompt(RecordId::None, &info.get("text").text()),
            "skill" => events.skill(info.get("name").word()),
            _ => {
                for part in info.get("content").items() {
                    message.part(&part.fields(), events);
                }
            }
        }
        message
    }

    pub fn part(&self, part: &JsonFields<'_>, events: &mut EventBatch) {
        match part.get("type").word() {
            "text" if self.is_from_user && !part.get("synthetic").is_true() => {
                events.prompt(RecordId::None, &part.get("text").text())
            }
            "tool" => call(part, events),
            _ => {}
        }
    }

    pub fn end(self, events: &mut EventBatch) {
        if let Some(action) = self.cut_short_by {
            events.push(TranscriptEvent::Acted(RecordId::Momentary(0), action));
        }
    }
}

fn call(part: &JsonFields<'_>, events: &mut EventBatch) {
    let id = RecordId::of(part.any(&["callID", "id"]).word());
    let state = part.get("state").fields();
    let output = state.any(&["output", "content"]);
    let error = state.get("error");
    let reply = match state.get("status").word() {
        "error" => ToolResult::error(&error.get("message").or(error).text()),
        "completed" | "success" => match state.get("metadata").get("exit").number() {
            None | Some(0) => ToolResult::ok(output.raw()),
            Some(_) => ToolResult::failed(&output.text()),
        },
        _ => return,
    };
    events.at = state.get("time").get("start").or(part.get("time").get("created")).time().or(events.at);
    events.call(id, part.any(&["tool", "name"]).word(), state.get("input"));
    events.push(TranscriptEvent::Finished(id, reply));
}
