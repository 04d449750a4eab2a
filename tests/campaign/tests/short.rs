use std::process::Command;

/// The campaign fails by itself on a breach, and on a kind of fault that never fired.
#[test]
fn every_promise_holds_while_real_processes_and_their_database_meet_every_fault() {
    let mut campaign = Command::new(env!("CARGO_BIN_EXE_semel-campaign"));
    let output = campaign
        .args(["--kills=20", "--requests=1", "--failovers=2", "--clients=12"])
        .arg("--stores=sqlite,postgres")
        .output()
        .unwrap();
    let said =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap()).concat();
    assert!(output.status.success() && said.matches("no breach").count() == 2, "{said}");
}
