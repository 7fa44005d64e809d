"""Fitting a plan to what a backend can do, or refusing it before the first token."""

from __future__ import annotations

from demur.protocols import Backend
from demur.scorers import check_support
from demur.settings import Plan


def suited(plan: Plan, backend: Backend) -> Plan:
    check_support(plan.scorers, backend)
    return plan
