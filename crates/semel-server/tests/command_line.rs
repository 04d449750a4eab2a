//! The command line itself. What the commands do is tested in the workspace's `tests` crate, which
//! relies on this file for making Cargo build the binary.

use std::process::Command;

#[test]
fn help_lists_the_flags_and_shows_no_variables_value() {
    let mut semel = Command::new(env!("CARGO_BIN_EXE_semel"));
    let output = semel.args(["serve", "--help"]).env("SEMEL_STORE", "hush").output().unwrap();
    let help = String::from_utf8(output.stdout).unwrap();
    for flag in ["--upstream", "--listen", "--admin", "--store", "--config", "SEMEL_STORE"] {
        assert!(help.contains(flag), "{help}");
    }
    assert!(!help.contains("hush"), "{help}");
}
