//! Copies the manual's Rust examples to where `include_example!` finds them.

use std::path::Path;
use std::{env, fs};

const EXAMPLES: [&str; 5] = [
    "axum-guard",
    "axum-once-handler",
    "axum-webhook-handler",
    "provider-from-rust",
    "send-from-rust",
];

fn main() {
    let folder = env::var("OUT_DIR").unwrap();
    for name in EXAMPLES {
        let example = semel_manual::find(name);
        // An example cannot move without a change to its old page, so other pages need no watching.
        println!("cargo::rerun-if-changed=../{}", example.page.display());
        fs::write(Path::new(&folder).join(format!("{name}.rs")), example.code).unwrap();
    }
}
