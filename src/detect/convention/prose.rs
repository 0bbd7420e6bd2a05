//! Reducing a comment to what its author says.

use crate::instructions::markdown::Fences;

/// What is said later in a long comment is seldom its point.
const MAX_READ_CHARS: usize = 2_000;

/// Returns the author's own words on one line, with no quotation, code block, hidden comment, emphasis or leading
/// mention.
pub fn prose(text: &str) -> String {
    let visible = without_html_comments(text);
    let mut fences = Fences::default();
    let mut words: Vec<&str> = Vec::new();
    for line in visible.lines().map(str::trim) {
        let in_code = fences.read(line);
        if !in_code && !line.starts_with('>') {
            words.extend(line.split_whitespace());
        }
    }
    let mentions = words.iter().take_while(|word| word.starts_with('@')).count();
    words[mentions..].join(" ").replace("**", "").replace('’', "'").chars().take(MAX_READ_CHARS).collect()
}

fn without_html_comments(text: &str) -> String {
    let mut parts = text.split("<!--");
    let mut visible = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        if let Some((_, after)) = part.split_once("-->") {
            visible.push_str(after);
        }
    }
    visible
}
