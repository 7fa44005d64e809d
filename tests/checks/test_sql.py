import sqlite3
from contextlib import closing

import pytest

from demur import Attempt, InputError, Step, checks


@pytest.fixture
def shop(tmp_path):
    path = tmp_path / "my shop?#.db"
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(
            "CREATE TABLE orders (id, total, buyer); CREATE TABLE buyers (id, name);"
            "INSERT INTO orders VALUES (1, 5, 1), (2, -9223372036854775808, 1);"
        )
    return path


def judge(shop, query):
    return checks.sql(shop, seconds=0.2)(Attempt(text=f"```sql\n{query}\n```"))


@pytest.mark.parametrize(
    "query",
    [
        "SELECT sum(total) FROM orders WHERE id = 1;",
        "-- all\nwith big AS (SELECT * FROM orders) SELECT id FROM big",
        "SELECT value FROM json_each('[1]')",
    ],
)
def test_a_sound_query_passes(shop, query):
    assert judge(shop, query) is None


@pytest.mark.parametrize(
    ("query", "message", "at"),
    [
        ("SELECT total\nFROM sales", "no such table: sales", "sales"),
        ("SELECT id AS prices, o.price\nFROM orders o", "no such column: o.price", "o.price\nFROM orders o"),
        ("SELECT id FROM orders, buyers", "ambiguous", "id FROM orders, buyers"),
        ("SELECT TOP 1 id FROM orders", "syntax error", "1 id FROM orders"),
        ("SELECT abs(total) FROM orders", "integer overflow", None),
        (
            "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT i FROM n",
            "more than 0.2 s",
            None,
        ),
        ("-- nothing", "no query", None),
    ],
)
def test_a_faulty_query_is_rejected_where_it_fails(shop, query, message, at):
    rejection = judge(shop, query)
    assert message in rejection.message
    assert rejection.at == at


@pytest.mark.parametrize("comment", ["-- all of them\n", "/* all\nof them */ "])
def test_a_query_that_opens_with_a_comment_is_told_from_its_result(shop, comment):
    text = f"```sql\n{comment}SELECT id FROM orders\n```\nIt gives:\n```\n1\n2\n```"
    assert checks.sql(shop)(Attempt(text=text)) is None


def test_the_query_is_found_among_the_fields_of_a_typed_reply(shop):
    def typed(query):
        return checks.sql(shop)(Attempt(value={"query": query, "why": "Select the orders.", "rows": 2}))

    assert typed("SELECT id FROM orders") is None
    assert typed("SELECT id FROM sales").at == "sales"


def test_nothing_can_be_changed_or_made(shop):
    before = shop.read_bytes()
    other = shop.with_name("other.db")
    for query in (
        "DELETE FROM orders",
        "SELECT 1; DROP TABLE orders",
        f"ATTACH '{other}' AS other",
        f"VACUUM INTO '{other}'",
        "PRAGMA user_version = 3",
        "CREATE TEMP TABLE scratch (a)",
        "UPDATE sqlite_master SET name = 'x'",
    ):
        assert judge(shop, query).message
    assert (shop.read_bytes(), list(shop.parent.iterdir())) == (before, [shop])


def test_while_it_is_written_a_table_is_checked_and_a_column_waits_for_its_table(shop):
    def so_far(query):
        text = f"```sql\n{query}"
        return checks.sql(shop)(Attempt(text=text.strip(), step=Step(0, text=text), finished=False))

    assert so_far("SELECT name\nFROM orders\n") is None
    assert so_far("SELECT b.*\nFROM orders o\n") is None
    assert so_far("SELECT name\nFROM sales\n").at == "sales"


def test_a_database_that_has_gone_could_not_check(shop):
    check = checks.sql(shop)
    shop.unlink()
    with pytest.raises(checks.CannotCheck):
        check(Attempt(text="SELECT 1"))


def test_a_file_that_is_no_database_is_refused(tmp_path):
    (tmp_path / "notes.db").write_text("These are only notes. " * 20)
    for name in ("notes.db", "missing.db"):
        with pytest.raises(InputError, match=name):
            checks.sql(tmp_path / name)
    assert not (tmp_path / "missing.db").exists()
