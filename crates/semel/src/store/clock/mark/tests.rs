//! Each rule of the mark, with no clock and no store.

use super::*;
use crate::store::clock::monotonic::Window;

const MINUTE: i64 = 60_000;
const HOUR: i64 = 60 * MINUTE;
const DAY: i64 = 24 * HOUR;
const NOON: i64 = 20_000 * DAY;

fn up(boot: u64, millis: i64) -> Option<Uptime> {
    Some(Uptime { boot, window: Window(millis, millis) })
}

fn watched() -> Mark {
    Mark { at: NOON, is_watched: true, uptime: up(1, 0), ..Mark::default() }
}

/// Gives the mark after `passed`, when the clock is off by `skew`.
fn measure(mark: Mark, passed: i64, skew: i64) -> (Mark, Option<Finding>) {
    let time = mark.at + passed;
    mark.measured((time + skew, None), &(time..=time), &mark)
}

fn proven(mark: &Mark) -> i64 {
    mark.at - mark.lag
}

fn window(mark: &Mark, started_at: i64) -> Option<i64> {
    let day = Duration::from_millis(DAY as u64);
    mark.repeat_window(Moment::from_unix_millis(started_at), day).map(|it| it.as_millis() as i64)
}

#[test]
fn a_step_that_is_measured_moves_no_time_and_its_undoing_leaves_no_offset() {
    for step in [3 * MINUTE, 40 * DAY, -HOUR, -400 * DAY] {
        let (stepped, finding) = measure(watched(), 500, step);
        assert_eq!((stepped.at, stepped.lag, finding), (NOON + 500, 0, Some(Finding::Jump(step))));
        let (undone, finding) = measure(stepped, 500, 7);
        assert_eq!((undone.offset, finding), (0, Some(Finding::Jump(-step))));
    }
    assert_eq!(measure(watched(), 500, TOLERANCE).1, None);
}

#[test]
fn a_process_takes_the_stored_offset_unless_its_own_clock_contradicts_that() {
    let (stored, bounds) = (Mark { offset: -HOUR + 3, ..watched() }, NOON..=NOON);
    assert_eq!(watched().measured((NOON + HOUR, None), &bounds, &stored).0.offset, stored.offset);
    assert_eq!(watched().measured((NOON, None), &bounds, &stored).0.offset, 0);
}

#[test]
fn the_uptime_tells_downtime_from_a_step() {
    for skew in [0, 40 * DAY, -40 * DAY] {
        let (mark, _) = watched().resumed((NOON + HOUR + skew, up(1, HOUR)));
        assert_eq!((mark.at, mark.lag), (NOON + HOUR, 0));
    }
}

#[test]
fn after_a_reboot_no_time_is_proven_and_the_ledgers_time_never_goes_back() {
    let (later, finding) = watched().resumed((NOON + 40 * DAY, up(2, 0)));
    assert_eq!((later.at, proven(&later)), (NOON + 40 * DAY, NOON));
    assert_eq!(finding, Some(Finding::Unmeasured(40 * DAY)));

    let (earlier, finding) = watched().resumed((NOON - HOUR, up(2, 0)));
    assert_eq!((earlier.at, proven(&earlier)), (NOON + WATCHED_FOR, NOON));
    assert_eq!(finding, Some(Finding::Jump(-HOUR)));
    assert_eq!((window(&earlier, NOON), window(&earlier, earlier.at)), (None, Some(DAY)));
}

#[test]
fn a_process_that_joins_running_nodes_or_a_ledger_with_none_goes_by_the_clock() {
    let unwatched = Mark { is_watched: false, ..watched() };
    for (stored, passed) in [(watched(), RENEW_AFTER), (unwatched, 7 * DAY)] {
        let (mark, finding) = stored.resumed((NOON + passed, None));
        assert_eq!((proven(&mark), finding), (NOON + passed, None));
    }
}

