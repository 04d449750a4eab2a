"""The manual's order recipe and the SQL functions, from psycopg. Prints how many orders there are."""

import multiprocessing
import os
import sys
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial
from hashlib import sha256

import psycopg
from psycopg.types.json import Jsonb

from manual import example

recipe = {"Jsonb": Jsonb}
exec(example("psycopg-place-order"), recipe)  # noqa: S102
place_order = recipe["place_order"]


def connect():
    return psycopg.connect(sys.argv[1], autocommit=True)


db = connect()
db.execute("CREATE TABLE carts (id int PRIMARY KEY, user_id int, state text DEFAULT 'open')")
db.execute("CREATE TABLE orders (id serial, cart_id int, user_id int)")
db.execute("INSERT INTO carts SELECT n, CASE n WHEN 9 THEN 8 ELSE 7 END FROM generate_series(1, 9) n")


def one(sql, *values):
    return db.execute(sql, values or None).fetchone()[0]


def orders(cart):
    return one("SELECT count(*) FROM orders WHERE cart_id = %s", cart)


def sqlstate(work):
    try:
        work()
    except psycopg.Error as error:
        return error.sqlstate


def connected(work):
    with connect() as connection:
        return work(connection)


def processes(count):
    # Forked, because a spawned process would run this whole script again.
    return ProcessPoolExecutor(count, multiprocessing.get_context("fork"))


def behind(first, others, commit=True, pool=ThreadPoolExecutor):
    """Runs `first`, and ends its transaction only when all the others are waiting for it."""
    waiting = """SELECT count(*) FROM pg_stat_activity
                 WHERE datname = current_database() AND wait_event_type = 'Lock'"""
    holder = connect()
    with pool(len(others)) as workers:
        with holder.transaction(force_rollback=not commit):
            result = first(holder)
            futures = [workers.submit(connected, other) for other in others]
            while one(waiting) < len(others):
                assert not any(future.done() for future in futures), "a contender did not wait"
                time.sleep(0.01)
        return result, [future.result() for future in futures]


def order(attempt, cart, user=7):
    return lambda connection: place_order(connection, user, attempt, cart)


def duplicates_wait_and_get_the_first_result():
    (result, duplicate), others = behind(order("a", 1), [order("a", 1)] * 3)
    assert result["placed"] and not duplicate and others == [(result, True)] * 3
    assert orders(1) == 1


def when_the_first_rolls_back_one_waiter_does_the_work():
    _, others = behind(order("b", 2), [order("b", 2)] * 3, commit=False)
    assert sorted(duplicate for _, duplicate in others) == [False, True, True]
    assert all(result["order"] == one("SELECT id FROM orders WHERE cart_id = 2") for result, _ in others)
    assert orders(2) == 1


def other_tabs_learn_which_order_took_the_cart():
    (won, _), others = behind(order("tab 1", 3), [order("tab 2", 3), order("tab 3", 3)])
    assert others == [({"order": won["order"], "placed": False}, False)] * 2
    assert orders(3) == 1


def grant_points(connection):
    """A webhook's handler. Gives its answer, and the process that gave it."""
    with connection.transaction():
        first, result = connection.execute("SELECT first, result FROM semel.claim('points', '', 'evt_1')").fetchone()
        if first:
            (points,) = connection.execute("UPDATE members SET points = points + 50 RETURNING points").fetchone()
            result = {"points": points}
            connection.execute("SELECT semel.finish('points', '', 'evt_1', %s)", [Jsonb(result)])
        return result, os.getpid()


def a_webhook_resent_to_other_processes_during_its_first_delivery_grants_points_once():
    db.execute("CREATE TABLE members AS SELECT 0 AS points")
    first, resent = behind(grant_points, [grant_points] * 2, pool=processes)
    results, pids = zip(first, *resent)
    assert one("SELECT points FROM members") == 50
    assert results == ({"points": 50},) * 3 and len(set(pids)) == 3


# The two paths share only the key. Neither looks at the cart's state, and no constraint stops a second order.
def complete_from_storefront(cart, connection):
    key = f"cart:{cart}"
    with connection.transaction():
        claim = "SELECT first, result FROM semel.claim('checkout', '', %s)"
        first, result = connection.execute(claim, [key]).fetchone()
        if not first:
            return result["order"]
        connection.execute("UPDATE shop_carts SET state = 'completed' WHERE id = %s", [cart])
        insert = "INSERT INTO shop_orders (cart_id, source) VALUES (%s, 'storefront') RETURNING id"
        (placed,) = connection.execute(insert, [cart]).fetchone()
        connection.execute("SELECT semel.finish('checkout', '', %s, %s)", [key, Jsonb({"order": placed})])
        return placed


