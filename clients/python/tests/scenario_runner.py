"""Takes the steps of `clients/scenarios.json`, whose format `clients/README.md` describes."""

import json
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta, timezone
from decimal import Decimal

import semel
from apps import DATABASE_ERRORS
from deadlocks import lose_deadlock
from servers import ROOT, wait_until

SHARED = json.loads((ROOT / "clients/scenarios.json").read_text(encoding="utf-8"))
assert SHARED["format"] == 1

ARGUMENTS = {
    "send": ["destination", "key", "payload"],
    "cancel": ["destination", "key"],
    "reschedule": ["destination", "key"],
    "bind": ["name", "value", "owner"],
    "unbind": ["name", "value", "owner"],
    "forget": ["name", "caller", "key"],
    "once": ["name", "caller", "key"],
}


class AppError(Exception):
    pass


ERRORS = {
    "invalid_argument": lambda error: isinstance(error, semel.InvalidArgumentError),
    "key_reused": lambda error: isinstance(error, semel.KeyReusedError),
    "broken_transaction": lambda error: isinstance(error, semel.BrokenTransactionError),
    "retryable": semel.is_retryable,
    "app_error": lambda error: isinstance(error, AppError),
}


def exact(text):
    return json.loads(text, parse_float=Decimal)


def options(step):
    """Gives a step's optional members as the library's keyword arguments."""
    found = {name: exact(step[name]) for name in ("request", "fields") if name in step}
    found |= {name: step[name] for name in ("group", "traceparent") if name in step}
    for name in ("keep", "delay"):
        if (seconds := step.get(f"{name}_seconds", "absent")) != "absent":
            found[name] = None if seconds is None else timedelta(seconds=seconds)
    if "in_seconds" in step:
        found["at"] = datetime.now(timezone.utc) + timedelta(seconds=step["in_seconds"])
    return found


@dataclass
class Runner:
    app: object
    database: object
    connect: object
    is_in_transaction: bool = False
    copies: int = 1
    taken: set = field(default_factory=set)

    def take(self, steps):
        for step in steps:
            if step.get("first_time_only") and id(step) in self.taken:
                continue
            self.taken.add(id(step))
            if step.get("swallow"):
                with suppress(*DATABASE_ERRORS):
                    self.perform(step)
            elif "raises" in step:
                self.expect_error(step)
            else:
                assert self.perform(step) == self.expected(step), step

    def expected(self, step):
        if step["call"] == "once":
            return semel.Once(json.loads(step["gives"]["value"]), step["gives"]["duplicate"])
        return step.get("gives")

    def expect_error(self, step):
        try:
            self.perform(step)
        except Exception as error:
            if not ERRORS[step["raises"]](error):
                raise
        else:
            raise AssertionError(f"no error came of {step}")

    def perform(self, step):
        if step["call"] not in ARGUMENTS:
            return getattr(self, step["call"])(step)
        if step.get("by") == "sql":
            return self.call_by_sql(step)
        return self.call(step) if self.is_in_transaction else self.app.owned(lambda: self.call(step))

    def call(self, step):
        arguments = [exact(step[name]) if name == "payload" else step[name] for name in ARGUMENTS[step["call"]]]
        if step["call"] == "once":
            arguments.append(lambda: self.work(step))
        return getattr(semel, step["call"])(self.app.db, *arguments, **options(step))

    def work(self, step):
        replace(self, is_in_transaction=True).take(step["work"])
        return json.loads(step["returns"])

    def call_by_sql(self, step):
        arguments = [step[name] for name in ARGUMENTS[step["call"]]]
        with self.database.other_transaction() as connection:
            if step["call"] != "once":
                return self.database.call(connection, step["call"], *arguments)[0]
            is_first, result = self.database.call(connection, "claim", *arguments, step["request"])
            if is_first:
                assert step["work"] == [{"call": "effect"}]
                connection.cursor().execute("INSERT INTO effects VALUES (1)")
                result = step["returns"]
                self.database.call(connection, "finish", *arguments, result)
            return semel.Once(json.loads(result), duplicate=not is_first)

    def effect(self, step):
        self.app.execute("INSERT INTO effects VALUES (1)")

    def fail(self, step):
        raise AppError

    def deadlock(self, step):
        lose_deadlock(self.app, self.database)

    def transaction(self, step):
        with suppress(AppError), self.app.transaction():
            replace(self, is_in_transaction=True).take(step["steps"])
            if step["end"] == "rollback":
                raise AppError

    def race(self, step):
        def copy(_):
            with self.connect() as app, suppress(AppError):
                return replace(self, app=app, copies=step["copies"]).perform(step["step"])

        with ThreadPoolExecutor(step["copies"]) as threads:
            results = list(threads.map(copy, range(step["copies"])))
        assert all(it.value == json.loads(step["step"]["returns"]) for it in results if it)
        counts = Counter("failed" if not it else "duplicate" if it.duplicate else "first" for it in results)
        return {name: counts[name] for name in ("first", "duplicate", "failed")}

    def await_copies(self, step):
        self.database.await_waiters(self.copies - 1)

    def await_expiry(self, step):
        wait_until(lambda: self.database.one(self.database.count_unexpired) == 0)
