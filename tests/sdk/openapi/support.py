from sureloop import OpenApiToolset

NOWHERE = "http://127.0.0.1:9"
TEXT = {"type": "string"}


def spec_of(paths, schemas=None, **fields):
    return {"openapi": "3.0.3", "paths": paths, "components": {"schemas": schemas or {}}, **fields}


def ref(name):
    return {"$ref": f"#/components/schemas/{name}"}


def parameter(name, place, schema=TEXT, **fields):
    return {"name": name, "in": place, "schema": schema, **fields}


def body(schema, media_type="application/json", required=True, **fields):
    return {"required": required, "content": {media_type: {"schema": schema, **fields}}}


def operation(name, *parameters, **fields):
    return {"operationId": name, "parameters": list(parameters), **fields}


def toolset_of(paths, schemas=None, base_url=NOWHERE, **options):
    return OpenApiToolset("shop", spec_of(paths, schemas), base_url=base_url, **options)
