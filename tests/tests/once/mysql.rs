//! The suite on MariaDB or MySQL, and the traps that only they have.

#[path = "suite.rs"]
mod suite;

mod arguments;
mod locks;
mod transactions;

use semel_tests::until;
use sqlx::{AssertSqlSafe, Connection, MySqlConnection, Row, query_scalar, raw_sql};

type Db = sqlx::MySql;
const BEGIN: &str = "BEGIN";

async fn new_store(_: &std::path::Path) -> String {
    semel_tests::new_mysql_database().await
}

/// A duplicate waits for its turn, or else for the claim's row.
async fn until_others_wait(pool: &sqlx::Pool<Db>, others: u32) {
    let waiting = "SELECT count(*) FROM information_schema.processlist
                   WHERE db = DATABASE() AND (state = 'User lock' OR info LIKE 'INSERT INTO semel_claims%')";
    let count = async || query_scalar::<_, i64>(waiting).fetch_one(pool).await.unwrap();
    until("the others wait", async || count().await == i64::from(others)).await;
}

/// A session that runs SQL as an app in any language would.
struct Session(MySqlConnection);

impl Session {
    async fn open(url: &str) -> Self {
        Self(MySqlConnection::connect(url).await.unwrap())
    }

    /// Gives the values of all rows with spaces between them, or the SQLSTATE of an error.
    async fn run(&mut self, sql: &str) -> String {
        match raw_sql(AssertSqlSafe(sql)).fetch_all(&mut self.0).await {
            Ok(rows) => {
                let values = rows.iter().flat_map(|row| {
                    (0..row.len()).map(|column| row.get_unchecked::<Option<&str>, _>(column))
                });
                values.map(|it| it.unwrap_or("NULL")).collect::<Vec<_>>().join(" ")
            }
            Err(error) => {
                eprintln!("{error}");
                error.as_database_error().unwrap().code().unwrap().into()
            }
        }
    }
}
