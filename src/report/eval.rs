//! Cases, and the results of running them, as text.

use super::page::{Page, Tone};
use crate::eval::{Case, CaseOutcome, CaseResult};

pub fn summary(case: &Case) -> String {
    format!("{}  {:<10}  {:<14}  {}  {}", case.id, case.status, case.detector, case.path, case.source)
}

pub fn render_case(page: &mut Page, case: &Case) {
    page.line(summary(case));
    page.line(format!("Input: {}", case.input));
    page.line(format!(
        "Expected: {} ({} at {}; owner {})",
        case.expected_quality, case.metric, case.threshold, case.owner
    ));
    page.line(format!("Checksum: {}", case.checksum));
    for (heading, tone, text, lines) in [
        ("Bad", Tone::Removed, &case.bad_output, &case.bad_lines),
        ("Corrected", Tone::Added, &case.corrected_output, &case.corrected_lines),
    ] {
        if text.is_empty() && case.trace.is_some() {
            continue;
        }
        page.heading(heading);
        for (number, line) in (0..).zip(text.lines()) {
            if lines.contains(&number) {
                page.put(tone, format!("> {line}")).end()
            } else {
                page.line(format!("  {line}"))
            }
        }
    }
}

/// Returns a line for each result, and the totals. A case that could not be read counts as an error.
pub fn run_lines(results: &[CaseResult], unreadable: usize) -> Vec<String> {
    let line = |result: &CaseResult| {
        let caveat = if result.blocking { "" } else { " (not accepted, so it cannot block)" };
        format!("{}  {:<11}  {}{caveat}", result.case, result.outcome, result.reason)
    };
    let [passed, failed, errors, unsupported] =
        [CaseOutcome::Pass, CaseOutcome::Fail, CaseOutcome::Error, CaseOutcome::Unsupported]
            .map(|outcome| results.iter().filter(|result| result.outcome == outcome).count());
    let total =
        format!("Cases: {passed} pass, {failed} fail, {} error, {unsupported} unsupported.", errors + unreadable);
    results.iter().map(line).chain([total]).collect()
}
