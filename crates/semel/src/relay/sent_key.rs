//! The key under which a message goes on the wire.
//!
//! Providers keep one space of keys for a whole account. If `order-1` went to `captures` and then to `refunds`,
//! the refund would get the capture's response. So of the destinations at one origin, only the first to use a
//! key sends it as it is. The others send their record's id. So does a message whose key is longer than
//! its receiver takes, since a key that was cut short could equal another.
//!
//! Two destinations that make the same call are twins, as while one takes the other's place. A message that both
//! are handed is one message to the provider, and so has one key.

use std::sync::Arc;

use semel_core::ledger::{Event, Fields, Record, SetRegister, State};
use semel_core::{Key, Name, Scope};

use super::settings::{Destination, Settings};
use crate::ledger::{Ledger, Result, new_token};
use crate::policy::settings::{Checked, require};

/// The field of a reservation that names its holder.
const HOLDER: &str = "destination";

/// The length of a record's id, as it is written.
const ID_LENGTH: u32 = 32;

/// What decides the keys of one destination.
pub(super) struct SentKeys {
    max_length: Option<u32>,
    shared_origin: Option<SharedOrigin>,
}

impl SentKeys {
    pub(super) fn new(name: &str, destination: &Destination, settings: &Settings) -> Checked<Self> {
        let max_length = destination.max_key_length;
        let too_short = format!("must be at least {ID_LENGTH}, the length of a record's id");
        require(max_length.is_none_or(|max| max >= ID_LENGTH), "max_key_length", too_short)?;
        Ok(Self { max_length, shared_origin: SharedOrigin::of(name, settings) })
    }

    /// The key to send in place of the message's own, if that is too long or another destination has
    /// used it. Only the choice for the first attempt counts.
    pub(super) async fn distinct_key(
        &self,
        ledger: &Ledger,
        message: &Record,
    ) -> Result<Option<String>> {
        if let Some(origin) = self.shared_origin.as_ref().filter(|_| may_collide(message))
            && let Some(twin) = origin.sent_by_twin(ledger, message).await?
        {
            return Ok(twin.details.sent_key);
        }
        // A header may need quotes around the key, which count too.
        let fits = |max: u32| {
            Key::new(message.name.full_key()).is_ok_and(|it| it.to_header().len() <= max as usize)
        };
        if !self.max_length.is_none_or(fits) {
            return Ok(Some(message.name.id().to_string()));
        }
        let Some(origin) = &self.shared_origin else { return Ok(None) };
        origin.distinct_key(ledger, message).await
    }
}

/// The other destinations that call the same origin as one destination.
struct SharedOrigin {
    origin: String,
    scopes: Vec<Scope>,
    twins: Vec<Scope>,
}

impl SharedOrigin {
    /// Gives `None` if no other destination calls the origin of `name`, so that no key can collide.
    fn of(name: &str, settings: &Settings) -> Option<Self> {
        let origin_of = |destination: &Destination| destination.http_url()?.origin();
        let own = settings.destinations.get(name)?;
        let origin = origin_of(own)?;
        let others = settings
            .destinations
            .iter()
            .filter(|(other, it)| *other != name && origin_of(it).as_ref() == Some(&origin));
        let scope = |(other, _): (&String, _)| Scope::destination(other).ok();
        let scopes: Vec<_> = others.clone().filter_map(scope).collect();
        let twins = others.filter(|(_, it)| are_twins(own, it)).filter_map(scope).collect();
        (!scopes.is_empty()).then_some(Self { origin, scopes, twins })
    }

    /// Gives a twin's message with the same key and payload, if that has been attempted.
    async fn sent_by_twin(&self, ledger: &Ledger, message: &Record) -> Result<Option<Record>> {
        for scope in &self.twins {
            let name = Name { scope: scope.clone(), ..message.name.clone() };
            let is_same = |it: &Record| {
                it.attempt.number > 0 && it.request.fingerprint == message.request.fingerprint
            };
            if let Some(twin) = ledger.read(name.id()).await?.record.filter(is_same) {
                return Ok(Some(twin));
            }
        }
        Ok(None)
    }

