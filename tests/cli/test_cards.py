import io

import pytest
from rich.console import Console

from sureloop_cli.chat.cards import card_panel


def drawn(data, **card):
    console = Console(file=io.StringIO(), width=80)
    console.print(card_panel({"type": "demo.v1", "data": data, **card}))
    return console.file.getvalue()


def test_a_list_of_objects_is_a_table_that_says_what_it_leaves_out():
    lines = drawn({"orders": [{"id": n, "paid": n > 0, "note": None} for n in range(53)]}).splitlines()
    rows = [line.strip("│ ").split() for line in lines]
    assert ["id", "paid"] in rows
    assert ["0", "no"] in rows
    assert "Not shown: 3 more rows" in lines[-2]


@pytest.mark.parametrize("data", [None, 0, "text", [], {}, [{}], [1, [2]], {"a": {"b": {"c": {"d": [{}]}}}}])
def test_data_of_any_shape_is_drawn(data):
    assert "demo.v1" in drawn(data)


def test_no_part_of_a_card_is_markup_or_steers_the_terminal():
    text = "[/b]\x1b[2J"
    action = {"type": "message", "label": text, "text": text}
    output = drawn({text: text, "rows": [{text: text}]}, type=text, actions=[action])
    assert output.count("[/b]\\x1b[2J") == 7
    assert "\x1b" not in output
