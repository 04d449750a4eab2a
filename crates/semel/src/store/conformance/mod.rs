//! What every store must do. A new store adds one line at the bottom of this file.
//!
//! No test waits for time to pass: a timeout or a retention of zero has passed at once.

mod keys;
mod messages;
mod support;

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use semel_core::Id;
use semel_core::ledger::{Event, Options};

use self::keys::*;
use self::messages::*;
use self::support::*;
use super::{Answer, Applied, Filter};
use crate::Ledger;
use crate::location::{Location, Missing};

const HOUR: Duration = Duration::from_secs(3600);

/// An empty database, which can be opened any number of times, as by separate processes.
struct Database {
    location: String,
    _keep_alive: Box<dyn std::any::Any>,
}

impl Database {
    async fn open(&self) -> Ledger {
        Ledger::open(&self.location).await.unwrap()
    }

    async fn open_keeping(&self, keys: Duration, bodies: Duration) -> Ledger {
        let mut options = Options::default();
        (options.keep_keys, options.keep_bodies) = (keys, bodies);
        // No user may keep keys for no time.
        self.location.parse::<Location>().unwrap().connect(Missing::Create, options).await.unwrap()
    }
}

fn answer(len: usize) -> Answer {
    let body: Bytes = (0..len).map(|index| index as u8).collect();
    Answer { headers: Bytes::from_static(b"location:/orders/1\nx-raw:\xff\n"), body }
}

impl Ledger {
    async fn send(&self, id: Id, event: Event, answer: Option<Answer>) -> Applied {
        self.store().apply(id, Arc::new(event), answer).await.unwrap()
    }

    async fn keys(&self, filter: Filter) -> Vec<String> {
        let limit = if filter.limit == 0 { 100 } else { filter.limit };
        let (records, _) = self.store().list(Filter { limit, ..filter }).await.unwrap();
        records.iter().map(|(_, record)| record.name.key.to_string()).collect()
    }
}

macro_rules! suite {
    ($store:ident: $database:expr) => {
        suite!($store: $database;
            every_part_of_a_record_survives_reopening
            of_many_claims_from_several_processes_exactly_one_is_granted
            a_busy_node_grants_no_key_that_another_has_used
            a_claim_or_an_outcome_that_is_sent_twice_counts_once
            a_refused_claim_brings_the_answer_and_changes_nothing
            keys_are_compared_byte_for_byte_and_by_caller
            only_the_holder_of_a_claim_can_finish_it
            a_plain_not_done_leaves_nothing_behind
            a_large_answer_is_fetched_by_itself_for_its_own_attempt
            history_is_kept_in_order_across_attempts
            of_opposite_settlements_at_once_exactly_one_counts
            an_abandoned_key_cannot_be_claimed
            a_key_outlives_its_answer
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
            pages_give_each_record_once_while_new_ones_arrive
            a_recorded_value_is_found_for_as_long_as_the_record_has_it
            of_marks_that_were_read_alike_exactly_one_is_written
            an_event_for_a_version_that_has_passed_changes_nothing
            of_relays_that_have_all_read_held_reports_exactly_one_releases_them
            the_counts_of_several_processes_add_up
        );
    };
    ($store:ident: $database:expr; $($test:ident)+) => {
        mod $store {$(
            #[tokio::test(flavor = "multi_thread")]
            async fn $test() {
                let (location, keep_alive) = $database;
                super::$test(super::Database { location, _keep_alive: Box::new(keep_alive) }).await;
            }
        )+}
    };
}

#[cfg(feature = "sqlite")]
suite!(sqlite: crate::store::sqlite::tests::empty());
#[cfg(feature = "postgres")]
suite!(postgres: crate::store::postgres::tests::empty().await);