def complete_from_webhook(event, connection):
    with connection.transaction():
        claim = "SELECT first, result FROM semel.claim('checkout', '', 'cart:' || %(cart)s, fields => %(fields)s)"
        first, result = connection.execute(claim, event | {"fields": Jsonb({"event": event["id"]})}).fetchone()
        if not first:
            return result["order"]
        complete = """
            WITH paid AS (UPDATE shop_carts SET state = 'completed' WHERE id = %(cart)s RETURNING id),
                 placed AS (INSERT INTO shop_orders (cart_id, source) SELECT id, 'webhook' FROM paid RETURNING id)
            SELECT id, semel.finish('checkout', '', 'cart:' || %(cart)s, jsonb_build_object('order', id)) FROM placed"""
        return connection.execute(complete, event).fetchone()[0]


def a_storefront_and_a_webhook_that_complete_one_cart_all_learn_of_one_order():
    db.execute("CREATE TABLE shop_carts AS SELECT id, 'open' AS state FROM generate_series(1, 2) id")
    db.execute("CREATE TABLE shop_orders (id serial, cart_id int, source text)")
    for cart, winner in [(1, "storefront"), (2, "webhook")]:
        storefront = partial(complete_from_storefront, cart)
        webhook, other_event = (partial(complete_from_webhook, {"id": f"evt_{n}", "cart": cart}) for n in (2, 3))
        first = storefront if winner == "storefront" else webhook
        placed, others = behind(first, [storefront, webhook, other_event])
        rows = db.execute("SELECT id, source FROM shop_orders WHERE cart_id = %s", [cart]).fetchall()
        assert rows == [(placed, winner)], rows
        assert others == [placed] * 3


def another_user_with_the_same_attempt_id_gets_their_own_order():
    result, duplicate = place_order(db, 8, "a", 9)
    assert result["placed"] and not duplicate and orders(9) == 1
    assert place_order(db, 8, "not theirs", 1) == ({"order": None, "placed": False}, False)


def a_duplicate_leaves_a_larger_transaction_usable():
    with db.transaction():
        assert one("SELECT first FROM semel.claim('orders', '7', 'a')") is False
        place_order(db, 7, "c", 4)
    assert orders(4) == 1


def under_higher_isolation_a_duplicate_is_told_to_try_again():
    for cart, level in [(5, psycopg.IsolationLevel.REPEATABLE_READ), (6, psycopg.IsolationLevel.SERIALIZABLE)]:
        attempt = order(level.name, cart)

        def strict(connection, level=level, attempt=attempt):
            connection.isolation_level = level
            return sqlstate(lambda: attempt(connection)), attempt(connection)

        (result, _), others = behind(attempt, [strict] * 3)
        assert others == [("40001", (result, True))] * 3 and orders(cart) == 1


def a_claim_that_is_not_finished_cannot_commit():
    claim = "SELECT first FROM semel.claim('orders', '7', 'd')"

    def forget():
        with db.transaction():
            db.execute(claim)
            db.execute("INSERT INTO orders (cart_id) VALUES (7)")

    assert [sqlstate(lambda: db.execute(claim)), sqlstate(forget)] == ["SE003"] * 2 and orders(7) == 0
    assert place_order(db, 7, "d", 7)[1] is False


def misuse_has_its_own_sqlstate():
    for sql, expected in [
        ("semel.claim('orders', '7', 'a', '{\"cart\": 2}')", "SE002"),
        ("semel.claim('orders', NULL, 'k')", "SE001"),
        ("semel.claim('orders', E'a\\n', 'k')", "SE001"),
        ("semel.claim('orders', '', '')", "SE001"),
        ("semel.claim('orders', '', 'clé')", "SE001"),
        ("semel.claim('orders', '', repeat('k', 256))", "SE001"),
        ("semel.claim('two words', '', 'k')", "SE001"),
        ("semel.claim('orders', '', 'k', fields => '[]')", "SE001"),
        ("semel.bind('slip', NULL, '1')", "SE001"),
        ("semel.bind('slip', '', 1)", "SE001"),
        ("semel.finish('orders', '7', 'a', '1')", "SE004"),
        ("semel.claim('orders', '', 'k'), semel.claim('orders', '', 'k')", "SE004"),
    ]:
        assert sqlstate(lambda sql=sql: db.execute(f"SELECT {sql}")) == expected, sql


