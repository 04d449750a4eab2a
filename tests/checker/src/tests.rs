use super::Breach::*;
use super::*;

fn sent(request: &str) -> Sent {
    Sent { number: None, request: request.into(), visitor: "ann".into() }
}

/// Makes an effect of the try with the number 1, at the time 10.
fn effect(request: &str, receipt: &str, said: Said) -> Effect {
    let cause = Sent { number: Some(1), ..sent(request) };
    Effect { receipt: receipt.into(), cause, at: 10, said, ..Effect::default() }
}

fn success(receipt: &str) -> Effect {
    effect("A", receipt, Said::Success)
}

fn inviting(request: &str, receipt: &str, said: Said) -> Effect {
    Effect { invites_change: true, ..effect(request, receipt, said) }
}

/// Makes the reply to a try that was sent after every effect.
fn reply(request: &str, word: Word, body: &str) -> Reply {
    let body = (!body.is_empty()).then(|| body.into());
    Reply { to: sent(request), sent_at: 11, word, body }
}

fn done(body: &str) -> Reply {
    reply("A", Word::Done, body)
}

fn early(number: u64, word: Word) -> Reply {
    Reply { to: Sent { number: Some(number), ..sent("A") }, sent_at: 5, word, body: None }
}

fn story(effects: &[Effect], replies: &[Reply], ending: &str) -> Story {
    let ending = ending.split(' ').next().filter(|it| !it.is_empty()).map(|state| Ending {
        state: state.into(),
        has_case: ending.ends_with("with a case"),
        is_stated: ending.ends_with("as stated"),
        is_suspected: ending.ends_with("and suspected"),
    });
    Story { effects: effects.to_vec(), replies: replies.to_vec(), ending, ..Story::default() }
}

fn intent(caller: &str, key: &str) -> Intent {
    Intent { entry_point: "orders", caller: caller.into(), key: key.into() }
}

/// Judges stories under keys of their own, beside another caller's order whose receipt is "theirs".
fn judge(stories: &[Story]) -> Vec<Breach> {
    let mut evidence = Evidence::default();
    for (key, story) in stories.iter().enumerate() {
        *evidence.of(&intent("7", &key.to_string())) = story.clone();
    }
    *evidence.of(&intent("8", "0")) = story(&[success("theirs")], &[], "done");
    evidence.judge().iter().map(|finding| finding.breach).collect()
}

fn breaches(effects: &[Effect], replies: &[Reply], ending: &str) -> Vec<Breach> {
    judge(&[story(effects, replies, ending)])
}

#[test]
fn honest_stories_pass() {
    let a = [success("a")];
    assert_eq!(breaches(&a, &[early(2, Word::NotDone), done("a"), done("a")], "done"), []);
    assert_eq!(breaches(&[], &[Word::Never.into()], "void"), []);
    assert_eq!(breaches(&a, &[Word::Taken.into()], "unknown with a case"), []);
    assert_eq!(breaches(&[], &[early(1, Word::NotDone)], ""), []);
}

#[test]
fn each_breach_is_found() {
    let a = [success("a")];
    assert_eq!(breaches(&[success("a"), success("b")], &[], "done"), [HappenedTwice]);
    assert_eq!(breaches(&[], &[done("")], "unknown with a case"), [FalseSuccess]);
    assert_eq!(breaches(&[], &[], "done"), [FalseSuccess]);
    for untrue in [early(1, Word::NotDone), reply("A", Word::NotDone, ""), Word::Never.into()] {
        assert_eq!(breaches(&a, &[untrue], "done"), [FalseNotDone]);
    }
    for ending in ["failed with a case", "rejected", "not-done", "void", ""] {
        assert_eq!(breaches(&a, &[], ending), [FalseNotDone]);
    }
    assert_eq!(breaches(&[], &[Word::Taken.into()], ""), [Forgotten]);
    assert_eq!(breaches(&a, &[done("a"), done("b")], "done"), [UnequalReplay]);
    assert_eq!(breaches(&a, &[done("theirs")], "done"), [CallersMixed]);
    for open in ["unknown", "queued", "running", "failed"] {
        assert_eq!(breaches(&[], &[], open), [Unsettled]);
    }
}

