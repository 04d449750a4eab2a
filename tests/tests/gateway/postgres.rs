//! What is particular to a ledger in PostgreSQL: many nodes, poolers, TLS, restarts and lost commits.

mod clock;
mod connections;
mod durability;
mod fixtures;
mod losses;
mod migrations;
mod urls;

use std::net::Ipv4Addr;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use futures_util::future::join_all;
use semel_tests::{App, Call, Postgres, Semel, new_database, psql, run, until};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

async fn node(app: &App, url: &str, gateway: &str) -> Semel {
    Semel::start_with(app, "", gateway, &[("SEMEL_STORE", url)]).await
}

async fn migrate(url: &str) -> Result<String, String> {
    run(Path::new("/"), &[], &["migrate", "--store", url]).await
}

/// Starts three nodes together on an empty database, and sends each key to all of them at once.
async fn three_nodes_run_each_key_once(url: &str) {
    let app = App::start();
    let nodes = join_all((0..3).map(|_| node(&app, url, ""))).await;
    let keys: Vec<_> = (0..30).map(|number| number.to_string()).collect();
    let copies: Vec<_> =
        keys.iter().flat_map(|key| nodes.iter().map(|node| node.order(key))).collect();
    let answers = join_all(copies.iter().map(Call::send)).await;
    for of_one_key in answers.chunks(3) {
        assert!(of_one_key.iter().all(|it| it.status == 201 && it.body == of_one_key[0].body));
    }
    assert_eq!(app.orders(), 30);
    for node in &nodes {
        assert_eq!(node.metric("semel_store_errors_total").await, 0.0);
        assert!(!node.log().contains("throwaway"));
    }
}

#[tokio::test]
async fn nodes_that_start_together_migrate_once_and_share_their_keys() {
    three_nodes_run_each_key_once(&new_database().await).await;
}

#[tokio::test]
async fn nodes_work_behind_pgbouncer_in_transaction_mode() {
    let server = Postgres::stopped();
    server.start("").await;
    three_nodes_run_each_key_once(&server.bouncer().await).await;
}

#[tokio::test]
async fn nodes_work_where_the_default_isolation_is_serializable() {
    let url = new_database().await;
    let name = url.rsplit('/').next().unwrap();
    psql(&url, &format!("ALTER DATABASE {name} SET default_transaction_isolation = serializable"))
        .await;
    three_nodes_run_each_key_once(&url).await;
}

#[tokio::test]
async fn a_duplicate_on_one_node_waits_for_the_first_on_another() {
    let (app, url) = (App::start(), new_database().await + "?pool_size=6");
    let (one, other) = (node(&app, &url, "").await, node(&app, &url, "").await);
    let first = one.order("k").header("x-hold", "after").start();
    app.has_orders(1).await;
    let duplicate = other.order("k").start();
    other.has_waiters(1).await;
    app.release();
    assert_eq!(first.await.unwrap().unwrap().gist(), "201 done");
    assert_eq!(duplicate.await.unwrap().unwrap().gist(), "201 done replayed");

    let connections = "SELECT count(*) FROM pg_stat_activity
                       WHERE datname = current_database() AND application_name = 'semel'";
    assert_eq!(psql(url.split('?').next().unwrap(), connections).await, "4");
}

#[tokio::test]
async fn while_the_database_is_down_nothing_is_sent_and_when_it_is_back_nothing_is_lost() {
    let (app, server) = (App::start(), Postgres::stopped());
    server.start("").await;
    let semel = node(&app, &server.url(), "").await;
    semel.order("earlier").send().await;
    let under_way = semel.order("under way").header("x-hold", "after").start();
    app.has_orders(2).await;
    server.crash().await;
    app.release();

    for key in ["new", "earlier"] {
        assert_eq!(semel.order(key).send().await.gist(), "503 store_unavailable unknown");
    }
    assert_eq!(Call::new(semel.admin, "GET", "/readyz").send().await.status, 503);
    assert_eq!(semel.call("GET", "/").send().await.text(), "a page");
    assert!(!under_way.is_finished());

    server.start("").await;
    assert_eq!(under_way.await.unwrap().unwrap().gist(), "201 done");
    assert_eq!(semel.order("earlier").send().await.gist(), "201 done replayed");
    assert_eq!((semel.order("new").send().await.gist().as_str(), app.writes()), ("201 done", 3));
}

