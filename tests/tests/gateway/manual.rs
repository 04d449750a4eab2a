//! The manual's examples, run as they are written.

use std::path::Path;

use semel_tests::manual::{ROOT, blocks, page, shell};
use semel_tests::{App, Semel, run};

fn pages() -> Vec<String> {
    let docs = Path::new(ROOT).join("docs").read_dir().unwrap();
    let docs = docs.map(|file| format!("docs/{}", file.unwrap().file_name().display()));
    let docs = docs.filter(|name| name.ends_with(".md"));
    docs.chain(["README.md".into(), "examples/shop/README.md".into()]).collect()
}

#[tokio::test]
async fn every_example_of_settings_is_valid() {
    let examples: Vec<_> = pages().iter().flat_map(|name| blocks(name, "toml")).collect();
    assert!(examples.len() > 10);
    let folder = tempfile::tempdir().unwrap();
    let secret = "s".repeat(32);
    let env =
        ["JWT_SECRET", "LOOKUP_TOKEN", "PGPASSWORD", "PAY_TOKEN", "SMTP_PASSWORD", "SHOP_SECRET"];
    let env = env.into_iter().chain(["STRIPE_WEBHOOK_SECRET", "SUPPORT_TOKEN"]);
    let env: Vec<_> = env.map(|name| (name, &*secret)).collect();
    for example in examples {
        std::fs::write(folder.path().join("semel.toml"), &example).unwrap();
        let check = ["check", "--config", "semel.toml", "--upstream", "http://127.0.0.1:3000"];
        run(folder.path(), &env, &check).await.expect(&example);
    }
}

#[tokio::test]
async fn the_first_example_orders_once() {
    let app = App::start();
    let shown = shell(&Semel::start(&app, "").await, "docs/gateway.md", "curl").await;
    assert_eq!(shown.matches(r#"{"order":1}"#).count(), 2, "{shown}");
    assert_eq!((shown.matches("idempotent-replayed: true").count(), app.orders()), (1, 1));
}

#[tokio::test]
async fn the_commands_for_a_person_settle_an_unknown() {
    let app = App::start();
    let semel = Semel::start(&app, "").await;
    semel.order("7f3c").header("x-status", "500").send().await;
    shell(&semel, "docs/unknowns.md", "semel keys").await;
    assert_eq!(semel.order("7f3c").send().await.gist(), "200 answer_not_kept done replayed");
}

#[tokio::test]
async fn the_batch_job_runs_once() {
    let semel = Semel::start(&App::start(), "").await;
    assert_eq!(shell(&semel, "docs/jobs.md", "semel run").await, "sending the invoices\n");
    assert_eq!(shell(&semel, "docs/jobs.md", "semel run").await, "");
}

#[tokio::test]
async fn the_problem_document_and_the_page_are_as_shown() {
    let app = App::start();
    let template = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&template, &blocks("docs/http.md", "html")[0]).unwrap();
    let semel = Semel::start(&app, &format!("wait = '0s'\npage = {:?}", template.path())).await;
    let _first = semel.order("k").header("x-hold", "after").start();
    app.has_orders(1).await;

    let mut shown: serde_json::Value = blocks("docs/http.md", "json")[1].parse().unwrap();
    shown["id"] = app.order_ids()[0].as_str().into();
    assert_eq!(semel.order("k").send().await.json(), shown);
    let in_browser = semel.order("k").header("sec-fetch-mode", "navigate").send().await;
    assert!(in_browser.text().contains("<p>This is still being worked on (in_progress)</p>"));
}

#[tokio::test]
async fn an_outcome_is_as_shown() {
    let app = App::start();
    let semel = Semel::start(&app, "").await;
    semel.order("7f3c").send().await;
    let shown: serde_json::Value = blocks("docs/http.md", "json")[0].parse().unwrap();
    assert_eq!(semel.call("GET", "/.semel/outcome?key=7f3c").send().await.json(), shown);
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let anchor = |heading: &str| {
        let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
        words.replace(|c: char| !c.is_alphanumeric() && c != '-' && c != '_', "")
    };
    for name in pages() {
        let own = Path::new(ROOT).join(&name);
        for link in page(&name).split("](").skip(1).map(|rest| rest.split(')').next().unwrap()) {
            let (file, heading) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { own.clone() } else { own.with_file_name(file) };
            let has_heading = || {
                let text = std::fs::read_to_string(&target).unwrap();
                text.lines().any(|line| line.starts_with('#') && anchor(line) == heading)
            };
            assert!(
                target.exists() && (heading.is_empty() || has_heading()),
                "{name} links to {link}"
            );
        }
    }
}
