//! The manual's pages, and the examples in them.

use std::path::Path;

use tokio::process::Command;

use crate::{Semel, binary};

pub const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");

pub fn page(name: &str) -> String {
    std::fs::read_to_string(Path::new(ROOT).join(name)).unwrap()
}

pub fn blocks(name: &str, language: &str) -> Vec<String> {
    let (text, fence) = (page(name), format!("```{language}\n"));
    text.split(&fence).skip(1).map(|rest| rest.split("```").next().unwrap().to_owned()).collect()
}

/// Runs the page's shell example that starts with `start`, in Semel's folder and against its ports.
pub async fn shell(semel: &Semel, name: &str, start: &str) -> String {
    let script = blocks(name, "sh").into_iter().find(|block| block.starts_with(start)).unwrap();
    let script = script
        .replace("127.0.0.1:8080", &semel.address.to_string())
        .replace("127.0.0.1:8081", &semel.admin.to_string());
    let path =
        format!("{}:{}", binary().parent().unwrap().display(), std::env::var("PATH").unwrap());
    let mut shell = Command::new("sh");
    shell.args(["-ec", &script]).current_dir(semel.path("")).env_clear();
    shell.env("SEMEL_LISTEN", semel.address.to_string());
    let output = shell.env("PATH", path).envs(semel.env()).output().await.unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}
