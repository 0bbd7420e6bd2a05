//! Running the `git` program.

use std::ffi::OsStr;
use std::io::Write;
use std::path::Path;
use std::process::{Command, Output, Stdio};
use std::time::Instant;

use anyhow::{Result, anyhow};

use crate::domain::Refusal;

/// What points git at a repository other than the one around the current directory.
pub const REPOSITORY_VARIABLES: [&str; 5] =
    ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY"];

/// These options come before the subcommand, and take the next argument as their value.
const OPTIONS_WITH_VALUES: [&str; 4] = ["-c", "-C", "--git-dir", "--work-tree"];

/// One run of git, built up and then started with [`Git::run`].
pub struct Git {
    command: Command,
    input: Option<Vec<u8>>,
}

impl Git {
    pub fn new(directory: &Path) -> Self {
        let mut command = Command::new("git");
        command.current_dir(directory).stdout(Stdio::piped()).stderr(Stdio::piped());
        Self { command, input: None }
    }

    pub fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.command.args(args);
        self
    }

    /// Keeps a Ctrl-C from reaching git while it holds a lock.
    #[cfg_attr(not(unix), expect(unused_mut, reason = "only Unix has process groups"))]
    pub fn uninterruptible(mut self) -> Self {
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut self.command, 0);
        self
    }

    /// Ignores the repository that the environment names, for work in another one.
    pub fn detached(mut self) -> Self {
        for name in REPOSITORY_VARIABLES {
            self.command.env_remove(name);
        }
        self
    }

    pub fn input(mut self, input: impl Into<Vec<u8>>) -> Self {
        self.input = Some(input.into());
        self
    }

    /// Lets git write its own progress and errors to the user's terminal.
    pub fn show_progress(mut self) -> Self {
        self.command.stderr(Stdio::inherit());
        self
    }

    /// The files that differ from HEAD, untracked ones included and ignored ones not.
    pub(super) fn status(self) -> Result<Vec<String>> {
        let status = ["status", "--porcelain", "-z", "--no-renames", "--untracked-files=all", "--ignore-submodules"];
        Ok(self.args(status).run()?.split('\0').filter_map(|entry| entry.get(3..)).map(str::to_owned).collect())
    }

    /// Returns what git printed, or what it complained of.
    pub fn run(self) -> Result<String> {
        Self::printed(self.output()?)
    }

    /// Runs a command that exits with 1 when nothing matches, and returns `None` in that case.
    pub(super) fn search(self) -> Result<Option<String>> {
        let output = self.output()?;
        let complaint = String::from_utf8_lossy(&output.stderr);
        // `git grep` also exits with 1 when it could not read a file, and then says so.
        if output.status.code() == Some(1) && !complaint.lines().any(|line| line.starts_with("error:")) {
            return Ok(None);
        }
        Self::printed(output).map(Some)
    }

    fn printed(output: Output) -> Result<String> {
        if output.status.success() {
            return Ok(String::from_utf8_lossy(&output.stdout).into_owned());
        }
        let complaint = String::from_utf8_lossy(&output.stderr);
        Err(match complaint.trim().trim_start_matches("fatal: ") {
            "" => anyhow!("git failed ({})", output.status),
            complaint => anyhow!("{complaint}"),
        })
    }

    fn output(mut self) -> Result<Output> {
        let started = Instant::now();
        let output = self.spawn_and_wait();
        // Only the subcommand is logged, since other arguments may hold credentials.
        match &output {
            Ok(output) => {
                log::debug!("git {} ended with {} after {:.1?}", self.subcommand(), output.status, started.elapsed());
            }
            Err(error) => log::debug!("git {} could not be run: {error:#}", self.subcommand()),
        }
        output
    }

    /// Returns the first argument that is neither one of git's own options nor the value of one.
    fn subcommand(&self) -> String {
        let mut arguments = self.command.get_args().map(OsStr::to_string_lossy);
        while let Some(argument) = arguments.next() {
            if OPTIONS_WITH_VALUES.contains(&&*argument) {
                arguments.next();
            } else if !argument.starts_with('-') {
                return argument.into_owned();
            }
        }
        String::new()
    }

    fn spawn_and_wait(&mut self) -> Result<Output> {
        self.command.stdin(if self.input.is_some() { Stdio::piped() } else { Stdio::null() });
        let mut child = (self.command.spawn())
            .map_err(|error| Refusal::new(format!("cannot run git: {error}"), "install git and put it on PATH"))?;
        let stdin = child.stdin.take();
        std::thread::scope(|scope| {
            if let (Some(mut stdin), Some(input)) = (stdin, &self.input) {
                // If git stops reading, its exit status tells why.
                scope.spawn(move || stdin.write_all(input));
            }
            Ok(child.wait_with_output()?)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_subcommand_is_told_from_options_and_their_values() {
        for (arguments, expected) in [
            (&["fetch", "https://me:secret@host/a"][..], "fetch"),
            (&["-c", "remote.https://me:secret@host/a.mirror=false", "push"], "push"),
            (&["--git-dir", "a", "--work-tree", "b", "-C", "c", "--git-dir=.", "status"], "status"),
        ] {
            assert_eq!(Git::new(Path::new(".")).args(arguments).subcommand(), expected);
        }
    }
}