/// This link to the database holds back each response for `lag`. Once `armed`, it lets one write
/// commit and loses its acknowledgement.
async fn poor_line(url: &str, lag: Duration, armed: Arc<AtomicBool>) -> String {
    let server = url.split(['@', '/']).nth(3).unwrap().to_owned();
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.unwrap();
    let through = url.replace(&server, &listener.local_addr().unwrap().to_string());
    let carry = move |mut client: TcpStream, server: String, armed: Arc<AtomicBool>| async move {
        let mut server = TcpStream::connect(server).await.ok()?;
        client.set_nodelay(true).and(server.set_nodelay(true)).ok()?;
        let (mut up, mut down, mut losing) = (Vec::new(), Vec::new(), false);
        loop {
            up.reserve(1 << 20);
            down.reserve(1 << 20);
            tokio::select! {
                read = client.read_buf(&mut up) => {
                    read.ok().filter(|count| *count > 0)?;
                    losing |= String::from_utf8_lossy(&up).contains("semel._write(") && armed.swap(false, SeqCst);
                    server.write_all(&std::mem::take(&mut up)).await.ok()?;
                }
                read = server.read_buf(&mut down) => {
                    read.ok().filter(|count| *count > 0)?;
                    if !losing {
                        tokio::time::sleep(lag).await;
                        client.write_all(&std::mem::take(&mut down)).await.ok()?;
                    } else if down.ends_with(b"Z\0\0\0\x05I") {
                        // ReadyForQuery outside any transaction means that the write has committed.
                        return Some(());
                    }
                }
            }
        }
    };
    tokio::spawn(async move {
        while let Ok((client, _)) = listener.accept().await {
            tokio::spawn(carry(client, server.clone(), armed.clone()));
        }
    });
    through + "?sslmode=disable"
}

#[tokio::test]
async fn a_claim_or_an_outcome_whose_acknowledgement_is_lost_counts_once_and_its_owner_goes_on() {
    let (app, armed) = (App::start(), Arc::new(AtomicBool::new(false)));
    let url = poor_line(&new_database().await, Duration::ZERO, armed.clone()).await;
    let semel = node(&app, &url, "wait = '0s'").await;

    armed.store(true, SeqCst);
    let first = semel.order("k").header("x-hold", "after").start();
    app.has_orders(1).await;
    assert!(!armed.swap(true, SeqCst));
    app.release();
    assert_eq!(first.await.unwrap().unwrap().gist(), "201 done");
    assert_eq!((semel.metric("semel_store_errors_total").await, app.orders()), (2.0, 1));
}

#[tokio::test]
async fn the_lookups_after_an_outage_do_not_queue_for_a_distant_database() {
    let (app, url) = (App::start(), new_database().await);
    migrate(&url).await.unwrap();
    psql(&url, "SELECT semel.claim('orders', '', 'k'); SELECT semel.finish('orders', '', 'k')")
        .await;
    let distant = poor_line(&url, Duration::from_millis(25), Arc::default()).await;
    let route = "timeout = '3s'\nsettle_after = '0s'\n\
                 [[gateway.route]]\nmatch = '/orders'\nlookup.once = 'orders'";
    let semel = node(&app, &distant, route).await;

    let orders: Vec<_> = (0..100).map(|key| semel.order(&key.to_string())).collect();
    let failing: Vec<_> = orders.iter().map(|it| it.clone().header("x-refuse", "500")).collect();
    join_all(failing.iter().map(Call::send)).await;
    until("all have been freed and have run", async || {
        join_all(orders.iter().map(Call::send)).await.iter().all(|it| it.status == 201)
    })
    .await;
    let failed = "SELECT count(*) FROM semel.history WHERE detail LIKE 'the lookup failed%'";
    assert_eq!((psql(&url, failed).await.as_str(), app.orders()), ("0", 100));
}

