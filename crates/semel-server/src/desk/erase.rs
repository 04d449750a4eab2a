//! `semel erase`: erasing one caller's data.

use std::io::{Write, stdout};

use anyhow::Result;
use semel::internal::Erasure;
use serde_json::json;

use super::Common;

#[derive(clap::Args)]
pub(crate) struct Command {
    /// The caller's id
    #[arg(long, allow_hyphen_values = true)]
    caller: String,
    /// Your name, which stays on each erased record
    #[arg(long, env = "USER", hide_env_values = true)]
    by: String,
    #[command(flatten)]
    common: Common,
}

impl Command {
    pub(crate) async fn run(self) -> Result<()> {
        let Self { caller, by, common } = self;
        common
            .run(async |desk, json| {
                let Erasure { erased, left } = desk.erase(&caller, &by).await?;
                let said = match json {
                    true => json!({ "erased": erased, "left": left }).to_string(),
                    false => format!("{erased} erased, and {left} left until they are settled."),
                };
                Ok(writeln!(stdout(), "{said}")?)
            })
            .await
    }
}
