//! Building the sample repository of `git improve demo`, from `fixtures/demo.toml`.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::Path;

use anyhow::Result;
use serde::Deserialize;

use crate::domain::DAY;
use crate::git::Git;

const AGENT: &str = "Claude <noreply@anthropic.com>";
const MAINTAINER: &str = "Maintainer <maintainer@example.com>";
/// 5 January 2026.
const START: i64 = 1_767_603_600;

#[derive(Deserialize)]
struct DemoScript {
    files: BTreeMap<String, String>,
    pull: Vec<DemoPull>,
}

/// In a draft, a line that starts with `-` is one the maintainer removes, and one with `+` is one they add.
#[derive(Deserialize)]
struct DemoPull {
    title: String,
    draft: BTreeMap<String, String>,
    #[serde(default)]
    follow_up: Vec<FollowUpCommit>,
}

/// A commit in which the agent replaces one text in its own draft, before the maintainer looks at it.
#[derive(Deserialize)]
struct FollowUpCommit {
    subject: String,
    from: String,
    to: String,
}

impl FollowUpCommit {
    fn apply(&self, files: &mut BTreeMap<String, String>) {
        for content in files.values_mut() {
            *content = content.replace(&self.from, &self.to);
        }
    }
}

/// Writes the history into a new repository, with each pull request squashed and its head kept.
pub fn build(folder: &Path) -> Result<()> {
    let script: DemoScript = toml::from_str(include_str!("../../fixtures/demo.toml"))?;
    let mut stream = FastImport::default();
    let mut main = stream.commit("refs/heads/main", None, MAINTAINER, START, "Open the shop", &script.files);
    for (number, pull) in (1..).zip(&script.pull) {
        let time = START + number * 6 * DAY;
        let head = format!("refs/pull/{number}/head");
        let mut draft = without(&pull.draft, '+');
        let mut fixed = without(&pull.draft, '-');
        let mut tip = stream.commit(&head, Some(main), AGENT, time, &pull.title, &draft);
        for (count, follow_up) in (1..).zip(&pull.follow_up) {
            follow_up.apply(&mut draft);
            follow_up.apply(&mut fixed);
            tip = stream.commit(&head, Some(tip), AGENT, time + count * 900, &follow_up.subject, &draft);
        }
        if fixed != draft {
            stream.commit(&head, Some(tip), MAINTAINER, time + 3600, "fix", &fixed);
        }
        main = stream.commit(
            "refs/heads/main",
            Some(main),
            AGENT,
            time + 7200,
            &format!("{} (#{number})", pull.title),
            &fixed,
        );
    }
    let git = || Git::new(folder).detached();
    git().args(["init", "--quiet", "--template=", "--initial-branch=main"]).run()?;
    git().args(["fast-import", "--quiet"]).input(stream.commands).run()?;
    git().args(["read-tree", "--reset", "-u", "HEAD"]).run()?;
    Ok(())
}

/// The files without the lines that start with `sign`. The lines that start with the other sign lose only the sign.
fn without(files: &BTreeMap<String, String>, sign: char) -> BTreeMap<String, String> {
    let strip = |content: &str| {
        let kept = content.lines().filter(|line| !line.starts_with(sign));
        kept.map(|line| format!("{}\n", line.strip_prefix(['-', '+']).unwrap_or(line))).collect()
    };
    files.iter().map(|(path, content)| (path.clone(), strip(content))).collect()
}

/// Input for `git fast-import`.
#[derive(Default)]
struct FastImport {
    commands: String,
    marks: u32,
}

impl FastImport {
    /// Adds a commit to the ref `name`, and returns its mark.
    fn commit(
        &mut self,
        name: &str,
        parent: Option<u32>,
        who: &str,
        time: i64,
        message: &str,
        files: &BTreeMap<String, String>,
    ) -> u32 {
        self.marks += 1;
        let mark = self.marks;
        let out = &mut self.commands;
        // Writing to a string cannot fail.
        let _ = writeln!(
            out,
            "commit {name}\nmark :{mark}\ncommitter {who} {time} +0000\ndata {}\n{message}",
            message.len()
        );
        if let Some(parent) = parent {
            let _ = writeln!(out, "from :{parent}");
        }
        for (path, content) in files {
            let _ = writeln!(out, "M 100644 inline {path}\ndata {}\n{content}", content.len());
        }
        mark
    }
}
