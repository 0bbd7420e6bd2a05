//! The statements of the instruction files: where each stands, what it applies to, and since when.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, ensure};
use rayon::prelude::*;

use crate::cache::Memos;
use crate::domain::words::shorten;
use crate::domain::{Refusal, Text, paths};
use crate::git::{Commit, Repo};
use crate::instructions::agent::Agent;
use crate::instructions::files::Instructions;
use crate::instructions::loading::{Loading, is_foreign};
use crate::instructions::markdown::{BlockKind, Markdown};
use crate::instructions::scope;
use crate::instructions::sections::Sections;
use crate::rules::file::sentence::Words;
use crate::rules::outcome::conflicts;
use crate::rules::{Arrival, List, Rule, RuleId};

/// How much of the code block under a statement is kept.
const MAX_EXAMPLE_CHARS: usize = 500;

/// One sentence, or one row of a table.
pub struct DatedStatement {
    pub path: String,
    /// Counted from 1.
    pub line: u32,
    pub text: String,
    /// The anchor of the heading above it.
    pub section: Option<String>,
    /// The code block that follows it, if one does.
    pub example: Option<String>,
    /// The folder in which its file applies. It is empty or ends in a slash.
    pub folder: String,
    /// The globs for the files to which its file applies. With none, that is all of them.
    pub scope: Vec<String>,
    /// The other files for the same folder that have the same words.
    pub also_in: Vec<String>,
    /// `None` if the history of its file could not be read.
    pub since: Option<Arrival>,
    /// The agents that are given a file which holds it.
    pub loaded_by: BTreeSet<Agent>,
}

impl DatedStatement {
    /// A rule that is linked to this statement, and has no check yet.
    pub fn as_rule(&self, id: RuleId) -> Rule {
        let files = std::iter::once(&self.path).chain(&self.also_in);
        Rule { stated_in: List::of(files), ..Rule::new(id, self.text.clone()) }
    }

    /// Adds the scope of the statement's file to globs that include nothing themselves.
    pub fn scoped(&self, globs: &List) -> List {
        if globs.0.iter().any(|glob| !glob.starts_with('!')) {
            return globs.clone();
        }
        List::of(self.scope.iter().chain(&globs.0))
    }
}

/// Reads the named files as committed, or with none named, every instruction file but the skills.
/// What could not be read is added to `gaps`.
pub fn read(repo: &Repo, head: &Commit, named: &[String], gaps: &mut Vec<String>) -> Result<Vec<DatedStatement>> {
    let instructions = Instructions::read(repo, head.tree)?;
    let files = if named.is_empty() { default_files(&instructions) } else { named_files(repo, head, named)? };
    let all_files = repo.files(head.tree)?;
    let all_paths: Vec<&str> = all_files.iter().map(|file| &*file.path).collect();
    let mut by_file = Vec::new();
    for path in &files {
        match repo.file_text(head.tree, path) {
            Ok(text) => by_file.push(in_file(&instructions, &all_paths, path, &text.unwrap_or_default())),
            Err(error) => gaps.push(format!("{path} was not audited: {error:#}")),
        }
    }
    let memo = Memos::Kept.open(repo, "statements");
    let date = |statements: &mut Vec<DatedStatement>| {
        let path = statements.first()?.path.clone();
        let sentences: Vec<&str> = statements.iter().map(|statement| statement.text.as_str()).collect();
        let arrivals = match Arrival::of_sentences_in(&memo, head, &path, &sentences) {
            Ok(arrivals) => arrivals,
            Err(error) => return Some(format!("the statements of {path} have no dates, as {error:#}")),
        };
        for (statement, arrival) in statements.iter_mut().zip(arrivals) {
            statement.since = arrival;
        }
        None
    };
    gaps.extend(by_file.par_iter_mut().filter_map(date).collect::<Vec<_>>());
    Ok(without_copies(by_file.into_iter().flatten()))
}

/// The files nearest to the root come first. A skill is left out, since it applies only to the tasks that call for it.
fn default_files(instructions: &Instructions<'_>) -> Vec<String> {
    let mut files: Vec<String> = instructions.files.iter().map(|file| file.path.to_string()).collect();
    files.retain(|path| !is_foreign(path) && paths::file_name(path) != "SKILL.md");
    files.sort_by_cached_key(|path| (path.matches('/').count(), path.clone()));
    files
}

