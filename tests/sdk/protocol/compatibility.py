"""What a new JSON Schema breaks of an old one. Classes may be renamed, since only the JSON counts."""

import math

FLOORS = ("minimum", "exclusiveMinimum", "minLength", "minItems", "minProperties")
CEILINGS = ("maximum", "exclusiveMaximum", "maxLength", "maxItems", "maxProperties")
# Whether one of these is wider than another cannot be told, so it may only be dropped.
RULES = ("pattern", "format", "multipleOf", "uniqueItems")


def breaks(old_shapes, new_shapes):
    found = []
    for name, old in old_shapes.items():
        if name in new_shapes:
            found += Comparison(old, new_shapes[name]).of(old, new_shapes[name], name)
        else:
            found.append(f"{name}: it was removed")
    return found


class Comparison:
    def __init__(self, old_root, new_root):
        self.old_root, self.new_root = old_root, new_root
        self.compared = set()

    def of(self, old, new, path):
        olds, news = variants(old, self.old_root), variants(new, self.new_root)
        if "any" in news and "any" not in olds:
            yield f"{path}: its type changed from {' or '.join(olds)} to any"
            return
        lost, gained = olds.keys() - news.keys(), news.keys() - olds.keys()
        yield from (f"{path}: the {label} was removed" for label in sorted(lost) if is_kind(label))
        # A new kind is an addition. A new type, even null, reaches readers that have no way to expect it.
        if not all(map(is_kind, lost | gained)):
            yield f"{path}: its type changed from {' or '.join(olds)} to {' or '.join(news)}"
        for label in (label for label in olds if label in news):
            where = f"{path} ({label})" if is_kind(label) else path
            for before in olds[label]:
                yield from min((list(self.variant(before, after, where)) for after in news[label]), key=len)

    def variant(self, old, new, path):
        # A schema may hold itself.
        if (pair := (id(old), id(new))) in self.compared:
            return
        self.compared.add(pair)
        yield from narrowings(old, new, path)
        yield from self.fields(old, new, path)
        if "items" in old or "items" in new:
            yield from self.of(old.get("items", {}), new.get("items", {}), f"{path}[]")
        if "propertyNames" in new:
            yield from narrowings(old.get("propertyNames", {}), new["propertyNames"], f"{path}'s keys")
        places = old.get("prefixItems", []), new.get("prefixItems", [])
        if len(places[0]) != len(places[1]):
            yield f"{path}: its number of items changed"
        for index, (before, after) in enumerate(zip(*places, strict=False)):
            yield from self.of(before, after, f"{path}[{index}]")
        self.compared.remove(pair)

    def fields(self, old, new, path):
        befores, afters = old.get("properties", {}), new.get("properties", {})
        for name, before in befores.items():
            if name not in afters:
                yield f"{path}.{name}: the field was removed or renamed"
                continue
            yield from self.of(before, afters[name], f"{path}.{name}")
            if "default" in before and afters[name].get("default", before["default"]) != before["default"]:
                yield f"{path}.{name}: its default changed, and with it what older data means"
        for name in new.get("required", ()):
            if name not in old.get("required", ()):
                yield f"{path}.{name}: the field is newly required. Give it a default"
        others = [schema.get("additionalProperties", True) for schema in (old, new)]
        if others[1] is False and others[0] is not False:
            yield f"{path}: unknown fields are now refused"
        elif False not in others and others != [True, True]:
            yield from self.of(*({} if schema is True else schema for schema in others), f"{path}.*")


def variants(schema, root):
    """The alternatives of a union, by their kind or else their type."""
    if "$ref" in schema:
        return variants(root["$defs"][schema["$ref"].rpartition("/")[2]], root)
    found = {}
    for choice in (*schema.get("anyOf", ()), *schema.get("oneOf", ())):
        for label, inner in variants(choice, root).items():
            found[label] = joined([*found.get(label, ()), *inner])
    kind = schema.get("properties", {}).get("kind", {}).get("const")
    return found or {f"kind {kind}" if kind else schema.get("type", "any"): [schema]}


def joined(schemas):
    """`Literal[1] | Literal[2]` is `Literal[1, 2]`."""
    if len(schemas) > 1 and all(map(values_of, schemas)):
        return [{"enum": [value for schema in schemas for value in values_of(schema)]}]
    return schemas


def is_kind(label):
    return label.startswith("kind ")


def values_of(schema):
    return [schema["const"]] if "const" in schema else schema.get("enum")


def narrowings(old, new, path):
    before, after = values_of(old), values_of(new)
    if after and not before:
        yield f"{path}: it now takes only {after}"
    elif after and (lost := [value for value in before if value not in after]):
        yield f"{path}: it no longer takes {lost}"
    for keys, sign in ((FLOORS, 1), (CEILINGS, -1)):
        for key in keys:
            if key in new and sign * new[key] > old_bound(old, key, sign):
                yield f"{path}: its {key} was narrowed to {new[key]}"
    yield from (
        f"{path}: its {key} is now {new[key]}" for key in RULES if key in new and new[key] != old.get(key)
    )


def old_bound(old, key, sign):
    """`> 0` may become `>= 0`."""
    stricter = {"minimum": "exclusiveMinimum", "maximum": "exclusiveMaximum"}.get(key)
    return max((sign * old[k] for k in (key, stricter) if k in old), default=-math.inf)
