"""From a specification to tools, with no server."""

import datetime
import json

import pytest

from sureloop import OpenApiToolset
from sureloop.protocol.events import MAX_EVENT_BYTES
from sureloop.protocol.manifests import announcement
from sureloop.tools.arguments.signature import InvalidArguments
from sureloop_platform.catalog.vetting import vetted
from tests.sdk.openapi.support import NOWHERE, TEXT, body, operation, parameter, ref, spec_of, toolset_of

YAML = """\
openapi: 3.0
x-common: &common {in: query}
paths:
  /lamps:
    get:
      summary: Lämpchen
      parameters:
        - <<: *common
          name: on
          schema: {type: string, enum: [yes, no, 2026-01-02, 12:30, 010, 7], default: 2026-01-02}
        - {name: watts, in: query, schema: {$ref: '#/components/schemas/200'}}
components:
  schemas:
    200: {type: number, maximum: 1e3}
"""


def fault(toolset, tool, arguments):
    try:
        toolset.tools[tool].signature.parse(json.dumps(arguments))
    except InvalidArguments as error:
        return str(error)
    return None


def posting(schema, schemas=None, *parameters):
    return toolset_of({"/a": {"post": operation("add", *parameters, requestBody=body(schema))}}, schemas)


def fields(toolset, tool="add"):
    return toolset.tools[tool].spec.parameters["properties"]


@pytest.mark.parametrize(
    ("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")]
)
def test_yaml_is_read_as_it_was_meant_however_it_was_saved(tmp_path, encoding, newline):
    (path := tmp_path / "api.yaml").write_text(YAML, encoding, newline=newline)
    [spec] = OpenApiToolset("shop", path, base_url=NOWHERE).specs
    assert (spec.name, spec.description) == ("GET_lamps", "Lämpchen\nGET /lamps")
    choices = ["yes", "no", "2026-01-02", "12:30", "010", "7"]
    assert spec.parameters["properties"] == {
        "on": {"type": "string", "enum": choices, "default": "2026-01-02"},
        "watts": {"type": "number", "maximum": 1000},
    }


def test_a_dict_from_another_yaml_reader_may_hold_dates_and_integer_keys():
    since = parameter("since", "query", {"type": "string", "default": datetime.date(2026, 1, 2)})
    toolset = toolset_of({"/a": {"get": operation("add", since, responses={200: {}})}})
    assert fields(toolset)["since"]["default"] == "2026-01-02"


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (b'{"swagger": "2.0", "paths": {}}', "is Swagger 2. Convert it"),
        (b'{"openapi": "3.10.0"}', "is OpenAPI 3.10.0, and only"),
        (b'{"openapi": "3.1.0"}', "has no `paths`"),
        (b"<html>Sign in</html>", "no `openapi` field"),
        (b'{"openapi": "3.1.0", "paths": {', "not valid JSON"),
        (b"openapi: 3.1.0\npaths:\n\t/a: {}", "not valid YAML: .* in line 3"),
        (b"title: caf\xe9", "not UTF-8"),
        (None, "cannot read .*No such file"),
    ],
)
def test_what_is_no_specification_is_refused_with_its_reason(tmp_path, content, said):
    if content:
        (tmp_path / "api").write_bytes(content)
    with pytest.raises(ValueError, match=f"Toolset shop: .*{said}"):
        OpenApiToolset("shop", str(tmp_path / "api"), base_url=NOWHERE)


def test_only_a_get_reads_unless_the_author_vouches_for_that_operation():
    paths = {"/a": {method: operation(method) for method in ("get", "post", "put", "delete", "head")}}
    toolset = toolset_of(paths, defaults={"effect": "read"}, overrides={"POST /a": {"effect": "read"}})
    assert [spec.name for spec in toolset.specs if spec.effect == "read"] == ["get", "post"]
    assert (toolset.tools["delete"].spec.approval, toolset.has_effects) == ("if_untrusted", True)
    assert not toolset_of(paths, only=["get"]).has_effects


