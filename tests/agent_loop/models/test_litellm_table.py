from sureloop_agent_loop.models import litellm_table


def test_a_table_that_cannot_be_read_is_a_warning(monkeypatch, caplog):
    monkeypatch.setattr(litellm_table, "_rows", {})
    assert litellm_table.row_of("gpt-4o")["max_input_tokens"]
    monkeypatch.setattr(litellm_table, "find_spec", lambda _: None)
    assert litellm_table.row_of("gpt-4.1") == {}
    assert "table of models cannot be read" in caplog.text
