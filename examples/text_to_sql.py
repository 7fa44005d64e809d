"""Turn a question into a query that runs on a SQLite database.

python examples/text_to_sql.py [MODEL]
"""

import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from demur import Agent, Task, checks

TABLES = """
CREATE TABLE members (id INTEGER PRIMARY KEY, full_name TEXT);
CREATE TABLE loans (member INTEGER REFERENCES members, title TEXT, lent_on TEXT);
"""
ROWS = """
INSERT INTO members VALUES (1, 'Member One'), (2, 'Member Two');
INSERT INTO loans VALUES (1, 'Emma', '2024-03-02'), (2, 'Ulysses', '2024-04-11'), (2, 'Emma', '2024-05-20');
"""

writing = Task(f"Answer with one SQLite query. The database has these tables:{TABLES}", output=str)

with (
    tempfile.TemporaryDirectory() as folder,
    closing(sqlite3.connect(Path(folder, "library.db"))) as database,
):
    database.executescript(TABLES + ROWS)
    with Agent(*sys.argv[1:2], task=writing) as agent:
        runs = checks.sql(Path(folder, "library.db"))
        result = agent.solve("What is the name of the member with the most loans?", checks=[runs])
    if result.status == "answered":
        print(result.value)
        print(database.execute(result.value).fetchall())
    else:
        print(result.text)
