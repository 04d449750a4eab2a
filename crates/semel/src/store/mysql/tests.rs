//! A database for the conformance suite, and what is particular to MySQL's URLs and settings.

use std::sync::atomic::{AtomicU32, Ordering};

use sqlx::mysql::MySqlSslMode;
use sqlx::{AssertSqlSafe, Connection, MySqlConnection, raw_sql};

use super::Url;
use super::server::Server;

/// A new database on the throwaway server that `scripts/test` starts.
pub(crate) async fn empty() -> (String, ()) {
    static MADE: AtomicU32 = AtomicU32::new(0);
    let server = std::env::var("SEMEL_TEST_MYSQL").expect("no server; run scripts/test");
    let name = format!("unit_{}_{}", std::process::id(), MADE.fetch_add(1, Ordering::Relaxed));
    let mut connection = MySqlConnection::connect(&server).await.unwrap();
    let create = format!("CREATE DATABASE {name} CHARACTER SET latin1");
    raw_sql(AssertSqlSafe(create)).execute(&mut connection).await.unwrap();
    (format!("{server}/{name}"), ())
}

fn parse(rest: &str) -> Result<Url, String> {
    format!("mysql://{rest}").parse::<Url>().map_err(|error| error.to_string())
}

#[test]
fn a_url_never_shows_its_password() {
    let url = parse("me:hush%40@db/shop?charset=utf8mb4").unwrap();
    assert_eq!(format!("{url} {url:?}"), "mysql://db:3306/shop mysql://db:3306/shop");
    for wrong in [
        "me:12/hush@db/shop",
        "me:a@b/hush@db/shop",
        "me:12?hush=a@db/shop",
        "me:a@b/c#hush@db/shop",
        "me:hush@db",
        "me:hush@/shop",
        "me@db/shop?ssl-mode=hush",
        "me@db/shop?password=a&hush=b",
    ] {
        let error = parse(wrong).unwrap_err();
        assert!(!error.contains("hush"), "{error}");
    }
}

#[test]
fn a_url_gets_no_less_tls_than_it_asks_for() {
    let mode = |query| parse(&format!("me@db/shop?{query}")).unwrap().options().get_ssl_mode();
    assert!(matches!(mode(""), MySqlSslMode::Preferred));
    assert!(matches!(mode("ssl-mode=required"), MySqlSslMode::Required));
    assert!(matches!(mode("ssl-ca=ca.pem"), MySqlSslMode::VerifyIdentity));
    for (query, words) in [
        ("useSSL=true", "the parameter useSSL"),
        ("ssl-mode=VERIFY_CA", "or VERIFY_IDENTITY"),
        ("ssl-mode=REQUIRED&ssl-ca=ca.pem", "need ssl-mode=VERIFY_IDENTITY"),
        ("ssl-cert=me.pem", "needs both ssl-cert and ssl-key"),
        ("pool_size=3", "pool_size must be 4 to 64"),
    ] {
        let error = parse(&format!("me@db/shop?{query}")).unwrap_err();
        assert!(error.contains(words), "{error}");
    }
}

#[test]
fn a_server_that_cannot_hold_a_ledger_is_told_which_setting_is_at_fault() {
    let check = |name: &str, value: &str| {
        let usual =
            [("version", "10.11.6-MariaDB"), ("max_allowed_packet", "16777216"), ("log_bin", "ON")];
        let settings = usual.into_iter().chain([(name, value)]);
        Server(settings.map(|(name, value)| (name.into(), value.into())).collect()).check()
    };
    for version in ["8.0.29", "8.4.0-commercial", "9.6.0", "11.4.2-MariaDB-log"] {
        check("version", version).unwrap();
    }
    for (name, value, words) in [
        ("version", "8.0.28", "needs MySQL 8.0.29"),
        ("version", "10.6.18-MariaDB", "MariaDB 10.11"),
        ("version", "8.0.11-TiDB-v8.5.0", "Keep the ledger in SQLite"),
        ("version", "8.0.40-Vitess", "stored procedures"),
        ("Slave_running", "ON", "a replica"),
        ("wsrep_on", "ON", "wsrep_on"),
        ("group_replication_single_primary_mode", "OFF", "single_primary_mode"),
        ("Innodb_redo_log_enabled", "OFF", "Innodb_redo_log_enabled"),
        ("innodb_flush_method", "nosync", "innodb_flush_method"),
        ("binlog_format", "STATEMENT", "binlog_format"),
        ("innodb_rollback_on_timeout", "ON", "innodb_rollback_on_timeout"),
        ("max_allowed_packet", "4194304", "max_allowed_packet"),
    ] {
        let error = check(name, value).unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
    }
}
