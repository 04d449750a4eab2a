//! The real binary as a relay: one process on SQLite, and two that share the ledger on a server.

use std::ops::Deref;

use rustix::process::Signal;
use serde_json::Value;

use crate::{App, Call, Semel, eventually};

const TOKEN: &str = "admin-hush-0123456789";

pub struct Relays {
    pub first: Semel,
    pub second: Option<Semel>,
}

impl Deref for Relays {
    type Target = Semel;

    fn deref(&self) -> &Semel {
        &self.first
    }
}

impl Relays {
    /// Delivers to `app` as the destination `app`, whose table `settings` continues. `APP` in them is
    /// its URL.
    pub async fn to(app: &App, settings: &str) -> Self {
        let file = format!("[destination.app]\nurl = 'APP/hooks'\n{settings}");
        Self::start(&file.replace("APP", &format!("http://{}", app.address)), &[]).await
    }

    pub async fn start(settings: &str, env: &[(&str, &str)]) -> Self {
        Self::alone(settings, env).await.paired().await
    }

    /// Starts only one process, on either store.
    pub async fn alone(settings: &str, env: &[(&str, &str)]) -> Self {
        let env = [&[("SEMEL_ADMIN_TOKEN", TOKEN)], env].concat();
        Self { first: Semel::from_file(settings, &env).await, second: None }
    }

    async fn paired(mut self) -> Self {
        if !self.store().starts_with("sqlite") {
            self.second = Some(self.first.twin().await);
        }
        self
    }

    /// Sends the signal to each process, waits for its end, and starts them again.
    pub async fn restart(mut self, signal: Signal) -> Self {
        for semel in [Some(&mut self.first), self.second.as_mut()].into_iter().flatten() {
            semel.signal(signal);
            semel.exit().await;
        }
        Self { first: self.first.twin().await, second: None }.paired().await
    }

    /// Gives the logs of both processes.
    pub fn log(&self) -> String {
        self.first.log() + &self.second.as_ref().map(Semel::log).unwrap_or_default()
    }

    /// Makes a request to the admin port, with its token. `path` follows `/v1/messages/`.
    pub fn api(&self, method: &str, path: &str) -> Call {
        self.v1(method, &format!("messages/{path}"))
    }

    /// Makes a request to the admin port, with its token. `path` follows `/v1/`.
    pub fn v1(&self, method: &str, path: &str) -> Call {
        let call = Call::new(self.admin, method, &format!("/v1/{path}"));
        call.header("authorization", &format!("Bearer {TOKEN}"))
    }

    pub async fn send(&self, destination: &str, key: &str, json: &str) {
        let response = self.api("POST", destination).key(key).json(json).send().await;
        assert_eq!(response.gist(), "202 queued", "{response:?}");
    }

    /// `name` is `DESTINATION/KEY`.
    pub async fn message(&self, name: &str) -> Value {
        self.api("GET", name).send().await.json()
    }

    pub async fn message_where(&self, name: &str, holds: impl Fn(&Value) -> bool) -> Value {
        let what = format!("{name} is as expected");
        eventually(&what, async || Some(self.message(name).await).filter(&holds)).await
    }

    /// Waits until nothing more will happen to the message by itself. Gives its state, its count of
    /// attempts and "case" if it has one open, as in `failed 3 case`.
    pub async fn end(&self, name: &str) -> String {
        let message =
            self.message_where(name, |it| it["state"].is_string() && it["due_at"].is_null()).await;
        let case = if message["case"].is_null() { "" } else { " case" };
        format!("{} {}{case}", message["state"].as_str().unwrap(), message["attempts"])
    }

    /// Gives the lines of JSON that a command prints.
    pub async fn json(&self, args: &[&str]) -> Vec<Value> {
        let printed = self.command(&[args, &["--json"]].concat()).await.unwrap();
        printed.lines().map(|line| line.parse().unwrap()).collect()
    }

    /// Waits until the open cases have exactly these causes, newest first.
    pub async fn has_cases(&self, causes: &[&str]) -> Vec<Value> {
        let fits = |cases: &Vec<Value>| cases.iter().map(|case| &case["cause"]).eq(causes);
        let what = format!("the open cases are {causes:?}");
        eventually(&what, async || Some(self.json(&["cases", "list"]).await).filter(fits)).await
    }
}
