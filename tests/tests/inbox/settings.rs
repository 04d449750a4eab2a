//! Mistakes in a source's settings.

use semel_tests::run;

const APP: &str = "[destination.app]\nurl = 'http://127.0.0.1:1/'\nidempotent = false\n\
                   [destination.form]\nurl = 'http://127.0.0.1:1/'\nidempotent = false\nencode = 'form'\n\
                   [destination.mail]\nurl = 'smtp://127.0.0.1'\nidempotent = false\n[source.it]";
const STRIPE: &str = "provider = 'stripe'\nsecret = 'hush'\ndeliver_to = 'app'";
const ROUTED: &str = "provider = 'stripe'\nsecret = 'hush'";
const PAYPAL: &str = "provider = 'paypal'\nsecret = 'hush'\ndeliver_to = 'app'";
const OWN: &str =
    "secret = 'hush'\ndeliver_to = 'app'\n[source.it.scheme]\nheader = 'X-Sig'\nencoding = 'hex'";

async fn check(source: &str) -> Result<String, String> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("semel.toml"), format!("{APP}\n{source}")).unwrap();
    run(folder.path(), &[], &["check", "--config", "semel.toml"]).await
}

#[tokio::test]
async fn a_wrong_setting_is_named_with_its_line_and_no_secret_is_shown() {
    for (start, line, words) in [
        (STRIPE, "secrets = 'hush'", "unknown key `secrets`"),
        (STRIPE, "path = 'webhooks'", "a plain path"),
        (STRIPE, "types = 'a.b, c.d'", "its own quotes"),
        ("provider = 'stripe'\ndeliver_to = 'app'", "secret = 'sk_live_hush'", "an API key"),
        ("provider = 'stripe'\ndeliver_to = 'app'", "secret = '$STRIPE_SECRET'", "with braces"),
        ("provider = 'line'\ndeliver_to = 'app'", "secret = 12345", "type: a number, expected"),
        (STRIPE, "tolerance = 300", "with its unit"),
        (STRIPE, "token = 'header:X-Token'", "is for provider = \"token\""),
        (STRIPE, "id = 'header:Stripe-Signature'", "credential"),
        (STRIPE, "repeats = 'keep'", "expected one of drop, deliver"),
        (STRIPE, "ignore = 'header:X-Try'", "never compared"),
        ("provider = 'unverified'\ndeliver_to = 'app'", "ignore = '/try'", "needs `id`"),
        (STRIPE, "events = 'events'", "a JSON pointer"),
        (STRIPE, "scheme = { header = 'a', encoding = 'hex', signed = '{body}' }", "not both"),
        (STRIPE, "settles = { destination = 'app', key = '/a' }", "needs a lookup with rules"),
        ("secret = 'hush'\ndeliver_to = 'app'", "provider = 'strip'", "square, standard, stripe"),
        ("provider = 'stripe'\nsecret = 'hush'", "deliver_to = 'ap'", "no [destination.ap]"),
        ("provider = 'stripe'\nsecret = 'hush'", "deliver_to = 'mail'", "takes mail"),
        (ROUTED, "deliver_to = 'form'", "goes as it came"),
        ("provider = 'stripe'\ndeliver_to = 'app'", "secret = ' '", "cannot be empty"),
        ("provider = 'stripe'\ndeliver_to = 'app'", "secret = []", "is needed"),
        ("provider = 'adyen'\ndeliver_to = 'app'", "secret = 'hush'", "hexadecimal"),
        ("provider = 'standard'\ndeliver_to = 'app'", "secret = 'whsec_hush!'", "base64"),
        ("provider = 'sendgrid'\ndeliver_to = 'app'", "secret = 'hush'", "public key"),
        ("provider = 'unverified'\ndeliver_to = 'app'", "secret = 'hush'", "checks no secret"),
        ("provider = 'unverified'\ndeliver_to = 'app'", "types = 'paid'", "needs `type`"),
        (
            "provider = 'token'\nsecret = 'hush'\ndeliver_to = 'app'",
            "token = '/token'",
            "a body is stored",
        ),
        (
            "provider = 'line'\nsecret = 'hush'\ndeliver_to = 'app'",
            "id = 'header:X-Id'",
            "all have one id",
        ),
        (ROUTED, "deliver_to = ['app', 'app']", "names app twice"),
        (ROUTED, "deliver_to = ['app', { to = 'ap' }]", "no [destination.ap]"),
        (ROUTED, "deliver_to = [{ to = 'app', type = 'a' }]", "unknown key `type`"),
        (ROUTED, "deliver_to = [{ to = 'app', types = 'a, b' }]", "its own quotes"),
        (ROUTED, "deliver_to = []", "is needed"),
        (STRIPE, "keep_bodies = 30", "with its unit"),
        (STRIPE, "verify_token = 'hush'", "needs a handshake with `token`"),
        (STRIPE, "handshake = { echo = '/challenge' }", "needs a type"),
        (STRIPE, "certificate = 'hush'", "is for provider = \"paypal\""),
        (STRIPE, "live = [{ when = { type = 'a' } }]", "is no selector"),
        (PAYPAL, "certificate = 'paypal.pem'", "an RSA certificate in PEM"),
        (PAYPAL, "certificate_urls = 'http://certs.example/'", "must start with https://"),
        ("provider = 'standard'\ndeliver_to = 'app'", "secret = 'whsk_hush'", "private key"),
        ("provider = 'telnyx'\ndeliver_to = 'app'", "secret = 'hush'", "Ed25519 public key"),
        (OWN, "signed = 'v1'", "must have {body}"),
        (OWN, "signed = '{body}{nonce}'", "{header:Name}"),
        (OWN, "signed = '{timestamp}{body}'", "timestamp_header"),
    ] {
        let error = check(&format!("{start}\n{line}")).await.expect_err(line);
        let number = format!("line {}:", format!("{APP}\n{start}\n{line}").lines().count());
        assert!(
            error.contains(words) && error.contains(&number) && !error.contains("hush"),
            "{error}"
        );
    }
}

