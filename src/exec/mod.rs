//! Running a command that the user configured, under limits. Nothing that it starts outlives it or this program.

mod group;

use std::ffi::OsStr;
use std::fmt;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, SyncSender};
use std::time::{Duration, Instant};

use self::group::ProcessGroup;
use crate::domain::words::{count, grouped, shorten};

/// How much of the end of stderr is kept.
const STDERR_BYTES: usize = 16 << 10;
/// How long to wait for the pipes to close once the command is gone.
const DRAIN: Duration = Duration::from_secs(2);

/// One run of a command, built up and then started with [`Job::run`].
pub struct Job {
    command: Command,
    input: Vec<u8>,
    timeout: Duration,
    max_output: usize,
    needs_empty_directory: bool,
}

pub struct JobOutput {
    pub status: ExitStatus,
    pub stdout: Vec<u8>,
    /// The end of what it wrote to stderr.
    pub stderr: String,
}

#[derive(Debug)]
pub enum RunFailure {
    NotStarted(std::io::Error),
    TimedOut(Duration),
    TooMuchOutput(usize),
    Failed { status: ExitStatus, complaint: String },
}

enum Chunk {
    Out(Vec<u8>),
    Err(Vec<u8>),
}

impl Job {
    pub fn shell(command: &str, timeout: Duration) -> Self {
        Self::program("sh", ["-c", command], timeout)
    }

    pub fn program(name: &str, args: impl IntoIterator<Item = impl AsRef<OsStr>>, timeout: Duration) -> Self {
        let mut command = Command::new(locate(name));
        command.args(args).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        Self { command, input: Vec::new(), timeout, max_output: 1 << 20, needs_empty_directory: false }
    }

    /// Runs it elsewhere, and out of reach of the repository that the environment names.
    pub fn directory(mut self, directory: &Path) -> Self {
        self.command.current_dir(directory);
        for name in crate::git::REPOSITORY_VARIABLES {
            self.command.env_remove(name);
        }
        self
    }

