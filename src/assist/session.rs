//! One run's exchange with a model, by command or through files.
//!
//! Every reply is saved in an [`UnfinishedRun`]. A run is resumed by running it again from its start: it asks the same
//! questions, and finds the answers already there.

use anyhow::{Result, ensure};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::unfinished_run::UnfinishedRun;
use crate::domain::Refusal;
use crate::domain::redact::redact;
use crate::model::packet::digest;
use crate::model::{Model, Rejection, Request, Usage, reply};

/// The name of the file that holds a run's input. Unfinished runs are stored under this spelling.
const INPUT: &str = "pinned";
/// The folder that holds one file for each call.
const CALLS: &str = "calls/";

/// Where a run gets its replies.
pub enum ReplySource<'a> {
    Model(Model<'a>),
    /// The user carries requests and replies as files. `may_ask` is whether they named a file for the next request.
    Files {
        response: Option<String>,
        may_ask: bool,
    },
}

/// Why a run stopped before its end.
pub enum Interruption {
    /// This is the next request, and no reply to it is at hand.
    Waiting(Request),
    Failed(anyhow::Error),
}

impl<E: Into<anyhow::Error>> From<E> for Interruption {
    fn from(error: E) -> Self {
        Self::Failed(error.into())
    }
}

#[derive(Serialize, Deserialize)]
struct SavedCall {
    /// The digest of the request that the reply answers.
    request: String,
    reply: String,
    usage: Usage,
}

#[derive(Serialize, Deserialize)]
struct SavedInput {
    digest: String,
    content: Box<RawValue>,
}

pub struct ModelSession<'a> {
    pub unfinished: UnfinishedRun<'a>,
    replies: ReplySource<'a>,
    /// The cost of the whole run, including the calls that were made before it was resumed.
    pub usage: Usage,
    /// What the run is about to ask, until the user has been told.
    announcement: Option<String>,
    tell_user: Box<dyn Fn(&str) + 'a>,
}

/// The result of checking a reply: the part that can be used, and what was wrong with the rest.
pub struct CheckedReply<T> {
    pub usable: T,
    pub problems: Vec<String>,
}

impl<'a> ModelSession<'a> {
    pub fn new(unfinished: UnfinishedRun<'a>, replies: ReplySource<'a>) -> Self {
        Self { unfinished, replies, usage: Usage::default(), announcement: None, tell_user: Box::new(|_| ()) }
    }

    /// Sets where announcements go.
    pub fn announcing_with(self, tell_user: impl Fn(&str) + 'a) -> Self {
        Self { tell_user: Box::new(tell_user), ..self }
    }

    /// Says what the next step is. The user is told only if that step has to wait for a model.
    pub fn announce(&mut self, step: String) {
        self.announcement = Some(step);
    }

    pub fn has_response(&self) -> bool {
        matches!(self.replies, ReplySource::Files { response: Some(_), .. })
    }

    /// Returns the input of an unfinished run, if this one carries it on. It does so if it brings a response, or if
    /// that run was cut off after a reply had been paid for.
    pub fn input_to_resume<T: DeserializeOwned>(&self) -> Result<Option<T>> {
        let is_cut_off = matches!(self.replies, ReplySource::Model(_)) && self.unfinished.has(CALLS);
        if self.has_response() || is_cut_off { self.saved_input() } else { Ok(None) }
    }

    /// Returns the input that the unfinished run was started with, if there is such a run.
    pub fn saved_input<T: DeserializeOwned>(&self) -> Result<Option<T>> {
        let Some(saved) = self.unfinished.get::<SavedInput>(INPUT)? else { return Ok(None) };
        let content = saved.content.get();
        ensure!(
            digest(content) == saved.digest,
            self.unfinished.damaged(&anyhow::anyhow!("its packet does not match the digest that was taken of it"))
        );
        let input = serde_json::from_str(content).map_err(|error| self.unfinished.damaged(&error.into()))?;
        Ok(Some(input))
    }

    /// Starts a new run with this input, in place of any unfinished one.
    pub fn start<T: Serialize>(&mut self, content: &T) -> Result<()> {
        self.unfinished.forget();
        self.start_with_saved_replies(content)
    }

    /// Starts a new run that keeps the replies of an unfinished one. Each is used only for the very same request.
    pub fn start_with_saved_replies<T: Serialize>(&mut self, content: &T) -> Result<()> {
        let content = RawValue::from_string(serde_json::to_string_pretty(content)?)?;
        self.unfinished.put(INPUT, &SavedInput { digest: digest(content.get()), content })
    }

