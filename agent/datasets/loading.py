"""From a path to problems: choosing the reader, and naming the file in every error."""

from __future__ import annotations

import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from demur.datasets import hub
from demur.datasets.assembly import ProblemSet, assemble
from demur.datasets.columns import Named, listed
from demur.datasets.delimited import read_delimited
from demur.datasets.excel import read_excel
from demur.datasets.json_files import read_json
from demur.datasets.parquet import read_parquet
from demur.datasets.problem import Problem
from demur.datasets.rows import DataError, Row
from demur.errors import InputError

READERS = {
    ".jsonl": read_json,
    ".ndjson": read_json,
    ".json": read_json,
    ".csv": read_delimited,
    ".tsv": read_delimited,
    ".txt": read_delimited,
    ".xlsx": read_excel,
    ".xlsm": read_excel,
    ".parquet": read_parquet,
}


def load_problems(
    path: str | os.PathLike[str],
    *,
    question_column: str | None = None,
    answer_column: str | None = None,
    id_column: str | None = None,
    typed: bool = False,
) -> list[Problem]:
    """Read every problem in a file or a Hugging Face data set.

    Columns with usual names, such as `question` and `answer`, are found without being named.

    Args:
        path: A JSONL, JSON, CSV, TSV, Excel or Parquet file, or `hf:NAME`.
        question_column: The column that holds the question.
        answer_column: The column that holds the reference answer, or a list of accepted ones.
        id_column: The column that names each row. Without one, rows count from 1.
        typed: Read an answer that is an object or a list as one value, for a task with an `output`.

    Returns:
        The problems, in the order of the file.

    Raises:
        InputError: Something cannot be read. The message gives the file, the line and the remedy.

    Example:
        >>> problems = load_problems("examples/tickets.csv", question_column="ticket", answer_column="team")
        >>> problems[0].question, problems[0].answer
        ('Videos play with no sound on Android.', 'bug')
    """
    source = os.fspath(path)
    problem_set = read_problem_set(source, Named(question_column, answer_column, id_column, typed=typed))
    warn_of_hidden_answers(source, problem_set)
    return problem_set.problems


def warn_of_hidden_answers(source: str, problem_set: ProblemSet) -> None:
    if problem_set.may_hide_answers:
        warnings.warn(
            f"{source}: no answer column was found, so nothing can be graded. If the answers are in one "
            f"of {listed(problem_set.layout.unread)}, name it with --answer-column.",
            stacklevel=3,
        )


def read_problem_set(source: str, named: Named) -> ProblemSet:
    with naming(source):
        rows = read_rows(source, named)
        if not rows:
            raise DataError("there are no problems in it. Add a row with a question.")
        for row in rows:
            if row.fault:
                raise row.fault
        return assemble(rows, named)


@contextmanager
def naming(source: str) -> Iterator[None]:
    """Turn a failure to read `source` into an `InputError` that says where it is."""
    try:
        yield
    except DataError as error:
        where = f"{source}, {error.place}" if error.place else source
        raise InputError(f"{where}: {error}") from error.__cause__
    except FileNotFoundError as error:
        raise InputError(f"{source}: there is no such file. Check the path.") from error
    except OSError as error:
        raise InputError(
            f"{source}: it cannot be read ({error.strerror}). Check the path and permissions."
        ) from error


def read_rows(source: str, named: Named) -> list[Row]:
    if source.startswith(hub.PREFIX):
        return hub.read_hub(source)
    path = find_file(source)
    return READERS[path.suffix.lower()](path, named)


def find_file(source: str) -> Path:
    path = Path(os.path.expanduser(source))  # noqa: PTH111  (Path.expanduser raises on "~$book.xlsx")
    if path.is_dir():
        raise DataError(f"this is a folder. Name a file in it, or write hf:{source} for a data set.")
    if path.stat().st_size == 0:
        raise DataError("the file is empty. Add a row with a question.")
    if path.suffix.lower() not in READERS:
        raise DataError(f"this kind of file is not read. Save it as one of {', '.join(READERS)}.")
    return path
