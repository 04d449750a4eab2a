//! The suite on SQLite.

#[path = "suite.rs"]
mod suite;

type Db = sqlx::Sqlite;
const BEGIN: &str = "BEGIN IMMEDIATE";

async fn new_store(folder: &std::path::Path) -> String {
    format!("sqlite://{}/shop.db", folder.display())
}

/// SQLite does not show who waits for its lock. Each contender holds a connection while it does.
async fn until_others_wait(pool: &sqlx::Pool<Db>, others: u32) {
    let all_hold_one = async || pool.size() - pool.num_idle() as u32 > others;
    semel_tests::until("the others wait", all_hold_one).await;
}
