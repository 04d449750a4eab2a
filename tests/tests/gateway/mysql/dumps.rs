//! Ledgers that a dump or a clone has made, whole or in part.

use std::path::Path;
use std::sync::atomic::{AtomicU32, Ordering};

use semel_tests::manual::{example, shell};
use semel_tests::{App, Semel, mysql, new_mysql_database, run, until, with_mysql_programs};

use super::schema::{CLAIM, FINISH, print};
use super::{migrate, node};

#[tokio::test]
async fn migrate_mends_a_dump_without_procedures_and_a_clone_without_rows() {
    let (app, url) = (App::start(), new_mysql_database().await);
    let semel = node(&app, &url).await;
    mysql(&url, &format!("{CLAIM}; {FINISH}")).await;
    for (options, result) in [("", "0\t41"), ("--no-data", "1\tNULL")] {
        let copy = new_mysql_database().await;
        let name = copy.rsplit('/').next().unwrap();
        let dump = format!("mysqldump --single-transaction {options} shop | mysql {name}");
        shell(&semel, &with_mysql_programs(&dump, &url)).await;
        let refusal = run(Path::new("/"), &[], &["keys", "list", "--store", &copy]).await;
        assert!(refusal.unwrap_err().contains("run `semel migrate`"));
        migrate(&copy).await.unwrap();
        assert_eq!(mysql(&copy, CLAIM).await, result);
    }
    let refusal = run(Path::new("/"), &[], &["backup", "copy.db", "--store", &url]).await;
    assert!(refusal.unwrap_err().contains("use mysqldump"));
}

/// Gives a node that has stopped, whose folder has a backup with one request and one claim, each under the key `k`.
async fn backed_up(app: &App, url: &str) -> Semel {
    let mut semel = node(app, url).await;
    semel.order("k").send().await;
    semel.signal(rustix::process::Signal::TERM);
    semel.exit().await;
    mysql(url, &format!("{CLAIM}; {FINISH}")).await;
    shell(&semel, &with_mysql_programs(&example("back-up-mysql"), url)).await;
    semel
}

/// Runs the manual's restore, which must fail, and gives what it printed.
async fn failed_restore(semel: &Semel, url: &str) -> String {
    let restore = format!("export USER=ops\n! {{ {}\n}}", example("restore-mysql"));
    shell(semel, &with_mysql_programs(&restore, url)).await
}

#[tokio::test]
async fn a_dump_that_was_loaded_only_in_part_is_not_completed_wherever_it_stopped() {
    let (app, url) = (App::start(), new_mysql_database().await);
    let semel = backed_up(&app, &url).await;
    let dump = std::fs::read_to_string(semel.path("backup.sql")).unwrap();
    std::fs::write(semel.path("semel.sql"), print(&[]).await.unwrap()).unwrap();

    let cuts: Vec<_> = dump.match_indices("LOCK TABLES `").map(|(at, _)| at).collect();
    assert!(cuts.len() > 10);
    // The last table holds no key.
    for cut in &cuts[..cuts.len() - 1] {
        let copy = new_mysql_database().await;
        std::fs::write(semel.path("part.sql"), &dump[..*cut]).unwrap();
        let script = "mysql shop < part.sql && ! mysql shop < semel.sql 2> refusal";
        shell(&semel, &with_mysql_programs(script, &copy)).await;
        let printed = std::fs::read_to_string(semel.path("refusal")).unwrap();
        for refusal in [printed, migrate(&copy).await.unwrap_err()] {
            assert!(refusal.contains("the ledger lacks semel_"), "{refusal}");
        }
        assert_eq!(
            mysql(&copy, "SHOW PROCEDURE STATUS WHERE db = DATABASE() AND name = 'semel_claim'")
                .await,
            ""
        );
    }

    mysql(&url, "DROP TABLE semel_claims").await;
    assert!(migrate(&url).await.unwrap_err().contains("the ledger lacks semel_claims,"));
}

#[tokio::test]
async fn the_manuals_restore_leaves_the_database_alone_if_the_dump_was_cut_short() {
    let (app, url) = (App::start(), new_mysql_database().await);
    let semel = backed_up(&app, &url).await;
    let dump = std::fs::read_to_string(semel.path("backup.sql")).unwrap();
    for cut in [0, dump.rfind("UNLOCK TABLES").unwrap()] {
        std::fs::write(semel.path("backup.sql"), &dump[..cut]).unwrap();
        failed_restore(&semel, &url).await;
        assert_eq!(mysql(&url, CLAIM).await, "0\t41");
    }
}

#[tokio::test]
async fn the_manuals_restore_does_not_begin_while_a_node_is_running() {
    let (app, url) = (App::start(), new_mysql_database().await);
    let stopped = backed_up(&app, &url).await;
    let forgotten = node(&app, &url).await;
    assert_eq!(forgotten.order("later").send().await.gist(), "201 done");
    let printed = failed_restore(&stopped, &url).await;
    assert!(printed.contains("user\thost"), "{printed}");
    assert_eq!(forgotten.order("later").send().await.gist(), "201 done replayed");
}

