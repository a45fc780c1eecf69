"""Stands in for pyodbc's connection to a database that cannot be installed. It records what it is sent."""

import re
from types import SimpleNamespace

import pyodbc

from exports.databases import Database

DRIVERS = {"Microsoft SQL Server": "libmsodbcsql-18.so", "Oracle": "libsqora.so.19.1"}


def rows(*found, scale=None):
    """A query's result, with one column named v."""
    return SimpleNamespace(rowcount=-1, rows=list(found), description=[("v", object, None, 0, 0, scale, True)])


def count(number):
    return SimpleNamespace(rowcount=number, rows=[], description=None)


class Server:
    """`answers` has, by a pattern of SQL, what gives the results for its parameters. A result may be an error."""

    def __init__(self, monkeypatch, product, answers):
        self.product, self.answers, self.sent, self.timeout = product, answers, [], 0
        self.database = Database("warehouse", f"Driver={product}")
        monkeypatch.setattr(pyodbc, "connect", lambda *_, **__: self)

    def getinfo(self, what):
        return self.product if what == pyodbc.SQL_DBMS_NAME else DRIVERS[self.product]

    def cursor(self):
        return Cursor(self)

    def commit(self):
        self.sent.append(SimpleNamespace(sql="COMMIT"))

    def rollback(self, *_):
        pass

    close = add_output_converter = rollback

    def statements(self, pattern=""):
        return [each for each in self.sent if re.search(pattern, each.sql)]

    def texts(self, pattern=""):
        return [each.sql for each in self.statements(pattern)]


class Cursor:
    def __init__(self, server):
        self.server, self.timeout, self.sizes = server, server.timeout, None

    def setinputsizes(self, sizes):
        self.sizes = sizes

    def execute(self, sql, *parameters):
        self.server.sent.append(SimpleNamespace(sql=sql, parameters=parameters, timeout=self.timeout, sizes=self.sizes))
        answer = next((answer for pattern, answer in self.server.answers.items() if re.search(pattern, sql)), None)
        self.results = iter(answer(*parameters) if answer else [rows() if sql.startswith("SELECT") else count(1)])
        self.nextset()
        return self

    def executemany(self, sql, parameters):
        self.execute(sql, *parameters)
        self.rowcount = -1

    def nextset(self):
        result = next(self.results, None)
        if isinstance(result, Exception):
            raise result
        vars(self).update(vars(result or count(-1)))
        return result is not None

    def fetchmany(self, size):
        found, self.rows = self.rows, []
        return found

    def close(self):
        pass