    /// Twins hold a key together, for one payload.
    fn holder(&self, message: &Record) -> String {
        let twins = self.twins.iter().map(Scope::as_str);
        match twins.min().zip(message.request.fingerprint.as_ref()) {
            Some((twin, payload)) => {
                format!("{} {}", twin.min(message.name.scope.as_str()), hex::encode(&payload.0))
            }
            None => message.destination().into(),
        }
    }

    /// The key to send in place of the message's own, if another destination has used that.
    async fn distinct_key(&self, ledger: &Ledger, message: &Record) -> Result<Option<String>> {
        let name = &message.name;
        if !may_collide(message) {
            return Ok(None);
        }
        let is_free =
            !self.is_used(ledger, message).await? && self.reserve(ledger, message).await?;
        Ok((!is_free).then(|| name.id().to_string()))
    }

    /// Whether another destination has sent this key. Its messages are read, because one that went
    /// out while its destination was alone at the origin has no reservation.
    async fn is_used(&self, ledger: &Ledger, message: &Record) -> Result<bool> {
        for scope in &self.scopes {
            let name = Name { scope: scope.clone(), ..message.name.clone() };
            let is_twin = |it: &Record| {
                self.twins.contains(scope) && it.request.fingerprint == message.request.fingerprint
            };
            let other = ledger.read(name.id()).await?.record;
            if other.is_some_and(|it| went_under_own_key(&it) && !is_twin(&it)) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Reserves the key for the message's destination. If two destinations try at the same moment,
    /// only one gets `true`.
    async fn reserve(&self, ledger: &Ledger, message: &Record) -> Result<bool> {
        let name = Name::of_sent_key(&self.origin, &message.name.key);
        let own = Fields::from([(HOLDER.into(), self.holder(message))]);
        let (id, keep) = (name.id(), ledger.options().keep_keys);
        let register =
            SetRegister { name, token: new_token()?, seen: None, orders: own.clone(), keep };
        let after = ledger.apply(id, Arc::new(Event::SetRegister(register)), None).await?.after;
        Ok(after.state() == State::Done && after.record.is_some_and(|it| it.request.fields == own))
    }
}

/// Whether two destinations make the same call with the same payload.
fn are_twins(one: &Destination, other: &Destination) -> bool {
    let url = |it: &Destination| it.http_url()?.fill(|_| Some("-")).ok();
    url(one).is_some_and(|it| Some(it) == url(other))
        && (&one.method, &one.headers, &one.record)
            == (&other.method, &other.headers, &other.record)
}

/// Whether the message's key is still to be chosen. The key is fixed at the first attempt, and the
/// keys of reports and events are distinct already.
fn may_collide(Record { name, attempt, .. }: &Record) -> bool {
    attempt.number == 0 && name.caller.is_none() && name.scope.is_destination()
}

fn went_under_own_key(message: &Record) -> bool {
    message.attempt.number > 0 && message.details.sent_key.is_none()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::relay::fixtures::message;

    #[test]
    fn only_destinations_at_one_origin_share_their_keys() {
        let settings: Settings = toml::from_str(
            "[destination]
            captures = { url = 'http://127.0.0.1:1/captures', idempotent = true }
            refunds = { url = 'http://127.0.0.1:1/refunds', idempotent = true }
            warehouse = { url = 'http://127.0.0.1:2/captures', idempotent = true }",
        )
        .unwrap();
        let others = SharedOrigin::of("captures", &settings).unwrap().scopes;
        assert_eq!(others, [Scope::destination("refunds").unwrap()]);
        assert!(SharedOrigin::of("warehouse", &settings).is_none());
    }

    #[test]
    fn the_key_is_chosen_only_before_the_first_attempt() {
        let mut record = message();
        assert!(may_collide(&record));
        record.attempt.number = 1;
        assert!(!may_collide(&record));
    }

    #[test]
    fn an_events_key_cannot_collide() {
        let name = Name::of_event("shop", "order-1").unwrap();
        assert!(!may_collide(&Record { name, ..message() }));
    }

    #[test]
    fn a_key_is_used_once_a_message_has_gone_out_under_it() {
        let mut record = message();
        assert!(!went_under_own_key(&record));
        record.attempt.number = 1;
        assert!(went_under_own_key(&record));
        record.details.sent_key = Some("distinct".into());
        assert!(!went_under_own_key(&record));
    }
}
