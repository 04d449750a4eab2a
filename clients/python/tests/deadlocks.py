"""A real deadlock, which the app always loses."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from servers import run


def lose_deadlock(app, database):
    with closing(database.connect()) as rival, ThreadPoolExecutor(1) as thread:
        run(rival, "BEGIN")
        run(rival, database.prepare_to_win)
        run(rival, "UPDATE locks SET n = n + 1 WHERE id = 2")
        app.execute(database.prepare_to_lose)
        app.execute("UPDATE locks SET n = n + 1 WHERE id = 1")
        # The server frees the loser's locks at once, so this ends before the app has rolled back.
        thread.submit(run, rival, "UPDATE locks SET n = n + 1 WHERE id = 1")
        database.await_waiters(1)
        app.execute("UPDATE locks SET n = n + 1 WHERE id = 2")
    raise AssertionError("the app was to lose a deadlock")