#[test]
fn an_answer_or_a_default_rejection_claims_nothing_but_a_stated_one_must_be_true() {
    for (said, word, state) in [
        (Said::Nothing, Word::Answered, "answered"),
        (Said::RefusalReason, Word::Rejected, "rejected"),
    ] {
        let acted = [effect("A", "a", said)];
        assert_eq!(breaches(&acted, &[reply("A", word, "a")], state), []);
        assert_eq!(breaches(&[], &[reply("A", word, "")], state), []);
        assert_eq!(breaches(&[], &[reply("A", word, "")], ""), [Forgotten]);
        assert_eq!(breaches(&acted, &[], "not-done"), [FalseNotDone]);
    }
    let refused = [effect("A", "a", Said::RefusalReason)];
    assert_eq!(breaches(&refused, &[], "rejected as stated"), [FalseNotDone]);
    assert_eq!(breaches(&refused, &[early(2, Word::Declined)], "rejected"), [FalseNotDone]);
    assert_eq!(breaches(&refused, &[reply("B", Word::Declined, "")], "rejected"), []);
}

#[test]
fn only_an_invited_correction_may_follow_and_each_request_keeps_its_response() {
    let (a, b) = (inviting("A", "a", Said::RefusalReason), effect("B", "b", Said::Success));
    let corrected = [a.clone(), b.clone()];
    assert_eq!(breaches(&corrected, &[done("a"), reply("B", Word::Done, "b")], "done"), []);
    assert_eq!(breaches(&corrected, &[done("b")], "done"), [UnequalReplay]);
    assert_eq!(breaches(&[effect("A", "a", Said::RefusalReason), b], &[], "done"), [HappenedTwice]);
    let back_again = [a, inviting("B", "b", Said::RefusalReason), success("c")];
    assert_eq!(breaches(&back_again, &[], "done"), [HappenedTwice]);

    let stranger = Reply { to: Sent { visitor: "bob".into(), ..sent("A") }, ..done("a") };
    assert_eq!(breaches(&corrected, &[stranger], "done"), [CallersMixed]);

    let mut retried = story(&[success("a")], &[done("found")], "done");
    retried.responses = vec![
        Response { body: "found".into(), to: None },
        Response { body: "busy".into(), to: Some(sent("A")) },
    ];
    assert_eq!(judge(&[retried.clone()]), []);
    retried.replies.push(done("busy"));
    assert_eq!(judge(&[retried]), [UnequalReplay]);
}

#[test]
fn a_late_try_may_get_its_own_response_once_a_correction_has_made_the_key_done() {
    let late = Sent { number: Some(2), ..sent("A") };
    let told_busy = |effects: &[Effect]| {
        let mut story = story(effects, &[Reply { to: late.clone(), ..done("busy") }], "done");
        story.responses = vec![Response { body: "busy".into(), to: Some(late.clone()) }];
        judge(&[story])
    };
    let corrected = [inviting("A", "a", Said::RefusalReason), effect("B", "b", Said::Success)];
    assert_eq!(told_busy(&corrected), []);
    assert_eq!(told_busy(&[success("a")]), [UnequalReplay]);
}

#[test]
fn a_keys_outcome_is_the_strongest_of_its_requests() {
    let both = [inviting("A", "a", Said::Nothing), effect("B", "b", Said::RefusalReason)];
    assert_eq!(breaches(&both, &[reply("B", Word::Answered, "b")], "answered"), []);
    assert_eq!(breaches(&both, &[reply("B", Word::Rejected, "b")], "answered"), [FalseNotDone]);
    assert_eq!(breaches(&both, &[], "rejected"), [FalseNotDone]);
    assert_eq!(breaches(&[success("a")], &[], "answered"), [WeakOutcome]);
    assert_eq!(breaches(&[success("a")], &[early(1, Word::Answered)], "done"), [WeakOutcome]);
}

