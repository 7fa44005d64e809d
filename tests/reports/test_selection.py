from collections import Counter

import pytest
from runs import arm, write_run

from demur.reports.groups import groups_of
from demur.reports.selection import select
from demur.reports.summary import summarise


@pytest.fixture
def groups(tmp_path):
    """The baseline is logged last, so nothing shows in the stream that problem 7 was lost."""
    run = [
        *arm("mine", "1" * 7 + "2" + "1" * 52),
        *arm("other", "1" * 60),
        *arm("greedy", "1" * 50 + "2" * 10),
    ]
    return {each: groups_of(each, None) for each in summarise([write_run(tmp_path / "run", run)]).arms}


def test_every_count_has_a_trajectory_and_problems_come_whole(groups):
    entries = select(groups, most=24)
    held = {(entry.arm, name) for entry in entries for name in entry.groups}
    assert held == {(each.key, name) for each, own in groups.items() for name in own}
    assert [entry.t.trial.problem for entry in entries if "lost" in entry.groups] == ["7"]
    sizes = Counter(entry.t.trial.problem for entry in entries)
    assert len(entries) <= 24 and sizes["7"] == 3 and list(sizes.values()).count(3) >= 6


def test_the_room_in_tokens_holds_but_a_page_is_never_empty(groups):
    assert 0 < sum(entry.outcome.size for entry in select(groups, tokens=100)) <= 100
    assert len(select(groups, tokens=1)) == 1
    assert len(select(groups)) == 180
