//! Keeping a destination's ordering groups moving: applying `order_by`, and releasing each group's next message.
//!
//! Any relay may do either at any time. Each step is one commit, and the ledger lists what is left to do.

use std::sync::Arc;

use futures_util::future::try_join_all;
use semel_core::ledger::{Event, Grouping, JoinGroup, Record, State, group_of_value};
use semel_core::{Content, Selector};
use tokio::task::spawn_blocking;

use super::context::DestinationContext;
use super::sources::posting_of;
use crate::capacity::{Part, workspace};
use crate::ledger::{LazyBody, Ledger, Pending, Result, StoreError, StoredBody};

/// How many payloads are read for `order_by` at once.
const READ_AT_ONCE: u32 = 256;

impl DestinationContext {
    /// Whether the message must be given its group before it may be sent.
    pub(super) fn must_group(&self, record: &Record) -> bool {
        self.order_by.is_some()
            && record.state == State::Queued
            && *record.grouping() == Grouping::Unread
    }

    /// Gives some of the oldest unread messages their groups, and says whether more may be left.
    pub(super) async fn apply_order_by(&self) -> Result<bool> {
        let (Some(selector), ledger) = (&self.order_by, &self.ledger) else { return Ok(false) };
        let mut joins = Vec::new();
        for message in ledger.unread_messages(&self.policy.name, READ_AT_ONCE).await? {
            let Record { name, request, .. } = &message.record;
            let (id, fingerprint) = (name.id(), request.fingerprint.clone());
            let group = find_group(ledger, selector, message).await?;
            let join = Event::JoinGroup(JoinGroup { fingerprint, group });
            joins.push(ledger.apply(id, Arc::new(join), None));
        }
        Ok(try_join_all(joins).await?.len() == READ_AT_ONCE as usize)
    }

    /// Releases the next message of some groups, and says whether many more may be left.
    pub(super) async fn release(&self) -> Result<bool> {
        self.ledger.release_next(&self.policy.name, self.order_by.is_some()).await
    }
}

async fn find_group(
    ledger: &Ledger,
    selector: &Selector,
    Pending { record, payload }: Pending,
) -> Result<Option<String>> {
    let LazyBody::Large(len) = payload else { return Ok(group_in(payload.small(), selector)) };
    let _room = workspace(Part::Deliveries, len).await;
    let (payload, selector) = (ledger.payload(record.name.id()).await?, selector.clone());
    spawn_blocking(move || group_in(payload, &selector)).await.map_err(StoreError::unavailable)
}

fn group_in(payload: Option<StoredBody>, selector: &Selector) -> Option<String> {
    let posting = posting_of(payload?);
    let content = Content::request(&posting.headers, &posting.query, Some(&posting.body));
    group_of_value(
        content.identifier(selector).or_else(|| content.identifier(&in_form(selector)?))?,
    )
}

/// Gives the field that stands for a JSON pointer in a finished form, such as `metadata[order]`.
fn in_form(selector: &Selector) -> Option<Selector> {
    let pointer = selector.to_string();
    let mut names = pointer.strip_prefix('/')?.split('/');
    let first = format!("form:{}", names.next()?);
    names.fold(first, |field, name| format!("{field}[{name}]")).parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn group(json: &str) -> Option<String> {
        group_in(Some(StoredBody::json(json.to_owned())), &"/order".parse().unwrap())
    }

    #[test]
    fn a_number_names_one_group_however_it_is_spelled() {
        for json in [r#"{"order":1041}"#, r#"{"order":1041.0}"#, "{\"order\": \"1041\"}\r\n"] {
            assert_eq!(group(json).as_deref(), Some("1041"), "{json}");
        }
    }

    #[test]
    fn a_finished_form_is_in_the_group_that_its_json_would_be_in() {
        let headers = "content-type:application/x-www-form-urlencoded\n".into();
        let form = StoredBody { headers, body: "amount=5&metadata%5Border%5D=1041".into() };
        let group = group_in(Some(form), &"/metadata/order".parse().unwrap());
        assert_eq!(group.as_deref(), Some("1041"));
    }

    #[test]
    fn a_payload_without_the_value_has_no_group() {
        for json in ["{}", r#"{"order":null}"#, r#"{"order":""}"#, "not JSON"] {
            assert_eq!(group(json), None, "{json}");
        }
    }

    #[test]
    fn values_that_no_store_could_hold_still_have_groups_of_their_own() {
        let long = "x".repeat(300);
        let groups = [format!("{long}a"), format!("{long}b"), r"a\u0000".into()]
            .map(|value| group(&format!(r#"{{"order":"{value}"}}"#)).unwrap());
        assert!(groups.iter().all(|it| it.starts_with("sha256:")) && groups[0] != groups[1]);
    }
}
