use axum::routing::post;
use axum::{Json, Router};
use ppay_sandbox::{Fault, Sandbox, bank_reference};
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::sync::mpsc::{self, UnboundedReceiver};

use crate::client::{QUEUED, check, get, start};

const FIRST_JOB: &str = "/api/v1/jobs/job-1";

async fn receive_webhooks(sandbox: &Sandbox) -> UnboundedReceiver<Value> {
    let (sender, webhooks) = mpsc::unbounded_channel();
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    sandbox.set_webhook(format!("http://{}/", listener.local_addr().unwrap()).parse().unwrap());
    let receive = async move |Json(job): Json<Value>| sender.send(job).unwrap();
    tokio::spawn(axum::serve(listener, Router::new().route("/", post(receive))).into_future());
    webhooks
}

async fn poll_until_closed(sandbox: &Sandbox) -> Value {
    loop {
        let job = get(sandbox, FIRST_JOB).await.body;
        if job["status"] != "pending" {
            return job;
        }
    }
}

#[tokio::test]
async fn a_job_gives_one_result_by_webhook_and_by_any_poll_but_the_first() {
    let sandbox = start().await;
    let mut webhooks = receive_webhooks(&sandbox).await;
    let answer = check(&sandbox, QUEUED, "slip").await.unwrap();
    assert_eq!((answer.status, answer.body), (202, json!({ "jobId": "job-1" })));
    let finished = json!({
        "jobId": "job-1", "reference": "order-1", "status": "finished",
        "id": "check-1", "result": "valid", "slip": { "reference": bank_reference(b"slip") },
    });
    assert_eq!(webhooks.recv().await.unwrap(), finished);

    sandbox.fail_polls(1);
    assert_eq!(get(&sandbox, FIRST_JOB).await.status, 500);
    assert_eq!(get(&sandbox, FIRST_JOB).await.body["status"], "pending");
    assert_eq!(get(&sandbox, FIRST_JOB).await.body, finished);
    assert_eq!(get(&sandbox, "/api/v1/jobs/job-2").await.status, 404);
    assert_eq!((sandbox.polls(), sandbox.charges()), (4, 1));
}

#[tokio::test]
async fn an_unavailable_job_is_refunded_when_it_closes() {
    let sandbox = start().await;
    sandbox.hold_jobs();
    sandbox.fail_next([Fault::JobUnavailable]);
    check(&sandbox, QUEUED, "slip").await.unwrap();
    for _ in 0..10 {
        assert_eq!(get(&sandbox, FIRST_JOB).await.body["status"], "pending");
    }
    assert_eq!(sandbox.charges(), 1);
    sandbox.release();
    let job = poll_until_closed(&sandbox).await;
    assert_eq!([&job["status"], &job["code"]], ["failed", "SERVICE_UNAVAILABLE"]);
    assert_eq!(sandbox.charges(), 0);
}

#[tokio::test]
async fn a_webhook_can_be_lost_or_early_or_outlive_a_lost_answer() {
    let sandbox = start().await;
    let mut webhooks = receive_webhooks(&sandbox).await;
    sandbox.fail_next([Fault::WebhookLost, Fault::WebhookEarly, Fault::AnswerLost]);
    check(&sandbox, QUEUED, "one").await.unwrap();
    assert_eq!(poll_until_closed(&sandbox).await["result"], "valid");

    check(&sandbox, QUEUED, "two").await.unwrap();
    assert_eq!(webhooks.try_recv().unwrap()["jobId"], "job-2");

    assert!(check(&sandbox, QUEUED, "three").await.is_none());
    assert_eq!(webhooks.recv().await.unwrap()["jobId"], "job-3");
}
