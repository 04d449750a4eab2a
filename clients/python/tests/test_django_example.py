"""The example shop under 50 requests at once. Orders are counted in its database, and mails at the mail server."""

import json
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from manual import example
from processes import AS_ADMIN, free_port, is_listening, request, semel_node
from servers import KINDS, run, wait_until
from shop import EXAMPLE, Browser, Shop, mail_server

COPIES = 50
ONCE = 'semel.once(connection, "orders", user.pk, attempt, place_order, request={"cart": cart_id})'
ATOMIC_REQUESTS = 'DATABASES["default"]["ATOMIC_REQUESTS"] = True'


@pytest.fixture(scope="module", params=KINDS, ids=lambda kind: kind.kind)
def migrated(request, tmp_path_factory):
    """Gives a database whose schema `manage.py migrate` has made."""
    with closing(request.param()) as database:
        Shop(database, tmp_path_factory.mktemp("set-up") / "shop").set_up()
        yield database


@pytest.fixture
def shop(migrated, tmp_path):
    migrated.run("DELETE FROM shop_order")
    migrated.run("DELETE FROM shop_cart")
    return Shop(migrated, tmp_path / "shop")


def order_at_once(shop, tabs):
    """Gives the responses, the ids of the orders, and the mails."""
    database, settings = shop.database, (shop.folder / "semel.toml").read_text()
    with (
        mail_server() as (smtp_port, mails),
        semel_node(database, shop.folder, settings.replace("1025", str(smtp_port))) as admin,
        shop.serve() as port,
        ThreadPoolExecutor(COPIES) as threads,
    ):
        browser = Browser(port, "buyer")
        forms = [browser.form() for _ in range(tabs)] * (COPIES // tabs)
        # No request gets past the cart until all of them are in the database.
        with database.other_transaction() as holder:
            run(holder, "SELECT id FROM shop_cart FOR UPDATE")
            sent = [threads.submit(browser.post, *form) for form in forms]
            database.await_waiters(COPIES)
        responses = [it.result() for it in sent]

        orders = [id for (id,) in database.run("SELECT id FROM shop_order")]
        for order in orders:
            message = request(admin, "GET", f"/v1/messages/receipts/receipt-{order}?wait=30s", headers=AS_ADMIN)
            assert json.loads(message.body)["state"] == "done"
        unsettled = f"SELECT count(*) FROM {database.prefix}records WHERE state <> 'done'"
        wait_until(lambda: database.one(unsettled) == 0)
    return responses, orders, mails


def statuses(responses):
    return Counter(response.status for response in responses)


@pytest.mark.parametrize("setting", ["", ATOMIC_REQUESTS], ids=["autocommit", "atomic-requests"])
def test_50_copies_make_one_order_and_one_mail(shop, setting):
    shop.append("shop/settings.py", setting)
    responses, [order], mails = order_at_once(shop, tabs=1)

    assert mails == [(["buyer@example.com"], f"Order {order}")]
    assert statuses(responses) == {201: 1, 200: COPIES - 1}
    assert {response.body for response in responses} == {b'{"order": %d}' % order}


def test_50_tabs_make_one_order_and_the_others_get_their_409_under_atomic_requests(shop):
    shop.append("shop/settings.py", ATOMIC_REQUESTS)
    responses, orders, mails = order_at_once(shop, tabs=COPIES)

    assert (len(orders), len(mails)) == (1, 1)
    assert statuses(responses) == {201: 1, 409: COPIES - 1}


def test_with_the_guards_taken_out_each_copy_makes_an_order_and_a_mail(shop):
    shop.replace("shop/views.py", "user=user, is_open=True", "user=user")
    shop.replace("shop/views.py", ONCE, "semel.Once(semel.transaction(connection, place_order), duplicate=False)")
    _, orders, mails = order_at_once(shop, tabs=1)

    assert (len(orders), len(mails)) == (COPIES, COPIES)


def test_behind_the_gateway_the_middleware_names_the_caller_and_a_view_states_its_outcome(shop):
    shop.append("shop/views.py", "from django.shortcuts import redirect\n" + example("django-outcome"))
    shop.append("shop/urls.py", 'urlpatterns.append(path("close", views.close_carts))')
    gateway, key = free_port(), {"Idempotency-Key": "close-1"}
    with shop.serve() as port:
        settings = f'listen = "127.0.0.1:{gateway}"\n' + example("django-gateway-settings").replace("8000", str(port))
        with semel_node(shop.database, shop.folder, settings):
            wait_until(lambda: is_listening(gateway))
            # The buyer signs in twice, and so has two sessions.
            browsers = [Browser(gateway, user) for user in ("buyer", "buyer", "other")]
            first, again, other = [
                browser.post("/close", browser.form()[1] | {"attempt": ""}, key) for browser in browsers
            ]
            stranger = request(gateway, "POST", "/close", "", key)

    assert [(it.status, it.headers["Semel-Outcome"]) for it in (first, again, other)] == [(302, "done")] * 3
    assert [it.headers["Idempotent-Replayed"] for it in (first, again, other)] == [None, "true", None]
    assert stranger.status == 401
    # The second session made a new cart when it loaded its form, and its request did not run.
    assert shop.database.one("SELECT count(*) FROM shop_cart WHERE is_open") == 1


def test_the_manual_quotes_the_example():
    assert example("django-order-view") in (EXAMPLE / "shop/views.py").read_text()
    assert example("django-test") in (EXAMPLE / "shop/tests.py").read_text()
    assert example("django-relay-settings") == (EXAMPLE / "semel.toml").read_text()
