//! Client certificates and outbound proxies, and that "nothing was sent" stays exact with them.

use std::net::SocketAddr;
use std::sync::Arc;

use axum::Router;
use parking_lot::Mutex;
use rustls::version::{TLS12, TLS13};
use semel_tests::manual::example;
use semel_tests::{App, Peer};
use serde_json::json;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, copy_bidirectional};
use tokio::net::{TcpListener, TcpStream};

use super::stand_ins::Providers;
use super::{Certificate, pointed_at, relay};
use crate::details;

const MAIL: &str = r#"{"to":"buyer@example.com","subject":"s","text":"t"}"#;
const ONE_TRY: &str = "idempotent = false\nretry.attempts = 1\n";

/// Starts a proxy for loopback, with the login `shop:hush`. It notes each target that it is asked for.
async fn proxy() -> (SocketAddr, Arc<Mutex<Vec<SocketAddr>>>) {
    async fn serve(client: TcpStream, asked: Arc<Mutex<Vec<SocketAddr>>>) -> std::io::Result<()> {
        let (mut client, mut head) = (BufReader::new(client), String::new());
        while !head.ends_with("\r\n\r\n") && client.read_line(&mut head).await? > 0 {}
        let target = head.strip_prefix("CONNECT ").unwrap().split(' ').next().unwrap();
        let target: SocketAddr = target.parse().unwrap();
        assert!(target.ip().is_loopback());
        asked.lock().push(target);
        if !head.contains("Proxy-Authorization: Basic c2hvcDpodXNo\r\n") {
            return client.write_all(b"HTTP/1.1 407 Login\r\n\r\n").await;
        }
        let Ok(mut server) = TcpStream::connect(target).await else {
            return client.write_all(b"HTTP/1.1 502 Bad Gateway\r\n\r\n").await;
        };
        client.write_all(b"HTTP/1.0 200 Connection established\r\nVia: test\r\n\r\n").await?;
        copy_bidirectional(&mut client, &mut server).await.map(drop)
    }

    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (address, asked) = (listener.local_addr().unwrap(), Arc::default());
    let sink = Arc::clone(&asked);
    tokio::spawn(async move {
        while let Ok((client, _)) = listener.accept().await {
            tokio::spawn(serve(client, Arc::clone(&sink)));
        }
    });
    (address, asked)
}

#[tokio::test]
async fn a_server_that_refuses_the_client_certificate_has_certainly_done_nothing() {
    let [server, client, stranger] = [(); 3].map(|()| Certificate::new());
    for version in [&TLS12, &TLS13] {
        let app = App::with(Router::new(), server.server(version, Some(&client)));
        let table = |name: &str, shown: Option<&Certificate>| {
            let shown = shown.map(|it| format!("client_cert = {:?}\n", it.file.path()));
            let (url, trusted) = (format!("https://{}/", app.address), server.file.path());
            format!("[destination.{name}]\nurl = '{url}'\nca_file = {trusted:?}\n{ONE_TRY}")
                + &shown.unwrap_or_default()
        };
        let tables =
            [table("none", None), table("wrong", Some(&stranger)), table("right", Some(&client))];
        let relay = relay(&tables.concat(), &[]).await;
        // The server hangs up after a small request has been written, and during a large one.
        for (key, size) in [("small", 1), ("large", 4 << 20)] {
            for (name, end) in
                [("none", "failed 1 case"), ("wrong", "failed 1 case"), ("right", "done 1")]
            {
                let message = relay.api("POST", name).key(key).body("image/png", vec![7; size]);
                assert_eq!(message.send().await.status, 202);
                assert_eq!(
                    relay.end(&format!("{name}/{key}")).await,
                    end,
                    "{name} {key} {version:?}"
                );
            }
        }
        app.script(&["x-break: head"]);
        relay.send("right", "lost", "{}").await;
        assert_eq!((relay.end("right/lost").await.as_str(), app.writes()), ("unknown 1 case", 3));
    }
}

