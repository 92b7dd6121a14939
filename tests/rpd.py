"""Looking into an RPD database as its users do."""

import sqlite3
from contextlib import closing


def query(file, text):
    with closing(sqlite3.connect(file, timeout=60)) as database:
        return database.execute(text).fetchall()


def calls(file):
    return dict(query(file, "SELECT apiName, count(*) FROM api GROUP BY 1"))


def assert_sound(file):
    assert query(file, "PRAGMA integrity_check") == [("ok",)]
    assert query(file, "PRAGMA foreign_key_check") == []
