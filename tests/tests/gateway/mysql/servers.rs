//! Servers of a test's own: their settings, their TLS, and their crashes.

use semel_tests::{App, MySql, Semel, mysql, new_mysql_database, until};

use super::{migrate, node};

#[tokio::test]
async fn a_server_that_could_lose_a_commit_is_refused_at_the_start_and_while_a_node_runs() {
    let (app, server) = (App::start(), MySql::stopped());
    server.start(&["--log-bin=binlog", "--server-id=1"]).await;
    let (url, semel) = (server.url(), node(&app, &server.url()).await);
    for (orders, (setting, wrong, right)) in (0..).zip([
        ("innodb_flush_log_at_trx_commit", 0, 1),
        ("innodb_flush_log_at_trx_commit", 2, 1),
        ("sync_binlog", 0, 1),
        ("read_only", 1, 0),
    ]) {
        mysql(&url, &format!("SET GLOBAL {setting} = {wrong}")).await;
        let (refusal, key) = (migrate(&url).await.unwrap_err(), orders.to_string());
        assert!(refusal.contains(setting), "{refusal}");
        assert_eq!((semel.order(&key).send().await.status, app.orders()), (503, orders));
        mysql(&url, &format!("SET GLOBAL {setting} = {right}")).await;
        assert_eq!(semel.order(&key).send().await.gist(), "201 done");
    }
}

/// A long response is stored by other statements than a short one.
#[tokio::test]
async fn no_response_is_stored_or_given_while_the_server_could_lose_it() {
    let server = MySql::stopped();
    server.start(&[]).await;
    let url = server.url();
    for size in ["10", "5000"] {
        let app = App::start();
        let semel = Semel::start_with(&app, "", "timeout = '3s'", &[("SEMEL_STORE", &url)]).await;
        let first = semel.order(size).header("x-size", size).header("x-hold", "after").start();
        app.has_orders(1).await;
        mysql(&url, "SET GLOBAL innodb_flush_log_at_trx_commit = 2").await;
        app.release();
        assert_eq!(first.await.unwrap().unwrap().gist(), "504 outcome_unknown unknown");
        let state = format!("SELECT state FROM semel_records WHERE `key` = '{size}'");
        assert_eq!(mysql(&url, &state).await, "running");

        mysql(&url, "SET GLOBAL innodb_flush_log_at_trx_commit = 1").await;
        until("it is stored", async || mysql(&url, &state).await == "done").await;
        let repeat = semel.order(size).send().await;
        assert_eq!((repeat.body.len().to_string().as_str(), app.orders()), (size, 1));
    }
}

#[tokio::test]
async fn a_replica_is_refused_even_if_it_takes_writes() {
    let [primary, replica] = [MySql::stopped(), MySql::stopped()];
    tokio::join!(
        primary.start(&["--log-bin=binlog", "--server-id=1"]),
        replica.start(&["--server-id=2"])
    );
    replica.follow(&primary).await;
    migrate(&primary.url()).await.unwrap();
    let has_schema = "SELECT count(*) FROM information_schema.tables WHERE table_name = 'semel_kv'";
    until("it has replicated", async || mysql(&replica.url(), has_schema).await == "1").await;
    let refusal = migrate(&replica.url()).await.unwrap_err();
    assert!(refusal.contains("is a replica"), "{refusal}");
}

#[tokio::test]
async fn a_table_without_transactions_is_a_warning_if_it_is_the_apps_and_a_refusal_if_it_is_semels()
{
    let (app, url) = (App::start(), new_mysql_database().await);
    mysql(&url, "CREATE TABLE orders (id INT) ENGINE = MyISAM").await;
    assert_eq!(node(&app, &url).await.logs("have no transactions").await["tables"], "orders");
    mysql(&url, "ALTER TABLE semel_bindings ENGINE = MyISAM").await;
    assert!(
        migrate(&url).await.unwrap_err().contains("ALTER TABLE semel_bindings ENGINE = InnoDB")
    );
}

#[tokio::test]
async fn a_node_outlasts_a_crash_and_a_freeze_of_its_server_and_loses_no_key() {
    let (app, server) = (App::start(), MySql::stopped());
    server.start(&[]).await;
    let semel = node(&app, &server.url()).await;
    let replays = async |key| semel.order(key).send().await.gist() == "201 done replayed";
    assert_eq!(semel.order("before").send().await.gist(), "201 done");
    server.crash().await;
    assert_eq!(semel.order("during").send().await.status, 503);
    server.start(&[]).await;
    until("the key replays", async || replays("before").await).await;

    server.signal("STOP").await;
    assert_eq!(semel.order("before").send().await.status, 503);
    server.signal("CONT").await;
    until("the other key has run", async || replays("during").await).await;
    assert_eq!(app.orders(), 2);
}

#[tokio::test]
async fn tls_checks_the_server_and_proves_the_client_as_the_url_says() {
    use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
    let server = MySql::stopped();
    let file = |name: &str| format!("{}/{name}", server.folder());
    let mut authority = CertificateParams::default();
    authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate().unwrap()).unwrap();
    std::fs::write(file("ca.pem"), authority.pem()).unwrap();
    for name in ["db.example", "client"] {
        let (mut params, key) =
            (CertificateParams::new([name.into()]).unwrap(), KeyPair::generate().unwrap());
        params.distinguished_name.push(DnType::CommonName, name);
        std::fs::write(
            file(&format!("{name}.pem")),
            params.signed_by(&key, &authority).unwrap().pem(),
        )
        .unwrap();
        std::fs::write(file(&format!("{name}.key")), key.serialize_pem()).unwrap();
    }
    let options = [("ca", "ca.pem"), ("cert", "db.example.pem"), ("key", "db.example.key")];
    let options = options.map(|(option, name)| format!("--ssl-{option}={}", file(name)));
    server.start(&options.each_ref().map(String::as_str)).await;
    let users = "CREATE USER tls IDENTIFIED BY 'throwaway' REQUIRE SSL; CREATE USER x509 IDENTIFIED BY 'throwaway' REQUIRE X509";
    mysql(&server.url(), &format!("{users}; GRANT ALL ON shop.* TO tls, x509")).await;

    let (ca, named) = (format!("ssl-ca={}", file("ca.pem")), "tls-sni-servername=db.example");
    let identity = format!("ssl-cert={}&ssl-key={}", file("client.pem"), file("client.key"));
    for (user, query, refusal) in [
        ("tls", String::new(), None),
        ("tls", "ssl-mode=REQUIRED".into(), None),
        ("tls", "ssl-mode=DISABLED".into(), Some("denied")),
        ("tls", format!("{ca}&{named}"), None),
        ("tls", ca.clone(), Some("not valid for name")),
        ("tls", format!("ssl-mode=VERIFY_IDENTITY&{named}"), Some("UnknownIssuer")),
        ("x509", format!("{ca}&{named}"), Some("denied")),
        ("x509", format!("{ca}&{named}&{identity}"), None),
    ] {
        let url = format!("{}?{query}", server.url().replace("//semel:", &format!("//{user}:")));
        match (migrate(&url).await, refusal) {
            (Ok(_), None) => {}
            (Err(error), Some(words)) if error.contains(words) && !error.contains("throwaway") => {}
            (result, _) => panic!("{user} with {query}: {result:?}"),
        }
    }
}