#[test]
fn a_sweep_with_no_node_takes_over_a_mark_only_once_the_nodes_have_gone() {
    let after = |passed| measure(watched(), passed, 0).0.renewed(&watched(), false);
    assert_eq!(after(RENEW_AFTER - 1), None);
    assert!(after(WATCHED_FOR).unwrap().is_watched);
    assert!(!after(WATCHED_FOR + 1).unwrap().is_watched);
}

#[test]
fn a_ledger_that_is_behind_rejoins_a_clock_that_stays_and_proves_nothing_by_that() {
    let (stepped, _) = measure(watched(), 0, 400 * DAY);
    let renewed = |passed| measure(stepped, passed, 400 * DAY).0.renewed(&stepped, true).unwrap();
    assert_eq!(renewed(REJOIN_AFTER - 1).offset, -400 * DAY);
    let rejoined = renewed(REJOIN_AFTER);
    assert_eq!((rejoined.offset, proven(&rejoined)), (0, NOON + REJOIN_AFTER));
}

#[test]
fn a_ledger_that_is_ahead_slows_down_and_the_time_that_it_loses_shortens_a_window() {
    let (mut mark, mut passed) = (measure(watched(), 0, -MINUTE).0, 0);
    while mark.offset > 0 {
        let (stored, skew) = (mark, -mark.offset);
        mark = measure(stored, RENEW_AFTER, skew).0.renewed(&stored, true).unwrap();
        passed += RENEW_AFTER;
        assert!(mark.at > stored.at && mark.lag == 0);
        assert!(window(&mark, NOON).unwrap() - (mark.at - NOON) <= DAY - passed);
    }
    assert_eq!(mark.at, NOON + passed - MINUTE);
}

#[test]
fn a_step_forward_counts_against_the_window_of_what_was_sent_before_it() {
    let (stepped, _) = measure(watched(), MINUTE, HOUR);
    assert_eq!(window(&stepped, NOON), Some(DAY - HOUR));
    assert_eq!(window(&stepped, stepped.at + 1), Some(DAY));
    assert_eq!(window(&measure(watched(), MINUTE, 2 * DAY).0, NOON), None);
}

#[test]
fn an_app_never_stamps_before_the_mark() {
    let times = |wall| watched().app_times(Moment::from_unix_millis(wall), None).0;
    assert_eq!(times(NOON - 40 * DAY).proven.unix_millis(), NOON + WATCHED_FOR);
    let ahead = times(NOON + 40 * DAY);
    assert_eq!(
        [ahead.now, ahead.latest].map(Moment::unix_millis),
        [NOON + 40 * DAY, NOON + WATCHED_FOR]
    );
}

#[test]
fn a_long_silence_in_a_ledger_with_no_node_proves_no_time() {
    let first = Mark::first(Moment::from_unix_millis(NOON), up(1, 0));
    for (step, uptime) in [(40 * DAY, up(2, 0)), (400 * DAY, None), (DAY, up(1, 0))] {
        let (times, renewal) = first.app_times(Moment::from_unix_millis(NOON + step), uptime);
        assert_eq!((times.expired_by.unix_millis(), proven(&renewal.unwrap())), (NOON, NOON));
    }
    let (times, _) = first.app_times(Moment::from_unix_millis(NOON + 40 * DAY), up(1, 40 * DAY));
    assert_eq!(times.expired_by.unix_millis(), NOON + 40 * DAY);
}

#[test]
fn an_app_frees_nothing_past_the_last_mark_of_nodes_and_leaves_that_mark_alone() {
    let (times, renewal) = watched().app_times(Moment::from_unix_millis(NOON + DAY), up(1, DAY));
    assert_eq!((times.expired_by.unix_millis(), renewal), (NOON, None));
}

#[test]
fn a_stretch_that_could_hide_a_step_back_leaves_half_of_a_window() {
    let (mark, _) = watched().resumed((NOON + HOUR, up(2, 0)));
    assert_eq!((window(&mark, NOON), window(&mark, mark.at)), (Some(DAY / 2), Some(DAY)));
    assert_eq!(window(&watched().resumed((NOON + HOUR, up(1, HOUR))).0, NOON), Some(DAY));
}
