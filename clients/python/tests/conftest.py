from contextlib import ExitStack, closing
from functools import partial

import django
import pytest
from django.conf import settings

import apps
import semel.testing
from servers import KINDS, ROOT, semel_command


@pytest.fixture(scope="session", autouse=True)
def _library_is_installed():
    assert not semel.__file__.startswith(str(ROOT / "clients/python/src")), "install the wheel, as scripts/python does"


@pytest.fixture(scope="session")
def ledgers():
    """Gives a database of each kind, whose schema the binary has made."""
    with ExitStack() as stack:
        databases = {kind.kind: stack.enter_context(closing(kind())) for kind in KINDS}
        aliases = {"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}}
        for kind, database in databases.items():
            semel_command("migrate", "--store", database.url)
            database.run("CREATE TABLE effects (n integer)")
            database.run("CREATE TABLE locks (id integer PRIMARY KEY, n integer)")
            database.run("INSERT INTO locks VALUES " + ", ".join(f"({id}, 0)" for id in range(1, 101)))
            login = {name.upper(): value for name, value in database.login.items()}
            aliases[kind] = {"ENGINE": database.django_engine, "NAME": database.name, **login}
        settings.configure(DATABASES=aliases)
        django.setup()
        yield databases


def emptied(database):
    semel.testing.flush(database.connection)
    database.run("DELETE FROM effects")
    return database


@pytest.fixture(params=[kind.kind for kind in KINDS])
def ledger(request, ledgers):
    """Runs a test once on each kind of database."""
    return emptied(ledgers[request.param])


@pytest.fixture
def postgres(ledgers):
    return emptied(ledgers["postgres"])


@pytest.fixture
def mysql(ledgers):
    return emptied(ledgers["mysql"])


@pytest.fixture(params=KINDS, ids=lambda kind: kind.kind)
def empty_database(request):
    with closing(request.param()) as database:
        yield database


@pytest.fixture(params=apps.WAYS, ids="-".join)
def way(request):
    """Runs a test once for each driver and framework, on each database."""
    return request.param


@pytest.fixture
def database(way, ledgers):
    return emptied(ledgers[way[0]])


@pytest.fixture
def connect(way, database):
    return partial(apps.connect, way, database)


@pytest.fixture
def app(connect):
    with connect() as app:
        yield app
