//! What every store must do. A new store adds its lines at the bottom of this file.
//!
//! The tests in `seam` and `batches` call the seam directly. The others go through the engine, as a node does, or
//! through an app's own transactions. No test waits for time to pass: a timeout or a retention of zero has passed
//! at once.

#[cfg(feature = "_once")]
mod app;
#[cfg(feature = "_once")]
mod app_messages;
mod batches;
mod database;
mod erasure;
mod groups;
mod keys;
mod messages;
mod seam;
mod support;

use self::batches::*;
use self::erasure::*;
use self::groups::*;
use self::keys::*;
use self::messages::*;
use self::seam::*;
use self::support::*;
#[cfg(feature = "_once")]
use self::{app::*, app_messages::*};

macro_rules! suite {
    ($database:expr) => {
        suite!($database;
            a_commit_makes_only_the_writes_whose_records_are_as_they_were_loaded
            a_write_with_fields_that_loses_its_race_fails_no_other
            random_batches_leave_what_their_writes_would_one_by_one
            a_change_brings_no_removed_record_back
            a_confirmed_write_outlasts_the_closing_of_its_connection
            a_transaction_writes_only_if_every_expectation_holds
            entries_are_scanned_in_the_order_of_their_bytes
            a_staged_message_is_found_by_every_query_and_is_staged_once
            cases_and_notes_are_listed_in_order_and_swept_together
            a_history_is_erased_or_removed_with_its_record
            every_part_of_a_record_survives_reopening
            of_many_claims_from_several_processes_exactly_one_is_granted
            a_busy_node_grants_no_key_that_another_has_used
            a_claim_or_an_outcome_that_is_sent_twice_counts_once
            a_refused_claim_brings_the_response_and_changes_nothing
            keys_are_compared_byte_for_byte_and_by_caller
            only_the_holder_of_a_claim_can_finish_it
            a_plain_not_done_leaves_nothing_behind
            a_large_response_is_fetched_by_itself_for_its_own_attempt
            history_is_kept_in_order_across_attempts
            of_opposite_settlements_at_once_exactly_one_counts
            an_abandoned_key_cannot_be_claimed
            a_key_outlives_its_response
            a_shift_says_what_is_due_and_what_has_expired
            sweeps_are_bounded_and_spare_open_and_unexpired_records
            a_claim_that_races_the_sweeper_is_granted_and_stays
            a_due_record_is_listed_until_one_node_takes_it
            lists_are_filtered_by_what_a_record_reads_as
            a_closed_store_fails_and_does_not_hang
            a_due_message_comes_with_its_payload_until_it_is_taken
            of_relays_that_have_all_read_a_message_exactly_one_takes_it
            a_message_that_was_read_before_its_last_attempt_is_not_taken
            an_outcome_that_is_sent_twice_has_one_case_and_one_report_of_each
            a_hold_or_a_pause_stops_a_destination_for_every_process
            a_destination_is_unnamed_until_some_relay_announces_it
            a_sweep_spares_what_is_undelivered_and_a_reused_key_keeps_its_new_payload
            a_group_releases_its_oldest_message_once_its_head_is_settled
            unread_messages_come_oldest_first_and_stop_the_release_of_newer_ones
            of_relays_that_release_at_once_each_group_gets_one_head
            a_message_under_an_expired_key_goes_to_the_end_of_its_group
            pages_give_each_record_once_while_new_ones_arrive
            a_recorded_value_is_found_for_as_long_as_the_record_has_it
            a_recorded_value_is_found_in_any_spelling_and_no_other_value_is
            of_registers_that_were_read_alike_exactly_one_is_written
            an_event_for_a_version_that_has_passed_changes_nothing
            of_relays_that_have_all_read_held_reports_exactly_one_releases_them
            the_counts_of_several_processes_add_up
            a_relay_that_read_a_report_before_an_erasure_cannot_take_it
            a_relay_that_read_held_reports_before_an_erasure_releases_nothing
            erasures_at_once_each_take_their_caller_out_of_a_shared_report
            the_responses_to_earlier_requests_go_with_their_key
            a_report_whose_payload_has_expired_loses_its_recorded_fields
            a_retained_record_and_its_response_outlast_their_retention
            a_digest_counts_the_reports_that_it_does_not_show
        );
    };
    ($database:expr; $($test:ident)+) => {$(
        #[tokio::test(flavor = "multi_thread")]
        async fn $test() {
            let (location, keep_alive) = $database;
            super::$test(super::database::Database { location, _keep_alive: Box::new(keep_alive) }).await;
        }
    )+};
}

#[cfg(feature = "_once")]
macro_rules! app_suite {
    ($kind:ty, $database:expr) => {
        app_suite!($kind, $database;
            of_many_claims_in_transactions_one_runs_and_the_ledger_reads_it
            a_claim_is_unseen_until_it_is_marked_and_can_be_retained_and_erased
            a_swept_claim_without_a_caller_is_accounted_for
            a_value_is_bound_to_one_owner
            a_message_that_is_sent_in_a_transaction_is_due_only_if_that_commits
            a_staged_message_has_its_fields_its_trace_and_its_place_at_once
            a_transaction_cancels_and_moves_just_what_the_engine_would
            a_payload_has_one_fingerprint_however_it_is_handed_over
            only_the_bodies_of_settled_records_go_early_and_never_a_claims_result
        );

        #[tokio::test(flavor = "multi_thread")]
        async fn an_app_frees_no_key_and_strands_no_message_by_a_jump_that_no_node_has_seen() {
            let (location, keep_alive) = $database;
            let database = super::database::Database { location, _keep_alive: Box::new(keep_alive) };
            let store = database.connect().await;
            super::app::meets_a_jump(store, sqlx::Pool::<$kind>::connect(&database.location).await.unwrap()).await;
        }
    };
    ($kind:ty, $database:expr; $($test:ident)+) => {$(
        #[tokio::test(flavor = "multi_thread")]
        async fn $test() {
            let (location, keep_alive) = $database;
            let database = super::database::Database { location, _keep_alive: Box::new(keep_alive) };
            let ledger = database.open().await;
            super::$test(ledger, sqlx::Pool::<$kind>::connect(&database.location).await.unwrap()).await;
        }
    )+};
}

#[cfg(feature = "sqlite")]
mod sqlite {
    use crate::store::sqlite::tests::empty;

    suite!(empty());
    #[cfg(feature = "once-sqlite")]
    app_suite!(sqlx::Sqlite, empty());
}

#[cfg(feature = "postgres")]
mod postgres {
    use crate::store::postgres::tests::empty;

    suite!(empty().await);
    #[cfg(feature = "once-postgres")]
    app_suite!(sqlx::Postgres, empty().await);
}

#[cfg(feature = "mysql")]
mod mysql {
    use crate::store::mysql::tests::empty;

    suite!(empty().await);
    #[cfg(feature = "once-mysql")]
    app_suite!(sqlx::MySql, empty().await);
}
