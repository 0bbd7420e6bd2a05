//! The command behind `improve.model` and `improve.reviser`: an agent's own CLI, or any shell command.

use std::fmt;
use std::path::Path;
use std::time::Duration;

use serde_json::Value;

use super::{Fault, Rejection, Request, Usage, reply};
use crate::domain::spelled_enum;
use crate::exec::Job;

/// An agent's event stream is far longer than its reply.
const MAX_ENVELOPE_BYTES: usize = 16 << 20;
const SCHEMA_FILE: &str = "schema.json";
const POLICY_FILE: &str = "no-tools.toml";
const DENY_EVERY_TOOL: &str = "[[rule]]\ntoolName = \"*\"\ndecision = \"deny\"\npriority = 999\n";

spelled_enum! {
    pub enum Preset {
        Claude = "claude",
        Codex = "codex",
        Gemini = "gemini",
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Driver {
    /// `claude`, or with a model of its own, `claude:haiku`.
    Preset {
        preset: Preset,
        model: Option<String>,
    },
    Shell(String),
}

impl Driver {
    pub fn parse(setting: &str) -> Self {
        let (name, model) = match setting.split_once(':') {
            Some((name, model)) => (name, Some(model)),
            None => (setting, None),
        };
        match <Preset as clap::ValueEnum>::from_str(name, false) {
            Ok(preset) => Self::Preset { preset, model: model.map(|model| model.trim().into()) },
            Err(_) => Self::Shell(setting.into()),
        }
    }

    /// What to call it in a record that others read. A shell command is never quoted there, since it may hold a secret.
    pub fn name(&self) -> String {
        match self {
            Self::Preset { .. } => self.to_string(),
            Self::Shell(_) => "the configured command".into(),
        }
    }

    /// One question, asked from a throwaway folder so that no repository's hooks, instructions or files are at hand.
    pub(super) fn ask(&self, request: &Request, timeout: Duration) -> Result<(String, Option<Usage>), Rejection> {
        let prepare = || -> std::io::Result<_> {
            let folder = tempfile::tempdir()?;
            std::fs::write(folder.path().join(SCHEMA_FILE), request.schema.to_string())?;
            std::fs::write(folder.path().join(POLICY_FILE), DENY_EVERY_TOOL)?;
            Ok(folder)
        };
        let folder =
            prepare().map_err(|error| Rejection::new(Fault::Crash, format!("no temporary folder: {error}")))?;
        let (preset, model) = match self {
            Self::Preset { preset, model } => (*preset, model),
            Self::Shell(command) => {
                let job = Job::shell(command, timeout).directory(folder.path()).max_output(reply::MAX_BYTES);
                return Ok((job.input(request.text()).output()?, None));
            }
        };
        let job = preset.job(preset.question_flags(&request.schema.to_string()), model.as_deref(), timeout);
        let finished = job.directory(folder.path()).input(request.text()).run()?;
        let envelope = Envelope::open(preset, &String::from_utf8_lossy(&finished.stdout));
        if let Some(error) = envelope.error {
            return Err(Rejection::new(Fault::Crash, format!("{preset} failed: {error}")));
        }
        let printed = finished.success()?;
        Ok((envelope.reply.unwrap_or(printed), envelope.usage))
    }

    /// A job that may edit the files in `checkout`, and is told what to do on stdin.
    pub fn editor(&self, checkout: &Path, timeout: Duration) -> Job {
        match self {
            Self::Shell(command) => Job::shell(command, timeout).max_output(MAX_ENVELOPE_BYTES).directory(checkout),
            Self::Preset { preset, model } => preset.editor(checkout, model.as_deref(), timeout),
        }
    }

    /// The cost that an editor's output reports, if it does.
    pub fn usage(&self, printed: &str) -> Option<Usage> {
        let Self::Preset { preset, .. } = self else { return None };
        Envelope::open(*preset, printed).usage
    }
}

impl fmt::Display for Driver {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Preset { preset, model: Some(model) } => write!(f, "{preset}:{model}"),
            Self::Preset { preset, model: None } => preset.fmt(f),
            Self::Shell(command) => f.write_str(command),
        }
    }
}

