//! Forms that come with no script.

use std::time::Duration;

use semel_tests::{App, Semel, Wire, until};

use super::{Browser, SESSION, paged, protecting, redirected, sets};

async fn has_in_flight(semel: &Semel, count: f64) {
    until("the clicks are under way", async || {
        semel.metric("semel_gateway_in_flight").await == count
    })
    .await;
}

#[tokio::test]
async fn a_double_click_orders_once_on_one_node_or_on_two() {
    let app = App::start();
    let (semel, browser) = (protecting(&app).await, Browser::of("a"));
    let twin = semel.twin().await;
    let click =
        |node| redirected(browser.submit(node, "sku=tea")).header("x-hold", "after").start();
    let clicks = [click(&semel), click(&semel), click(&twin)];
    has_in_flight(&semel, 2.0).await;
    has_in_flight(&twin, 1.0).await;
    app.release();
    for click in clicks {
        let response = click.await.unwrap().unwrap();
        assert!(response.header("location") == "/orders/1" && sets(&response, "flash="));
    }
    assert_eq!(app.orders(), 1);
}

#[tokio::test]
async fn a_click_that_takes_long_to_arrive_orders_nothing_more_on_one_node_or_on_two() {
    let app = App::start();
    let (semel, browser) = (protecting(&app).await, Browser::of("a"));
    let twin = semel.twin().await;
    let start = format!(
        "POST /orders HTTP/1.1\nhost: shop.example\ncookie: shop_session=a{SESSION}\nsec-fetch-mode: navigate\n\
         sec-fetch-dest: document\nsec-fetch-site: same-origin\n\
         content-type: application/x-www-form-urlencoded\ncontent-length: 7\n\nsku="
    );
    let mut slow = Vec::new();
    for node in [&semel, &twin] {
        slow.push(Wire::open(node.address, &start).await);
        has_in_flight(node, 1.0).await;
    }
    redirected(browser.submit(&semel, "sku=tea")).send().await;
    // A form that starts to arrive this long after a write has ended is a new write.
    tokio::time::sleep(Duration::from_secs(3)).await;
    for mut click in slow {
        click.write("tea").await;
        let head = click.read_until("\r\n\r\n").await;
        assert!(head.contains("location: /orders/1"), "{head}");
    }
    assert_eq!(app.orders(), 1);
}

#[tokio::test]
async fn the_same_form_after_its_page_was_shown_is_a_new_order_whichever_node_showed_it() {
    let app = App::start();
    let semel = protecting(&app).await;
    let (twin, mut browser) = (semel.twin().await, Browser::of("a"));
    for node in [&semel, &twin, &twin] {
        browser.take(&redirected(browser.submit(&semel, "add=1")).send().await);
        browser.take(&browser.navigate(node, "GET", "/cart").send().await);
    }
    for _ in 0..3 {
        browser.take(&paged(browser.submit(&semel, "add=1")).send().await);
    }
    assert_eq!(app.orders(), 6);
}

#[tokio::test]
async fn nothing_is_swallowed_for_a_browser_that_keeps_none_of_semels_cookies() {
    let app = App::start();
    let (semel, browser) = (protecting(&app).await, Browser::of("a"));
    for text in ["a", "b", "a"] {
        redirected(browser.submit(&semel, &format!("text={text}"))).send().await;
    }
    for _ in 0..7 {
        browser.navigate(&semel, "GET", "/cart").send().await;
        redirected(browser.submit(&semel, "text=a")).send().await;
    }
    assert_eq!(app.orders(), 10);
}

#[tokio::test]
async fn people_who_send_the_same_at_once_each_order_with_or_without_cookies() {
    let app = App::start();
    let semel = protecting(&app).await;
    let people = [Browser::of("a"), Browser::of("b"), Browser::default(), Browser::default()];
    let clicks = people.map(|it| it.submit(&semel, "sku=tea").header("x-hold", "after").start());
    app.has_orders(4).await;
    app.release();
    let mut names = Vec::new();
    for click in clicks {
        let mut browser = Browser::default();
        browser.take(&click.await.unwrap().unwrap());
        names.push(browser.0["semel-browser"].clone());
    }
    names.sort();
    names.dedup();
    assert_eq!(names.len(), 4);
}

#[tokio::test]
async fn what_is_not_the_sites_own_form_passes_unguarded() {
    let app = App::start();
    let (semel, browser) = (protecting(&app).await, Browser::of("a"));
    let post = || browser.call(&semel, "POST", "/orders").form("sku=tea");
    let from_bank =
        post().header("sec-fetch-mode", "navigate").header("sec-fetch-site", "cross-site");
    for call in [from_bank, post().header("sec-fetch-mode", "cors"), post()] {
        for _ in 0..2 {
            assert!(!sets(&call.send().await, "semel-"));
        }
    }
    assert_eq!(app.orders(), 6);
}
