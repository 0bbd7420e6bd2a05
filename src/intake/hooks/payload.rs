//! Reading the JSON that an agent gives to its hooks on standard input.

use std::io::{IsTerminal, Read};
use std::path::PathBuf;
use std::sync::mpsc;
use std::time::Duration;

use serde::Deserialize;

/// A hook must not wait for a caller that leaves its input open.
const MAX_WAIT: Duration = Duration::from_millis(200);
const MAX_BYTES: u64 = 16 << 20;

#[derive(Deserialize)]
struct Payload {
    transcript_path: PathBuf,
}

/// Returns the path of the session's transcript, if the input names a file that exists.
pub fn transcript_path() -> Option<PathBuf> {
    if std::io::stdin().is_terminal() {
        return None;
    }
    let (sender, receiver) = mpsc::channel();
    std::thread::spawn(move || {
        let mut reader = serde_json::Deserializer::from_reader(std::io::stdin().take(MAX_BYTES));
        // Sending fails only if the hook has stopped waiting.
        sender.send(Payload::deserialize(&mut reader).ok()).ok();
    });
    let payload = receiver.recv_timeout(MAX_WAIT).ok()??;
    Some(payload.transcript_path).filter(|path| path.is_file())
}
