//! Making the schema.

use std::path::Path;

use futures_util::future::join_all;
use semel_tests::manual::example;
use semel_tests::{App, MySql, Semel, mysql, new_mysql_database, run, until};

use super::migrate;

pub(super) const CLAIM: &str = "BEGIN; CALL semel_claim('orders', '', 'k', NULL, NULL, 60)";
pub(super) const FINISH: &str = "CALL semel_finish('orders', '', 'k', '41'); COMMIT";

pub(super) async fn print(more: &[&str]) -> Result<String, String> {
    let print = ["migrate", "--print", "--store", "mysql://nobody@127.0.0.1:1/none"];
    run(Path::new("/"), &[], &[&print, more].concat()).await
}

#[tokio::test]
async fn with_a_binary_log_the_documented_grants_serve_to_migrate_and_to_run() {
    let (app, server) = (App::start(), MySql::stopped());
    server.start(&["--log-bin=binlog", "--server-id=1"]).await;
    let as_user = |name| server.url().replace("//semel:", &format!("//{name}:"));
    let users = "CREATE USER gateway IDENTIFIED BY 'throwaway', owner IDENTIFIED BY 'throwaway';";
    mysql(&server.url(), &format!("{users}{}", example("mysql-grants"))).await;
    let refusal = migrate(&as_user("gateway")).await.unwrap_err();
    assert!(
        refusal.contains("its schema cannot be made: Access denied")
            && !refusal.contains("throwaway"),
        "{refusal}"
    );
    migrate(&as_user("owner")).await.unwrap();

    let store = as_user("gateway");
    let semel = Semel::start_with(&app, "keep_keys = '1ms'", "", &[("SEMEL_STORE", &store)]).await;
    semel.order("k").header("x-status", "500").send().await;
    semel.keys(&["settle", "k", "--as", "done"]).await.ok();
    let pool = sqlx::MySqlPool::connect(&store).await.unwrap();
    semel::once("orders", "", "k")
        .run(&pool, async |db| semel::bind(db, "slip", "1", "1").await)
        .await
        .unwrap();
    let left = "SELECT count(*) FROM semel_records";
    until("the key is swept", async || mysql(&server.url(), left).await == "0").await;
    assert_eq!((semel.metric("semel_store_errors_total").await, app.orders()), (0.0, 1));
}

#[tokio::test]
async fn processes_that_start_together_make_one_schema_and_a_newer_one_is_refused() {
    let url = new_mysql_database().await;
    let missing = run(Path::new("/"), &[], &["keys", "list", "--store", &url]).await.unwrap_err();
    assert!(missing.contains("holds no ledger"), "{missing}");
    for result in join_all([&url; 4].map(|url| migrate(url))).await {
        assert!(result.unwrap().contains("is current"));
    }
    mysql(&url, "UPDATE semel_schema_version SET version = 99").await;
    migrate(&url).await.unwrap();
    mysql(&url, "UPDATE semel_schema_version SET usable_from = 99, oldest_release = '9.0.0'").await;
    assert!(migrate(&url).await.unwrap_err().contains("needs Semel 9.0.0 or later"));
}

#[tokio::test]
async fn the_printed_sql_is_safe_to_repeat_and_leaves_the_sessions_mode_alone() {
    let (url, folder) = (new_mysql_database().await, tempfile::tempdir().unwrap());
    let file = folder.path().join("semel.sql");
    let load =
        format!("SET sql_mode = 'ANSI_QUOTES';\nsource {}\nSELECT @@sql_mode", file.display());
    for (more, result) in [(&[][..], "1\tNULL"), (&[], "0\t41"), (&["--from", "2"], "0\t41")] {
        std::fs::write(&file, print(more).await.unwrap()).unwrap();
        assert_eq!(mysql(&url, &load).await, "ANSI_QUOTES");
        let finish = if result.starts_with('1') { FINISH } else { "COMMIT" };
        assert_eq!(mysql(&url, &format!("{CLAIM}; {finish}")).await, result);
    }
    run(Path::new("/"), &[], &["keys", "list", "--store", &url]).await.unwrap();
    assert!(print(&["--from", "1"]).await.unwrap_err().contains("has no schema 1"));
}

#[tokio::test]
async fn a_schema_that_was_left_half_made_is_finished() {
    let script = print(&[]).await.unwrap();
    for (cut, _) in script.match_indices("CREATE TABLE").skip(1) {
        let url = new_mysql_database().await;
        mysql(&url, &script[script.find("SET @").unwrap()..cut]).await;
        migrate(&url).await.unwrap();
        assert_eq!(mysql(&url, CLAIM).await, "1\tNULL");
    }
}

#[tokio::test]
async fn an_apps_table_whose_name_differs_only_in_case_is_not_taken_for_semels() {
    let url = new_mysql_database().await;
    mysql(&url, "CREATE TABLE Semel_Notes (id INT PRIMARY KEY)").await;
    migrate(&url).await.unwrap();
    assert_eq!(mysql(&url, CLAIM).await, "1\tNULL");
}

#[tokio::test]
async fn a_sweep_reads_no_more_of_a_backlog_than_it_removes() {
    let url = new_mysql_database().await;
    migrate(&url).await.unwrap();
    let fill = "
        INSERT INTO semel_claims (id, made_at, revision, name, caller, `key`, expires_at)
        WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < 900)
        SELECT LEFT(UNHEX(SHA2(n, 256)), 16), n, 1, 'orders', '7', n, n FROM numbers;
        INSERT INTO semel_records (id, made_at, revision, scope, caller, `key`, state, route, started_at, expires_at, kept_until)
        SELECT id, 1, 1, 'gateway', '', `key`, 'done', '', 1, expires_at, IF(expires_at % 2, 1, NULL) FROM semel_claims";
    mysql(&url, fill).await;
    let sweep =
        "CALL semel__sweep_all(10, 1000, 0, @most); SHOW SESSION STATUS LIKE 'Handler_read_next'";
    let shown = mysql(&url, sweep).await;
    let read: u32 = shown.split_whitespace().last().unwrap().parse().unwrap();
    let left =
        "SELECT CONCAT(count(*), ' ', (SELECT count(*) FROM semel_claims)) FROM semel_records";
    assert_eq!(mysql(&url, left).await, "890 890");
    assert!(read < 400, "{shown}");
}
