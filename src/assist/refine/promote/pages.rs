//! Promoting into Markdown: a section, whose other bytes stay as they are, or a folder of notes.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use anyhow::Result;
use bstr::ByteSlice;

use super::promoter::{FileContents, GroupEdit, Promoter, free_name};
use crate::assist::refine::drafts::{DraftOrigin, is_list_item};
use crate::assist::refine::set::{ChangeGroup, SetItem};
use crate::rules::RuleId;
use crate::rules::file::block::newline_of;

impl Promoter<'_> {
    /// Returns the file after all of `groups`. Items take the place of their first draft, and new ones go at the end.
    pub(super) fn edit_section(
        &self,
        path: &str,
        section: &Range<u32>,
        groups: &[ChangeGroup<'_>],
    ) -> Result<GroupEdit> {
        let old = self.proposer.committed(path)?.unwrap_or_default();
        let lines: Vec<&[u8]> = old.lines_with_terminator().collect();
        let newline = newline_of(&old);
        let is_blank = |number: usize| lines.get(number).is_none_or(|line| line.trim_ascii().is_empty());
        let end = match self.bundle.drafts.last() {
            Some(last) => lines_of(&last.origin).end,
            None => (section.start as usize..section.end as usize)
                .rfind(|&number| !is_blank(number))
                .map_or(0, |last| last + 1),
        };

        let mut removed = BTreeSet::new();
        let mut inserted: BTreeMap<usize, Vec<&SetItem>> = BTreeMap::new();
        for group in groups {
            removed.extend(group.drafts.iter().flat_map(|draft| lines_of(&draft.origin)));
            for item in &group.items {
                let number = item.drafts(self.bundle).next().map_or(end, |draft| lines_of(&draft.origin).start);
                inserted.entry(number).or_default().push(item);
            }
        }

        let mut new = Vec::new();
        let mut follows_removed_line = false;
        for number in 0..=lines.len() {
            if let Some(items) = inserted.get(&number) {
                for (index, item) in items.iter().enumerate() {
                    let follows_text = index > 0 || (number == end && !ends_in_blank_line(&new));
                    append_item(&mut new, &item.text, follows_text, newline);
                }
                follows_removed_line = false;
            }
            // A removed paragraph takes one of the blank lines around it along.
            let is_spare_blank = follows_removed_line && is_blank(number) && ends_in_blank_line(&new);
            let is_removed = removed.contains(&number);
            if let Some(line) = lines.get(number)
                && !is_removed
                && !is_spare_blank
            {
                new.extend_from_slice(line);
            }
            follows_removed_line = is_removed;
        }
        Ok(GroupEdit { files: [(path.into(), Some(new))].into(), marker: path.into(), names: Vec::new() })
    }

    /// Replaces the notes of one group. An item takes the path of a note that it comes from, so that links to it hold.
    pub(super) fn edit_notes(&self, folder: &str, group: &ChangeGroup<'_>) -> Result<GroupEdit> {
        let mut files = FileContents::new();
        for path in group.drafts.iter().filter_map(|draft| path_of(&draft.origin)) {
            files.insert(path.clone(), None);
        }
        let mut names = Vec::new();
        for item in &group.items {
            let mut old_paths = item.drafts(self.bundle).filter_map(|draft| path_of(&draft.origin));
            let path = match old_paths.find(|path| !names.contains(*path)) {
                Some(path) => path.clone(),
                None => self.new_note_path(folder, item, &names)?,
            };
            let newline = newline_of(&self.proposer.committed(&path)?.unwrap_or_default());
            let content = format!("{}\n{}", item.text, self.links_to_sources(item, &path)).replace('\n', newline);
            files.insert(path.clone(), Some(content.into()));
            names.push(path);
        }
        let marker = files.keys().next().cloned().unwrap_or_default();
        Ok(GroupEdit { files, marker, names })
    }

    fn new_note_path(&self, folder: &str, item: &SetItem, taken: &[String]) -> Result<String> {
        let in_folder = |name: &RuleId| format!("{folder}/{name}.md").trim_start_matches('/').to_owned();
        let name = free_name(item, |name| {
            let path = in_folder(name);
            Ok(taken.contains(&path) || self.content(&path)?.is_some())
        })?;
        Ok(in_folder(&name))
    }

    fn links_to_sources(&self, item: &SetItem, note: &str) -> String {
        let cited =
            self.bundle.source_paths.iter().filter(|(id, _)| item.cites.iter().any(|citation| citation.id == *id));
        let paths: BTreeSet<&String> = cited.map(|(_, path)| path).filter(|path| !item.text.contains(*path)).collect();
        let up = "../".repeat(note.matches('/').count());
        let links: Vec<String> =
            paths.iter().map(|path| format!("[{path}]({up}{})", path.replace(' ', "%20"))).collect();
        if links.is_empty() { String::new() } else { format!("\nSources: {}\n", links.join(", ")) }
    }
}

fn lines_of(origin: &DraftOrigin) -> Range<usize> {
    if let DraftOrigin::Lines(lines) = origin { lines.start as usize..lines.end as usize } else { 0..0 }
}

fn path_of(origin: &DraftOrigin) -> Option<&String> {
    if let DraftOrigin::Note(path) = origin { Some(path) } else { None }
}

/// Appends an item on a line of its own. If it follows text, a blank line comes between, unless it continues a list.
fn append_item(content: &mut Vec<u8>, text: &str, follows_text: bool, newline: &str) {
    let ends_in_list = content.lines().next_back().is_some_and(|last| is_list_item(last.to_str_lossy().trim_start()));
    let continues_list = ends_in_list && is_list_item(text);
    if !content.is_empty() && !content.ends_with(b"\n") {
        content.extend(newline.bytes());
    }
    if follows_text && !continues_list {
        content.extend(newline.bytes());
    }
    content.extend(text.replace('\n', newline).bytes());
    content.extend(newline.bytes());
}

fn ends_in_blank_line(content: &[u8]) -> bool {
    content.lines().next_back().is_none_or(|line| line.trim_ascii().is_empty())
}
