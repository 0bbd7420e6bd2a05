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
        let (name, model) = setting.split_once(':').map_or((setting, None), |(name, model)| (name, Some(model)));
        match <Preset as clap::ValueEnum>::from_str(name, false) {
            Ok(preset) => Self::Preset { preset, model: model.map(|model| model.trim().into()) },
            Err(_) => Self::Shell(setting.into()),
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
        let job = preset.job(preset.asking(&request.schema.to_string()), model.as_deref(), timeout);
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
    /// What every call has: no saved session, and none of the repository's hooks or servers.
    fn isolated(self) -> &'static [&'static str] {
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

    fn asking(self, schema: &str) -> Vec<&str> {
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
        let args = self.isolated().iter().copied().chain(flags).chain(model);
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
    fn open(preset: Preset, printed: &str) -> Self {
        let text = |value: &Value| value.as_str().map(str::to_owned);
        let sum = |values: &[&Value]| {
            values.iter().filter_map(|value| value.as_u64()).fold(0usize, |sum, one| sum.saturating_add(one as usize))
        };
        let usage = |input: &[&Value], output: &[&Value]| {
            (sum(input) > 0).then(|| Usage {
                calls: 1,
                input_tokens: sum(input),
                output_tokens: sum(output),
                ..Usage::default()
            })
        };
        let mut envelope = Self::default();
        for event in reply::objects(printed) {
            let tokens = &event["usage"];
            match (preset, event["type"].as_str()) {
                (Preset::Claude, Some("result")) => {
                    let cached = [&tokens["cache_creation_input_tokens"], &tokens["cache_read_input_tokens"]];
                    let dollars = event["total_cost_usd"].as_f64().unwrap_or_default();
                    let structured = event.get("structured_output").filter(|value| value.is_object());
                    envelope.reply = structured.map(Value::to_string).or(text(&event["result"]));
                    envelope.error =
                        text(&event["result"]).or(text(&event["subtype"])).filter(|_| event["is_error"] == true);
                    envelope.usage =
                        usage(&[&tokens["input_tokens"], cached[0], cached[1]], &[&tokens["output_tokens"]])
                            .map(|usage| Usage { dollars, ..usage });
                }
                (Preset::Codex, Some("item.completed")) if event["item"]["type"] == "agent_message" => {
                    envelope.reply = text(&event["item"]["text"]);
                }
                (Preset::Codex, Some("turn.completed")) => {
                    envelope.usage = usage(&[&tokens["input_tokens"]], &[&tokens["output_tokens"]]);
                }
                (Preset::Codex, Some("turn.failed")) => envelope.error = text(&event["error"]["message"]),
                (Preset::Gemini, _) => {
                    let models = event["stats"]["models"].as_object().into_iter().flat_map(|models| models.values());
                    let of = |kind: &str| models.clone().map(|model| &model["tokens"][kind]).collect::<Vec<_>>();
                    envelope.reply = text(&event["response"]);
                    envelope.error = text(&event["error"]["message"]);
                    envelope.usage = usage(&of("prompt"), &[of("candidates"), of("thoughts")].concat());
                }
                _ => {}
            }
        }
        envelope
    }
}
