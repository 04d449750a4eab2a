"""The library, plain SQL and the binary must agree on when two values are the same."""

import json
from collections import OrderedDict
from decimal import Decimal, localcontext
from enum import Enum, IntEnum
from hashlib import sha256

import pytest

import semel
from processes import AS_ADMIN, free_port, request, semel_node
from scenario_runner import SHARED, exact

VECTORS = SHARED["fingerprints"]
SPELLINGS = [(vector, spelling) for vector in VECTORS for spelling in vector["spellings"]]


def stored(database, table):
    rows = database.run(f"SELECT t.key, t.fingerprint FROM {database.prefix}{table} t")
    return {int(key): fingerprint.hex() for key, fingerprint in rows}


EXPECTED = {key: vector["fingerprint"] for key, (vector, _) in enumerate(SPELLINGS)}


def test_each_spelling_has_its_canonical_form():
    for vector, spelling in SPELLINGS:
        assert semel.canonical_json(exact(spelling)) == vector["canonical"]
        assert "01" + sha256(vector["canonical"].encode()).hexdigest() == vector["fingerprint"]
    assert len({vector["fingerprint"] for vector in VECTORS}) == len(VECTORS)


def test_the_library_stores_each_fingerprint(app, database):
    def claim_and_send():
        for key, (_, spelling) in enumerate(SPELLINGS):
            semel.once(app.db, "vectors", "", key, lambda: None, request=exact(spelling))
            semel.send(app.db, "vectors", key, exact(spelling))

    semel.transaction(app.db, claim_and_send)
    assert stored(database, "claims") == stored(database, "records") == EXPECTED


def test_the_binary_stores_each_fingerprint_and_the_library_repeats_its_messages(ledger, tmp_path):
    settings = f'[destination.vectors]\nurl = "http://127.0.0.1:{free_port()}"\nidempotent = false'
    with semel_node(ledger, tmp_path, settings) as port:
        for key, (_, spelling) in enumerate(SPELLINGS):
            headers = AS_ADMIN | {"Idempotency-Key": key, "Content-Type": "application/json"}
            assert request(port, "POST", "/v1/messages/vectors?delay=1d", spelling.encode(), headers).status == 202

    assert stored(ledger, "records") == EXPECTED
    for key, (_, spelling) in enumerate(SPELLINGS):
        assert semel.send(ledger.connection, "vectors", key, exact(spelling)) is False


def test_postgres_gives_each_spelling_its_fingerprint_with_no_library(postgres):
    for key, (_, spelling) in enumerate(SPELLINGS):
        postgres.call(postgres.connection, "send", "vectors", str(key), spelling)
    assert stored(postgres, "records") == EXPECTED


def test_pythons_own_types_are_spelled_by_their_meaning():
    size, state = IntEnum("Size", {"LARGE": 3}), Enum("State", {"OPEN": "open"}, type=str)
    value = OrderedDict(b=(0.1, 500.0, 1e22, 1e-7, -0.0), a=[size.LARGE, state.OPEN, True])
    written = '{"a": [3, "open", true], "b": [0.1, 500, 10000000000000000000000, 0.0000001, 0]}'
    assert semel.canonical_json(value) == written
    assert json.loads(written)["b"] == list(value["b"])


def test_the_decimal_context_rounds_nothing():
    with localcontext() as context:
        context.prec = 2
        assert semel.canonical_json([Decimal("1234.50"), 12345, 1.2345]) == "[1234.5, 12345, 1.2345]"


@pytest.mark.parametrize("value", [float("nan"), float("inf"), Decimal("1e999999999"), "\0", "\ud83d", {"\ud83d": 1}])
def test_a_value_that_cannot_be_stored_is_invalid(value):
    with pytest.raises(semel.InvalidArgumentError):
        semel.canonical_json(value)


@pytest.mark.parametrize("value", [{1: "a"}, {"a"}, b"a", object()])
def test_a_value_that_is_not_json_is_refused(value):
    with pytest.raises(TypeError, match="JSON"):
        semel.canonical_json(value)
