//! Promoting into Markdown: a section, whose other bytes stay as they are, or a folder of notes.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use anyhow::Result;
use bstr::ByteSlice;

use super::{Edit, Files, Promoter, free_name};
use crate::assist::refine::bundle::Origin;
use crate::assist::refine::drafts::is_list_item;
use crate::assist::refine::set::{Group, Item};
use crate::rules::file::block::newline_of;

impl Promoter<'_> {
    /// The file after all of `groups`. Items take the place of their first draft, and new ones go at the end.
    pub(super) fn section(&self, path: &str, section: &Range<u32>, groups: &[Group<'_>]) -> Result<Edit> {
        let old = self.known.committed(path)?.unwrap_or_default();
        let (lines, newline): (Vec<&[u8]>, _) = (old.lines_with_terminator().collect(), newline_of(&old));
        let is_blank = |line: usize| lines.get(line).is_none_or(|line| line.trim_ascii().is_empty());
        let lines_of =
            |origin: &Origin| if let Origin::Lines(own) = origin { own.start as usize..own.end as usize } else { 0..0 };
        let last_draft = self.bundle.drafts.last().map(|draft| lines_of(&draft.origin).end);
        let end = last_draft
            .or((section.start as usize..section.end as usize).rfind(|&line| !is_blank(line)).map(|line| line + 1))
            .unwrap_or(0);
        let (mut removed, mut inserted) = (BTreeSet::new(), BTreeMap::<usize, Vec<&Item>>::new());
        for group in groups {
            removed.extend(group.drafts.iter().flat_map(|draft| lines_of(&draft.origin)));
            for item in &group.items {
                inserted
                    .entry(item.drafts(self.bundle).next().map_or(end, |draft| lines_of(&draft.origin).start))
                    .or_default()
                    .push(item);
            }
        }
        let (mut new, mut has_gap) = (Vec::new(), false);
        for number in 0..=lines.len() {
            for (index, item) in inserted.get(&number).into_iter().flatten().enumerate() {
                let follows_text = index > 0 || (number == end && !ends_in_blank_line(&new));
                let continues_list = is_list_item(&item.text)
                    && new.lines().next_back().is_some_and(|last| is_list_item(last.to_str_lossy().trim_start()));
                let breaks = usize::from(!new.is_empty() && !new.ends_with(b"\n"))
                    + usize::from(follows_text && !continues_list);
                new.extend(format!("{}{}{newline}", newline.repeat(breaks), item.text.replace('\n', newline)).bytes());
                has_gap = false;
            }
            // A removed paragraph takes one of the blank lines around it along.
            let is_spare = has_gap && is_blank(number) && ends_in_blank_line(&new);
            has_gap = removed.contains(&number);
            new.extend(lines.get(number).filter(|_| !has_gap && !is_spare).copied().unwrap_or_default());
        }
        Ok(Edit { files: [(path.into(), Some(new))].into(), marker: path.into(), names: Vec::new() })
    }

    /// A note keeps its path if an item comes first from it, so that links to it hold.
    pub(super) fn notes(&self, folder: &str, group: &Group<'_>) -> Result<Edit> {
        let path_of = |origin: &Origin| if let Origin::Note(path) = origin { Some(path.clone()) } else { None };
        let mut files: Files = group.drafts.iter().filter_map(|draft| Some((path_of(&draft.origin)?, None))).collect();
        let mut names = Vec::new();
        for item in &group.items {
            let own =
                item.drafts(self.bundle).filter_map(|draft| path_of(&draft.origin)).find(|path| !names.contains(path));
            let in_folder =
                |name: &dyn std::fmt::Display| format!("{folder}/{name}.md").trim_start_matches('/').to_owned();
            let is_taken = |path: String| Ok(names.contains(&path) || self.content(&path)?.is_some());
            let path =
                own.map_or_else(|| free_name(item, |name| is_taken(in_folder(name))).map(|name| in_folder(&name)), Ok)?;
            let newline = newline_of(&self.known.committed(&path)?.unwrap_or_default());
            files.insert(
                path.clone(),
                Some(format!("{}\n{}", item.text, self.links_to_sources(item, &path)).replace('\n', newline).into()),
            );
            names.push(path);
        }
        let marker = files.keys().next().cloned().unwrap_or_default();
        Ok(Edit { files, marker, names })
    }

    fn links_to_sources(&self, item: &Item, note: &str) -> String {
        let cited =
            self.bundle.source_paths.iter().filter(|(id, _)| item.cites.iter().any(|citation| citation.id == *id));
        let paths: BTreeSet<&String> = cited.map(|(_, path)| path).filter(|path| !item.text.contains(*path)).collect();
        let up = "../".repeat(note.matches('/').count());
        let links: Vec<String> =
            paths.iter().map(|path| format!("[{path}]({up}{})", path.replace(' ', "%20"))).collect();
        if links.is_empty() { String::new() } else { format!("\nSources: {}\n", links.join(", ")) }
    }
}

fn ends_in_blank_line(content: &[u8]) -> bool {
    content.lines().next_back().is_none_or(|line| line.trim_ascii().is_empty())
}