#[tokio::test]
async fn a_mail_server_is_shown_the_certificate_and_a_key_that_is_not_its_own_is_refused() {
    let [server, client] = [(); 2].map(|()| Certificate::new());
    let (own, shown) = (server.file.path(), client.file.path());
    let options = json!({ "tls": "implicit", "cert": own, "key": own, "client_ca": shown });
    let mail = Peer::serve_with("smtp_server.py", &[&options.to_string()]).await;
    let keys = format!(
        "url = 'smtps://{}'\n{ONE_TRY}from = 'shop@example.com'\nca_file = {own:?}",
        mail.address
    );
    let settings =
        format!("[destination.none]\n{keys}\n[destination.right]\n{keys}\nclient_cert = {shown:?}");
    let relay = relay(&settings, &[]).await;
    for (name, end) in [("none", "failed 1 case"), ("right", "done 1")] {
        relay.send(name, "k", MAIL).await;
        assert_eq!(relay.end(&format!("{name}/k")).await, end);
    }
    assert_eq!(mail.printed(1).await.len(), 1);

    relay.edit("client_cert", &format!("client_key = {own:?}\nclient_cert"));
    assert!(relay.v1("POST", "reload").send().await.text().contains("is not the key of"));
}

#[tokio::test]
async fn a_tunnel_that_does_not_open_is_not_done_and_one_that_breaks_is_unknown() {
    let ((address, asked), [server, client]) =
        (proxy().await, [(); 2].map(|()| Certificate::new()));
    let mut app = App::with(Router::new(), server.server(&TLS13, Some(&client)));
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("bank.pem"), client.issued.cert.pem()).unwrap();
    std::fs::write(folder.path().join("bank.key"), client.issued.signing_key.serialize_pem())
        .unwrap();
    let settings = example("network-settings")
        .replace("bank.example", &app.address.to_string())
        .replace("proxy.internal:3128", &address.to_string())
        .replace("/etc/semel", folder.path().to_str().unwrap());
    let settings = format!("{settings}retry.attempts = 1\nca_file = {:?}", server.file.path());
    let relay = relay(&settings, &[("PROXY_PASSWORD", "hush")]).await;
    let transfer = async |key: &str| {
        relay.send("transfers", key, "{}").await;
        let end = relay.end(&format!("transfers/{key}")).await;
        format!("{end}: {}", details(&relay.message(&format!("transfers/{key}")).await)[0])
    };

    assert!(transfer("through").await.starts_with("done 1"));
    assert_eq!(
        (asked.lock().clone(), app.last().header("proxy-authorization")),
        (vec![app.address], "")
    );
    app.script(&["x-break: head"]);
    assert!(transfer("lost").await.starts_with("unknown 1 case"));
    app.stop().await;
    let down = transfer("down").await;
    assert!(
        down.starts_with("failed") && down.contains("the proxy opened no tunnel: it answered 502"),
        "{down}"
    );
    app.listen();
    relay.edit("${PROXY_PASSWORD}", "wrong-hush");
    assert_eq!(relay.v1("POST", "reload").send().await.status, 200);
    let barred = transfer("barred").await;
    assert!(barred.starts_with("failed") && barred.contains("407"), "{barred}");
    assert!(app.writes() == 2 && !relay.log().contains("hush"));
}

#[tokio::test]
async fn tokens_plain_http_and_mail_go_through_the_proxy_too() {
    let ((address, asked), paypal) = (proxy().await, Providers::start(None));
    let mail = Peer::serve_with("smtp_server.py", &["{}"]).await;
    let proxy = format!("proxy = 'http://shop:hush@{address}'\n");
    let settings = format!(
        "{}{proxy}[destination.mail]\nurl = 'smtp://{}'\n{ONE_TRY}{proxy}starttls = false\nfrom = 'shop@example.com'",
        pointed_at(&paypal.url(), &example("paypal-settings")),
        mail.address
    );
    let relay = relay(&settings, &[]).await;
    relay.send("paypal-refunds", "k", r#"{"capture":"2GG2"}"#).await;
    assert_eq!((relay.end("paypal-refunds/k").await.as_str(), paypal.refunds()), ("done 1", 1));
    relay.send("mail", "k", MAIL).await;
    assert_eq!(mail.printed(1).await[0]["delivered"], true);
    assert_eq!(*asked.lock(), [paypal.app.address, paypal.app.address, mail.address]);
}
