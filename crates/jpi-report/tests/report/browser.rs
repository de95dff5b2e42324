//! Headless Chromium, driven over WebDriver.

use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

pub const ENTER: &str = "\u{e007}";
pub const ESCAPE: &str = "\u{e00c}";
pub const LEFT: &str = "\u{e012}";
pub const RIGHT: &str = "\u{e014}";
pub const DOWN: &str = "\u{e015}";

pub struct Browser {
    driver: Child,
    session: String,
    agent: ureq::Agent,
    folder: tempfile::TempDir,
}

impl Browser {
    pub fn start() -> Option<Browser> {
        let Ok(mut driver) = Command::new("chromedriver").arg("--port=0").stdout(Stdio::piped()).spawn() else {
            testkit::skip("chromedriver is not installed");
            return None;
        };
        let mut lines = BufReader::new(driver.stdout.as_mut().unwrap()).lines().map(Result::unwrap);
        let port =
            lines.find_map(|line| Some(line.split_once("successfully on port ")?.1.trim_end_matches('.').to_owned()));
        let agent = ureq::Agent::config_builder().proxy(None).http_status_as_error(false).build().into();
        let session = format!("http://127.0.0.1:{}/session", port.unwrap());
        let mut browser = Browser { driver, session, agent, folder: tempfile::tempdir().unwrap() };
        // The sandbox refuses to run as root, as CI does. No name resolves, so the pages must work offline.
        let args = [
            "--headless",
            "--no-sandbox",
            "--disable-dev-shm-usage",
            "--enable-unsafe-swiftshader",
            "--window-size=1280,940",
            "--host-resolver-rules=MAP * ~NOTFOUND",
        ];
        let reply = browser.post("", json!({"capabilities": {"alwaysMatch": {"goog:chromeOptions": {"args": args}}}}));
        browser.session += &format!("/{}", reply["sessionId"].as_str().unwrap());
        Some(browser)
    }

    fn post(&self, path: &str, body: Value) -> Value {
        let reply = self.agent.post(format!("{}{path}", self.session)).send(body.to_string()).unwrap();
        assert!(reply.status().is_success(), "{path} {body}: {}", reply.into_body().read_to_string().unwrap());
        serde_json::from_reader::<_, Value>(reply.into_body().into_reader()).unwrap()["value"].take()
    }

    pub fn file(&self, name: &str, bytes: &[u8]) -> PathBuf {
        let path = self.folder.path().join(name);
        std::fs::write(&path, bytes).unwrap();
        path
    }

    /// Loads the page afresh, even if only its fragment differs.
    pub fn go(&self, url: &str) {
        self.post("/url", json!({"url": "about:blank"}));
        self.post("/url", json!({"url": url}));
    }

    pub fn eval(&self, expression: &str) -> Value {
        self.post("/execute/sync", json!({"script": format!("return {expression}"), "args": []}))
    }

    pub fn text(&self, selector: &str) -> String {
        self.eval(&format!("document.querySelector({selector:?}).innerText")).as_str().unwrap().to_owned()
    }

    pub fn wait_for(&self, condition: &str) {
        let start = Instant::now();
        while self.eval(condition) != true {
            assert!(
                start.elapsed().as_secs() < 60,
                "never true: {condition}\n{}\n{:?}",
                self.text("body"),
                self.errors()
            );
            std::thread::sleep(Duration::from_millis(10));
        }
    }

    pub fn errors(&self) -> Vec<Value> {
        self.post("/se/log", json!({"type": "browser"}))
            .as_array()
            .unwrap()
            .iter()
            .filter(|entry| entry["level"] == "SEVERE")
            .cloned()
            .collect()
    }

    fn element(&self, selector: &str) -> String {
        let found = self.post("/element", json!({"using": "css selector", "value": selector}));
        format!("/element/{}", found.as_object().unwrap().values().next().unwrap().as_str().unwrap())
    }

    pub fn click(&self, selector: &str) {
        self.post(&format!("{}/click", self.element(selector)), json!({}));
    }

    /// Focuses the element and presses the keys.
    pub fn type_in(&self, selector: &str, keys: &str) {
        self.eval(&format!("document.querySelector({selector:?}).focus()"));
        self.press(keys);
    }

    pub fn press(&self, keys: &str) {
        let strokes: Vec<Value> =
            keys.chars().flat_map(|key| ["keyDown", "keyUp"].map(|way| json!({"type": way, "value": key}))).collect();
        self.post("/actions", json!({"actions": [{"type": "key", "id": "keys", "actions": strokes}]}));
    }

    pub fn upload(&self, selector: &str, file: &std::path::Path) {
        self.wait_for(&format!("!!document.querySelector({selector:?})"));
        self.post(&format!("{}/value", self.element(selector)), json!({"text": file}));
    }

    /// Only if `JPI_SCREENSHOTS` names a folder.
    pub fn screenshot(&self, name: &str) {
        let Some(folder) = std::env::var_os("JPI_SCREENSHOTS") else { return };
        let reply = self.post("/goog/cdp/execute", json!({"cmd": "Page.captureScreenshot", "params": {}}));
        let png = BASE64_STANDARD.decode(reply["data"].as_str().unwrap()).unwrap();
        std::fs::write(PathBuf::from(folder).join(format!("{name}.png")), png).unwrap();
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        _ = self.agent.delete(&self.session).call();
        _ = self.driver.kill();
        _ = self.driver.wait();
    }
}
