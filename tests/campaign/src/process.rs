//! A node or the app, which can be killed and started again.

use std::cell::RefCell;
use std::fs::OpenOptions;
use std::path::{Path, PathBuf};
use std::process::{ExitStatus, Stdio};

use anyhow::{Context, Result, ensure};
use axum::http::{Method, Request, Response, StatusCode};
use rustix::process::Pid;
use tokio::process::{Child, Command};

use crate::settings::TIMEOUT;
use crate::wire::call;

pub(crate) struct Process {
    pub(crate) port: u16,
    pub(crate) admin: u16,
    command: RefCell<Command>,
    child: RefCell<Option<Child>>,
    pub(crate) log: PathBuf,
}

impl Process {
    /// Makes a process that is not yet running. Its log is in `folder`.
    pub(crate) fn new(
        program: &Path,
        arguments: &str,
        env: &[(&str, &str)],
        [port, admin]: [u16; 2],
        folder: &Path,
    ) -> Self {
        // With SIGXFSZ ignored, a write past the limit on a file's size fails as it does on a full disk.
        let mut command = Command::new("/bin/sh");
        command.args(["-c", &format!(r#"trap '' XFSZ; exec "$0" {arguments}"#)]).arg(program);
        command.env_clear().envs(env.iter().copied()).stdout(Stdio::null()).kill_on_drop(true);
        let log = folder.join(format!("{port}.log"));
        Self { port, admin, command: command.into(), child: None.into(), log }
    }

    /// Starts the process, unless it is running. A node ends by itself if it starts while its store is
    /// down.
    pub(crate) fn revive(&self) -> Result<()> {
        let mut child = self.child.borrow_mut();
        if let Some(status) = child.as_mut().map(Child::try_wait).transpose()?.flatten() {
            ensure!(status.code() == Some(1), "a process ended by itself: {status}");
            *child = None;
        }
        if child.is_none() {
            let log = OpenOptions::new().create(true).append(true).open(&self.log)?;
            *child = Some(self.command.borrow_mut().stderr(log).spawn()?);
        }
        Ok(())
    }

    pub(crate) fn pid(&self) -> Option<Pid> {
        Pid::from_raw(self.child.borrow().as_ref()?.id()? as i32)
    }

    pub(crate) async fn kill(&self) -> Result<Option<ExitStatus>> {
        let Some(mut child) = self.child.take() else { return Ok(None) };
        child.start_kill()?;
        Ok(Some(child.wait().await?))
    }

    /// Calls a node's admin port.
    pub(crate) async fn ask(
        &self,
        method: Method,
        path: &str,
        token: &str,
    ) -> Option<Response<String>> {
        let request = Request::builder()
            .method(method)
            .uri(format!("http://127.0.0.1:{}{path}", self.admin))
            .header("authorization", format!("Bearer {token}"));
        call(request, String::new(), 5 * TIMEOUT).await
    }

    /// The status of a node's `/readyz`.
    pub(crate) async fn readiness(&self) -> Option<StatusCode> {
        Some(self.ask(Method::GET, "/readyz", "").await?.status())
    }
}

/// Gives what the command printed.
pub(crate) async fn output(command: &mut Command) -> Result<String> {
    let output = command.output().await.context("cannot run a script")?;
    let arguments: Vec<_> = command.as_std().get_args().collect();
    ensure!(output.status.success(), "{arguments:?}: {}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8(output.stdout)?)
}
