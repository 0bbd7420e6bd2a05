//! One run's exchange with a model, by command or through files.
//!
//! Every reply is kept in the workshop. A run is resumed by running it again from its start: it asks the same
//! questions, and finds the answers already there.

use anyhow::{Result, ensure};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::UnfinishedRun;
use crate::domain::Refusal;
use crate::domain::redact::redact;
use crate::model::packet::digest;
use crate::model::{Model, Rejection, Request, Usage, reply};

const PINNED: &str = "pinned";
const CALLS: &str = "calls/";

pub enum Replies<'a> {
    Model(Model<'a>),
    /// The user carries requests and replies. `may_ask` is whether they named a file for the next request.
    Files {
        response: Option<String>,
        may_ask: bool,
    },
}

/// Why a run stopped before its end.
pub enum Halt {
    /// This is the next request, and no reply to it is at hand.
    Waiting(Request),
    Failed(anyhow::Error),
}

impl<E: Into<anyhow::Error>> From<E> for Halt {
    fn from(error: E) -> Self {
        Self::Failed(error.into())
    }
}

#[derive(Serialize, Deserialize)]
struct Call {
    request: String,
    reply: String,
    usage: Usage,
}

#[derive(Serialize, Deserialize)]
struct Pinned {
    digest: String,
    content: Box<RawValue>,
}

pub struct Session<'a> {
    pub workshop: UnfinishedRun<'a>,
    replies: Replies<'a>,
    /// Of the whole run, the part before a resumption included.
    pub usage: Usage,
}

/// What checking a reply gave: what can be used of it, and what was wrong.
pub struct Checked<T> {
    pub sound: T,
    pub problems: Vec<String>,
}

impl<'a> Session<'a> {
    pub fn new(workshop: UnfinishedRun<'a>, replies: Replies<'a>) -> Self {
        Self { workshop, replies, usage: Usage::default() }
    }

    pub fn has_response(&self) -> bool {
        matches!(self.replies, Replies::Files { response: Some(_), .. })
    }

    /// What an unfinished run was about, if this one carries it on: with a response to it, or after it was cut off
    /// with a reply already paid for.
    pub fn resumed<T: DeserializeOwned>(&self) -> Result<Option<T>> {
        let is_cut_off = matches!(self.replies, Replies::Model(_)) && self.workshop.has(CALLS);
        if self.has_response() || is_cut_off { self.pinned() } else { Ok(None) }
    }

    pub fn pinned<T: DeserializeOwned>(&self) -> Result<Option<T>> {
        let Some(Pinned { digest: taken, content }) = self.workshop.get::<Pinned>(PINNED)? else { return Ok(None) };
        ensure!(
            digest(content.get()) == taken,
            self.workshop.damaged(&anyhow::anyhow!("its packet does not match the digest that was taken of it"))
        );
        Ok(Some(serde_json::from_str(content.get()).map_err(|error| self.workshop.damaged(&error.into()))?))
    }

    /// Starts a new run over this.
    pub fn pin<T: Serialize>(&mut self, content: &T) -> Result<()> {
        self.workshop.forget();
        let content = RawValue::from_string(serde_json::to_string_pretty(content)?)?;
        self.workshop.put(PINNED, &Pinned { digest: digest(content.get()), content })
    }

    /// The reply to one step of the run.
    pub fn ask(&mut self, step: &str, request: &Request) -> Result<Result<String, Rejection>, Halt> {
        let (name, asked) = (format!("{CALLS}{step}"), digest(&request.text()));
        if let Some(call) = self.workshop.get::<Call>(&name)?.filter(|call| call.request == asked) {
            self.usage += call.usage;
            return Ok(Ok(call.reply));
        }
        let (reply, usage) = match &mut self.replies {
            Replies::Model(model) => model.call(request),
            Replies::Files { response, .. } => {
                let reply = response.take().ok_or_else(|| Halt::Waiting(request.clone()))?;
                let usage = Usage::estimate(&request.text(), &reply);
                (Ok(reply), usage)
            }
        };
        self.usage += usage;
        let reply = reply.map(|reply| redact(&reply).into_owned());
        if let Ok(reply) = &reply {
            self.workshop.put(&name, &Call { request: asked, reply: reply.clone(), usage })?;
        }
        Ok(reply)
    }

    /// Asks, checks the reply, and sends it back once if anything was wrong. The second reply replaces the first,
    /// unless it cannot be used at all.
    pub fn ask_and_check<R: DeserializeOwned, T>(
        &mut self,
        step: &str,
        request: &Request,
        mut check: impl FnMut(R) -> Result<Result<Checked<T>, Rejection>>,
    ) -> Result<Result<T, Rejection>, Halt> {
        let mut read = |workshop: &mut UnfinishedRun<'_>, step: &str, text: &str| {
            let result = reply::parse(text).map_or_else(|rejection| Ok(Err(rejection)), &mut check);
            // A reply that ends the run would end every replay of it too.
            if result.is_err() {
                workshop.remove(&format!("{CALLS}{step}"))?;
            }
            result
        };
        let text = match self.ask(step, request)? {
            Ok(text) => text,
            Err(silence) => return Ok(Err(silence)),
        };
        let first = read(&mut self.workshop, step, &text)?;
        let problems =
            first.as_ref().map_or_else(|rejection| vec![rejection.to_string()], |checked| checked.problems.clone());
        let (first, again) = (first.map(|checked| checked.sound), format!("{step}-again"));
        if problems.is_empty() || matches!(self.replies, Replies::Files { response: None, may_ask: false }) {
            return Ok(first);
        }
        Ok(match self.ask(&again, &request.sent_back(&text, &problems))? {
            Ok(text) => read(&mut self.workshop, &again, &text)?
                .map(|checked| checked.sound)
                .or_else(|rejection| first.map_err(|_| rejection)),
            Err(_) => first,
        })
    }
}

/// A reply may name the packet that it answers. One that names another is a mix-up, and no fault of the model's.
pub fn ensure_same_packet(named: Option<&str>, digest: &str) -> Result<()> {
    let is_other = |named: &&str| {
        *named != digest && named.len() == digest.len() && named.bytes().all(|byte| byte.is_ascii_hexdigit())
    };
    let Some(other) = named.map(str::trim).filter(is_other) else { return Ok(()) };
    Err(Refusal::new(
        format!("digest mismatch: the reply answers packet {other}, and this run's is {digest}"),
        "nothing was recorded; write a new request with --request FILE, and answer that one",
    ))?
}