#[tokio::test]
async fn more_large_replays_than_a_connection_can_carry_do_not_stop_them_all() {
    let app = App::start();
    let distant = poor_line(&new_database().await, Duration::from_millis(40), Arc::default()).await;
    let semel = node(&app, &distant, "").await;
    let order = semel.order("k").header("x-size", "9000");
    assert_eq!(order.send().await.gist(), "201 done");

    let mut replays = Vec::new();
    for _ in 0..500 {
        replays.push(order.start());
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    let answers = join_all(replays).await.into_iter().map(|it| it.unwrap().unwrap());
    let gists: Vec<_> = answers.map(|answer| answer.gist()).skip(300).collect();
    assert!(gists.iter().any(|it| it == "201 done replayed"), "{gists:?}");
    assert_eq!(app.orders(), 1);
}

#[tokio::test]
async fn a_database_that_does_not_commit_durably_is_refused_at_the_start_and_later() {
    let (app, server) = (App::start(), Postgres::stopped());
    server.start("").await;
    let url = server.url();
    let semel = node(&app, &url, "").await;
    for setting in ["synchronous_commit", "fsync"] {
        psql(&url, &format!("ALTER SYSTEM SET {setting} = off")).await;
        psql(&url, "SELECT pg_reload_conf()").await;
        let is_unready =
            async || Call::new(semel.admin, "GET", "/readyz").send().await.text().contains(setting);
        until("the setting takes effect", is_unready).await;
        assert_eq!(semel.order("k").send().await.status, 503);
        assert!(migrate(&url).await.unwrap_err().contains(&format!("{setting} is off")));
    }
    assert_eq!(app.writes(), 0);
}

#[tokio::test]
async fn tls_is_checked_as_far_as_sslmode_asks() {
    let server = Postgres::stopped();
    let file = |name: &str, pem: String| {
        let path = format!("{}/{name}", server.folder());
        std::fs::write(&path, pem).unwrap();
        std::fs::set_permissions(&path, PermissionsExt::from_mode(0o600)).unwrap();
        path
    };
    let issue = || rcgen::generate_simple_self_signed(["localhost".into()]).unwrap();
    let (issued, stranger) = (issue(), file("stranger.pem", issue().cert.pem()));
    let (own, key) =
        (file("own.pem", issued.cert.pem()), file("key.pem", issued.signing_key.serialize_pem()));

    server.start("").await;
    assert!(
        migrate(&format!("{}?sslmode=require", server.url())).await.unwrap_err().contains("TLS")
    );
    server.crash().await;
    server.start(&format!("-c ssl=on -c ssl_cert_file={own} -c ssl_key_file={key}")).await;

    let (by_address, by_name) = (server.url(), server.url().replace("127.0.0.1", "localhost"));
    for (url, mode, root, accepted) in [
        (&by_address, "verify-ca", &own, true),
        (&by_address, "verify-ca", &stranger, false),
        (&by_address, "require", &stranger, false),
        (&by_address, "verify-full", &own, false),
        (&by_name, "verify-full", &own, true),
        (&by_name, "verify-full", &stranger, false),
    ] {
        let result = migrate(&format!("{url}?sslmode={mode}&sslrootcert={root}")).await;
        assert_eq!(result.is_ok(), accepted, "{url} {mode} {root}: {result:?}");
    }
    let app = App::start();
    let semel = node(&app, &by_address, "").await;
    assert_eq!(semel.order("k").send().await.gist(), "201 done");
    let encrypted = "SELECT bool_and(ssl) FROM pg_stat_ssl JOIN pg_stat_activity USING (pid)
                     WHERE application_name = 'semel'";
    assert_eq!(psql(&by_address, encrypted).await, "t");
}

#[tokio::test]
async fn the_printed_schema_serves_a_role_with_only_the_documented_grants() {
    let (app, url) = (App::start(), new_database().await);
    let missing = run(Path::new("/"), &[], &["keys", "list", "--store", &url]).await.unwrap_err();
    assert!(missing.contains("holds no ledger"), "{missing}");
    migrations::run_printed(&url, &[]).await;

    let role = url.rsplit('/').next().unwrap();
    psql(&url, &format!("CREATE ROLE {role} LOGIN PASSWORD 'throwaway'")).await;
    psql(&url, &semel_tests::manual::example("postgres-grants").replace("gateway", role)).await;
    let as_role = url.replace("//semel:", &format!("//{role}:"));
    let semel =
        Semel::start_with(&app, "keep_keys = '1ms'", "", &[("SEMEL_STORE", &as_role)]).await;
    assert_eq!(Call::new(semel.admin, "GET", "/readyz").send().await.status, 200);
    semel.order("k").header("x-status", "500").send().await;
    semel.keys(&["settle", "k", "--as", "done"]).await.ok();
    let left = "SELECT count(*) FROM (
        SELECT FROM semel.ids UNION ALL SELECT FROM semel.records UNION ALL SELECT FROM semel.history) rows";
    until("the key is swept", async || psql(&url, left).await == "0").await;
    assert_eq!((semel.metric("semel_store_errors_total").await, app.orders()), (0.0, 1));
}

#[tokio::test]
async fn a_newer_schema_is_refused_by_the_name_of_the_release_that_it_needs() {
    let url = new_database().await;
    assert!(migrate(&url).await.unwrap().contains("is current"));
    psql(&url, "UPDATE semel.schema_version SET version = 99").await;
    migrate(&url).await.unwrap();
    psql(&url, "UPDATE semel.schema_version SET usable_from = 99, oldest_release = '9.0.0'").await;
    assert!(migrate(&url).await.unwrap_err().contains("needs Semel 9.0.0 or later"));
}

#[tokio::test]
async fn a_node_whose_clock_is_an_hour_off_moves_no_deadline_and_no_retention() {
    let (app, url) = (App::start(), new_database().await);
    let clocks = [-3600, 3600].map(semel_tests::Clock::ahead_by);
    let skewed = async |clock: &semel_tests::Clock| {
        let env = [&[("SEMEL_STORE", &*url)], &clock.env()[..]].concat();
        Semel::start_with(&app, "keep_keys = '10m'", "wait = '0s'", &env).await
    };
    let (slow, fast) = (skewed(&clocks[0]).await, skewed(&clocks[1]).await);
    let hour = async |node: &Semel| {
        node.logs("serving").await["timestamp"].as_str().unwrap()[..13].to_owned()
    };
    assert_ne!(hour(&slow).await, hour(&fast).await);

    let first = slow.order("k").header("x-hold", "after").start();
    app.has_orders(1).await;
    assert_eq!(fast.order("k").send().await.gist(), "409 in_progress running");
    app.release();
    assert_eq!(first.await.unwrap().unwrap().gist(), "201 done");
    assert_eq!(
        (fast.order("k").send().await.gist().as_str(), app.orders()),
        ("201 done replayed", 1)
    );
}
