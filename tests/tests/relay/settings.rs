//! Mistakes in a destination's settings.

use semel_tests::run;

const HTTP: &str = "url = 'http://127.0.0.1:1/'\nidempotent = false";
const PAYPAL: &str = "url = 'http://127.0.0.1:1/'\nprovider = 'paypal'";
const MAIL: &str = "url = 'smtp://127.0.0.1'\nidempotent = false";

async fn check(file: &str, env: &[(&str, &str)]) -> Result<String, String> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("semel.toml"), file).unwrap();
    run(folder.path(), env, &["check", "--config", "semel.toml"]).await
}

#[tokio::test]
async fn a_wrong_setting_is_named_with_its_line() {
    for (start, line, words) in [
        (HTTP, "concurency = 2", "unknown key `concurency`"),
        (HTTP, "concurrency = 0", "from 1 to 1024"),
        (HTTP, "rate = '5'", "such as \"5/s\""),
        (HTTP, "rate = '0/s'", "such as \"5/s\""),
        (HTTP, "rate = '5/M'", "at most a day"),
        (HTTP, "retry = { attempts = 0 }", "at least 1"),
        (HTTP, "retry = { max = '10M' }", "at most 24h"),
        (HTTP, "method = 'GET'", "expected POST"),
        (HTTP, "headers = { Idempotency-Key = 'fixed' }", "sets idempotency-key itself"),
        (HTTP, "headers = { PayPal-Request-Id = '{kye}' }", "{kye} is not"),
        (
            HTTP,
            "lookup = { url = 'http://127.0.0.1:1/{id}', headers.A = '{caller}' }",
            "has no {caller}",
        ),
        (HTTP, "rules = [{ status = 302, then = 'answered' }]", "for a route"),
        (HTTP, "headers = { PayPal-Request-Id = '{key' }", "no closing brace"),
        (HTTP, "secret = 'too short'", "at least 24 bytes"),
        (HTTP, "report_to = 'shpo'", "there is no [destination.shpo]"),
        (HTTP, "rules = [{ status = 202, then = 'accepted' }]", "no lookup"),
        (HTTP, "rules = [{ then = 'pause' }]", "add status or when"),
        (HTTP, "lookup = { url = 'http://127.0.0.1:1/{job}' }", "{job} is not"),
        (HTTP, "lookup = { once = 'orders' }", "needs url"),
        (HTTP, "record = { session = 'answer:header:Set-Cookie' }", "credential"),
        (HTTP, "provider = 'strype'", "expected one of stripe, paypal, adyen, square, ppay"),
        (HTTP, "encode = 'xml'", "expected one of json, form, multipart"),
        (HTTP, "key_header = 'Request Id'", "expected a header's name"),
        (HTTP, "key_header = 'Content-Length'", "has another use"),
        (HTTP, "key_field = 'header:Key'", "expected a JSON pointer"),
        (HTTP, "max_key_length = 31", "at least 32"),
        (HTTP, "oauth2 = { client_id = 'a', client_secret = 'b' }", "add the URL"),
        (HTTP, "proxy = 'socks5://127.0.0.1:1'", "expected http://host:3128"),
        (HTTP, "client_cert = 'missing.pem'", "missing.pem"),
        (HTTP, "client_key = 'a.key'", "needs client_cert"),
        (PAYPAL, "secret = 'abc'", "takes oauth2"),
        (PAYPAL, "headers = { PayPal-Request-Id = '{key}' }", "sets paypal-request-id itself"),
        (MAIL, "provider = 'stripe'", "is for HTTP"),
        (HTTP, "from = 'shop@example.com'", "is for mail"),
        (MAIL, "from = 'the shop'", "expected an address"),
        (MAIL, "headers = { A = 'b' }", "is for HTTP"),
        (MAIL, "report_to = 'it'", "needs `from` and `to`"),
        (MAIL, "ca_file = 'missing.pem'", "missing.pem"),
    ] {
        let error =
            check(&format!("[destination.it]\n{start}\n{line}"), &[]).await.expect_err(line);
        assert!(
            error.contains("semel.toml, line 4: destination.it.") && error.contains(words),
            "{line}: {error}"
        );
    }
}

#[tokio::test]
async fn a_destination_must_say_whether_it_drops_repeats_and_a_gateway_where_its_app_is() {
    let unsaid = check("[destination.it]\nurl = 'http://127.0.0.1:1/'", &[]).await.unwrap_err();
    assert!(unsaid.contains("line 1") && unsaid.contains("add `idempotent = true` if"), "{unsaid}");
    let alone = format!("[destination.it]\n{HTTP}\n");
    assert!(check(&alone, &[]).await.unwrap().contains("destinations: 1"));
    assert!(
        check(&format!("{alone}[gateway]\nwait = '1s'"), &[])
            .await
            .unwrap_err()
            .contains("--upstream")
    );
    assert!(
        check(&format!("{alone}[cases]\nreport_to = 'x'"), &[])
            .await
            .unwrap_err()
            .contains("line 5")
    );
}

#[tokio::test]
async fn an_error_never_repeats_a_secret() {
    for lines in [
        "url = 'smtp://user:hush@host:port'",
        "url = 'smtp://hush@host'",
        "url = 'http://host/'\nproxy = 'https://user:hush@host'",
        "url = 'http://host/'\nprovider = 'stripe'\nsecret = \"hush\\nhush\"",
        "url = 'http://host/'\noauth2 = { client_id = 'a', client_secret = 'hush', token_url = 'hush' }",
        "url = 'smtps://user:${SECRET}@host/?tls=hush'",
        "url = 'https://user:hush@host/'",
        "url = 'http://host/'\nsecret = 'hush'",
        "url = 'http://host/'\nheaders = { Authorization = \"hush\\nhush\" }",
        "url = 'http://host/'\nheaders = 'Authorization: hush'",
    ] {
        let file = format!("[destination.it]\nidempotent = false\n{lines}");
        let error = check(&file, &[("SECRET", "hush")]).await.expect_err(lines);
        assert!(!error.contains("hush"), "{error}");
    }
}
