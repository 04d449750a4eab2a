//! The manual's examples, run as they are written.

use semel_tests::manual::{blocks, shell};
use semel_tests::{App, Semel};
use serde_json::Value;

use crate::shop::{DAY, each};

#[tokio::test]
async fn an_order_is_confirmed_appealed_against_and_decided() {
    let (app, reports) = (App::start(), App::start());
    let rule = blocks("docs/similar.md", "toml")[0]
        .replace("[gateway]\n", &format!("[gateway]\nupstream = 'http://{}'\n", app.address));
    let console = blocks("docs/console.md", "toml")[0]
        .replace("127.0.0.1:3000", &reports.address.to_string());
    let semel = Semel::from_file(&(rule + &console), &[("SUPPORT_TOKEN", DAY)]).await;

    assert!(shell(&semel, "docs/similar.md", "order()").await.contains("suspected_duplicate"));
    assert_eq!(app.orders(), 2);
    let filed: Value = shell(&semel, "docs/similar.md", "curl").await.parse().unwrap();
    let mut shown: Value = blocks("docs/similar.md", "json")[0].parse().unwrap();
    for own in ["/id", "/orders/0/at", "/orders/1/at"] {
        *shown.pointer_mut(own).unwrap() = filed.pointer(own).unwrap().clone();
    }
    assert_eq!(filed, shown);

    assert!(shell(&semel, "docs/console.md", "v1()").await.contains(r#""result":"made""#));
    reports.has_writes(1).await;
    let decision = &serde_json::from_slice::<Value>(&reports.last().body).unwrap()["decision"];
    assert_eq!(
        (each(&decision["duplicates"], "key"), &decision["by"]),
        (vec!["second"], &"day-shift".into())
    );
}