def requests_are_compared_by_meaning_and_null_skips_the_comparison():
    claim = "SELECT result FROM semel.claim('sums', 'ผู้ใช้', 'k', %s::jsonb, '{\"n\": 5, \"none\": null}')"
    with db.transaction():
        one(claim, '{"a": [500.00, "1.50"], "b": {"c": 0.10}, "id": 9007199254740992}')
        one("SELECT semel.finish('sums', 'ผู้ใช้', 'k', '[1]')")
    stored = b'{"a": [500, "1.50"], "b": {"c": 0.1}, "id": 9007199254740992}'
    assert one("SELECT fingerprint FROM semel.claims WHERE name = 'sums'") == b"\1" + sha256(stored).digest()
    same = '{"id":9007199254740992,"b":{"c":1e-1},"a":[500,"1.50"]}'
    assert one(claim, same) == one(claim, None) == [1]
    for other in [same.replace("992", "993"), same.replace("1.50", "1.5")]:
        assert sqlstate(lambda other=other: one(claim, other)) == "SE002"


def an_integer_caller_is_its_digits_and_a_null_delay_is_none():
    with db.transaction():
        assert one("SELECT first FROM semel.claim('typed', %s, 'k')", 7)
        one("SELECT semel.finish('typed', %s::bigint, 'k', '1')", 7)
        assert one("SELECT semel.send('typed', 'k', '{}', %s)", None)
    assert one("SELECT due_at <= now() FROM semel.records WHERE destination = 'typed'")
    assert one("SELECT result FROM semel.claim('typed', %s, 'k')", "7") == 1
    assert one("SELECT semel.forget('typed', %s, 'k')", 7)
    assert sqlstate(lambda: one("SELECT semel.claim('typed', NULL::bigint, 'k')")) == "SE001"


def a_value_has_one_owner_until_that_owner_lets_go():
    def bind(owner):
        return lambda connection: connection.execute("SELECT semel.bind('slip', 'R1', %s)", [owner]).fetchone()[0]

    assert behind(bind(1), [bind(2), bind(3), bind("1")]) == (1, [1, 1, "1"])
    assert [one("SELECT semel.unbind('slip', 'R1', %s)", owner) for owner in (2, 1)] == [False, True]
    assert bind(2)(db) == 2


def expired_keys_run_again_and_are_swept_but_bindings_stay():
    def claim(key, keep):
        with db.transaction():
            first = one("SELECT first FROM semel.claim('brief', '', %s, keep => %s::interval)", key, keep)
            if first:
                one("SELECT semel.finish('brief', '', %s)", key)
            return first

    assert [claim("k", "1 microsecond"), claim("k", "1 microsecond")] == [True, True]
    assert claim("for ever", None)
    assert [one("SELECT semel.sweep()"), one("SELECT semel.sweep()")] == [1, 0]
    assert not claim("for ever", None) and one("SELECT semel.bind('slip', 'R1', 3)") == 2


for check in [
    duplicates_wait_and_get_the_first_result,
    when_the_first_rolls_back_one_waiter_does_the_work,
    other_tabs_learn_which_order_took_the_cart,
    a_webhook_resent_to_other_processes_during_its_first_delivery_grants_points_once,
    a_storefront_and_a_webhook_that_complete_one_cart_all_learn_of_one_order,
    another_user_with_the_same_attempt_id_gets_their_own_order,
    a_duplicate_leaves_a_larger_transaction_usable,
    under_higher_isolation_a_duplicate_is_told_to_try_again,
    a_claim_that_is_not_finished_cannot_commit,
    misuse_has_its_own_sqlstate,
    requests_are_compared_by_meaning_and_null_skips_the_comparison,
    an_integer_caller_is_its_digits_and_a_null_delay_is_none,
    a_value_has_one_owner_until_that_owner_lets_go,
    expired_keys_run_again_and_are_swept_but_bindings_stay,
]:
    check()
print(one("SELECT count(*) FROM orders"))
