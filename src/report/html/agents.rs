//! How often each agent's and each model's changes needed fixing.

use maud::{Markup, html};

use super::markup::{Plain, bar};
use crate::agenda::rates::{WriterRates, Writers, least_reworked};
use crate::domain::words::grouped;
use crate::history::AgentChange;
use crate::report::wording::{percent, share};

const WRITERS_SHOWN: usize = 8;

pub fn section(changes: &[&AgentChange]) -> Markup {
    let writers = Writers::of(changes);
    html! {
        section #agents {
            h2 { "By agent" }
            (rows(&writers.agents))
        }
        @if !writers.models.is_empty() {
            section #models {
                h2 { "By model" }
                (rows(&writers.models))
            }
        }
    }
}

fn rows(writers: &[WriterRates]) -> Markup {
    html! {
        p.quiet {
            "The share of changes that needed fixing."
            @if let Some(sentence) = least_reworked(writers) { " " (Plain(&sentence)) }
        }
        ul.card.rows {
            @for writer in writers.iter().take(WRITERS_SHOWN) {
                @let fixed = &writer.needed_fixing;
                li {
                    span { (Plain(&writer.name)) }
                    span.value {
                        b { (percent(fixed)) } " of " (grouped(fixed.opportunities)) ", "
                        (percent(&writer.fixed_by_hand)) " by hand"
                    }
                    (bar(share(fixed), Some(fixed.interval)))
                }
            }
            @if writers.is_empty() { li.quiet { "No agent's work could be read." } }
            @if writers.len() > WRITERS_SHOWN { li.quiet { "And " (grouped(writers.len() - WRITERS_SHOWN)) " more." } }
        }
    }
}
