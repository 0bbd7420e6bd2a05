//! The small pieces that every section is made of.

use std::borrow::Cow;

use maud::{Markup, Render, html};

use crate::domain::redact::{has_secret, redact};
use crate::domain::{Change, Forge, Oid, Timestamp};
use crate::report::plain;
use crate::rules::outcome::effect::Rate;

/// One line of text from outside. Secrets are removed from it, since the page is made to be passed around.
pub struct Plain<'a>(pub &'a str);

impl Render for Plain<'_> {
    fn render_to(&self, buffer: &mut String) {
        plain(&redact(self.0)).render_to(buffer);
    }
}

/// Like [`Plain`], with spans in backticks set as code.
pub struct Prose<'a>(pub &'a str);

impl Render for Prose<'_> {
    fn render(&self) -> Markup {
        let text: Cow<'_, str> = redact(self.0);
        if !text.matches('`').count().is_multiple_of(2) || text.contains("``") {
            return Plain(&text).render();
        }
        html! {
            @for (index, part) in text.split('`').map(plain).enumerate() {
                @if index % 2 == 1 { code { (part) } } @else { (part) }
            }
        }
    }
}

/// Renders commits, changes and files as links to the forge, or as plain text if there is no forge.
#[derive(Clone, Copy)]
pub struct Links<'a>(pub Option<&'a Forge>);

impl Links<'_> {
    pub fn commit(self, id: Oid) -> Markup {
        link(self.0.map(|forge| forge.commit_url(id)), html! { code { (id.short()) } })
    }

    pub fn change(self, change: Change) -> Markup {
        match change {
            Change::Pr(number) => link(self.0.map(|forge| forge.pull_url(number)), html! { (number) }),
            Change::Commit(id) => self.commit(id),
        }
    }

    pub fn file(self, commit: Option<Oid>, path: &str, line: Option<u32>) -> Markup {
        let address = self.0.zip(commit).map(|(forge, commit)| forge.file_url(commit, path, line));
        link(address, html! { code.path { (Plain(path)) @if let Some(line) = line { ":" (line) } } })
    }
}

/// Renders a link. An address can come from a ledger, so anything but a plain HTTPS address is left out.
pub fn link(address: Option<String>, label: Markup) -> Markup {
    let is_plain = |address: &str| address.starts_with("https://") && address.chars().all(|c| c.is_ascii_graphic());
    let address = address.filter(|address| is_plain(address) && !has_secret(address));
    html! { @if let Some(address) = address { a href=(address) { (label) } } @else { (label) } }
}

pub fn date(at: Timestamp) -> Markup {
    html! { time { (at.date()) } }
}

pub fn interval(rate: &Rate) -> String {
    format!("{:.0}–{:.0}%", rate.interval[0] * 100.0, rate.interval[1] * 100.0)
}

/// Formats a coordinate as a percentage of its chart, so that charts stretch and their text does not.
pub fn coordinate(share: f64) -> String {
    format!("{:.2}%", share * 100.0)
}

/// Draws a bar, with whiskers if there is an interval. Screen readers skip it, since the text beside it says the same.
pub fn bar(share: f64, interval: Option<[f64; 2]>) -> Markup {
    html! {
        svg.bar aria-hidden="true" {
            rect.track width="100%" height="100%" rx="3" {}
            rect.fill width=(coordinate(share)) height="100%" rx="3" {}
            @if let Some([low, high]) = interval.map(|bounds| bounds.map(coordinate)) {
                line x1=(low) x2=(high) y1="50%" y2="50%" {}
                @for end in [&low, &high] { line x1=(end) x2=(end) y1="20%" y2="80%" {} }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn outside_text_stays_text() {
        assert_eq!(Prose("Use `<b>` \"so\"\u{1b}").render().0, r"Use <code>&lt;b&gt;</code> &quot;so&quot;\u{1b}");
        assert_eq!(Prose("a ` b").render().0, "a ` b");
    }
}
