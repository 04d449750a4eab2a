"""What happens when a transaction does not go as planned, through each driver and framework."""

import json
import traceback
from contextlib import suppress
from datetime import datetime, timedelta, timezone
from decimal import Decimal
from uuid import UUID, uuid4

import pytest
from django.db.transaction import TransactionManagementError
from psycopg import ProgrammingError
from sqlalchemy.exc import InvalidRequestError

import semel
from apps import DATABASE_ERRORS
from deadlocks import lose_deadlock
from servers import semel_command

EFFECT = "INSERT INTO effects VALUES (1)"
# Django, psycopg and SQLAlchemy have errors of their own for work that ends its transaction.
REFUSALS = (semel.BrokenTransactionError, TransactionManagementError, ProgrammingError, InvalidRequestError)


def once(app, work, key="k"):
    return app.owned(lambda: semel.once(app.db, "orders", 7, key, work))


def assert_nothing_was_kept(app, database):
    assert (database.count("effects"), database.count(database.prefix + "claims")) == (0, 0)
    assert once(app, lambda: "again") == semel.Once("again", duplicate=False)


def test_the_first_call_and_a_duplicate_get_the_very_same_value(app):
    value = {"lines": (1, 2.0, 1e23), "id": 10**30, "a": 0.1}
    first, second = once(app, lambda: value), once(app, lambda: None)
    assert repr(first.value) == repr(second.value) == repr({"a": 0.1, "id": 10**30, "lines": [1, 2, 10**23]})


@pytest.mark.parametrize("result", [Decimal("19.90"), {"at": datetime.now(timezone.utc)}, {1: 2}])
def test_a_result_that_would_come_back_changed_is_refused(app, database, result):
    with pytest.raises(TypeError, match="JSON"):
        once(app, lambda: app.execute(EFFECT) or result)
    assert_nothing_was_kept(app, database)


def test_async_work_is_refused(app, database):
    async def work():
        app.execute(EFFECT)

    with pytest.raises(TypeError, match="async"):
        semel.transaction(app.db, work)
    assert_nothing_was_kept(app, database)


def test_an_interrupt_rolls_back(app, database):
    def work():
        app.execute(EFFECT)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        once(app, work)
    assert_nothing_was_kept(app, database)


def test_without_autocommit_the_app_commits_even_if_once_comes_first(app, database):
    semel.once(app.db, "orders", 7, "k", lambda: app.execute(EFFECT))
    assert database.count("effects") == (1 if app.is_autocommitting else 0)
    app.commit()
    assert database.count("effects") == 1


def test_work_cannot_commit_an_unfinished_claim(app, database):
    def work():
        app.execute(EFFECT)
        app.commit()

    with pytest.raises(REFUSALS):
        once(app, work)
    assert_nothing_was_kept(app, database)


def test_work_that_rolls_back_and_goes_on_keeps_nothing(app, database):
    def work():
        app.rollback()
        app.execute(EFFECT)

    with pytest.raises(REFUSALS):
        once(app, work)
    assert_nothing_was_kept(app, database)


def test_a_transaction_that_swallowed_a_deadlock_is_not_reported_as_committed(app, database):
    def work():
        app.execute(EFFECT)
        with suppress(*DATABASE_ERRORS):
            lose_deadlock(app, database)
        with suppress(*DATABASE_ERRORS):
            app.execute(EFFECT)

    with pytest.raises(semel.BrokenTransactionError):
        semel.transaction(app.db, work)
    assert_nothing_was_kept(app, database)


def test_a_connection_that_is_lost_after_the_work_is_not_blamed_on_the_work(app, database):
    def work():
        app.execute(EFFECT)
        app.execute(database.mark_session)
        database.run(database.end_marked_session)

    with pytest.raises(DATABASE_ERRORS):
        semel.transaction(app.db, work)
    assert database.count("effects") == 0


def test_work_that_has_committed_a_part_is_not_run_again(app, database):
    runs = []

    def work():
        runs.append(1)
        app.execute(EFFECT)
        app.commit()
        lose_deadlock(app, database)

    with pytest.raises(REFUSALS):
        semel.transaction(app.db, work)
    assert len(runs) == 1


def test_a_duplicate_that_read_before_it_claimed_gets_the_result(app, database):
    app.owned(lambda: app.execute(database.read_from_snapshot))

    def read_and_claim():
        app.execute("SELECT count(*) FROM effects")
        semel.once(database.connection, "orders", 7, "k", lambda: "theirs")
        return semel.once(app.db, "orders", 7, "k", lambda: "ours")

    assert semel.transaction(app.db, read_and_claim) == semel.Once("theirs", duplicate=True)


def test_a_lock_timeout_undoes_all_the_work_and_is_not_retried(app, database):
    runs = []

    def work():
        runs.append(1)
        app.execute(EFFECT)
        app.execute(database.limit_lock_waits)
        app.execute("UPDATE locks SET n = 1 WHERE id = 1")

    with database.other_transaction() as holder:
        holder.cursor().execute("UPDATE locks SET n = n + 1 WHERE id = 1")
        with pytest.raises(DATABASE_ERRORS, match=r"(?i)lock.*timeout"):
            once(app, work)
    assert len(runs) == 1
    assert_nothing_was_kept(app, database)


def test_transaction_refuses_to_take_over_earlier_writes(app, database):
    with app.transaction():
        app.execute(EFFECT)
        with pytest.raises(RuntimeError, match=r"one is open|cannot be nested"):
            semel.transaction(app.db, lambda: app.execute(EFFECT))
    assert database.count("effects") == 1


def test_an_error_does_not_quote_the_payload(app):
    secret = uuid4().hex
    app.owned(lambda: semel.send(app.db, "receipts", "k", {}))
    with pytest.raises(semel.KeyReusedError) as caught:
        app.owned(lambda: semel.send(app.db, "receipts", "k", {"password": secret}))
    assert secret not in "".join(traceback.format_exception(caught.value))


def test_the_options_reach_the_ledger(ledger):
    db = ledger.connection
    at = datetime.now(timezone(timedelta(hours=7))).replace(microsecond=0) + timedelta(days=2)
    trace, key = f"00-{'1' * 32}-{'2' * 16}-01", UUID(int=1)

    def work():
        semel.send(db, "mail", "late", {}, delay=timedelta(days=1), fields={"order": 1}, group=1, traceparent=trace)
        semel.send(db, "mail", "moved", {})
        semel.reschedule(db, "mail", "moved", at)

    semel.once(db, "orders", 7, key, work, fields={"cart": 2}, keep=timedelta(days=3))

    def show(key, *scope):
        return json.loads(semel_command("keys", "show", key, *scope, "--json", "--store", ledger.url))

    def time(record, name):
        return datetime.fromisoformat(record[name].replace("Z", "+00:00"))

    claim = show(str(key), "--scope=once:orders", "--caller=7")
    late, moved = [show(key, "--scope=destination:mail") for key in ("late", "moved")]
    assert (claim["fields"], late["fields"], late["group"]) == ({"cart": "2"}, {"order": "1"}, "1")
    assert round((time(claim, "expires_at") - time(claim, "started_at")) / timedelta(hours=1)) == 72
    assert round((time(late, "due_at") - time(late, "started_at")) / timedelta(hours=1)) == 24
    assert time(moved, "due_at") == at
    assert any(trace.encode() in headers for (headers,) in ledger.run(f"SELECT headers FROM {ledger.prefix}payloads"))
