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

/// Gives each gap one line. A note that is too long for that is left to `doctor`, if `doctor` has it.
pub fn render_briefly(page: &mut Page, sources: &[Source]) {
    for source in sources.iter().filter(|source| is_worth_a_line(source)) {
        let label = format!("{}: ", wording::source_label(source));
        let note = match subject_in_doctor(source.name) {
            Some(subject) if !page.fits(&format!("{label}{}", source.note)) => {
                format!("{subject} (see: git improve doctor)")
            }
            _ => source.note.clone(),
        };
        page.put(tone(source), label).wrapped(Tone::Plain, "  ", &note);
    }
}

fn is_worth_a_line(source: &Source) -> bool {
    source.state != SourceState::Read || source.name == SourceName::Rules
}

fn tone(source: &Source) -> Tone {
    if source.state == SourceState::Read { Tone::Plain } else { Tone::Warning }
}

/// Names a source whose whole note `doctor` prints. The notes of the others depend on this run, or are mostly a command.
fn subject_in_doctor(name: SourceName) -> Option<&'static str> {
    match name {
        SourceName::History => Some("the commits"),
        SourceName::AiNotes => Some("the notes on who wrote each line"),
        SourceName::Instructions => Some("the instruction files"),
        SourceName::Ledger => Some("the ledger"),
        SourceName::Rules => Some("the rules"),
        _ => None,
    }
}
