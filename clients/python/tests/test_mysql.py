"""What only MySQL and MariaDB let an app get wrong."""

import pytest

import semel.testing

EFFECT = "INSERT INTO effects VALUES (1)"


@pytest.mark.parametrize("commit", [lambda db: db.begin(), lambda db: db.autocommit(True)], ids=["begin", "autocommit"])
def test_work_cannot_commit_by_another_name(mysql, commit):
    def work():
        mysql.run(EFFECT)
        commit(mysql.connection)

    with pytest.raises(semel.BrokenTransactionError):
        semel.once(mysql.connection, "orders", 7, "k", work)
    assert (mysql.count("effects"), mysql.count("semel_claims")) == (0, 0)
    assert mysql.connection.get_autocommit()


def test_a_key_that_ddl_committed_unfinished_never_runs_again(mysql):
    def work():
        mysql.run(EFFECT)
        mysql.run("CREATE TABLE made_by_work (n integer)")
        raise LookupError

    with pytest.raises(LookupError):
        semel.once(mysql.connection, "orders", 7, "k", work)
    with pytest.raises(semel.UnfinishedClaimError):
        semel.once(mysql.connection, "orders", 7, "k", pytest.fail)
    assert mysql.count("effects") == 1


def test_a_begin_under_autocommit_runs_no_work(mysql):
    mysql.connection.begin()
    with pytest.raises(RuntimeError, match="turn autocommit off"):
        semel.once(mysql.connection, "orders", 7, "k", pytest.fail)
    mysql.connection.commit()
    assert mysql.count("semel_claims") == 0


def test_the_largest_payload_fits_a_packet_although_it_is_all_quotes(mysql):
    payload = "'" * (10 * 1024 * 1024 - 2)
    assert semel.send(mysql.connection, "receipts", "k", payload)
    assert semel.testing.queued(mysql.connection, "receipts") == {"k": payload}
