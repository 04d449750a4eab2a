"""Stripe's Python SDK, with its own keys and its own retries, against a port on loopback."""

import json
import sys

import stripe

stripe.api_key = "sk_test_loopback"
stripe.api_base = f"http://127.0.0.1:{sys.argv[1]}"
stripe.enable_telemetry = False

made = stripe.Customer.create(name="first")
stripe.Customer.create(name="second", idempotency_key="chosen")
error = None
try:
    stripe.Customer.create(name="changed", idempotency_key="chosen")
except stripe.StripeError as thrown:
    error = {"status": thrown.http_status, "type": thrown.error.type, "code": thrown.error.code}

replayed = made.last_response.headers.get("idempotent-replayed")
print(json.dumps({"id": made.id, "replayed": replayed, "error": error}))
