"""Django's own ways to test, to flush and to run hooks."""

from contextlib import suppress

import pytest
from django.db import IntegrityError, connection, connections, transaction
from django.http import HttpResponse
from django.test import RequestFactory

import semel
from apps import DjangoApp
from deadlocks import lose_deadlock
from semel.django import CallerMiddleware, with_outcome
from shop import Shop

# Each of these tests fails if a key or a message of an earlier one is left.
PROJECT_TESTS = """
import pytest
from django.test import TransactionTestCase

def claim_and_send():
    assert semel.testing.queued(connection, "receipts") == {}
    claimed = semel.once(connection, "orders", 7, "k", lambda: semel.send(connection, "receipts", "r", [1]))
    assert not claimed.duplicate
    assert semel.transaction(connection, lambda: semel.testing.queued(connection, "receipts")) == {"r": [1]}

class RollingBack(TestCase):
    test_one = test_two = staticmethod(claim_and_send)

class Committing(TransactionTestCase):
    test_one = test_two = staticmethod(claim_and_send)

@pytest.mark.parametrize("turn", [1, 2])
def test_rolling_back(db, turn):
    claim_and_send()

@pytest.mark.parametrize("turn", [1, 2])
def test_committing(transactional_db, turn):
    claim_and_send()
"""


@pytest.mark.parametrize(
    ("runner", "summary"),
    [("manage.py test", "Ran 5 tests"), ("-m pytest --ds=shop.settings shop/tests.py", "9 passed")],
    ids=["django", "pytest"],
)
def test_a_projects_tests_have_the_schema_and_an_empty_ledger(empty_database, tmp_path, runner, summary):
    shop = Shop(empty_database, tmp_path / "shop")
    shop.append("shop/tests.py", PROJECT_TESTS)
    assert summary in shop.python(*runner.split())


def test_the_ledger_is_emptied_only_by_a_flush_that_was_confirmed(empty_database, tmp_path):
    shop, claims = Shop(empty_database, tmp_path / "shop"), empty_database.prefix + "claims"
    shop.python("manage.py", "migrate", "semel")
    semel.once(empty_database.connection, "orders", 7, "k", lambda: None)

    commands = "('migrate', 'semel', 'zero'), ('migrate',), ('makemigrations', '--check'), ('flush',)"
    code = f"from django.core.management import call_command\nfor words in {commands}: call_command(*words)"
    assert "Flush cancelled" in shop.python("manage.py", "shell", "--command", code, answer="no\n")
    assert empty_database.count(claims) == 1
    shop.python("manage.py", "flush", answer="yes\n")
    assert empty_database.count(claims) == 0


@pytest.fixture
def app(ledger):
    app = DjangoApp(ledger)
    yield app
    app.close()


def test_a_hook_runs_once_although_the_work_ran_twice(app, ledger):
    runs, hooks = [], []

    def work():
        runs.append(1)
        app.db.on_commit(lambda: hooks.append(1))
        if len(runs) == 1:
            lose_deadlock(app, ledger)

    semel.once(app.db, "orders", 7, "k", work)
    assert (len(runs), len(hooks)) == (2, 1)


def test_a_deadlock_in_a_hook_does_not_repeat_what_has_committed(app, ledger):
    def work():
        app.execute("INSERT INTO effects VALUES (1)")
        app.db.on_commit(app.transaction()(lambda: lose_deadlock(app, ledger)))

    with pytest.raises(Exception, match=r"(?i)deadlock"):
        semel.transaction(app.db, work)
    assert ledger.count("effects") == 1


def test_work_that_asks_for_a_rollback_gives_no_value(app, ledger):
    with pytest.raises(semel.BrokenTransactionError):
        semel.once(app.db, "orders", 7, "k", lambda: transaction.set_rollback(True, app.db.alias))
    assert ledger.count(ledger.prefix + "claims") == 0


def test_work_may_catch_an_error_outside_a_savepoint(app, ledger):
    def work():
        with suppress(IntegrityError), app.transaction():
            app.execute("INSERT INTO locks VALUES (1, 0)")
        app.execute("INSERT INTO effects VALUES (1)")

    semel.once(app.db, "orders", 7, "k", work)
    assert ledger.count("effects") == 1


def test_a_connection_that_atomic_cannot_cover_is_refused(ledger):
    with pytest.raises(TypeError, match="pass the connection"):
        semel.send(connections.create_connection(ledger.kind), "receipts", "k", {})
    with pytest.raises(TypeError, match="this connection is to sqlite"):
        semel.send(connection, "receipts", "k", {})


def test_any_id_of_a_caller_fits_a_header_and_stays_distinct(ledgers):
    class ByQuery(CallerMiddleware):
        def caller(self, request):
            return request.GET.get("id")

    ask, ids = ByQuery(lambda _: HttpResponse(status=404)), ["7", "7 ", "7%20", "é\r\nSet-Cookie: a"]
    responses = [ask(RequestFactory().get("/semel/caller", {"id": id})) for id in ids]
    assert [it["Semel-Caller"] for it in responses] == ["7", "7%20", "7%2520", "%C3%A9%0D%0ASet-Cookie:%20a"]
    assert responses[0]["Cache-Control"] == "no-store"
    assert [ask(RequestFactory().get(path)).status_code for path in ("/semel/caller", "/")] == [401, 404]


def test_a_mistyped_outcome_is_refused(ledgers):
    with pytest.raises(ValueError, match="not-done"):
        with_outcome(HttpResponse(), "not_done")
