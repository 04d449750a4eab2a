"""What may be passed as the connection, and the manual's recipes for SQLAlchemy and DB-API."""

import subprocess
import sys
from contextlib import closing
from datetime import datetime

import psycopg
import psycopg2.pool
import psycopg_pool
import pytest
from sqlalchemy import update
from sqlalchemy.ext.asyncio import AsyncSession
from sqlalchemy.orm import DeclarativeBase, Mapped, Session, mapped_column, scoped_session, sessionmaker

import semel.testing
from apps import engine
from manual import example


class Model(DeclarativeBase):
    id: Mapped[int] = mapped_column(primary_key=True)


class Cart(Model):
    __tablename__ = "carts"
    user_id: Mapped[int]
    is_open: Mapped[bool]


class Order(Model):
    __tablename__ = "orders"
    cart_id: Mapped[int]


def defined(code):
    names = {"semel": semel, "update": update, "Cart": Cart, "Order": Order}
    exec(code, names)  # noqa: S102
    return names


@pytest.fixture
def session(ledger):
    with closing(scoped_session(sessionmaker(engine(ledger, ledger.sqlalchemy_scheme)))) as session:
        yield session


def test_the_sqlalchemy_recipe(session, ledger):
    Model.metadata.create_all(session.get_bind())
    session.add(Cart(id=1, user_id=7, is_open=True))
    session.commit()
    order_cart = defined(example("sqlalchemy-order"))["order_cart"]

    assert [order_cart(session, 7, "a", 1) for _ in range(2)] == [semel.Once({"order": 1}, it) for it in (False, True)]
    with pytest.raises(LookupError):
        order_cart(session, 7, "another tab", 1)
    assert ledger.count("orders") == 1
    assert semel.testing.queued(ledger.connection, "warehouse") == {"ship-1": {"order": 1}}


def test_the_db_api_recipe(ledger):
    ledger.run("CREATE TABLE points (user_id integer, amount integer)")
    grant_points = defined(example("dbapi-points"))["grant_points"]
    assert [grant_points(ledger.connection, "evt_1", 7) for _ in range(2)] == [True, False]
    assert ledger.count("points") == 1


def test_the_pytest_recipe(ledger, tmp_path):
    url = engine(ledger, ledger.sqlalchemy_scheme).url.render_as_string(hide_password=False)
    (tmp_path / "conftest.py").write_text(example("pytest-flush"))
    (tmp_path / "test_app.py").write_text(f"""
import pytest, semel, sqlalchemy.orm

@pytest.fixture
def session():
    with sqlalchemy.orm.Session(sqlalchemy.create_engine({url!r})) as session:
        yield session

@pytest.mark.parametrize("turn", [1, 2])
def test_send(session, turn):
    assert semel.send(session, "receipts", "k", turn)
    session.commit()
""")
    subprocess.run([sys.executable, "-m", "pytest", "-p", "no:django"], cwd=tmp_path, check=True)
    assert semel.testing.queued(ledger.connection, "receipts") == {"k": 2}


def test_flush_leaves_the_apps_tables_alone_whatever_their_names(ledger):
    table = ledger.prefix + "apps_own"
    ledger.run(f"CREATE TABLE {table} AS SELECT 1 AS n")
    semel.testing.flush(ledger.connection)
    assert ledger.count(table) == 1


def test_work_that_rolls_its_session_back_gives_no_value(session, ledger):
    with pytest.raises(semel.BrokenTransactionError):
        semel.once(session, "orders", 7, "k", session.rollback)
    session.commit()
    assert ledger.count(ledger.prefix + "claims") == 0


def test_a_session_that_cannot_have_a_transaction_runs_no_work(ledger):
    with Session(engine(ledger, ledger.sqlalchemy_scheme).execution_options(isolation_level="AUTOCOMMIT")) as session:
        with pytest.raises(RuntimeError, match="AUTOCOMMIT"):
            semel.transaction(session, pytest.fail)
        with pytest.raises(RuntimeError, match="AUTOCOMMIT"):
            semel.once(session, "orders", 7, "k", pytest.fail)


def test_a_pool_is_told_what_to_pass_and_its_connection_works(postgres):
    bound = engine(postgres, postgres.sqlalchemy_scheme)
    with psycopg_pool.ConnectionPool(postgres.url, min_size=1, open=True) as pool:
        others = [psycopg2.pool.SimpleConnectionPool(0, 1, postgres.url), bound, sessionmaker(bound), AsyncSession()]
        for db in [pool, *others, postgres.connection.cursor(), postgres.url, None]:
            with pytest.raises(TypeError, match="take a connection first") as caught:
                semel.once(db, "orders", 7, "k", pytest.fail)
            assert postgres.login["password"] not in str(caught.value)
        with pool.connection() as connection:
            semel.send(connection, "receipts", "k", {})
    assert semel.testing.queued(postgres.connection, "receipts") == {"k": {}}


def test_retries_end(postgres, monkeypatch):
    monkeypatch.setattr("time.sleep", lambda _: None)
    runs = []

    def work():
        runs.append(1)
        postgres.run("DO 'BEGIN RAISE serialization_failure; END'")

    with pytest.raises(psycopg.errors.SerializationFailure):
        semel.once(postgres.connection, "orders", 7, "k", work)
    assert len(runs) == 10


def test_psycopgs_rollback_gives_no_value(postgres):
    def work():
        raise psycopg.Rollback

    with pytest.raises(semel.BrokenTransactionError):
        semel.once(postgres.connection, "orders", 7, "k", work)


@pytest.mark.parametrize("caller", [Cart(id=1), 7.0, True, b"7", ["7"]], ids=lambda caller: type(caller).__name__)
def test_a_caller_must_be_an_id(postgres, caller):
    with pytest.raises(semel.InvalidArgumentError, match="a string, an int or a UUID"):
        semel.once(postgres.connection, "orders", caller, "k", pytest.fail)


def test_a_time_must_have_a_zone(postgres):
    with pytest.raises(semel.InvalidArgumentError, match="time zone"):
        semel.reschedule(postgres.connection, "receipts", "k", datetime.now())


def test_the_package_is_typed_and_imports_no_driver_or_framework():
    code = """
import importlib.resources, sys, semel.alembic, semel.testing
assert importlib.resources.files(semel).joinpath("py.typed").is_file()
assert not {"alembic", "django", "sqlalchemy", "psycopg", "psycopg2", "pymysql", "MySQLdb"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", code], check=True)