    /// Returns the reply to one step of the run. The inner error says why the model gave none.
    pub fn ask(&mut self, step: &str, request: &Request) -> Result<Result<String, Rejection>, Interruption> {
        let name = format!("{CALLS}{step}");
        let asked = digest(&request.text());
        if let Some(call) = self.unfinished.get::<SavedCall>(&name)?
            && call.request == asked
        {
            log::debug!("skipped the call for {step}, since its reply is saved");
            self.usage += call.usage;
            return Ok(Ok(call.reply));
        }
        let is_reply_at_hand = self.has_response();
        if let Some(announcement) = self.announcement.take_if(|_| !is_reply_at_hand) {
            (self.tell_user)(&announcement);
        }
        let (reply, usage) = match &mut self.replies {
            ReplySource::Model(model) => model.call(request),
            ReplySource::Files { response, .. } => {
                let reply = response.take().ok_or_else(|| Interruption::Waiting(request.clone()))?;
                let usage = Usage::estimate(&request.text(), &reply);
                (Ok(reply), usage)
            }
        };
        self.usage += usage;
        let reply = reply.map(|reply| redact(&reply).into_owned());
        if let Ok(reply) = &reply {
            self.unfinished.put(&name, &SavedCall { request: asked, reply: reply.clone(), usage })?;
        }
        Ok(reply)
    }

    /// Asks, checks the reply, and sends it back once if anything was wrong. The second reply replaces the first,
    /// unless it cannot be used at all.
    pub fn ask_and_check<R: DeserializeOwned, T>(
        &mut self,
        step: &str,
        request: &Request,
        mut check: impl FnMut(R) -> Result<Result<CheckedReply<T>, Rejection>>,
    ) -> Result<Result<T, Rejection>, Interruption> {
        let text = match self.ask(step, request)? {
            Ok(text) => text,
            Err(no_reply) => return Ok(Err(no_reply)),
        };
        let (first, problems) = match self.check_reply(step, &text, &mut check)? {
            Ok(checked) => (Ok(checked.usable), checked.problems),
            Err(rejection) => {
                let problems = vec![rejection.to_string()];
                (Err(rejection), problems)
            }
        };
        let cannot_ask_again = matches!(self.replies, ReplySource::Files { response: None, may_ask: false });
        if problems.is_empty() || cannot_ask_again {
            return Ok(first);
        }

        let again = second_try(step);
        let text = match self.ask(&again, &request.sent_back(&text, &problems))? {
            Ok(text) => text,
            Err(no_reply) => {
                log::debug!("kept the first reply to {step}, since no second one came: {no_reply}");
                return Ok(first);
            }
        };
        match self.check_reply(&again, &text, &mut check)? {
            Ok(checked) => Ok(Ok(checked.usable)),
            Err(_) if first.is_ok() => Ok(first),
            Err(rejection) => Ok(Err(rejection)),
        }
    }

    /// Deletes the replies to a step, so that the run asks again when it is resumed.
    pub fn forget_replies(&mut self, step: &str) -> Result<()> {
        self.unfinished.remove(&format!("{CALLS}{step}"))?;
        self.unfinished.remove(&format!("{CALLS}{}", second_try(step)))
    }

    /// Parses a reply and checks it. The inner error rejects the reply, and the outer one ends the run.
    fn check_reply<R: DeserializeOwned, T>(
        &mut self,
        step: &str,
        text: &str,
        check: impl FnOnce(R) -> Result<Result<CheckedReply<T>, Rejection>>,
    ) -> Result<Result<CheckedReply<T>, Rejection>> {
        let result = match reply::parse(text) {
            Ok(reply) => check(reply),
            Err(rejection) => Ok(Err(rejection)),
        };
        // A reply that ends the run is not kept, or it would end every attempt to resume the run too.
        if result.is_err() {
            self.unfinished.remove(&format!("{CALLS}{step}"))?;
        }
        result
    }
}

fn second_try(step: &str) -> String {
    format!("{step}-again")
}

/// Refuses a reply that names another packet than this run's. That is a mix-up of files, and no fault of the model's.
pub fn ensure_same_packet(named: Option<&str>, digest: &str) -> Result<()> {
    let Some(named) = named.map(str::trim) else { return Ok(()) };
    let is_a_digest = named.len() == digest.len() && named.bytes().all(|byte| byte.is_ascii_hexdigit());
    ensure!(
        !is_a_digest || named == digest,
        Refusal::new(
            format!("digest mismatch: the reply answers packet {named}, and this run's is {digest}"),
            "nothing was recorded; write a new request with --request FILE, and answer that one",
        )
    );
    Ok(())
}
