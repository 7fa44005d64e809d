"""The built-in checks. Each function here returns a `Check`, to be given as `checks=[...]`."""

from demur.checks.arithmetic_check import arithmetic
from demur.checks.command_check import command
from demur.checks.python_check import python
from demur.checks.quotes_check import quotes
from demur.checks.sql_check import sql
from demur.core.checks import CannotCheck

__all__ = ["CannotCheck", "arithmetic", "command", "python", "quotes", "sql"]
