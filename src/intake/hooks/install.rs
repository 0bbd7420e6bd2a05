//! Putting the git hooks in place beside whatever is there, and taking them out again.
//!
//! A shell hook gets a marked block after its first line, where no `exit` can precede it. Any other hook is set
//! aside and called from a new one.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use bstr::ByteSlice;
use schemars::JsonSchema;
use serde::Serialize;

use super::{Hook, replace_file};
use crate::domain::spelled_enum;
use crate::git::Repo;

const START: &str = "# >>> git-improve >>>\n";
const END: &str = "# <<< git-improve <<<\n";
const SHEBANG: &str = "#!/bin/sh\n";
const SET_ASIDE: &str = "before-improve";

spelled_enum! {
    pub enum State {
        Installed = "installed",
        /// A hook manager's own configuration runs it.
        Managed = "managed",
        Missing = "missing",
        NotExecutable = "not-executable",
    }
}

spelled_enum! {
    /// A tool that owns the hooks, and writes them afresh from its own configuration.
    pub enum Manager {
        Husky = "husky",
        Lefthook = "lefthook",
        PreCommit = "pre-commit",
    }
}

#[derive(Serialize, JsonSchema)]
pub struct Status {
    pub hook: Hook,
    pub state: State,
    pub path: PathBuf,
}

pub struct Hooks<'r> {
    repo: &'r Repo,
    pub folder: PathBuf,
    root: PathBuf,
    /// The hooks may be committed and shared, so they must not name a path on this machine.
    are_shared: bool,
}

impl<'r> Hooks<'r> {
    pub fn of(repo: &'r Repo) -> Result<Self> {
        let (folder, root) = (repo.hooks_folder()?, repo.work_tree().unwrap_or_else(|| repo.common_dir()));
        let are_shared = repo.config().get("core.hooksPath").is_some();
        Ok(Self { repo, folder, root, are_shared })
    }

    fn path(&self, hook: Hook) -> PathBuf {
        self.folder.join(hook.as_str())
    }

    pub fn install(&self, hook: Hook) -> Result<()> {
        self.uninstall(hook)?;
        let (path, block) = (self.path(hook), self.block(hook));
        let content = match path
            .symlink_metadata()
            .map(|file| (file.is_file() && is_executable(&path), std::fs::read(&path).unwrap_or_default()))
        {
            Err(_) => format!("{SHEBANG}{block}").into_bytes(),
            Ok((true, script)) if is_shell(&script) && script != SHEBANG.as_bytes() => {
                let (first_line, rest) = script.split_at(script.find_byte(b'\n').map_or(0, |end| end + 1));
                [first_line, block.as_bytes(), rest].concat()
            }
            Ok(_) => {
                let aside = path.with_extension(SET_ASIDE);
                anyhow::ensure!(
                    !aside.exists(),
                    crate::domain::Refusal::new(
                        format!("{} is in the way", aside.display()),
                        "move it, and install again"
                    )
                );
                std::fs::rename(&path, &aside).with_context(|| format!("cannot move {}", path.display()))?;
                format!("{SHEBANG}{block}{}", chain_line()).into_bytes()
            }
        };
        replace_file(&path, &content, true)
    }

    /// Leaves the hook as it was before [`Self::install`].
    pub fn uninstall(&self, hook: Hook) -> Result<()> {
        let path = self.path(hook);
        let script = std::fs::read(&path).unwrap_or_default();
        let Some((before, (_, after))) =
            script.split_once_str(START).and_then(|(before, rest)| Some((before, rest.split_once_str(END)?)))
        else {
            return Ok(());
        };
        self.repo.ensure_no_way_out(&path)?;
        let (rest, aside) = ([before, after].concat(), path.with_extension(SET_ASIDE));
        let removed = match rest.strip_prefix(SHEBANG.as_bytes()) {
            Some([]) => std::fs::remove_file(&path),
            Some(line) if line == chain_line().as_bytes() && aside.symlink_metadata().is_ok() => {
                std::fs::rename(aside, &path)
            }
            _ => return replace_file(&path, &rest, false),
        };
        removed.with_context(|| format!("cannot change {}", path.display()))
    }

