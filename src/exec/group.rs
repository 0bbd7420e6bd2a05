//! A child with everything that it starts, ended together.

use std::io::Result;
use std::process::{Child, Command, ExitStatus};

pub struct Group {
    pub child: Child,
    /// Leads the process group, and kills it when its stdin closes. That happens however we end, even by SIGKILL.
    watchdog: Option<Child>,
}

impl Group {
    pub fn spawn(command: &mut Command) -> Result<Self> {
        let mut watchdog = watchdog(command)?;
        match command.spawn() {
            Ok(child) => Ok(Self { child, watchdog }),
            Err(error) => {
                release(&mut watchdog);
                Err(error)
            }
        }
    }

    /// The child's status once it has ended, at which point the rest are ended too.
    pub fn ended(&mut self) -> Result<Option<ExitStatus>> {
        Ok(self.child.try_wait()?.inspect(|_| release(&mut self.watchdog)))
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        release(&mut self.watchdog);
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// Waiting closes the watchdog's stdin first.
fn release(watchdog: &mut Option<Child>) {
    let _ = watchdog.take().map(|mut watchdog| watchdog.wait());
}

#[cfg(unix)]
fn watchdog(command: &mut Command) -> Result<Option<Child>> {
    use std::os::unix::process::CommandExt;
    use std::process::Stdio;

    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", "trap '' HUP INT TERM TTIN TTOU TSTP; read _; kill -KILL 0"]).process_group(0);
    let watchdog = shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
    command.process_group(watchdog.id().cast_signed());
    Ok(Some(watchdog))
}

#[cfg(not(unix))]
fn watchdog(_: &mut Command) -> Result<Option<Child>> {
    Ok(None)
}
