from sureloop_agent_loop.models import table


def test_a_table_that_cannot_be_read_is_a_warning(monkeypatch, caplog):
    monkeypatch.setattr(table, "_rows", {})
    assert table.row_of("gpt-4o")["max_input_tokens"]
    monkeypatch.setattr(table, "find_spec", lambda _: None)
    assert table.row_of("gpt-4.1") == {}
    assert "table of models cannot be read" in caplog.text