impl Preset {
    /// The flags of every call. They switch off as much of hooks, servers and saved sessions as the CLI allows.
    fn isolation_flags(self) -> &'static [&'static str] {
        match self {
            Self::Claude => &[
                "--print",
                "--output-format",
                "json",
                "--no-session-persistence",
                "--safe-mode",
                "--strict-mcp-config",
                // Safe mode alone still applies a checkout's `env`, and runs its `apiKeyHelper`.
                "--setting-sources",
                "user",
            ],
            Self::Codex => &[
                "exec",
                "--json",
                "--ephemeral",
                "--skip-git-repo-check",
                "--ignore-user-config",
                "--ignore-rules",
                "--disable",
                "hooks",
            ],
            Self::Gemini => &[
                "--output-format",
                "json",
                // It runs only in a folder that it trusts, so it is always started in a throwaway one.
                "--skip-trust",
                "--extensions",
                "none",
                // No server has this name, and an empty list would allow them all.
                "--allowed-mcp-server-names",
                "git-improve-allows-none",
            ],
        }
    }

    /// The flags for answering a question, which takes no tools.
    fn question_flags(self, schema: &str) -> Vec<&str> {
        match self {
            Self::Claude => vec!["--tools", "", "--json-schema", schema],
            Self::Codex => vec!["--sandbox", "read-only", "--disable", "shell_tool", "--output-schema", SCHEMA_FILE],
            Self::Gemini => vec!["--policy", POLICY_FILE, "--prompt", "Reply as asked above."],
        }
    }

    /// A job that may edit the files in `checkout`, and loads none of its settings.
    fn editor(self, checkout: &Path, model: Option<&str>, timeout: Duration) -> Job {
        // The CLIs compare real paths. If this one cannot be resolved, the job fails to start and says why.
        let real_path = checkout.canonicalize().unwrap_or_else(|_| checkout.to_owned());
        let root = real_path.to_string_lossy();
        match self {
            Self::Claude => {
                let flags = vec!["--tools", "Read,Edit,Grep,Glob", "--permission-mode", "acceptEdits"];
                self.job(flags, model, timeout).directory(checkout)
            }
            Self::Codex => {
                // Some versions trust a folder that they may write in, unless they are told not to.
                let distrust = format!("projects={{{}={{trust_level=\"untrusted\"}}}}", Value::from(&*root));
                let flags = vec!["--sandbox", "workspace-write", "--config", &distrust];
                self.job(flags, model, timeout).directory(checkout)
            }
            Self::Gemini => {
                let prompt = format!("Do as asked above. The repository is in {root}, and paths start from there.");
                let flags = vec!["--approval-mode", "auto_edit", "--include-directories", &root, "--prompt", &prompt];
                self.job(flags, model, timeout).in_empty_directory()
            }
        }
    }

    fn job(self, flags: Vec<&str>, model: Option<&str>, timeout: Duration) -> Job {
        let model = model.into_iter().flat_map(|model| ["--model", model]);
        let args = self.isolation_flags().iter().copied().chain(flags).chain(model);
        Job::program(self.as_str(), args, timeout).max_output(MAX_ENVELOPE_BYTES)
    }
}

/// What an agent's CLI wraps around a reply.
#[derive(Debug, Default, PartialEq)]
struct Envelope {
    reply: Option<String>,
    error: Option<String>,
    usage: Option<Usage>,
}

impl Envelope {
    /// Reads the JSON events that a CLI printed. Where several give a reply, the last one counts.
    fn open(preset: Preset, printed: &str) -> Self {
        let mut envelope = Self::default();
        for event in reply::objects(printed) {
            match preset {
                Preset::Claude => envelope.read_claude(&event),
                Preset::Codex => envelope.read_codex(&event),
                Preset::Gemini => envelope.read_gemini(&event),
            }
        }
        envelope
    }

    fn read_claude(&mut self, event: &Value) {
        if event["type"] != "result" {
            return;
        }
        let structured = &event["structured_output"];
        self.reply = if structured.is_object() { Some(structured.to_string()) } else { text(&event["result"]) };
        self.error = if event["is_error"] == true { text(&event["result"]).or(text(&event["subtype"])) } else { None };
        let tokens = &event["usage"];
        let input = sum(tokens, &["input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens"]);
        let dollars = event["total_cost_usd"].as_f64().unwrap_or_default();
        self.usage = reported_usage(input, sum(tokens, &["output_tokens"])).map(|usage| Usage { dollars, ..usage });
    }

    fn read_codex(&mut self, event: &Value) {
        match event["type"].as_str() {
            Some("item.completed") if event["item"]["type"] == "agent_message" => {
                self.reply = text(&event["item"]["text"]);
            }
            Some("turn.completed") => {
                let tokens = &event["usage"];
                self.usage = reported_usage(sum(tokens, &["input_tokens"]), sum(tokens, &["output_tokens"]));
            }
            Some("turn.failed") => self.error = text(&event["error"]["message"]),
            _ => {}
        }
    }

    fn read_gemini(&mut self, event: &Value) {
        self.reply = text(&event["response"]);
        self.error = text(&event["error"]["message"]);
        let mut input: usize = 0;
        let mut output: usize = 0;
        if let Some(models) = event["stats"]["models"].as_object() {
            for model in models.values() {
                input = input.saturating_add(sum(&model["tokens"], &["prompt"]));
                output = output.saturating_add(sum(&model["tokens"], &["candidates", "thoughts"]));
            }
        }
        self.usage = reported_usage(input, output);
    }
}

fn text(value: &Value) -> Option<String> {
    value.as_str().map(str::to_owned)
}

/// Adds up the named counts of an object. A CLI leaves out the kinds of token that it did not use.
fn sum(counts: &Value, names: &[&str]) -> usize {
    names.iter().filter_map(|name| counts[name].as_u64()).fold(0, |sum, count| sum.saturating_add(count as usize))
}

/// `None` if the CLI reported no input, in which case the caller estimates the cost.
fn reported_usage(input_tokens: usize, output_tokens: usize) -> Option<Usage> {
    (input_tokens > 0).then(|| Usage { calls: 1, input_tokens, output_tokens, ..Usage::default() })
}
