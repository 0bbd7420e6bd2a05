//! A drafted check on its way to being confirmed: which of its hits a model is shown, and what its answers add up to.

use std::cmp::Reverse;

use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;

use super::reply::HitJudgement;
use crate::domain::injection::gives_orders;
use crate::git::Repo;
use crate::rules::Checker;
use crate::rules::outcome::past_hit::{HitInContext, PastHit};
use crate::rules::outcome::survey::Survey;

/// How many hits a model is shown at a time.
pub const SAMPLE: usize = 5;
/// How many lines it is shown on each side of a hit.
const CONTEXT_LINES: u32 = 7;
/// How many hits are read in search of a sample, since copies of one line are passed over.
const MAX_TRIED: usize = 60;

pub struct Candidate {
    /// The index of its statement.
    pub statement: usize,
    pub checker: Checker,
    pub survey: Survey,
    pub is_mended: bool,
    /// The hits of the check as it was first drafted.
    pub first_sample: Vec<ShownHit>,
    /// Hits of the final check that the model had not seen before.
    pub fresh_sample: Vec<ShownHit>,
}

pub struct ShownHit {
    pub hit: PastHit,
    pub in_context: HitInContext,
    /// Whether the model said that it breaks the statement. `None` until it has answered.
    pub breaks: Option<bool>,
}

/// How many hits a check was judged on, and how many of them broke its statement.
#[derive(Clone, Copy, Serialize, JsonSchema)]
pub struct Confirmation {
    pub shown: usize,
    pub confirmed: usize,
}

impl Confirmation {
    pub fn of<'a>(hits: impl IntoIterator<Item = &'a ShownHit>) -> Self {
        let mut counts = Self { shown: 0, confirmed: 0 };
        for hit in hits {
            counts.shown += 1;
            counts.confirmed += usize::from(hit.is_confirmed());
        }
        counts
    }

    /// Whether at least four in five were confirmed.
    pub fn is_enough(self) -> bool {
        self.shown > 0 && self.confirmed * 5 >= self.shown * 4
    }
}

impl ShownHit {
    fn is_confirmed(&self) -> bool {
        self.breaks == Some(true)
    }

    /// Whether another hit is this one, or the same line of the same file in another commit.
    fn is_like(&self, hit: &PastHit, in_context: &HitInContext) -> bool {
        let own = &self.in_context;
        self.hit == *hit || (own.path == in_context.path && !own.text().is_empty() && own.text() == in_context.text())
    }
}

/// Writes a model's answers into the sample that it was shown.
pub fn record_judgements(sample: &mut [ShownHit], judgements: &[HitJudgement]) {
    for (shown, number) in sample.iter_mut().zip(1..) {
        shown.breaks = judgements.iter().find(|judgement| judgement.hit == number).map(|judgement| judgement.breaks);
    }
}

impl Candidate {
    pub fn new(statement: usize, checker: Checker, survey: Survey) -> Self {
        Self { statement, checker, survey, is_mended: false, first_sample: Vec::new(), fresh_sample: Vec::new() }
    }

    /// The hits that a verdict rests on, the newest first: the agents', or people's if the agents have none.
    fn deciding_hits(&self) -> Vec<&PastHit> {
        let mut hits = self.survey.sample();
        hits.retain(|hit| hit.agent.is_some() || self.survey.agents.hits == 0);
        hits
    }

    /// Takes hits from all over history, where the kinds of false hit differ most, and saves the newest for later.
    pub fn draw_first_sample(&mut self, repo: &Repo) -> Result<()> {
        let hits = self.deciding_hits();
        let older_changes = self.survey.agents.hits.saturating_sub(SAMPLE);
        let mut order = Vec::new();
        if older_changes >= SAMPLE {
            order.extend((0..SAMPLE).map(|step| hits[SAMPLE + step * older_changes / SAMPLE]));
        }
        order.extend(hits);
        self.first_sample = draw(repo, &order, &[])?;
        Ok(())
    }

    pub fn draw_fresh_sample(&mut self, repo: &Repo) -> Result<()> {
        self.fresh_sample = draw(repo, &self.deciding_hits(), &self.first_sample)?;
        Ok(())
    }

    /// Whether the check is worth a second sample: it was mended, or it needed no mending.
    pub fn may_be_faithful(&self) -> bool {
        self.is_mended || Confirmation::of(&self.first_sample).is_enough()
    }

    /// The hits of the first sample that the final check still has.
    fn still_hit(&self) -> Vec<&ShownHit> {
        let hits = self.deciding_hits();
        self.first_sample.iter().filter(|shown| hits.contains(&&shown.hit)).collect()
    }

    /// The hits that the check is judged on. Those of the first sample count only if history has too few fresh ones.
    fn judged_on(&self) -> Vec<&ShownHit> {
        let mut hits: Vec<&ShownHit> = self.fresh_sample.iter().collect();
        if hits.len() < SAMPLE {
            hits.extend(self.still_hit());
        }
        hits
    }

    /// `None` if the check has no hit to be judged on. The error says why the check is withheld.
    pub fn confirmation(&self) -> Result<Option<Confirmation>, String> {
        let was_broken = self.first_sample.iter().any(|shown| shown.is_confirmed() && shown.hit.agent.is_some());
        if was_broken && self.survey.agents.hits == 0 {
            return Err("the mended check misses the hits that broke it".into());
        }
        if self.survey.hits.is_empty() {
            return Ok(None);
        }
        let hits = self.judged_on();
        if hits.is_empty() || hits.iter().any(|shown| shown.breaks.is_none()) {
            return Err("the model did not judge its hits".into());
        }
        let counts = Confirmation::of(hits);
        if counts.is_enough() {
            Ok(Some(counts))
        } else {
            Err(format!("the model confirmed only {} of {} of its hits", counts.confirmed, counts.shown))
        }
    }

    /// The hits of the final check that the model confirmed, the newest first.
    pub fn confirmed_hits(&self) -> Vec<HitInContext> {
        let confirmed = self.fresh_sample.iter().chain(self.still_hit()).filter(|shown| shown.is_confirmed());
        let mut hits: Vec<HitInContext> = confirmed.map(|shown| shown.in_context.clone()).collect();
        hits.sort_by_key(|hit| Reverse(hit.at));
        hits.truncate(SAMPLE);
        hits
    }
}

/// Takes the first hits that are unlike each other and those in `seen`.
fn draw(repo: &Repo, hits: &[&PastHit], seen: &[ShownHit]) -> Result<Vec<ShownHit>> {
    let mut sample: Vec<ShownHit> = Vec::new();
    for &hit in hits.iter().take(MAX_TRIED) {
        let in_context = hit.with_lines_around(repo, CONTEXT_LINES)?;
        let is_repeat = seen.iter().chain(&sample).any(|shown| shown.is_like(hit, &in_context));
        // One such hit would have its whole entry withheld from the packet.
        let has_orders = in_context.context.iter().any(|line| gives_orders(&line.text));
        if !is_repeat && !has_orders {
            sample.push(ShownHit { hit: hit.clone(), in_context, breaks: None });
        }
        if sample.len() == SAMPLE {
            break;
        }
    }
    Ok(sample)
}