def test_names_are_valid_and_unique_in_any_order_and_a_safeguard_reaches_all_that_share_an_id():
    ids = ["a/b", "a.b", "a_b", "twice", "twice", "查询", "x" * 70]
    paths = {f"/{number}": {"post": operation(name)} for number, name in enumerate(ids)}
    toolset = toolset_of(paths, overrides={"twice": {"approval": "always"}})
    assert (len(toolset.tools), toolset.problems) == (len(ids), [])
    assert toolset.tools["a_b"].spec.description == "POST /2"
    assert [it.name for it in toolset.specs if it.approval == "always"] == ["twice_POST_3", "twice_POST_4"]
    assert toolset.specs == toolset_of(dict(reversed(paths.items())), overrides=toolset._overrides).specs


def test_a_misspelt_safeguard_withholds_the_operation():
    paths = {"/a": {"get": operation("look"), "post": operation("refund")}}
    toolset = toolset_of(paths, overrides={"refnud": {"approval": "always"}})
    assert (list(toolset.tools), "Did you mean 'refund'?" in toolset.problems[0]) == (["look"], True)


@pytest.mark.parametrize(
    ("broken", "said"),
    [
        ({"requestBody": body({"$ref": f"{NOWHERE}/a.json"})}, "Nothing is fetched"),
        ({"requestBody": body({"properties": {"a": {"$ref": "a.yaml#/A"}}})}, "Nothing is fetched"),
        ({"requestBody": body(ref("Missing"))}, "leads nowhere"),
        ({"requestBody": body(ref("Loop"))}, "leads back to itself"),
        ({"requestBody": body(ref("Within"))}, "includes itself"),
        ({"requestBody": body({"type": "thing"})}, "not valid"),
        ({"requestBody": body(TEXT, "application/xml")}, "application/xml"),
        ({"requestBody": body({"properties": {"f": {"format": "binary"}}}, "multipart/form-data")}, "a file"),
        ({"parameters": [{"in": "query"}]}, "not written as OpenAPI says"),
        ({"parameters": [parameter("a", "query", style="label")]}, "a style"),
        ({"servers": [{"url": "http://127.0.0.1:7"}]}, "served at http://127.0.0.1:7"),
    ],
)
def test_an_operation_that_cannot_be_offered_is_named_and_costs_only_itself(broken, said):
    paths = {"/a": {"get": operation("good"), "post": operation("bad") | broken}}
    spec = spec_of(
        paths, {"Loop": ref("Loop"), "Within": {"allOf": [ref("Within")]}}, servers=[{"url": NOWHERE}]
    )
    toolset = OpenApiToolset("shop", spec)
    [remark] = toolset.remarks
    assert (list(toolset.tools), toolset.problems) == (["good"], [])
    assert ("'bad' is left out" in remark, said in remark) == (True, True)
    assert OpenApiToolset("shop", spec, only=["good", "bad"]).problems == [remark]


def test_recursive_and_nested_references_are_followed():
    children = {"type": "array", "items": ref("Node")}
    schemas = {"Node": {"properties": {"name": ref("Alias"), "children": children}}, "Alias": ref("Name")}
    toolset = posting(ref("Node"), schemas | {"Name": TEXT, "Unused": {"$ref": "elsewhere.json"}})
    assert fault(toolset, "add", {"children": [{"children": [{"name": "leaf"}]}]}) is None
    assert "children.0.children.0.name" in fault(toolset, "add", {"children": [{"children": [{"name": 1}]}]})
    assert vetted(toolset.specs)[1] == []


def test_read_only_fields_are_not_asked_for_at_any_depth():
    base = {"properties": {"id": ref("Id"), "name": TEXT}}
    pet = {"allOf": [ref("Base"), {"required": ["id", "name"], "properties": {"friend": ref("Pet")}}]}
    toolset = posting(ref("Pet"), {"Id": {"type": "integer", "readOnly": True}, "Base": base, "Pet": pet})
    assert '"id"' not in json.dumps(toolset.specs[0].parameters)
    assert fault(toolset, "add", {"name": "Rex", "friend": {"name": "Tom"}}) is None
    assert "'name' is a required" in fault(toolset, "add", {"name": "Rex", "friend": {}})


