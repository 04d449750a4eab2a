//! Random batches of writes to a few keys, checked against a model.
//!
//! A store may choose its way to commit by what a batch holds, and a response's place by its length. So one record
//! passes through all of them here.

use fastrand::Rng;
use semel_core::ledger::{Record, State};
use semel_core::time::Moment;

use super::database::{Database, HOUR, response};
use super::keys::id;
use super::seam::{claiming, now};
use crate::ledger::{Filter, LazyBody, StoredBody};
use crate::store::{Count, RowVersion, Store, Wanted, Write, WriteAction};

#[derive(Default)]
struct Key {
    name: String,
    stored: Option<(Record, RowVersion)>,
    /// The row had this version before its last write, which may have removed it.
    earlier: Option<RowVersion>,
    response: Option<(Option<StoredBody>, Moment)>,
}

#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Variety {
    ShortResponses,
    FieldsAndLongResponses,
    EveryAction,
}

impl Key {
    fn next_write(&self, rng: &mut Rng, variety: Variety, revision: i64, now: Moment) -> Write {
        let (old, replaces) = self.stored.clone().unzip();
        let mut write =
            Write { replaces, effects: Vec::new(), ..claiming(&self.name, revision, now) };
        let Some(old) = old else { return write };
        if rng.bool() {
            let record = &mut write.record;
            (record.state, record.due_at, record.expires_at) =
                (State::Done, None, Some(now + 9 * HOUR));
        }
        write.record.request.fields = old.request.fields.clone();
        if variety > Variety::ShortResponses && rng.bool() {
            write.record.request.fields.insert("sku".into(), format!("sku{}", rng.u8(..2)));
        }
        write.indexed_fields =
            Some(old.request.fields).filter(|it| *it != write.record.request.fields);
        let until = [now.less(HOUR), now + HOUR, now + 2 * HOUR][rng.usize(..3)];
        write.action = match rng.u8(..[3, 4, 11][variety as usize]) {
            0 => WriteAction::Nothing,
            1 | 2 => WriteAction::SetResponse(Some(response(rng.usize(..100))), until),
            3 => WriteAction::SetResponse(Some(response(rng.usize(2000..2100))), until),
            4 => WriteAction::SetResponse(Some(response(rng.usize(20_000..21_000))), until),
            5 => WriteAction::SetResponse(None, until),
            6 => WriteAction::Retime(until),
            7 => WriteAction::Extend(until),
            8 => WriteAction::Erase { response: None, payload: None },
            _ => WriteAction::Remove,
        };
        write
    }

    fn apply(&mut self, write: Write, seq: i64, now: Moment) {
        let version = RowVersion { seq, revision: write.revision };
        self.earlier = self.stored.replace((write.record, version)).map(|(_, it)| it);
        match (write.action, &mut self.response) {
            (WriteAction::SetResponse(body, until), _) => self.response = Some((body, until)),
            (WriteAction::Retime(until), Some((_, at))) => *at = until,
            (WriteAction::Extend(until), Some((_, at))) if *at > now => *at = until.max(*at),
            (WriteAction::Erase { .. }, Some((body, _))) => *body = None,
            (WriteAction::Remove, _) => (self.stored, self.response) = (None, None),
            _ => {}
        }
    }

    fn shown(&self, now: Moment) -> Option<(Record, RowVersion, LazyBody)> {
        let body = self.response.clone().filter(|(_, until)| *until > now).and_then(|it| it.0);
        let (record, version) = self.stored.clone()?;
        Some((record, version, body.map_or(LazyBody::Nothing, LazyBody::Small)))
    }

    fn settled_bytes(&self) -> usize {
        match (&self.stored, &self.response) {
            (Some((record, _)), Some((Some(it), _))) if record.expires_at.is_some() => {
                it.headers.len() + it.body.len()
            }
            _ => 0,
        }
    }
}