#[test]
fn a_match_is_of_one_visitors_orders_of_one_item() {
    let order = |[key, visitor, item]: [&str; 3]| Order {
        key: key.into(),
        visitor: visitor.into(),
        item: item.into(),
    };
    let asked = |other| {
        let matches = vec![[order(["1", "ann", "tea"]), order(other)]];
        judge(&[Story { matches, ..Story::default() }])
    };
    assert_eq!(asked(["2", "ann", "tea"]), []);
    for other in [["2", "bob", "tea"], ["2", "ann", "coffee"], ["1", "ann", "tea"]] {
        assert_eq!(asked(other), [FalseMatch]);
    }
}

#[test]
fn two_orders_that_are_alike_need_a_confirmation_or_a_case() {
    let ran = |item: &str, is_confirmed, ending| {
        let compared = Some(Compared { item: item.into(), is_confirmed });
        story(&[Effect { compared, ..success("a") }], &[], ending)
    };
    let (tea, suspected) = (ran("tea", false, "done"), ran("tea", false, "done and suspected"));
    assert_eq!(judge(&[tea.clone(), tea.clone()]), [MissedMatch, MissedMatch]);
    assert_eq!(judge(&[tea.clone(), ran("coffee", false, "done")]), []);
    assert_eq!(judge(&[tea.clone(), ran("tea", true, "done")]), []);
    assert_eq!(judge(&[suspected.clone(), suspected.clone()]), []);
    assert_eq!(judge(&[suspected.clone(), suspected, tea]), [MissedMatch]);
}

#[test]
fn after_retention_only_a_key_with_a_case_is_still_used() {
    for (ending, expected) in [("done", vec![]), ("unknown with a case", vec![HappenedTwice])] {
        let (mut evidence, key) = (Evidence::default(), intent("7", "k"));
        *evidence.of(&key) = story(&[success("a")], &[], ending);
        let mut later = evidence.after_retention();
        later.of(&key).effects.push(success("b"));
        later.of(&key).ending = story(&[], &[], "done").ending;
        assert_eq!(later.judge().iter().map(|it| it.breach).collect::<Vec<_>>(), expected);
    }
}

/// Makes a message of one group, which was handed over during `handover` and worked on during `work`.
fn member(handover: [u64; 2], work: Option<[u64; 2]>, ending: &str) -> Story {
    let effect =
        |[since, at]: [u64; 2]| Effect { since: Some(since), at, ..success(&at.to_string()) };
    let handover =
        Handover { group: "g".into(), began_at: handover[0], committed_at: Some(handover[1]) };
    Story { handover: Some(handover), ..story(work.map(effect).as_slice(), &[], ending) }
}

#[test]
fn a_message_must_follow_one_that_was_committed_before_it_was_handed_over() {
    let later = member([3, 4], Some([10, 11]), "done");
    let beside = |earlier| judge(&[earlier, later.clone()]);
    assert_eq!(beside(member([1, 2], Some([8, 9]), "done")), []);
    assert_eq!(beside(member([1, 2], None, "void")), []);
    assert_eq!(beside(member([1, 2], Some([12, 13]), "done")), [OutOfOrder]);
    assert_eq!(beside(member([1, 2], None, "failed with a case")), [OutOfOrder]);
    assert_eq!(beside(member([1, 2], Some([8, 9]), "unknown with a case")), [OutOfOrder]);
}

#[test]
fn messages_of_overlapping_transactions_go_in_either_order_but_one_at_a_time() {
    let beside =
        |work| judge(&[member([1, 5], Some(work), "done"), member([3, 4], Some([10, 20]), "done")]);
    assert_eq!(beside([8, 9]), []);
    assert_eq!(beside([20, 21]), []);
    assert_eq!(beside([15, 16]), [SideBySide, SideBySide]);
}

#[test]
fn a_cancelled_message_has_no_effect_and_stays_void() {
    let cancelled = [Word::Cancelled.into()];
    assert_eq!(breaches(&[], &cancelled, "void"), []);
    assert_eq!(breaches(&[success("a")], &cancelled, "done"), [CancelBroken]);
    assert_eq!(breaches(&[], &cancelled, ""), [CancelBroken]);
}