def test_nullable_and_a_boolean_exclusive_bound_mean_what_they_do_in_3_0():
    properties = {
        "size": {"type": "string", "enum": ["s"], "nullable": True},
        "owner": {"allOf": [ref("Owner")], "nullable": True},
        "note": TEXT,
        "price": {
            "type": "number",
            "minimum": 0,
            "exclusiveMinimum": True,
            "maximum": 9,
            "exclusiveMaximum": False,
        },
    }
    toolset = posting({"properties": properties}, {"Owner": {"type": "object"}})
    parsed = toolset.tools["add"].signature.parse('{"size": null, "owner": null, "note": null, "price": 9}')
    assert parsed == {"size": None, "owner": None, "price": 9}
    assert fault(toolset, "add", {"price": 0}).startswith("price")


def test_the_model_is_not_asked_for_credentials_or_the_authors_headers():
    headers = ["Authorization", "host", "X_Tenant", "X-Forwarded-For", "X-Shop-Key", "X-Trace"]
    parameters = [parameter(name, "header") for name in headers]
    parameters += [parameter("session", "cookie"), parameter("key", "query")]
    spec = spec_of({"/a": {"get": operation("add", *parameters)}})
    spec["components"]["securitySchemes"] = {"key": {"type": "apiKey", "in": "header", "name": "x-shop-key"}}
    toolset = OpenApiToolset("shop", spec, base_url=f"{NOWHERE}?key=1", headers={"x-tenant": "acme"})
    assert list(fields(toolset)) == ["X-Trace"]
    assert "Additional properties" in fault(toolset, "add", {"Authorization": "Bearer mine"})


def test_a_value_may_fit_a_path_that_only_spells_its_own_out():
    paths = {f"/diff/{it}": {"get": operation(name)} for name, it in [("a", "{range}"), ("b", "{x}...{y}")]}
    assert fault(toolset_of(paths), "a", {"range": "main...next"}) is None


def test_a_specification_does_not_choose_where_credentials_go():
    spec = spec_of({"/a": {"get": {}}}, servers=[{"url": NOWHERE}])
    for headers in ({"X-Key": "hunter22"}, lambda ctx: {}):
        with pytest.raises(ValueError, match=f"is at {NOWHERE}. If so, set `base_url`"):
            OpenApiToolset("shop", spec, headers=headers)
    with pytest.raises(ValueError, match="does not say where"):
        OpenApiToolset("shop", spec | {"servers": [{"url": "/v1"}]})


def test_a_huge_schema_loses_its_deepest_parts_and_refuses_no_more_for_it():
    def level(number):
        own = {f"field_{it}": {"type": "string", "description": "Words. " * 20} for it in range(250)}
        return {"type": "object", "properties": own | {"inner": ref(f"L{number + 1}")}}

    top = {"properties": {"spec": ref("L0") | {"description": "What to run."}}}
    toolset = posting(top, {f"L{it}": level(it) for it in range(8)} | {"L8": TEXT})
    assert len(json.dumps(toolset.specs[0].parameters, separators=",:")) <= 32_000
    assert fields(toolset)["spec"]["description"] == "What to run."
    assert fault(toolset, "add", {"spec": {"field_1": 1}}).startswith("spec.field_1")
    assert fault(toolset, "add", {"spec": {"inner": {"inner": {"inner": {"inner": {"field_1": 1}}}}}}) is None


def test_hundreds_of_operations_fit_one_event():
    paths = {f"/things/{it}": {"get": {"description": f"Thing {it}. " * 200}} for it in range(400)}
    toolset = toolset_of(paths)
    manifest = announcement(toolset.specs, [], available=True, started_at=0)
    assert (len(toolset.tools), len(manifest.model_dump_json()) < MAX_EVENT_BYTES) == (400, True)
