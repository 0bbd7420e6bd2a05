//! Asking a model: the command that runs it, what is sent, and how a reply is read. A model only ever suggests.

mod driver;
pub mod packet;
pub mod reply;

use std::ops::AddAssign;

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use self::driver::Driver;
use self::packet::Packet;
pub use self::reply::{Fault, Rejection};
use crate::domain::redact::redact;
use crate::domain::words::{count, grouped, shorten};
use crate::settings::ModelSettings;

/// Everything that one call sends. Every constructor redacts the prompt.
#[derive(Clone, Debug)]
pub struct Request {
    prompt: String,
    schema: Value,
}

impl Request {
    /// A request whose reply is to be a `T`.
    pub fn new<T: JsonSchema>(prompt: &str) -> Self {
        let settings = SchemaSettings::draft07().with(|settings| {
            settings.inline_subschemas = true;
            settings.meta_schema = None;
        });
        let mut schema = settings.into_generator().into_root_schema_for::<T>().to_value();
        make_strict(&mut schema);
        Self { prompt: redact(prompt).into_owned(), schema }
    }

    /// A request to do a task with the evidence in a packet.
    pub fn about<T: JsonSchema>(task: &str, packet: &Packet) -> Self {
        Self::new::<T>(&format!("{task}\n## Evidence (packet {})\n\n{}", packet.digest(), packet.render()))
    }

    /// The same request again, with the reply that it got and what was wrong with it.
    pub fn sent_back(&self, reply: &str, problems: &[String]) -> Self {
        let quoted: String = shorten(reply, 20_000).lines().map(|line| format!("  {line}\n")).collect();
        let quoted = if quoted.is_empty() { "  (not shown)\n".into() } else { quoted };
        let problems: String = problems.iter().map(|problem| format!("- {problem}\n")).collect();
        let prompt = format!(
            "{}\n\n## Your earlier reply\n\n{quoted}\n## Why it was turned down\n\n{problems}\nSend the whole reply again. \
             Keep what was sound, mend what you can, and leave out what the evidence does not support.",
            self.prompt.trim_end()
        );
        Self { prompt: redact(&prompt).into_owned(), schema: self.schema.clone() }
    }

    /// The bytes on the command's stdin, and in a request file.
    pub fn text(&self) -> String {
        let prompt = self.prompt.trim_end();
        format!("{prompt}\n\n## Reply\n\nReply with one JSON object that fits this schema.\n\n{}\n", self.schema)
    }
}

/// Structured output in the agents' CLIs takes only closed objects whose fields are all required.
fn make_strict(schema: &mut Value) {
    let Value::Object(keywords) = schema else { return };
    keywords.retain(|keyword, value| {
        !matches!(keyword.as_str(), "default" | "title" | "format" | "minimum") && value != ""
    });
    if let Some(choices) = keywords.shift_remove("oneOf") {
        keywords.insert("anyOf".into(), choices);
    }
    if let Some(Value::Object(fields)) = keywords.get_mut("properties") {
        for field in fields.values_mut() {
            make_strict(field);
        }
        let names = fields.keys().cloned().collect();
        keywords.insert("required".into(), names);
        keywords.insert("additionalProperties".into(), false.into());
    }
    if let Some(items) = keywords.get_mut("items") {
        make_strict(items);
    }
    if let Some(Value::Array(choices)) = keywords.get_mut("anyOf") {
        for choice in choices {
            make_strict(choice);
        }
    }
}

/// What calls cost.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Usage {
    pub calls: usize,
    pub input_tokens: usize,
    pub output_tokens: usize,
    /// Some tokens were not reported, and were taken as one for every four bytes.
    pub estimated: bool,
    /// As far as the command reported it.
    pub dollars: f64,
}

impl Usage {
    /// The cost of one call whose command reported no tokens.
    pub fn estimate(sent: &str, received: &str) -> Self {
        let input_tokens = sent.len().div_ceil(4);
        let output_tokens = received.len().div_ceil(4);
        Self { calls: 1, input_tokens, output_tokens, estimated: true, dollars: 0.0 }
    }
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        self.calls = self.calls.saturating_add(other.calls);
        self.input_tokens = self.input_tokens.saturating_add(other.input_tokens);
        self.output_tokens = self.output_tokens.saturating_add(other.output_tokens);
        self.estimated |= other.estimated;
        self.dollars += other.dollars;
    }
}

impl std::fmt::Display for Usage {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let about = if self.estimated { "about " } else { "" };
        let sent = grouped(self.input_tokens);
        let received = grouped(self.output_tokens);
        write!(f, "{}, {about}{sent} tokens in and {received} out", count(self.calls, "model call"))?;
        if self.dollars > 0.0 { write!(f, ", ${:.2}", self.dollars) } else { Ok(()) }
    }
}

/// The user's model, within the budget of one run.
pub struct Model<'a> {
    driver: Driver,
    settings: &'a ModelSettings,
    calls: usize,
}

impl<'a> Model<'a> {
    pub fn configured(settings: &'a ModelSettings) -> Option<Self> {
        Some(Self { driver: Driver::parse(settings.command.as_ref()?), settings, calls: 0 })
    }

    pub fn driver(&self) -> &Driver {
        &self.driver
    }

    /// The text of the reply, and what the call cost whether or not it gave one.
    pub fn call(&mut self, request: &Request) -> (Result<String, Rejection>, Usage) {
        if self.calls >= self.settings.max_calls {
            let reason = format!("one run makes at most {} (improve.maxCalls)", count(self.calls, "call"));
            log::debug!("skipped a model call: {reason}");
            return (Err(Rejection::new(Fault::Budget, reason)), Usage::default());
        }
        self.calls += 1;
        log::debug!("model call {} of at most {}", self.calls, self.settings.max_calls);
        match self.driver.ask(request, self.settings.timeout) {
            Ok((reply, usage)) => {
                let usage = usage.unwrap_or_else(|| Usage::estimate(&request.text(), &reply));
                (Ok(reply), usage)
            }
            Err(rejection) => (Err(rejection), Usage::estimate(&request.text(), "")),
        }
    }
}