    fn block(&self, hook: Hook) -> String {
        let script = match hook {
            Hook::PostCommit => include_str!("../../../hooks/post-commit"),
            Hook::PostMerge => include_str!("../../../hooks/post-merge"),
            Hook::PostRewrite => include_str!("../../../hooks/post-rewrite"),
        };
        let block = script.replace('\r', "").replacen(SHEBANG, "", 1);
        // Desktop git clients often run hooks with a short PATH.
        match std::env::current_exe().ok().filter(|_| !self.are_shared) {
            Some(binary) => {
                block.replace("improve=''", &format!("improve='{}'", binary.to_string_lossy().replace('\'', r"'\''")))
            }
            None => block,
        }
    }

    pub fn status(&self, hook: Hook) -> Status {
        let path = self.path(hook);
        let has = |path: &Path, text: &str| std::fs::read(path).is_ok_and(|content| content.contains_str(text));
        let configured = |manager: Manager| {
            manager.files(hook).iter().any(|file| has(&self.root.join(file), &format!("--hook {hook}")))
        };
        let state = match () {
            () if !path.exists() => State::Missing,
            () if !is_executable(&path) => State::NotExecutable,
            () if self.manager().is_some_and(configured) => State::Managed,
            () if has(&path, START) => State::Installed,
            () => State::Missing,
        };
        Status { hook, state, path }
    }

    pub fn manager(&self) -> Option<Manager> {
        let has_file =
            |manager: &Manager| manager.files(Hook::PostCommit).iter().any(|file| self.root.join(file).exists());
        let is_husky = self.folder.components().any(|part| part.as_os_str() == ".husky");
        is_husky
            .then_some(Manager::Husky)
            .or_else(|| [Manager::Lefthook, Manager::PreCommit].into_iter().find(has_file))
    }
}

impl Manager {
    pub const ALL: [Self; 3] = [Self::Husky, Self::Lefthook, Self::PreCommit];

    fn files(self, hook: Hook) -> Vec<String> {
        match self {
            Self::Husky => vec![format!(".husky/{hook}")],
            Self::Lefthook => {
                ["lefthook.yml", "lefthook.yaml", ".lefthook.yml", "lefthook-local.yml"].map(String::from).into()
            }
            Self::PreCommit => vec![".pre-commit-config.yaml".into()],
        }
    }

    /// What to add to the manager's configuration.
    pub fn lines(self) -> String {
        let run = |hook: Hook, arguments: &str| {
            let arguments = if hook == Hook::PostRewrite { arguments } else { "" };
            format!("git improve capture --hook {hook}{arguments} 2>/dev/null || true")
        };
        let each = |entry: &dyn Fn(Hook) -> String| Hook::ALL.map(entry).concat();
        match self {
            Self::Husky => each(&|hook| format!("# .husky/{hook}\n{}\n", run(hook, " \"$@\""))),
            Self::Lefthook => {
                let stdin = |hook| if hook == Hook::PostRewrite { "      use_stdin: true\n" } else { "" };
                let entries = each(&|hook| {
                    format!("{hook}:\n  commands:\n    git-improve:\n      run: {}\n{}", run(hook, " {1}"), stdin(hook))
                });
                format!("# lefthook.yml, then run: lefthook install\n{entries}")
            }
            Self::PreCommit => {
                let entries = each(&|hook| {
                    format!(
                        "    - id: git-improve-{hook}\n      name: git-improve\n      entry: sh -c '{}'\n      language: system\n      \
                         always_run: true\n      pass_filenames: false\n      stages: [{hook}]\n",
                        run(hook, "")
                    )
                });
                let install = "pre-commit install -t post-commit -t post-merge -t post-rewrite";
                format!(
                    "# .pre-commit-config.yaml, under repos; then run: {install}\n- repo: local\n  hooks:\n{entries}"
                )
            }
        }
    }
}

fn chain_line() -> String {
    format!("[ ! -x \"$0.{SET_ASIDE}\" ] || exec \"$0.{SET_ASIDE}\" \"$@\"\n")
}

fn is_shell(script: &[u8]) -> bool {
    let first_line = script.split_once_str("\n").and_then(|(line, _)| line.strip_prefix(b"#!")).unwrap_or_default();
    first_line
        .split(|byte| b" /".contains(byte))
        .any(|word| matches!(word, b"sh" | b"bash" | b"dash" | b"zsh" | b"ksh"))
}

fn is_executable(path: &Path) -> bool {
    #[cfg(unix)]
    return path.metadata().is_ok_and(|file| std::os::unix::fs::PermissionsExt::mode(&file.permissions()) & 0o111 != 0);
    #[cfg(not(unix))]
    path.exists()
}
