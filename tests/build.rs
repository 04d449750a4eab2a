//! Copies the manual's Rust recipes to where the tests can include and run them.

use std::path::Path;
use std::{env, fs};

fn main() {
    for page in ["transactions", "outbox", "webhooks"] {
        let source = format!("../docs/{page}.md");
        println!("cargo::rerun-if-changed={source}");
        let text = fs::read_to_string(source).unwrap();
        let recipe = text.split("```rust\n").nth(1).unwrap().split("```").next().unwrap();
        fs::write(Path::new(&env::var("OUT_DIR").unwrap()).join(format!("{page}.rs")), recipe)
            .unwrap();
    }
}
