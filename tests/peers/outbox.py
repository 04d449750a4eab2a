"""semel.send from psycopg. Prints what each call gave, or its SQLSTATE."""

import json
import sys
from datetime import timedelta

import psycopg
from psycopg.types.json import Jsonb


def send(db, *arguments):
    places = ", ".join(["%s"] * len(arguments))
    try:
        with db.transaction():
            return db.execute(f"SELECT semel.send({places})", arguments).fetchone()[0]
    except psycopg.Error as error:
        return error.sqlstate


with psycopg.connect(sys.argv[1], autocommit=True) as db:
    with db.transaction(force_rollback=True):
        send(db, "app", "receipt-1", Jsonb({"order": "rolled back"}))
    calls = [
        ("app", "receipt-1", Jsonb({"order": 1})),
        ("app", "receipt-1", Jsonb({"order": 1.0})),
        ("app", "receipt-1", Jsonb({"order": 2})),
        ("two words", "k", Jsonb({})),
        ("app", None, Jsonb({})),
        ("app", "k", None),
        ("app", "k", Jsonb("x" * 10 * 1024 * 1024)),
        ("app", "reminder-1", Jsonb({}), timedelta(days=1)),
    ]
    print(json.dumps([send(db, *call) for call in calls]))