#[tokio::test]
async fn what_a_source_lacks_is_named_and_no_check_is_left_out_by_default() {
    for (source, words) in [
        ("deliver_to = 'app'", "source.it.provider: expected one of"),
        ("provider = 'stripe'\ndeliver_to = 'app'", "source.it.secret: is needed"),
        ("provider = 'stripe'\nsecret = 'hush'", "source.it.deliver_to: is needed"),
        (
            "provider = 'twilio'\nsecret = 'hush'\ndeliver_to = 'app'",
            "source.it.public_url: is needed",
        ),
        (
            "provider = 'square'\nsecret = 'hush'\ndeliver_to = 'app'",
            "source.it.public_url: is needed",
        ),
        (&format!("{STRIPE}\n[source.IT]\n{STRIPE}"), "another source listens"),
    ] {
        let error = check(source).await.expect_err(source);
        assert!(error.contains(words), "{error}");
    }
    let shown =
        check("provider = ' Unverified'\ndeliver_to = 'app'\nrepeats = 'Drop'").await.unwrap();
    assert!(shown.contains("source it: 127.0.0.1:8080/.semel/webhooks/it"));
}

#[tokio::test]
async fn a_source_with_no_id_is_refused_until_it_says_what_equal_bytes_mean() {
    let folder = tempfile::tempdir().unwrap();
    let token = "provider = 'token'\nsecret = 'hush'\ndeliver_to = 'app'";
    for source in [
        token,
        "provider = 'unverified'\ndeliver_to = 'app'",
        &format!("{OWN}\nsigned = '{{body}}'"),
    ] {
        std::fs::write(folder.path().join("semel.toml"), format!("{APP}\n{source}")).unwrap();
        for command in [&["check"][..], &["serve", "--listen", "0", "--admin", "0"]] {
            let args = [command, &["--config", "semel.toml"]].concat();
            let error = run(folder.path(), &[], &args).await.unwrap_err();
            let choices = ["source.it.repeats", "set `id`", r#"= "drop""#, r#"= "deliver""#];
            assert!(choices.iter().all(|it| error.contains(it)), "{error}");
        }
        for choice in ["id = '/id'", "repeats = 'drop'", "repeats = 'deliver'"] {
            check(&format!("{choice}\n{source}")).await.unwrap();
        }
    }
}
