"""The scenarios that every library runs."""

import pytest

import semel.testing
from apps import WAYS
from scenario_runner import SHARED, Runner

# Races take most of the time, so each driver and framework runs them in only one of its modes.
SECOND_MODES = {"psycopg-autocommit", "psycopg2-autocommit", "sqlalchemy-connection"}
RUNS = [
    pytest.param(way, scenario, id="-".join([*way, scenario["name"]]))
    for way in WAYS
    for scenario in SHARED["scenarios"]
    if way[1] not in SECOND_MODES or all(step["call"] != "race" for step in scenario["steps"])
]


@pytest.mark.parametrize(("way", "scenario"), RUNS)
def test_scenario(scenario, app, database, connect):
    Runner(app, database, connect).take(scenario["steps"])

    assert database.count("effects") == scenario["effects"]
    assert list(semel.testing.queued(database.connection, "receipts")) == scenario["queued"]