#[tokio::test]
async fn a_node_that_runs_through_a_restore_runs_no_forgotten_key_again() {
    for options in ["", "--routines"] {
        let (app, url) = (App::start(), new_mysql_database().await);
        let (other, semel) = (node(&app, &url).await, node(&app, &url).await);
        let step = async |script: &str| shell(&semel, &with_mysql_programs(script, &url)).await;
        let is_refused = async || {
            assert_eq!(semel.order("later").send().await.gist(), "503 store_unavailable unknown");
        };
        semel.order("k").send().await;
        step(&format!("mysqldump --single-transaction --hex-blob {options} shop > backup.sql"))
            .await;
        // The node that stays has written nothing since the backup, so it misses no write of its own.
        assert_eq!(other.order("later").send().await.gist(), "201 done");
        drop(other);

        step("mysql -e 'DROP DATABASE shop; CREATE DATABASE shop'").await;
        is_refused().await;
        step("mysql shop < backup.sql").await;
        is_refused().await;
        migrate(&url).await.unwrap();
        is_refused().await;
        let cases = "SELECT count(*) FROM semel_cases WHERE cause = 'restored'";
        until("a case is open", async || mysql(&url, cases).await == "1").await;
        semel.logs("takes no new key until it is reopened").await;
        assert_eq!(semel.order("k").send().await.gist(), "201 done replayed");
        is_refused().await;
        assert_eq!(app.orders(), 2);
    }
}

#[tokio::test]
async fn an_app_that_goes_on_during_the_manuals_restore_runs_no_key_again() {
    let (app, url) = (App::start(), new_mysql_database().await);
    let semel = backed_up(&app, &url).await;
    let pool = sqlx::MySqlPool::connect(&url).await.unwrap();
    let runs = AtomicU32::new(0);
    let repeat = async || {
        let work = async |_: &mut _| {
            Ok::<_, Box<dyn std::error::Error + Send + Sync>>(runs.fetch_add(1, Ordering::Relaxed))
        };
        semel::once("orders", "", "k").run(&pool, work).await.map(|it| it.value)
    };
    // The app connects after the check for connections.
    let restore =
        format!("export USER=ops\n{}", example("restore-mysql").split_once("grep . &&").unwrap().1);
    let restore = with_mysql_programs(&restore, &url);
    // An app may make the schema each time that it starts.
    let restart = async {
        loop {
            _ = migrate(&url).await;
        }
    };
    tokio::select! {
        _ = restart => {}
        _ = shell(&semel, &restore) => {}
        _ = async { loop { _ = repeat().await } } => {}
    }
    assert_eq!((repeat().await.unwrap(), runs.load(Ordering::Relaxed)), (41, 0));
}

/// MariaDB's dump program writes the values of generated columns, and MySQL refuses to load those.
#[tokio::test]
async fn no_column_is_generated_so_either_servers_program_can_make_a_backup() {
    let url = new_mysql_database().await;
    migrate(&url).await.unwrap();
    let generated = "SELECT count(*) FROM information_schema.columns
                     WHERE table_schema = DATABASE() AND generation_expression <> ''";
    assert_eq!(mysql(&url, generated).await, "0");
}

#[tokio::test]
async fn a_load_that_fails_before_the_ledgers_tables_leaves_no_room_for_a_new_ledger() {
    let (app, url) = (App::start(), new_mysql_database().await);
    let semel = backed_up(&app, &url).await;
    let dump = std::fs::read_to_string(semel.path("backup.sql")).unwrap();
    std::fs::write(semel.path("backup.sql"), format!("INSERT INTO orders VALUES (1);\n{dump}"))
        .unwrap();
    failed_restore(&semel, &url).await;
    assert!(migrate(&url).await.unwrap_err().contains("has not been loaded to its end"));
    assert_eq!(mysql(&url, "SHOW TABLES").await, "semel_loading");
    let refusal = run(Path::new("/"), &[], &["restore", "--by", "ops", "--store", &url]).await;
    assert!(refusal.unwrap_err().contains("run `semel migrate`"));
}

#[tokio::test]
async fn a_ledger_that_looks_whole_is_refused_while_its_load_has_not_ended() {
    let url = new_mysql_database().await;
    migrate(&url).await.unwrap();
    mysql(&url, "CREATE TABLE semel_loading (id INT PRIMARY KEY)").await;
    assert!(migrate(&url).await.unwrap_err().contains("has not been loaded to its end"));
    mysql(&url, "DROP TABLE semel_loading").await;
    migrate(&url).await.unwrap();
}

#[tokio::test]
async fn a_node_on_a_dump_takes_no_new_key_although_nobody_has_told_it_of_the_restore() {
    let (app, url, copy) = (App::start(), new_mysql_database().await, new_mysql_database().await);
    let stopped = backed_up(&app, &url).await;
    migrate(&url).await.unwrap();
    assert_eq!(node(&app, &url).await.order("later").send().await.gist(), "201 done");

    shell(&stopped, &with_mysql_programs("mysql shop < backup.sql", &copy)).await;
    let semel = node(&app, &copy).await;
    assert_eq!(semel.order("k").send().await.gist(), "201 done replayed");
    assert_eq!(semel.order("later").send().await.gist(), "503 store_unavailable unknown");
    assert_eq!(app.orders(), 2);
    assert!(!semel.log().contains("empty ledger"), "{}", semel.log());
}
