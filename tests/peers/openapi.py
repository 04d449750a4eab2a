"""Validates an OpenAPI document, and exchanges against it. Prints the paths that none has tried."""

import json
import sys

from jsonschema import Draft202012Validator
from openapi_spec_validator import validate

with open(sys.argv[1], encoding="utf-8") as file:
    given = json.load(file)
document = given["document"]
validate(document)


def check(value, content):
    # No member may be missing from the document either.
    schema = content["schema"] | {"components": document["components"], "unevaluatedProperties": False}
    Draft202012Validator(schema).validate(value)


for sample in given["samples"]:
    operation = document["paths"][sample["path"]]["get" if sample["sent"] is None else "post"]
    if taken := operation.get("requestBody", {}).get("content", {}).get("application/json"):
        check(sample["sent"], taken)
    responses = operation["responses"]
    sample["got"].pop("error", None)  # For Stripe's SDKs alone.
    check(sample["got"], responses.get(str(sample["status"]), responses["default"])["content"][sample["type"]])

print(json.dumps({"untried": sorted(set(document["paths"]) - {sample["path"] for sample in given["samples"]})}))
