//! Cursor. Its transcripts have the calls without their results, and a time only in each prompt, to the minute.

use chrono::NaiveDateTime;

use super::decoder::{DecodeError, Decoded};
use crate::domain::Timestamp;
use crate::intake::transcripts::event::{EventBatch, TranscriptEvent};
use crate::intake::transcripts::json::JsonFields;
use crate::intake::transcripts::record_id::RecordId;
use crate::intake::transcripts::step::{CallOutcome, StepAction, hash};

pub fn recognises(record: &JsonFields<'_>) -> bool {
    let is_message = matches!(record.get("role").word(), "user" | "assistant") && !record.has("type");
    (is_message && record.get("message").get("content").is_present()) || record.get("type").word() == "turn_ended"
}

pub fn decode(record: &JsonFields<'_>, events: &mut EventBatch) -> Decoded {
    let content = record.get("message").get("content");
    match record.get("role").word() {
        "user" | "assistant" if !content.is_present() => return Err(DecodeError::Broken),
        "user" => user_message(&content.text(), events),
        "assistant" => {
            for (position, block) in content.items().into_iter().enumerate() {
                let block = block.fields();
                if block.get("type").word() == "tool_use" {
                    let mut call = events.read_call(block.get("name").word(), block.get("input"));
                    call.outcome = CallOutcome::Unrecorded;
                    events.push(TranscriptEvent::Acted(RecordId::OnLine(position), StepAction::Call(call.into())));
                }
            }
        }
        _ if record.has("message") || !record.has("type") => return Err(DecodeError::Unknown),
        _ if record.get("type").word() == "turn_ended" && record.get("status").word() == "aborted" => {
            events.push(TranscriptEvent::Acted(RecordId::OnLine(0), StepAction::Interrupt { declines: false }));
        }
        _ => {}
    }
    Ok(())
}

fn user_message(text: &str, events: &mut EventBatch) {
    events.at = between(text, "<timestamp>", "</timestamp>").and_then(time);
    // No record names the session. Its first dated message does so in the same way in every copy of the transcript.
    if events.at.is_some() {
        events.speaker("", &format!("{:016x}", hash(text, 0)), "");
    }
    events.prompt(RecordId::OnLine(0), between(text, "<user_query>", "</user_query>").unwrap_or(text));
}

fn between<'t>(text: &'t str, open: &str, close: &str) -> Option<&'t str> {
    Some(text.split_once(open)?.1.split_once(close)?.0)
}

/// Reads a time such as `Tuesday, Aug 4, 2026, 3:28 PM (UTC-7)`.
fn time(text: &str) -> Option<Timestamp> {
    let (local, zone) = text.split_once(", ")?.1.strip_suffix(')')?.split_once(" (UTC")?;
    let local = NaiveDateTime::parse_from_str(local, "%b %d, %Y, %I:%M %p").ok()?;
    let (hours, minutes) = zone.split_once(':').unwrap_or((zone, "0"));
    let hours: i8 = if hours.is_empty() { 0 } else { hours.parse().ok()? };
    let minutes: u8 = minutes.parse().ok()?;
    let sign = if zone.starts_with('-') { -1 } else { 1 };
    let offset_minutes = i64::from(hours) * 60 + sign * i64::from(minutes);
    Some(Timestamp::from_seconds(local.and_utc().timestamp() - offset_minutes * 60))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_is_read_in_any_zone() {
        for (text, expected) in [
            ("Tuesday, Aug 4, 2026, 3:28 PM (UTC-7)", Some("2026-08-04T22:28:00Z")),
            ("Tuesday, Aug 4, 2026, 12:05 AM (UTC+5:30)", Some("2026-08-03T18:35:00Z")),
            ("Tuesday, Aug 4, 2026, 9:00 AM (UTC-3:30)", Some("2026-08-04T12:30:00Z")),
            ("Tuesday, Aug 4, 2026, 9:00 AM (UTC)", Some("2026-08-04T09:00:00Z")),
            ("Tuesday, Aug 4, 2026", None),
        ] {
            assert_eq!(time(text).map(|time| time.to_string()).as_deref(), expected, "{text}");
        }
    }
}
