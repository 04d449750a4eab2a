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

#[test]
fn bash_completes_commands_and_flags_and_other_shells_get_a_script() {
    let semel = env!("CARGO_BIN_EXE_semel");
    let complete = |words: &str| {
        let script = format!(
            r#"source <("$0" completions bash); COMP_WORDS=({words}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
               _semel semel "${{COMP_WORDS[-1]}}" "${{COMP_WORDS[-2]}}"; echo -n "${{COMPREPLY[@]}}""#
        );
        String::from_utf8(
            Command::new("bash").args(["-c", &script, semel]).output().unwrap().stdout,
        )
        .unwrap()
    };
    assert_eq!([complete("semel mes"), complete("semel serve --up")], ["messages", "--upstream"]);
    for shell in ["zsh", "fish", "powershell", "elvish"] {
        let script = Command::new(semel).args(["completions", shell]).output().unwrap().stdout;
        assert!(String::from_utf8(script).unwrap().contains("upstream"), "{shell}");
    }
}

#[test]
fn the_binary_holds_nothing_of_the_simulation_and_its_flaws() {
    // Each file that can panic or log leaves its path in the binary.
    let holds = |path| {
        let mut grep = Command::new("grep");
        grep.args(["-qF", path, env!("CARGO_BIN_EXE_semel")]).status().unwrap().success()
    };
    assert!(holds("semel/src/gateway/") && !holds("semel/src/simulation/"));
}
