//! Running the scripts that manage throwaway database servers.

use std::net::{Ipv4Addr, TcpListener};
use std::process::Command;
use std::sync::atomic::{AtomicU32, Ordering};

pub(crate) type Env = Vec<(String, String)>;

/// This names a file in the folder `scripts`.
#[derive(Clone, Copy)]
pub(crate) struct Script(pub(crate) &'static str);

impl Script {
    pub(crate) fn path(self) -> String {
        format!("{}/../scripts/{}", env!("CARGO_MANIFEST_DIR"), self.0)
    }

    pub(crate) fn run_blocking(self, args: &[&str], env: Env) -> String {
        let output = Command::new(self.path()).args(args).envs(env).output().unwrap();
        assert!(output.status.success(), "{args:?}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap().trim().to_owned()
    }

    /// Runs the script on another thread, so that the test's own servers go on answering.
    pub(crate) async fn run(self, args: &[&str], env: Env) -> String {
        let args: Vec<String> = args.iter().map(|arg| arg.to_string()).collect();
        let call =
            move || self.run_blocking(&args.iter().map(String::as_str).collect::<Vec<_>>(), env);
        tokio::task::spawn_blocking(call).await.unwrap()
    }
}

/// Finds a port below the range that the system hands out, so that it stays free while its server
/// is down.
pub(crate) fn free_port() -> String {
    static TRIED: AtomicU32 = AtomicU32::new(0);
    let next =
        || 10_000 + (std::process::id() * 20 + TRIED.fetch_add(1, Ordering::Relaxed)) % 20_000;
    let is_free = |port: &u32| TcpListener::bind((Ipv4Addr::LOCALHOST, *port as u16)).is_ok();
    std::iter::repeat_with(next).find(is_free).unwrap().to_string()
}
