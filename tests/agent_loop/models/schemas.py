"""Schemas that tools really have, and that some providers refuse."""

EITHER = [
    {"type": "object", "properties": {"id": {"type": "integer"}}, "required": ["id"]},
    {"type": "object", "properties": {"name": {"const": "me"}}},
]
SLOPPY = {
    "type": "object",
    "properties": {
        "filter[status]": {"type": ["string", "null"]},
        "tags": {"type": "array"},
        "pair": {"type": "array", "items": [{"type": "number"}, {"type": "string"}]},
        "size": {"type": "number", "minimum": 0, "exclusiveMinimum": True, "required": True},
        "tree": {"$ref": "#/$defs/Tree"},
    },
    "required": ["tags", "gone"],
    "$defs": {"Tree": {"type": "object", "properties": {"child": {"$ref": "#/$defs/Tree"}}}},
}