pub(super) async fn random_batches_leave_what_their_writes_would_one_by_one(database: Database) {
    let (store, mut rng) = (&mut *database.connect().await, Rng::with_seed(7));
    let (now, mut revisions) = (now(store).await, 1..);
    let mut keys =
        Vec::from_iter((0..12).map(|it| Key { name: format!("k{it}"), ..Key::default() }));
    for round in 0..300 {
        let variety =
            [Variety::ShortResponses, Variety::FieldsAndLongResponses, Variety::EveryAction];
        let (variety, count) = (variety[rng.usize(..3)], rng.usize(1..=keys.len()));
        rng.shuffle(&mut keys);
        let mut batch =
            Vec::from_iter(keys[..count].iter_mut().zip(&mut revisions).map(|(key, revision)| {
                let mut write = key.next_write(&mut rng, variety, revision, now);
                let is_stale = rng.usize(..2 * count) == 0 && key.earlier != write.replaces;
                if is_stale {
                    write.replaces = key.earlier;
                }
                (key, write, is_stale)
            }));
        batch.sort_by_key(|(_, write, _)| (write.replaces.is_some(), write.id));
        let seqs = store.commit(&Vec::from_iter(batch.iter().map(|it| &it.1))).await.unwrap().seqs;
        for ((key, write, is_stale), seq) in batch.into_iter().zip(seqs) {
            assert_eq!(seq.is_none(), is_stale, "round {round}: {write:?}");
            seq.into_iter().for_each(|seq| key.apply(write.clone(), seq, now));
        }
        if round % 10 == 0 {
            store.sweep(100).await.unwrap();
            keys.iter_mut().for_each(|key| _ = key.response.take_if(|(_, until)| *until < now));
        }
        check(store, &keys, now).await;
    }
}

async fn check(store: &mut dyn Store, keys: &[Key], now: Moment) {
    let wanted =
        Vec::from_iter(keys.iter().map(|it| Wanted { id: id(&it.name), may_be_claim: false }));
    for (key, found) in keys.iter().zip(store.load(&wanted, 100_000).await.unwrap().0) {
        assert_eq!(found.unwrap().map(|it| (it.record, it.version, it.body)), key.shown(now));
    }

    let (bodies, _) =
        store.count(&Count::Bodies { before: Moment::NEVER, limit: 99 }).await.unwrap();
    let bytes: usize = keys.iter().map(Key::settled_bytes).sum();
    assert_eq!(bodies.iter().map(|it| it.count).sum::<u64>(), bytes as u64);

    let filter = Filter { field: Some((None, "sku0".into())), limit: 99, ..Filter::default() };
    let records = keys.iter().filter_map(|it| Some(&it.stored.as_ref()?.0));
    let count = records.filter(|it| filter.is_met_by(&it.request.fields)).count();
    assert_eq!(store.search(&filter).await.unwrap().0.len(), count);
}

pub(super) async fn a_change_brings_no_removed_record_back(database: Database) {
    let store = &mut *database.connect().await;
    let (now, mut revisions) = (now(store).await, 1..);
    let mut write = |key: &str, replaces, action| {
        let write = claiming(key, revisions.next().unwrap(), now);
        Write { replaces, action, effects: Vec::new(), ..write }
    };
    // Each bit of `removed` stands for one of three records that change together.
    for (removed, length) in (1..8).flat_map(|removed| [(removed, 1), (removed, 5000)]) {
        let mut changes = Vec::new();
        for place in 0..3 {
            let key = format!("{removed}-{length}-{place}");
            let made = write(&key, None, WriteAction::Nothing);
            let seq = store.commit(&[&made]).await.unwrap().seqs[0].unwrap();
            let replaces = Some(RowVersion { seq, revision: made.revision });
            let finish = WriteAction::SetResponse(Some(response(length)), now + HOUR);
            changes
                .push((write(&key, replaces, finish), write(&key, replaces, WriteAction::Remove)));
        }
        changes.sort_by_key(|(change, _)| change.id);
        let is_kept = [1, 2, 4].map(|bit| removed & bit == 0);
        for ((_, removal), _) in changes.iter().zip(is_kept).filter(|(_, is_kept)| !is_kept) {
            store.commit(&[removal]).await.unwrap();
        }
        let changes = Vec::from_iter(changes.iter().map(|(change, _)| change));
        let seqs = store.commit(&changes).await.unwrap().seqs;
        let wanted =
            Vec::from_iter(changes.iter().map(|it| Wanted { id: it.id, may_be_claim: false }));
        let found = store.load(&wanted, 0).await.unwrap().0;
        assert_eq!(Vec::from_iter(seqs.iter().map(Option::is_some)), is_kept);
        assert_eq!(Vec::from_iter(found.into_iter().map(|it| it.unwrap().is_some())), is_kept);
    }
}
