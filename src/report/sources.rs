//! What was read, and what was not, as text.

use super::page::{Page, Tone};
use super::wording;
use crate::domain::{Source, SourceName, SourceState};

/// Lists the sources that were not read in full, and the rules. With `with_read`, it lists every source.
pub fn render(page: &mut Page, sources: &[Source], with_read: bool) {
    for source in sources {
        if with_read || is_worth_a_line(source) {
            page.put(tone(source), format!("{}:", wording::source_label(source))).line(format!(" {}", source.note));
        }
    }
}

/// Gives each gap one line. A note that is too long for that is cut, if `doctor` has all of it.
pub fn render_briefly(page: &mut Page, sources: &[Source]) {
    for source in sources.iter().filter(|source| is_worth_a_line(source)) {
        page.put(tone(source), format!("{}: ", wording::source_label(source)));
        if page.fits(&source.note) || !is_in_doctor(source.name) {
            page.wrapped(Tone::Plain, "  ", &source.note);
            continue;
        }
        let gaps = without_count(&source.note);
        if page.fits(gaps) {
            page.line(gaps);
        } else {
            page.cut_before(Tone::Plain, gaps, " (see: git improve doctor)");
        }
    }
}

/// A note often begins with how much was read, as in "120 commits; ", and goes on to what was not.
fn without_count(note: &str) -> &str {
    match note.split_once("; ") {
        Some((read, gaps)) if read.starts_with(|c: char| c.is_ascii_digit()) && !read.contains('(') => gaps,
        _ => note,
    }
}

fn is_worth_a_line(source: &Source) -> bool {
    source.state != SourceState::Read || source.name == SourceName::Rules
}

fn tone(source: &Source) -> Tone {
    if source.state == SourceState::Read { Tone::Plain } else { Tone::Warning }
}

/// Whether `doctor` prints a source's whole note. The notes of the others depend on this run, or are mostly a command.
fn is_in_doctor(name: SourceName) -> bool {
    use SourceName::{AiNotes, History, Instructions, Ledger, Rules};
    matches!(name, History | AiNotes | Instructions | Ledger | Rules)
}
