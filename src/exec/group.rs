//! A child process and everything that it starts, which are ended together.

use std::io::Result;
use std::process::{Child, Command, ExitStatus};

pub struct ProcessGroup {
    pub child: Child,
    /// Leads the process group, and kills it when its stdin closes. It closes however this program ends.
    watchdog: Option<Child>,
}

impl ProcessGroup {
    pub fn spawn(command: &mut Command) -> Result<Self> {
        let mut watchdog = start_watchdog(command)?;
        match command.spawn() {
            Ok(child) => Ok(Self { child, watchdog }),
            Err(error) => {
                kill_group(&mut watchdog);
                Err(error)
            }
        }
    }

    /// The child's status once it has ended, at which point the rest are ended too.
    pub fn ended(&mut self) -> Result<Option<ExitStatus>> {
        let status = self.child.try_wait()?;
        if status.is_some() {
            kill_group(&mut self.watchdog);
        }
        Ok(status)
    }
}

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        kill_group(&mut self.watchdog);
        // These fail only for a child that has already ended.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// Has the watchdog kill the group: waiting for a child first closes its stdin.
fn kill_group(watchdog: &mut Option<Child>) {
    if let Some(mut watchdog) = watchdog.take() {
        // The watchdog kills itself with the rest, so its status says nothing.
        let _ = watchdog.wait();
    }
}

#[cfg(unix)]
fn start_watchdog(command: &mut Command) -> Result<Option<Child>> {
    use std::os::unix::process::CommandExt;
    use std::process::Stdio;

    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", "trap '' HUP INT TERM TTIN TTOU TSTP; read _; kill -KILL 0"]).process_group(0);
    let watchdog = shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
    command.process_group(watchdog.id().cast_signed());
    Ok(Some(watchdog))
}

#[cfg(not(unix))]
fn start_watchdog(_: &mut Command) -> Result<Option<Child>> {
    Ok(None)
}
