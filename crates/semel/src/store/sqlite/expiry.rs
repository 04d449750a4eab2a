//! Removing what has expired, and putting that off.

use rusqlite::params;
use semel_core::Id;
use semel_core::time::Moment;

use super::Db;
use super::rows::{Seq, find, remove, remove_bodies};
use crate::store::Result;

const KEEP_UNSEEN_MILLIS: i64 = 24 * 60 * 60 * 1000;

pub(super) fn remove_expired(db: &Db, now: Moment, limit: u32) -> Result<usize> {
    let expired = |sql| -> Result<Vec<Seq>> {
        let mut statement = db.prepare_cached(sql)?;
        let rows =
            statement.query_map(params![now.unix_millis(), limit], |row| row.get(0).map(Seq))?;
        Ok(rows.collect::<Result<_, _>>()?)
    };
    let mut answers = expired("SELECT record FROM semel_answers WHERE expires_at <= ? LIMIT ?")?;
    runs(&mut answers).try_for_each(|(first, last)| remove_bodies(db, first, last))?;
    let mut records = expired("SELECT seq FROM semel_records WHERE expires_at <= ? LIMIT ?")?;
    runs(&mut records).try_for_each(|(first, last)| remove(db, first, last))?;
    let cases = expired("SELECT seq FROM semel_cases WHERE expires_at <= ? LIMIT ?")?;
    for seq in &cases {
        let notes =
            "DELETE FROM semel_notes WHERE case_id = (SELECT id FROM semel_cases WHERE seq = ?)";
        db.prepare_cached(notes)?.execute([seq.0])?;
        db.prepare_cached("DELETE FROM semel_cases WHERE seq = ?")?.execute([seq.0])?;
    }
    let sql = "DELETE FROM semel_unseen
               WHERE seq IN (SELECT seq FROM semel_unseen ORDER BY seq LIMIT ?2) AND at <= ?1";
    let unseen =
        db.prepare_cached(sql)?.execute(params![now.unix_millis() - KEEP_UNSEEN_MILLIS, limit])?;
    Ok(answers.len().max(records.len()).max(cases.len()).max(unseen))
}

/// The ends of each unbroken run. Rows mostly expire in the order in which they came, so there are few.
fn runs(seqs: &mut [Seq]) -> impl Iterator<Item = (Seq, Seq)> {
    seqs.sort_unstable_by_key(|seq| seq.0);
    seqs.chunk_by(|one, next| one.0 + 1 == next.0).map(|run| (run[0], run[run.len() - 1]))
}

pub(super) fn keep_until(db: &Db, id: Id, now: Moment, until: Moment) -> Result<()> {
    let Some((seq, _)) = find(db, id)? else { return Ok(()) };
    for sql in [
        "UPDATE semel_records SET expires_at = ?3 WHERE seq = ?1 AND expires_at > ?2 AND expires_at < ?3",
        "UPDATE semel_answers SET expires_at = ?3 WHERE record = ?1 AND expires_at > ?2 AND expires_at < ?3",
    ] {
        db.prepare_cached(sql)?.execute([seq.0, now.unix_millis(), until.unix_millis()])?;
    }
    Ok(())
}
