from dataclasses import replace

from exporter.ledger.events import Change
from tests.ledgers import ledger_of, take, tools


def listing(**digests):
    return replace(tools(*digests), toolset_digests=digests)


def redefinitions(ledger, name, at, **digests):
    return [
        each.about["toolset"] for each in take(ledger, name, listing(**digests), at) if each.change is Change.REDEFINED
    ]


def test_a_redefinition_is_one_event_even_where_schemas_differ_by_caller():
    ledger = ledger_of("a", "b")
    assert redefinitions(ledger, "a", 0, x=1, y=1) + redefinitions(ledger, "b", 1, x=5, y=1) == []
    assert redefinitions(ledger, "a", 2, x=2, y=1) + redefinitions(ledger, "b", 3, x=6, y=1) == ["x"]
    assert [ledger.principals[name].redefined for name in "ab"] == [{"x": 2}, {"x": 3}]
    assert redefinitions(ledger, "b", 4, x=5, y=1) + redefinitions(ledger, "a", 5, x=1, y=1) == ["x"]


def test_a_toolset_that_comes_or_goes_is_none_unless_it_comes_back_changed():
    ledger = ledger_of("a")
    steps = [{"x": 1}, {"x": 1, "y": 1}, {}, {"x": 1, "y": 2}]
    assert [redefinitions(ledger, "a", at, **digests) for at, digests in enumerate(steps)] == [[], [], [], ["y"]]
