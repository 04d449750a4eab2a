use ppay_sandbox::{Fault, MAX_SLIP_BYTES, Sandbox, bank_reference};
use serde_json::json;

use crate::client::{DIRECT, check, get, send, send_json, start};

#[tokio::test]
async fn a_slip_in_a_form_arrives_byte_for_byte() {
    let sandbox = start().await;
    let slip = b"\x89PNG\r\n\0\xff";
    let form = [
        b"--b\r\nContent-Disposition: form-data; name=\"reference\"\r\n\r\norder-1\r\n".as_slice(),
        b"--b\r\nContent-Disposition: form-data; name=\"slip\"; filename=\"a.png\"\r\n\r\n",
        slip,
        b"\r\n--b--\r\n",
    ];
    let answer = send(&sandbox, DIRECT, "multipart/form-data; boundary=b", &form.concat()).await;
    assert_eq!(
        answer.unwrap().body,
        json!({ "id": "check-1", "result": "valid", "slip": { "reference": bank_reference(slip) } })
    );
    let call = &sandbox.calls()[0];
    assert_eq!((&*call.reference, &*call.slip), ("order-1", slip.as_slice()));
}

#[tokio::test]
async fn invalid_and_repeated_slips_are_charged() {
    let sandbox = start().await;
    assert_eq!(check(&sandbox, DIRECT, "invalid one").await.unwrap().body["result"], "invalid");
    assert_eq!(check(&sandbox, DIRECT, "slip").await.unwrap().body["result"], "valid");
    let again = check(&sandbox, DIRECT, "slip").await.unwrap().body;
    assert_eq!([&again["result"], &again["code"]], ["invalid", "DUPLICATE_SLIP"]);
    assert_eq!(sandbox.charges(), 3);
}

#[tokio::test]
async fn a_wrong_token_is_refused() {
    let sandbox = Sandbox::start("127.0.0.1:0", "another").await.unwrap();
    assert_eq!(check(&sandbox, DIRECT, "slip").await.unwrap().status, 401);
    assert_eq!(get(&sandbox, "/api/v1/jobs/job-1").await.status, 401);
    assert_eq!((sandbox.calls().len(), sandbox.charges()), (1, 0));
}

#[tokio::test]
async fn a_bad_upload_costs_nothing_and_takes_no_fault() {
    let sandbox = start().await;
    sandbox.fail_next([Fault::Unavailable]);
    let oversized = "x".repeat(MAX_SLIP_BYTES + 1);
    assert_eq!(check(&sandbox, DIRECT, &oversized).await.unwrap().status, 413);
    assert_eq!(send_json(&sandbox, DIRECT, json!({ "slip": "a" })).await.unwrap().status, 400);
    for content_type in ["application/json", "multipart/form-data; boundary=b", "text/plain"] {
        assert_eq!(send(&sandbox, DIRECT, content_type, b"{").await.unwrap().status, 400);
    }
    assert_eq!(check(&sandbox, DIRECT, "slip").await.unwrap().status, 503);
    assert_eq!(sandbox.charges(), 0);
}

#[tokio::test]
async fn free_faults_come_in_order_and_leave_the_slip_unused() {
    let sandbox = start().await;
    let faults = json!([
        { "rate-limited": { "retry_after": 2 } },
        "unavailable", "bad-request", "unauthorized", "payment-required", "too-large",
        "result-error",
    ]);
    assert_eq!(send_json(&sandbox, "POST /sandbox/faults", faults).await.unwrap().status, 204);
    for status in [429, 503, 400, 401, 402, 413] {
        let answer = check(&sandbox, DIRECT, "slip").await.unwrap();
        assert_eq!(answer.status, status);
        assert_eq!(answer.head.contains("retry-after: 2"), status == 429);
    }
    for result in ["error", "valid"] {
        assert_eq!(check(&sandbox, DIRECT, "slip").await.unwrap().body["result"], result);
    }
    let shown = get(&sandbox, "/sandbox").await.body;
    assert_eq!(shown["charges"], 1);
    assert_eq!(shown["calls"].as_array().unwrap().len(), 8);
}

#[tokio::test]
async fn a_check_whose_answer_goes_astray_is_charged() {
    let sandbox = start().await;
    sandbox.fail_next([Fault::BadGateway, Fault::AnswerLost]);
    assert_eq!(check(&sandbox, DIRECT, "one").await.unwrap().status, 502);
    assert!(check(&sandbox, DIRECT, "two").await.is_none());
    assert_eq!(sandbox.charges(), 2);
}

#[tokio::test]
async fn a_hanging_check_is_charged_and_answers_once_released() {
    let sandbox = start().await;
    sandbox.fail_next([Fault::Hang]);
    let mut answer = Box::pin(check(&sandbox, DIRECT, "slip"));
    let charged = async { while get(&sandbox, "/sandbox").await.body["charges"] == 0 {} };
    tokio::select! {
        biased;
        _ = &mut answer => panic!("answered before the release"),
        () = charged => sandbox.release(),
    }
    assert_eq!(answer.await.unwrap().body["result"], "valid");
}