    /// Runs it in a new, empty directory, which is removed afterwards.
    pub fn in_empty_directory(self) -> Self {
        Self { needs_empty_directory: true, ..self }
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    pub fn input(self, input: impl Into<Vec<u8>>) -> Self {
        Self { input: input.into(), ..self }
    }

    /// Sets the most bytes that it may print. The default is 1 MiB.
    pub fn max_output(self, max_output: usize) -> Self {
        Self { max_output, ..self }
    }

    /// Runs it to its end, whatever its exit status.
    pub fn run(self) -> Result<JobOutput, RunFailure> {
        if self.needs_empty_directory {
            let directory = tempfile::tempdir().map_err(RunFailure::NotStarted)?;
            return self.directory(directory.path()).start_and_wait();
        }
        self.start_and_wait()
    }

    fn start_and_wait(mut self) -> Result<JobOutput, RunFailure> {
        // The arguments are not logged, since a configured command may hold a secret.
        let program = self.command.get_program().display().to_string();
        log::debug!("running {program} with {} bytes of input", self.input.len());
        let started = Instant::now();
        let mut group = ProcessGroup::spawn(&mut self.command).map_err(RunFailure::NotStarted)?;
        if let Some(mut stdin) = group.child.stdin.take() {
            let input = std::mem::take(&mut self.input);
            // A command need not read its input, so a failed write is no failure of the job.
            std::thread::spawn(move || stdin.write_all(&input));
        }
        let (sender, chunks) = mpsc::sync_channel(16);
        forward(group.child.stdout.take(), Chunk::Out, sender.clone());
        forward(group.child.stderr.take(), Chunk::Err, sender);
        let result = self.collect_output(&mut group, &chunks);
        match &result {
            Ok(finished) => log::debug!("{program} ended with {} after {:.1?}", finished.status, started.elapsed()),
            Err(failure) => log::debug!("{program} was stopped: {failure}"),
        }
        result
    }

    /// Gathers what the command prints until it ends or passes a limit.
    fn collect_output(&self, group: &mut ProcessGroup, chunks: &Receiver<Chunk>) -> Result<JobOutput, RunFailure> {
        let started = Instant::now();
        let mut stdout = Vec::new();
        let mut stderr = Vec::new();
        let mut ended: Option<(ExitStatus, Instant)> = None;
        loop {
            let mut are_pipes_closed = false;
            match chunks.recv_timeout(Duration::from_millis(5)) {
                Ok(Chunk::Out(bytes)) => stdout.extend(bytes),
                Ok(Chunk::Err(bytes)) => {
                    stderr.extend(bytes);
                    stderr.drain(..stderr.len().saturating_sub(STDERR_BYTES));
                }
                Err(RecvTimeoutError::Disconnected) => are_pipes_closed = true,
                Err(RecvTimeoutError::Timeout) => {}
            }
            if stdout.len() > self.max_output {
                return Err(RunFailure::TooMuchOutput(self.max_output));
            }
            if ended.is_none() {
                ended = group.ended().map_err(RunFailure::NotStarted)?.map(|status| (status, Instant::now()));
            }
            if let Some((status, ended_at)) = ended {
                if are_pipes_closed || ended_at.elapsed() > DRAIN {
                    return Ok(JobOutput { status, stdout, stderr: String::from_utf8_lossy(&stderr).into_owned() });
                }
            } else if started.elapsed() >= self.timeout {
                return Err(RunFailure::TimedOut(self.timeout));
            } else if are_pipes_closed {
                // Receiving no longer waits, so the loop would spin.
                std::thread::sleep(Duration::from_millis(1));
            }
        }
    }

    /// What it printed, if it exits with 0.
    pub fn output(self) -> Result<String, RunFailure> {
        self.run()?.success()
    }
}

impl JobOutput {
    pub fn success(self) -> Result<String, RunFailure> {
        if self.status.success() {
            return Ok(String::from_utf8_lossy(&self.stdout).into_owned());
        }
        let last_line = self.stderr.lines().map(str::trim).rfind(|line| !line.is_empty()).unwrap_or_default();
        Err(RunFailure::Failed { status: self.status, complaint: shorten(last_line, 300) })
    }
}

/// npm installs a program on Windows as a `.cmd` file, and the system itself looks only for an `.exe`.
#[cfg(windows)]
fn locate(name: &str) -> PathBuf {
    which::which_global(name).unwrap_or_else(|_| name.into())
}

#[cfg(not(windows))]
fn locate(name: &str) -> PathBuf {
    name.into()
}

/// Sends on what a pipe gives, from a thread of its own. Reading a pipe fails only once it has no more to give.
fn forward(pipe: Option<impl Read + Send + 'static>, wrap: fn(Vec<u8>) -> Chunk, sender: SyncSender<Chunk>) {
    let Some(mut pipe) = pipe else { return };
    std::thread::spawn(move || {
        let mut buffer = vec![0; 64 << 10];
        while let Ok(length @ 1..) = pipe.read(&mut buffer) {
            if sender.send(wrap(buffer[..length].to_vec())).is_err() {
                break;
            }
        }
    });
}

impl fmt::Display for RunFailure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotStarted(error) => write!(f, "it could not be started: {error}"),
            Self::TimedOut(limit) => write!(f, "it did not finish in {}", count(limit.as_secs() as usize, "second")),
            Self::TooMuchOutput(limit) => write!(f, "it printed more than {} MiB", grouped(limit.div_ceil(1 << 20))),
            Self::Failed { status, complaint } if complaint.is_empty() => write!(f, "it ended with {status}"),
            Self::Failed { status, complaint } => write!(f, "it ended with {status}: {complaint}"),
        }
    }
}

impl std::error::Error for RunFailure {}

#[cfg(test)]
mod tests {
    use super::*;

    fn run(command: &str, seconds: u64) -> Result<String, String> {
        Job::shell(command, Duration::from_secs(seconds)).input("in").output().map_err(|error| error.to_string())
    }

    #[test]
    fn limits_end_a_command() {
        assert_eq!(run("cat", 60), Ok("in".into()));
        assert_eq!(run("sleep 600", 0), Err("it did not finish in 0 seconds".into()));
        assert_eq!(run("yes", 60), Err("it printed more than 1 MiB".into()));
        assert_eq!(run("echo no >&2; exit 3", 60), Err("it ended with exit status: 3: no".into()));
    }

    #[test]
    fn what_a_command_leaves_running_does_not_hold_up_its_result() {
        assert_eq!(run("sleep 600 & echo done", 60), Ok("done\n".into()));
    }
}
