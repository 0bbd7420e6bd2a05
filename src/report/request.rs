//! The request behind a fix, as text.

use super::page::{Page, Tone};
use crate::agenda::AskedCounts;
use crate::domain::Correction;
use crate::domain::request::QuotedRequest;
use crate::domain::words::{count, one_line, shorten};

const REQUEST_WIDTH: usize = 240;

/// Quotes the request that a fix answered, if it is among these.
pub fn render(page: &mut Page, fix: &Correction, requests: &[QuotedRequest], show_all: bool) {
    let id = fix.request.and_then(|request| request.id);
    let Some(request) = requests.iter().find(|request| Some(request.id) == id) else { return };
    let asker = request.author.as_deref().unwrap_or("The user");
    let text = shorten(&one_line(&request.text), if show_all { usize::MAX } else { REQUEST_WIDTH });
    page.put(Tone::Dim, format!("  {asker} asked: ")).line(text);
}

/// Says where a fix was asked for, as in "4 sessions and 2 reviews". `None` if nobody is known to have asked.
pub fn places(asked: AskedCounts) -> Option<String> {
    let mut places = Vec::new();
    for (number, place) in [(asked.sessions, "session"), (asked.reviews, "review")] {
        if number > 0 {
            places.push(count(number, place));
        }
    }
    if places.is_empty() { None } else { Some(places.join(" and ")) }
}