fn named_files(repo: &Repo, head: &Commit, named: &[String]) -> Result<Vec<String>> {
    let mut files = Vec::new();
    for path in named {
        let real = repo.follow_links(head.tree, path).unwrap_or_else(|| path.clone());
        ensure!(
            repo.file(head.tree, &real)?.is_some(),
            Refusal::new(format!("{path} is not a file at HEAD"), "commit it, or name no file to audit them all")
        );
        if !files.contains(&real) {
            files.push(real);
        }
    }
    Ok(files)
}

fn in_file(instructions: &Instructions<'_>, all_paths: &[&str], path: &str, text: &Text) -> Vec<DatedStatement> {
    let as_loaded: Vec<_> = instructions.by_agent.all.iter().filter(|file| file.path == path).collect();
    // A link or an import can make a file apply far above its own folder.
    let widest = as_loaded.iter().map(|file| file.folder.clone()).min_by_key(String::len);
    let folder = widest.or_else(|| Some(Loading::of(path)?.folder)).unwrap_or_default();
    let scope = scope_of(&folder, text);
    let covered = all_paths.iter().find(|path| as_loaded.iter().any(|file| file.applies_to(path)));
    let loaded_by = instructions.agents_loading(path, covered.copied().unwrap_or(&folder));

    let limits: Vec<_> = as_loaded.iter().map(|file| (file.agent, instructions.by_agent.room_for(file))).collect();

    let sections = Sections::of(path, text);
    let mut statements = Vec::new();
    for conflicts::Statement { path, line, text: sentence } in conflicts::in_file(path, text) {
        if Words::of_sentence(&sentence).count() == 0 {
            continue;
        }
        let mut loaded_by = BTreeSet::from_iter(loaded_by.iter().copied());
        // An agent with a limit on its instructions never sees the end of a long file.
        for (agent, room) in &limits {
            if room.is_some_and(|room| text.offset(line - 1) >= room) {
                loaded_by.remove(agent);
            }
        }
        statements.push(DatedStatement {
            path,
            line,
            text: sentence,
            section: sections.anchor_at(line - 1).map(str::to_owned),
            example: None,
            folder: folder.clone(),
            scope: scope.clone(),
            also_in: Vec::new(),
            since: None,
            loaded_by,
        });
    }
    add_examples(&mut statements, text, &sections);
    statements
}

fn scope_of(folder: &str, text: &Text) -> Vec<String> {
    let folder = globset::escape(folder);
    let mut globs = Vec::new();
    for written in scope::globs(text.as_str()) {
        let (sign, glob) = written.strip_prefix('!').map_or(("", written), |glob| ("!", glob));
        let glob = if folder.is_empty() { glob.to_owned() } else { scope::from_root(glob) };
        globs.push(format!("{sign}{folder}{glob}"));
    }
    if globs.is_empty() && !folder.is_empty() {
        globs.push(format!("{folder}**"));
    }
    globs
}

/// Gives each code block to the last statement above it in the same section.
fn add_examples(statements: &mut [DatedStatement], text: &Text, sections: &Sections) {
    for block in Markdown::parse(text.as_str()).blocks {
        if !matches!(block.kind, BlockKind::Code(_)) {
            continue;
        }
        let line = text.line_at(block.bytes.start);
        if let Some(above) = statements.iter_mut().rfind(|statement| statement.line <= line)
            && above.section.as_deref() == sections.anchor_at(line)
        {
            above.example.get_or_insert_with(|| shorten(&text.as_str()[block.bytes], MAX_EXAMPLE_CHARS));
        }
    }
}

/// Keeps the first of the statements that several files make for the same scope, and notes the other files there.
fn without_copies(all: impl Iterator<Item = DatedStatement>) -> Vec<DatedStatement> {
    let mut kept: Vec<DatedStatement> = Vec::new();
    let mut first_with: BTreeMap<(Vec<String>, String), usize> = BTreeMap::new();
    for statement in all {
        let key = (statement.scope.clone(), Words::of_sentence(&statement.text).as_str().to_owned());
        let index = *first_with.entry(key).or_insert(kept.len());
        match kept.get_mut(index).filter(|first| first.path != statement.path) {
            Some(first) if first.also_in.contains(&statement.path) => {}
            Some(first) => {
                first.also_in.push(statement.path);
                first.loaded_by.extend(statement.loaded_by);
            }
            None => kept.push(statement),
        }
    }
    kept
}
