//! Headless Chromium, driven through the DevTools protocol on a pipe.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::process::{Child, ChildStdout, Stdio};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::harness::{Repo, text};

pub struct Chromium {
    process: Child,
    replies: BufReader<ChildStdout>,
    session: Option<String>,
    calls: u64,
    events: Vec<Value>,
}

impl Chromium {
    pub fn start(world: &Repo) -> Self {
        let mut command = world.command("sh");
        command.args(["-c", r#"exec chromium "$@" 3<&0 4>&1 >/dev/null 2>&1"#, "sh", "--remote-debugging-pipe"]);
        command.args(["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--hide-scrollbars"]);
        command.args(["--disable-background-networking", "--disable-component-update", "--disable-sync"]);
        command.args(["--host-resolver-rules=MAP * ~NOTFOUND", "--font-render-hinting=none"]);
        command.arg(format!("--user-data-dir={}", world.beside("profile").root.display()));
        // Its sandbox does not start for root.
        command.args((world.root.metadata().unwrap().uid() == 0).then_some("--no-sandbox"));
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let replies = BufReader::new(process.stdout.take().unwrap());
        let mut browser = Self { process, replies, session: None, calls: 0, events: Vec::new() };
        let target = browser.call("Target.createTarget", json!({ "url": "about:blank" }));
        let tab = browser.call("Target.attachToTarget", json!({ "targetId": target["targetId"], "flatten": true }));
        browser.session = Some(text(&tab["sessionId"]).into());
        for domain in ["Page", "Runtime", "Log", "Network"] {
            browser.call(&format!("{domain}.enable"), json!({}));
        }
        browser
    }

    fn receive(&mut self) -> Value {
        let mut message = Vec::new();
        self.replies.read_until(0, &mut message).unwrap();
        assert_eq!(message.pop(), Some(0), "chromium ended, or is not installed");
        serde_json::from_slice(&message).unwrap()
    }

    pub fn call(&mut self, method: &str, params: Value) -> Value {
        self.calls += 1;
        let mut request = json!({ "id": self.calls, "method": method, "params": params });
        self.session.iter().for_each(|session| request["sessionId"] = json!(session));
        write!(self.process.stdin.as_ref().unwrap(), "{request}\0").unwrap();
        loop {
            let message = self.receive();
            if message["id"] == self.calls {
                assert!(message["error"].is_null(), "{method}: {message}");
                return message["result"].clone();
            }
            self.events.push(message);
        }
    }

    pub fn open(&mut self, file: &Path) {
        self.events.clear();
        self.call("Page.navigate", json!({ "url": format!("file://{}", file.display()) }));
        while !self.events.iter().any(|event| event["method"] == "Page.loadEventFired") {
            let event = self.receive();
            self.events.push(event);
        }
    }

    pub fn emulate(&mut self, width: u32, height: u32, scheme: &str) {
        let screen = json!({ "width": width, "height": height, "deviceScaleFactor": 1, "mobile": width < 600 });
        self.call("Emulation.setDeviceMetricsOverride", screen);
        let features = json!([{ "name": "prefers-color-scheme", "value": scheme }]);
        self.call("Emulation.setEmulatedMedia", json!({ "features": features }));
    }

    #[track_caller]
    pub fn ask(&mut self, expression: &str) -> Value {
        let reply = self.call("Runtime.evaluate", json!({ "expression": expression, "returnByValue": true }));
        assert!(reply["exceptionDetails"].is_null(), "{reply:#}");
        reply["result"]["value"].clone()
    }

    /// The text of each element that a reader can see.
    pub fn visible(&mut self, selector: &str) -> Vec<String> {
        let all = format!("[...document.querySelectorAll({})]", json!(selector));
        serde_json::from_value(self.ask(&format!("{all}.filter(e => e.checkVisibility()).map(e => e.textContent)")))
            .unwrap()
    }

    /// Types as a person does. A tab and a return are those keys.
    pub fn press(&mut self, keys: &str) {
        for typed in keys.chars().map(String::from) {
            let (key, code) = match typed.as_str() {
                "\t" => ("Tab", 9),
                "\r" => ("Enter", 13),
                other => (other, 0),
            };
            for kind in ["keyDown", "keyUp"] {
                let event = json!({ "type": kind, "key": key, "text": typed, "windowsVirtualKeyCode": code });
                self.call("Input.dispatchKeyEvent", event);
            }
        }
    }

    /// Presses Tab until an element has the focus.
    #[track_caller]
    pub fn tab_to(&mut self, selector: &str) {
        let reached = (0..200).any(|_| {
            self.press("\t");
            self.ask(&format!("document.activeElement.matches({})", json!(selector))) == true
        });
        assert!(reached, "the keyboard cannot reach {selector}");
    }

    pub fn screenshot(&mut self, file: &Path) {
        let picture = self.call("Page.captureScreenshot", json!({}));
        std::fs::write(file, BASE64_STANDARD.decode(text(&picture["data"])).unwrap()).unwrap();
    }

    /// Since the page was opened: errors, blocked content, and requests for anything but the page.
    pub fn complaints(&mut self) -> Vec<Value> {
        self.ask("0");
        let is_complaint = |event: &&Value| match text(&event["method"]) {
            "Runtime.exceptionThrown" | "Log.entryAdded" => true,
            "Network.requestWillBeSent" => event["params"]["type"] != "Document",
            _ => false,
        };
        self.events.iter().filter(is_complaint).cloned().collect()
    }
}

impl Drop for Chromium {
    fn drop(&mut self) {
        // It ends when its pipe does.
        drop(self.process.stdin.take());
        let _ = self.process.wait();
    }
}
