//! Finding where a path starts and ends in text that puts no spaces round it, as Chinese and Japanese do not.

/// Whether a character is punctuation outside ASCII, or belongs to a script whose words may touch a path.
pub fn may_touch_a_path(c: char) -> bool {
    // These start with Thai. The range that is left out has the accented letters of Vietnamese and Greek.
    c >= '\u{0E00}' && !('\u{1E00}'..='\u{1FFF}').contains(&c)
}

/// Splits a word at commas, and at each run of such characters that is not itself the name of a file or folder.
pub fn parts(word: &str) -> Vec<&str> {
    let is_separator = |c: char| matches!(c, ',' | ';') || (may_touch_a_path(c) && !c.is_alphanumeric());
    let mut parts = Vec::new();
    for piece in word.split(is_separator) {
        let mut part_start = 0;
        let mut searched = 0;
        while let Some(start) = piece[searched..].find(may_touch_a_path).map(|found| searched + found) {
            let end = piece[start..].find(|c| !may_touch_a_path(c)).map_or(piece.len(), |length| start + length);
            if !is_a_name(&piece[part_start..start], &piece[end..]) {
                parts.push(&piece[part_start..start]);
                part_start = end;
            }
            searched = end;
        }
        parts.push(&piece[part_start..]);
    }
    parts
}

/// Whether a run of letters is part of a path, going by the text on each side: `docs/指南.md`, but not `见.github/a.md`.
fn is_a_name(before: &str, after: &str) -> bool {
    let rest = after.split(may_touch_a_path).next().unwrap_or_default();
    let is_extension = rest.len() > 1 && rest.starts_with('.') && !rest.contains('/');
    let starts_a_name = before.is_empty() || before.ends_with(['/', '-', '_']);
    starts_a_name && (is_extension || rest.starts_with(['/', '-', '_']))
}
