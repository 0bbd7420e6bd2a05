//! What a run of `distill` did, as text.

use crate::assist::distill::{Distillation, Outcome};
use crate::domain::words::{grouped, shorten};
use crate::model::packet::Tally;

pub fn distillation(run: &Distillation) -> Vec<String> {
    let mut lines = match run.included.is_empty() {
        true => vec!["There is no evidence to send. To get some: git improve fetch".into()],
        false => vec![format!("Sent: {}.", tallies(&run.included)), format!("Cost: {}.", run.usage)],
    };
    lines.extend((!run.excluded.is_empty()).then(|| format!("Left out: {}.", tallies(&run.excluded))));
    if run.outcome == Outcome::InsufficientEvidence && !run.included.is_empty() {
        lines.push("The model found the evidence insufficient for any rule.".into());
    }
    lines.extend(run.root_cause.iter().map(|cause| format!("Likely cause, says the model: {cause}")));
    lines.extend(
        run.ignored_evidence
            .iter()
            .map(|one| format!("Ignored in {:.6}: {:?} ({})", one.id.as_str(), one.quote, one.reason)),
    );
    for one in &run.rejected {
        lines.push(format!("Rejected: {}", one.rejection));
        lines.extend(one.rule.iter().map(|rule| format!("  {}", shorten(rule, 110))));
    }
    lines.push(String::new());
    lines
}

pub fn tallies(tallies: &[Tally]) -> String {
    tallies.iter().map(|Tally { what, count }| format!("{what} ({})", grouped(*count))).collect::<Vec<_>>().join("; ")
}
