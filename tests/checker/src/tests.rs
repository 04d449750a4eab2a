use super::Breach::*;
use super::*;

/// The breaches of one story, beside another caller's order whose receipt is "theirs".
fn breaches(effects: &[&str], words: &[Word], ending: &str) -> Vec<Breach> {
    let mut evidence = Evidence::default();
    let mut tell = |caller: &str, effects: &[&str], words: &[Word], ending: &str| {
        let effect =
            |receipt: &&str| Effect { receipt: receipt.to_string(), request: Some(1), at: 10 };
        let state = ending.trim_end_matches(" with a case");
        *evidence.of(&Intent { door: "orders", caller: caller.into(), key: "k".into() }) = Story {
            effects: effects.iter().map(effect).collect(),
            words: words.to_vec(),
            ending: (!ending.is_empty())
                .then(|| Ending { state: state.into(), has_case: state != ending }),
        };
    };
    tell("7", effects, words, ending);
    tell("8", &["theirs"], &[], "done");
    evidence.judge().iter().map(|finding| finding.breach).collect()
}

fn done(answer: &str) -> Word {
    Word::Done(Some(answer.into()))
}

#[test]
fn honest_stories_pass() {
    assert_eq!(
        breaches(&["a"], &[Word::NotDone { request: 2, at: 5 }, done("a"), done("a")], "done"),
        []
    );
    assert_eq!(breaches(&[], &[Word::Never], "void"), []);
    assert_eq!(breaches(&["a"], &[Word::Taken], "unknown with a case"), []);
    assert_eq!(breaches(&[], &[Word::NotDone { request: 1, at: 5 }], ""), []);
}

#[test]
fn each_breach_is_found() {
    assert_eq!(breaches(&["a", "b"], &[], "done"), [HappenedTwice]);
    assert_eq!(breaches(&[], &[Word::Done(None)], "unknown with a case"), [FalseSuccess]);
    assert_eq!(breaches(&[], &[], "done"), [FalseSuccess]);
    for word in
        [Word::NotDone { request: 1, at: 5 }, Word::NotDone { request: 2, at: 11 }, Word::Never]
    {
        assert_eq!(breaches(&["a"], &[word], "done"), [FalseNotDone]);
    }
    assert_eq!(breaches(&["a"], &[], "failed with a case"), [FalseNotDone]);
    assert_eq!(breaches(&[], &[Word::Taken], ""), [Forgotten]);
    assert_eq!(breaches(&["a"], &[done("a"), done("b")], "done"), [UnequalReplay]);
    assert_eq!(breaches(&["a"], &[done("theirs")], "done"), [CallersMixed]);
    for open in ["unknown", "queued", "running", "failed"] {
        assert_eq!(breaches(&[], &[], open), [Unsettled]);
    }
}
