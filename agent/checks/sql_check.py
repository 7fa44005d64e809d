"""The check that a reply's SQL runs on a SQLite database, which it cannot change."""

from __future__ import annotations

import os
import re
import sqlite3
import time
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from demur.checks.code_blocks import Code, code_in
from demur.core.checks import Attempt, CannotCheck, Check, Reject
from demur.errors import InputError

_LANGUAGES = ("sql", "sqlite")
_READING = {sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_FUNCTION, sqlite3.SQLITE_RECURSIVE}
_LONGEST_VALUE = 64 << 20  # bytes
_OPENS_AS_QUERY = re.compile(r"(?:\s|--[^\n]*\n|/\*.*?\*/)*+(?:SELECT|WITH)\b", re.DOTALL)
_UNKNOWN = re.compile(r"no such (?P<kind>table|column|function): \"?(?P<name>.+?)(?:\" - .*)?")
_NAMED = re.compile(r'ambiguous column name: (.+)|near "(.+)": syntax error')


def sql(database: str | os.PathLike[str], *, seconds: float = 2.0) -> Check:
    """Run the reply's query on a SQLite database, and point at an unknown table or column.

    The database is opened read-only, and anything but a query is rejected.

    Args:
        database: The path of the file.
        seconds: The limit on the query. One that runs longer is rejected.

    Returns:
        A check on each step.

    Example:
        >>> agent.solve(f"{tables}\\nCount the orders, in SQL.", checks=[checks.sql("shop.db")]).status
        'answered'
    """
    if not isinstance(database, str | os.PathLike):
        raise InputError(f"checks.sql takes the path of a SQLite file, not {type(database).__name__}.")
    if not seconds > 0:
        raise InputError("The time limit of checks.sql must be above 0.")
    check = _Sql(Path(database).expanduser().resolve(), seconds)
    try:
        with closing(check.connect()) as connection:
            connection.execute("SELECT count(*) FROM sqlite_master")
    except sqlite3.Error as error:
        raise InputError(f"Cannot read {database} as a SQLite database: {error}. Check the path.") from None
    return Check(check, on="step", name="sql")


@dataclass(frozen=True)
class _Sql:
    path: Path
    seconds: float

    def connect(self) -> sqlite3.Connection:
        return sqlite3.connect(f"{self.path.as_uri()}?mode=ro", self.seconds, isolation_level=None, uri=True)

    def __call__(self, attempt: Attempt) -> Reject | None:
        blocks = [block for block in code_in(attempt, _LANGUAGES) if block.written.strip()]
        queries = [block for block in blocks if _OPENS_AS_QUERY.match(block.written.upper())]
        if not blocks:
            return Reject("The reply has no SQL.") if attempt.finished else None
        certain = [block for block in queries if block.fenced or _OPENS_AS_QUERY.match(block.written)]
        code = (certain or queries or blocks)[-1]  # prose, too, can open with "Select" or "With"
        if attempt.finished:
            return self._judge(code)
        return self._look_ahead(code) if certain else None

    def _look_ahead(self, code: Code) -> Reject | None:
        """A table is known as soon as it is named. A column may yet come with a later table."""
        error = self._error(f"EXPLAIN {code.written}")
        unknown = _UNKNOWN.fullmatch(str(error))
        if not (error and unknown):
            return None
        settled = unknown["kind"] == "table" and f"{unknown['name']}.*" not in code.written
        return self._rejection(error, code) if code.whole or settled else None

    def _judge(self, code: Code) -> Reject | None:
        error = self._error(code.written)
        return self._rejection(error, code) if error else None

    def _error(self, query: str) -> Exception | None:
        deadline = time.monotonic() + self.seconds
        try:
            with closing(self.connect()) as connection:
                connection.text_factory = bytes  # the database's own text need not be UTF-8
                connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, _LONGEST_VALUE)
                connection.set_authorizer(_only_reading)
                connection.set_progress_handler(lambda: time.monotonic() > deadline, 1000)
                rows = connection.execute(query)
                if rows.description is None:
                    return ValueError("there is no query")
                while rows.fetchone() is not None:
                    pass
        except (sqlite3.Error, ValueError) as error:
            if getattr(error, "sqlite_errorname", "").startswith(_OUT_OF_REACH):
                raise CannotCheck(f"{self.path.name}: {error}.") from None
            return error
        return None

    def _rejection(self, error: Exception, code: Code) -> Reject:
        kind = getattr(error, "sqlite_errorname", "")
        if kind == "SQLITE_INTERRUPT":
            return Reject(f"The query ran for more than {self.seconds:g} s.")
        if kind == "SQLITE_AUTH" or "not authorized" in str(error):
            return Reject("Only a query that reads is allowed.")
        unknown = _UNKNOWN.fullmatch(str(error))
        named = _NAMED.fullmatch(str(error))
        name = unknown["name"] if unknown else named and (named[1] or named[2])
        return Reject(f"SQLite: {error}", at=_from_name(code.written, name) if name else None)


_OUT_OF_REACH = ("SQLITE_BUSY", "SQLITE_LOCKED", "SQLITE_CANTOPEN", "SQLITE_CORRUPT", "SQLITE_IOERR")


def _only_reading(action: int, table: str | None, *_: object) -> int:
    """SQLite asks to update its own catalogue when a query first uses a function such as `json_each`."""
    harmless = action in _READING or (action == sqlite3.SQLITE_UPDATE and table == "sqlite_master")
    return sqlite3.SQLITE_OK if harmless else sqlite3.SQLITE_DENY


def _from_name(query: str, name: str) -> str | None:
    """The query from the first place where a name stands alone."""
    found = re.search(rf"(?<![\w.]){re.escape(name)}(?!\w)", query) or re.search(re.escape(name), query)
    return query[found.start() :].strip() if found else None
