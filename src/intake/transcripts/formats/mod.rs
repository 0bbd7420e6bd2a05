//! One decoder for each agent. A decoder sees one record at a time and keeps no state, so blocks decode in parallel.

mod afk;
mod claude;
mod codex;
mod codex_output;
mod codex_script;
mod copilot;
mod cursor;
mod decoder;
mod gemini;
mod generic;
pub mod opencode;
pub mod opencode_store;

use self::decoder::DecodeError;
use super::event::EventBatch;
use super::json::{JsonFields, without_lone_surrogates};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum TranscriptFormat {
    Claude,
    Codex,
    Copilot,
    Cursor,
    Gemini,
    Opencode,
    Afk,
    Generic,
}

type Recogniser = fn(&JsonFields<'_>) -> bool;

impl TranscriptFormat {
    pub fn agent(self) -> &'static str {
        match self {
            Self::Claude => "Claude Code",
            Self::Codex => "Codex",
            Self::Copilot => "Copilot",
            Self::Cursor => "Cursor",
            Self::Gemini => "Gemini CLI",
            Self::Opencode => "opencode",
            Self::Afk => "agent-afk",
            Self::Generic => "another agent",
        }
    }

    /// Returns the format of a record, if it can be of only one.
    pub fn of(record: &str) -> Option<Self> {
        let record = JsonFields::parse(record)?;
        let recognisers: [(Self, Recogniser); 8] = [
            (Self::Generic, generic::recognises),
            (Self::Afk, afk::recognises),
            (Self::Codex, codex::recognises),
            (Self::Copilot, copilot::recognises),
            (Self::Cursor, cursor::recognises),
            (Self::Gemini, gemini::recognises),
            (Self::Opencode, opencode::recognises),
            (Self::Claude, claude::recognises),
        ];
        recognisers.into_iter().find(|(_, recognises)| recognises(&record)).map(|(format, _)| format)
    }

    pub fn decode_line(self, line: &[u8], events: &mut EventBatch) {
        if self == Self::Claude
            && let Some(record) = claude::abridged(line)
            && claude::decode(&record, events).is_ok()
        {
            return;
        }
        match str::from_utf8(line) {
            Ok(record) => self.decode(record, events),
            Err(_) => self.decode(&String::from_utf8_lossy(line), events),
        }
    }

    pub fn decode(self, record: &str, events: &mut EventBatch) {
        events.at = None;
        let mut decode = |text: &str| {
            let fields = || JsonFields::parse(text).ok_or(DecodeError::Broken);
            match self {
                Self::Claude => claude::decode(text, events),
                Self::Codex => codex::decode(&fields()?, events),
                Self::Copilot => copilot::decode(&fields()?, events),
                Self::Cursor => cursor::decode(&fields()?, events),
                Self::Gemini => gemini::decode(text, &fields()?, events),
                Self::Opencode => opencode::decode(text, &fields()?, events),
                Self::Afk => afk::decode(&fields()?, events),
                Self::Generic => generic::decode(&fields()?, events),
            }
        };
        let mut decoded = decode(record);
        if matches!(decoded, Err(DecodeError::Broken))
            && let Some(mended) = without_lone_surrogates(record)
        {
            decoded = decode(&mended);
        }
        match decoded {
            Ok(()) => {}
            Err(DecodeError::Broken) => events.skipped.broken += 1,
            Err(DecodeError::Unknown) => events.skipped.unknown += 1,
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use crate::intake::transcripts::{CallOutcome, replay};

    const RECORDS: &[&str] = &[
        r#"{"type":"assistant","message":{"content":[{"type":"tool_use","id":"a","name":"Bash","input":{"command":"ls é"}}]}}"#,
        r#"{"type":"user","message":{"content":[{"type":"tool_result","tool_use_id":"a","is_error":true,"content":"\ud83d"},{"type":"text","text":"<a>b</a>c"}]},"toolUseResult":{"a":1},"sourceToolAssistantUUID":"u"}"#,
        r#"{"type":"response_item","payload":{"type":"custom_tool_call","call_id":"a","name":"apply_patch","input":"*** Update File: a\n@@\n-é\n+b"}}"#,
        r#"{"type":"response_item","payload":{"type":"custom_tool_call","call_id":"a","name":"exec","input":"tools.exec_command({cmd:'ls é'});tools.write_stdin({session_id:1})"}}"#,
        r#"{"type":"response_item","payload":{"type":"custom_tool_call_output","call_id":"a","output":"Script completed\nOutput:\n{\"exit_code\":1,\"output\":\"é\"}"}}"#,
        r#"{"type":"event_msg","payload":{"type":"item_completed","item":{"type":"CommandExecution","id":"b","command":["ls"],"exit_code":1}}}"#,
        r#"{"role":"user","message":{"content":[{"type":"text","text":"<timestamp>Monday, May 4, 2026, 3:28 PM (UTC-3:30)</timestamp><user_query>é</user_query>"}]}}"#,
        r#"{"role":"assistant","message":{"content":[{"type":"tool_use","name":"Shell","input":{"command":"ls é"}}]}}"#,
        r#"{"type":"tool.execution_start","data":{"toolCallId":"a","toolName":"bash","arguments":{"command":"ls é"}}}"#,
        r#"{"sessionId":"s","projectHash":"h","messages":[{"id":"m","type":"gemini","toolCalls":[{"name":"replace","status":"error","result":[]}]}]}"#,
        r#"{"info":{"id":"s"},"messages":[{"info":{"role":"user","time":{"created":99999999999999}},"parts":[{"type":"text","text":"x"}]}]}"#,
        r#"{"ts":"2026-01-01T00:00:00Z","seq":1,"kind":"closure","payload":{"reason":"abort"}}"#,
        r#"{"agent":"a","session":"s","type":"call","tool":"t","command":"a | b","outcome":"failed","edits":[]}"#,
    ];

    proptest! {
        #![proptest_config(crate::testing::seeded(1_200))]

        #[test]
        fn a_mutated_record_never_costs_the_next_one(
            record in prop::sample::select(RECORDS),
            cuts in prop::collection::vec((any::<prop::sample::Index>(), 0..12usize, r#"[\[\]{}",:\\é0-9a-z\n]{0,4}|null|\\ud800"#), 0..4),
        ) {
            let mut mutated = record.to_owned();
            for (at, length, insert) in cuts {
                let start = mutated.floor_char_boundary(at.index(mutated.len()));
                mutated.replace_range(start..mutated.floor_char_boundary(start + length), &insert);
            }
            let last = r#"{"agent":"a","session":"s","type":"end","reason":"budget"}"#;
            let mut is_last_read = false;
            replay(&format!("{last}\n{mutated}\n{last}"), &mut |step| is_last_read |= step.line > 2);
            prop_assert!(is_last_read);
            let coverage = replay(&format!("{record}\n{mutated}\n{record}"), &mut |_| {});
            prop_assert_eq!(coverage.read(), 1);
        }
    }

    #[test]
    fn a_result_is_read_wherever_the_keys_around_its_copy_are() {
        let result = r#""type":"user","message":{"content":[{"type":"tool_result","tool_use_id":"a"}]}"#;
        for keys in [
            r#""toolUseResult":{"a":1},"sourceToolAssistantUUID":"u""#,
            r#""toolUseResult":{"a":1,"sourceToolAssistantUUID":2}"#,
        ] {
            let mut outcomes = Vec::new();
            let text = format!("{}\n{{\"a\":0,{keys},{result}}}", RECORDS[0]);
            replay(&text, &mut |step| outcomes.extend(step.call().map(|call| call.outcome)));
            assert_eq!(outcomes, [CallOutcome::Ok], "{keys}");
        }
    }

    #[test]
    fn deep_nesting_is_no_crash() {
        let deep = format!("{}{}", r#"{"type":"progress","data":{"message":"#.repeat(5_000), "[".repeat(100_000));
        assert_eq!(replay(&format!("{}\n{deep}", RECORDS[0]), &mut |_| {}).skipped.broken, 1);
    }
}
