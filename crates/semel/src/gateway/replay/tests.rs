//! What a try that ends late is told, when its key moves on meanwhile.

use std::convert::Infallible;
use std::sync::Arc;

use http::Request;
use http_body_util::BodyExt;
use semel_core::Verdict;
use tower::{Layer, ServiceExt, service_fn};

use super::*;
use crate::gateway::{Guard, Settings};
use crate::testing::orders::Shop;

/// Gives the status, the outcome and the body.
async fn gist(response: Response<Body>) -> String {
    let (head, body) = response.into_parts();
    let outcome = head.headers[OUTCOME_HEADER].to_str().unwrap();
    let body = body.collect().await.unwrap().to_bytes();
    format!("{} {outcome} {}", head.status.as_u16(), String::from_utf8_lossy(&body))
}

/// Gives a gateway, and the record in which a late try has found that another attempt was refused.
async fn refused_meanwhile(shop: &Shop) -> (Gateway, Record) {
    shop.claim("k", "tea").await;
    shop.refuse("k").await;
    (Gateway::new(shop.ledger.clone(), &Settings::default(), None).unwrap(), shop.record("k").await)
}

#[tokio::test]
async fn a_late_try_gets_its_own_response_after_a_correction_is_done() {
    let shop = Arc::new(Shop::open().await);
    let guard = Guard::new(shop.ledger.clone(), &Settings::default()).unwrap();
    // The try finds the ledger as it does when it writes its outcome again, after a lost acknowledgement.
    let app = service_fn(move |_| {
        let shop = shop.clone();
        async move {
            shop.refuse("k").await;
            shop.claim("k", "coffee").await;
            shop.finish("k", Verdict::Done).await;
            Ok::<_, Infallible>(Response::builder().status(422).body("no tea".to_owned()).unwrap())
        }
    });
    let request = Request::post("/orders").header("idempotency-key", "k").body(String::new());
    let response = guard.layer(app).oneshot(request.unwrap()).await.unwrap();
    assert_eq!(gist(response).await, "422 done no tea");
}

#[tokio::test]
async fn a_late_try_does_not_fetch_the_response_to_a_correction() {
    let shop = Shop::open().await;
    let (gateway, found) = refused_meanwhile(&shop).await;
    let response = Some(StoredBody::json("422"));
    let kept = set_aside::for_repeats(&gateway, &found, found.attempt.token, response).await;
    assert!(kept.is_ok());
    shop.claim("k", "coffee").await;
    shop.finish("k", Verdict::Done).await;

    let Reply::Replayed(response) = of_another_attempt(&gateway, &found).await else {
        panic!("the response that was set aside is not replayed");
    };
    assert_eq!(gist(response).await, "422 rejected 422");
}

#[tokio::test]
async fn a_late_try_does_not_fetch_the_response_of_a_key_that_was_freed_and_ran_again() {
    let shop = Shop::open().await;
    let (gateway, found) = refused_meanwhile(&shop).await;
    shop.settle("k", Verdict::NotDone).await;
    shop.claim("k", "tea").await;
    shop.finish("k", Verdict::Done).await;

    match of_another_attempt(&gateway, &found).await {
        Reply::Refused(problem) => assert_eq!(problem.code, Code::AnswerNotKept),
        Reply::Ran(response) | Reply::Replayed(response) => panic!("{}", gist(response).await),
    }
}
