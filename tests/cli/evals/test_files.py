"""Reading and writing case files, and what is taken out of them."""

import json
import re

import pytest

from sureloop.runtime.errors import SetupError
from sureloop_cli.evals.report import interval
from sureloop_platform.cases.files import case_text, read_case
from sureloop_platform.cases.masking import without_details, without_secrets

START = "agent: support\nsteps:\n  - user: Hi\n"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (START + "expct: {}", "`expct` is not a key. Did you mean `expect`?"),
        (START + "expect: {no_call: [pay]}", "`expect.no_call` is not a key. Did you mean `no_calls`?"),
        (
            START + "expect: {ending: complete}",
            "`expect.ending` cannot be 'complete'. Did you mean `completed`?",
        ),
        (START + "expect: {words: [120]}", "`expect.words[0]`: YAML reads this as 120, not as text."),
        (START + "  - aprove: pay", "`steps[1].aprove` is no kind of step. Did you mean `approve`?"),
        (START + "  - {tool: pay, reslt: 1}", "`steps[1].reslt` is not a key. Did you mean `result`?"),
        (START + "  - {model: '', calls: [{tool: a, args: {}}]}", "`steps[1].calls[0].args` is not a key."),
        (START + "  - {subagent: a, steps: [{modl: x}]}", "`steps[1].steps[0].modl` is no kind of step."),
        (START + "  - {tool: a, arguments: {n: {$matches: '('}}}", "`$matches` takes a regular expression"),
        (START + "  - {user: a, files: [f]}", "`steps[1].files` names f, which `files` lacks."),
        (
            START + "  - {tool: a, result: {1: x}}",
            "`steps[1].result.1`: YAML does not read this key as text.",
        ),
        (START + "  - {tool: a, result: !!set {x}}", "`steps[1].result`: JSON has no such value."),
        (START + "  - {tool: a, result: [.nan]}", "`steps[1].result[0]`: JSON has no such value."),
        (START + "  - {tool: a, result: &a [*a]}", "`steps[1].result` is too large or too deep."),
        (START + "  - Hello", "`steps[1]`: expected keys and values"),
        ("agent: a\nsteps: [{model: Hi}]", "`steps[0]` must begin the conversation"),
        ("steps: [{user: Hi}]", "`agent` is missing."),
        (START + "agent: other", "line 4: `agent` appears twice."),
    ],
)
def test_a_wrong_case_is_refused_with_its_file_and_key(tmp_path, text, message):
    (path := tmp_path / "case.yaml").write_text(text)
    with pytest.raises(SetupError, match=f"^{re.escape(str(path))}.*{re.escape(message)}"):
        read_case(path)


@pytest.mark.parametrize(
    "said",
    [
        "no",
        "2027-01-01",
        "0o17",
        "1e3",
        "a\xa0b",
        " lead\n\ttab \n",
        "x\r\ny\x85\u2028",
        "\x1b[2J",
        "# 你好 😀: {",
        "=",
        "",
    ],
)
def test_a_users_words_come_back_as_they_were_however_the_file_is_saved(tmp_path, said):
    text = case_text({"agent": "a", "steps": [{"user": said}, {"tool": "t", "arguments": {said: [said]}}]})
    (path := tmp_path / "case.yaml").write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    user, tool = read_case(path).steps
    assert (user.user, tool.arguments) == (said, {said: [said]})


def test_a_date_or_a_time_of_day_needs_no_quotes(tmp_path):
    (path := tmp_path / "case.yaml").write_text(START + "  - {tool: a, result: [2027-01-13, 12:30]}")
    assert read_case(path).steps[1].result == ["2027-01-13", "12:30"]


@pytest.mark.parametrize(
    ("result", "left"),
    [
        ({"password": "pw12", "said": "pw12 pw123"}, {"password": "removed-1", "said": "removed-1 pw123"}),
        (
            {"stripeApiKey": "abcdef", "cookie": "a=bcdef"},
            {"stripeApiKey": "removed-1", "cookie": "removed-2"},
        ),
        ('{"secret_key": "abcdef"}', '{"secret_key": "removed-1"}'),
        ("postgres://bob:pw@db:5432/x", "postgres://bob:removed-1@db:5432/x"),
        ("AKIA" + "A" * 16, "removed-1"),
        ("-----BEGIN RSA PRIVATE KEY-----\nabc\n-----END RSA PRIVATE KEY----- is it", "removed-1 is it"),
    ],
)
def test_other_forms_of_secret_are_left_out(result, left):
    assert without_secrets({"steps": [{"result": result}]}) == {"steps": [{"result": left}]}


def test_a_name_is_masked_in_links_errors_and_descriptions_but_not_in_a_tools_name():
    def case(file, link, name):
        tool = {"name": "ada_king", "description": name, "parameters": {}}
        return {"steps": [{"user": f"{file}.txt ?{link}", "app_tools": [tool]}, {"app": "a", "error": name}]}

    given = case("Ada_King", "q=to%20Ada%20King&m=åsa%40x.org", "Ada\nKing")
    masked = case("Person1", "q=to%20Person1&m=user1@example.com", "Person1")
    assert without_details(given, ["Ada King"], contacts=True) == masked


def test_tokens_and_signed_links_are_left_out_and_calls_still_match_their_results():
    secrets = [
        "eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiJhIn0.c2ln",
        "0a1b2c3d",
        "AKIA9",
        "hunter22",
        "7.key_ab12",
        "sk-" + "x" * 20,
    ]
    link = f"https://x.example/f?expires=9&signature={secrets[1]}&X-Amz-Credential={secrets[2]}"
    result = {
        "url": link,
        "access_token": secrets[3],
        "nextPageToken": "page-two",
        "to": f"/v1/callbacks/{secrets[4]}",
    }
    steps = [
        {"user": " ".join([secrets[0], secrets[5]])},
        {"tool": "a", "result": result},
        {"tool": "b", "arguments": {"key": secrets[3]}},
    ]
    cleaned = without_secrets({"steps": steps})["steps"]
    assert [it for it in secrets if it in json.dumps(cleaned)] == []
    assert cleaned[1]["result"]["access_token"] == cleaned[2]["arguments"]["key"]
    assert (cleaned[1]["result"]["nextPageToken"], "expires=9" in cleaned[1]["result"]["url"]) == (
        "page-two",
        True,
    )


@pytest.mark.parametrize(
    ("said", "masked"),
    [
        ("Mail Ada.L+x@mail.example.org.", "Mail user1@example.com."),
        ("(415) 555-2671 or +1 415 555 2671", "+1-202-555-0001 or +1-202-555-0001"),
        ("电话13812345678，找李娜吧", "电话+1-202-555-0001，找Person1吧"),
        ("Call 020 7946 0958.", "Call +1-202-555-0001."),
        ("WILL's willow", "Person1's willow"),
        *(
            (it, it)
            for it in [
                "2027-01-13 09:00",
                "order 1234567890123",
                "$1,200.50",
                "v1.2.3",
                "7300000000000000001",
            ]
        ),
    ],
)
def test_contacts_and_given_names_are_masked(said, masked):
    case = {"agent": "will", "steps": [{"user": said}, {"tool": "will", "result": {said: 1}}]}
    assert without_details(case, ["Will", "李娜"], contacts=True) == {
        "agent": "will",
        "steps": [{"user": masked}, {"tool": "will", "result": {masked: 1}}],
    }


def test_the_interval_is_wilsons():
    assert [round(it, 3) for it in (*interval(8, 10), *interval(0, 5))] == [0.49, 0.943, 0, 0.434]
