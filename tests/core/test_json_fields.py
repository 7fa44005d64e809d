import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from demur.core.json_fields import ends_field, leaves, partial_value

SCALARS = st.none() | st.booleans() | st.integers() | st.text('a,:"\\{}[] \né', max_size=6)
VALUES = st.recursive(
    SCALARS, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text('k,"', max_size=2), inner)
)


def flat(value, keys=()):
    if not (isinstance(value, dict | list) and value):
        return [(keys, value)]
    items = value.items() if isinstance(value, dict) else enumerate(value)
    return [leaf for key, inner in items for leaf in flat(inner, (*keys, key))]


@settings(max_examples=150, derandomize=True, deadline=None)
@given(VALUES, st.sampled_from([None, 1]))
def test_the_leaves_are_those_of_the_parsed_value_and_a_prefix_never_has_another(value, indent):
    text = json.dumps(value, indent=indent)
    whole = leaves(text, finished=True)
    assert [(leaf.keys, json.loads(text[leaf.start : leaf.end])) for leaf in whole] == flat(value)
    for length in range(len(text)):
        early = leaves(text[:length])
        assert early == whole[: len(early)]


@pytest.mark.parametrize(
    ("text", "ends"),
    [
        ('{"a": 1,', True),
        ('{"a": "x,', False),
        ('{"a": "x\\",', False),
        ('[{"a": "\\\\"}, ', True),
        ("[1", False),
    ],
)
def test_only_a_comma_outside_a_string_ends_a_field(text, ends):
    assert ends_field(text) is ends


def test_the_value_so_far():
    assert partial_value('{"a": [1, 2], "b": "hal') == {"a": [1, 2], "b": "hal"}
    assert partial_value("Sure!") is None
