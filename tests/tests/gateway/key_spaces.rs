//! Changes of settings under which a retry would miss its key.

use rustix::process::Signal;
use semel_tests::App;

use crate::reloading::{refusal, reload, start};

fn confirmation(error: &str) -> &str {
    error
        .split('`')
        .find(|it| it.starts_with("confirm_key_change"))
        .unwrap_or_else(|| panic!("{error}"))
}

#[tokio::test]
async fn a_start_or_a_reload_that_would_run_retries_again_is_refused() {
    let app = App::start();
    let gateway = "caller.header = 'X-User'\n[[gateway.route]]\nmatch = '/orders'\nkey = '/sku'\n\
                   [source.shop]\nprovider = 'unverified'\nid = '/id'\ndeliver_to = 'app'\n\
                   [source.pings]\nprovider = 'token'\nsecret = 'long enough to be a token'\n\
                   repeats = 'drop'\ndeliver_to = 'app'\n\
                   [destination.app]\nurl = 'APP'\nidempotent = true\n\
                   [destination.mail]\nurl = 'smtp://127.0.0.1:1'\nidempotent = false";
    let node = start(&app, "", gateway).await;
    let order = node.call("POST", "/orders").header("x-user", "ann").json(r#"{"sku":"tea"}"#);
    order.send().await;
    for (old, new, words) in [
        ("X-User", "X-Mail", "`caller`"),
        ("caller.header", "# caller.header", "`caller`"),
        ("key = '/sku'", "key = '/sku'\nanonymous = true", "`anonymous` of /orders"),
        ("/sku", "/ref", "`key` of /orders"),
        ("'/sku'", "['/ref', '/sku']", "`key` of /orders"),
        ("source.shop", "source.store", "the source shop, which may now be named store"),
        (
            "[source.shop]",
            "[source.beats]\nprovider = 'token'\nsecret = 'long enough to be a token'\n\
             id = '/beat'\ndeliver_to = 'app'\n[source.shop]",
            "the source pings, whose events may now come to beats",
        ),
        (
            "destination.mail",
            "destination.post",
            "the destination mail, which may now be named post",
        ),
        ("= true", "= true\nkey_header = 'X-Id'", "`key_field` of the destination app"),
        ("'/id'", "'/event'", "`id` of the source shop"),
        ("'drop'", "'drop'\ntype = '/kind'", "`type` of the source pings"),
        ("'drop'", "'drop'\nquery = 'shop'", "`query` of the source pings"),
    ] {
        node.edit(old, new);
        let at_start = node.command(&["serve", "--listen", "0", "--admin", "0"]).await.unwrap_err();
        let at_reload = refusal(&node).await;
        assert!(at_start.contains(words) && at_reload.contains(words), "{at_start}\n{at_reload}");
        assert_eq!(confirmation(&at_start), confirmation(&at_reload));
        assert_eq!(order.send().await.gist(), "201 done replayed");
        node.edit(new, old);
    }
    assert_eq!(app.orders(), 1);
}

#[tokio::test]
async fn a_confirmation_lets_its_own_change_through_and_no_later_one() {
    let app = App::start();
    let mut node = start(&app, "# top", "caller.header = 'X-Nobody'").await;
    // While the ledger has no keys, there is nothing to confirm.
    node.edit("X-Nobody", "X-User");
    reload(&node).await;
    assert_eq!(node.order("k").header("x-user", "ann").send().await.gist(), "201 done");

    node.edit("X-User", "X-Mail");
    node.edit("# top", confirmation(&refusal(&node).await));
    reload(&node).await;
    assert_eq!(node.order("l").header("x-mail", "ann@").send().await.gist(), "201 done");
    node = node.restart(Signal::TERM).await;
    node.edit("X-Mail", "X-User");
    assert!(refusal(&node).await.contains("`caller`"));
}
