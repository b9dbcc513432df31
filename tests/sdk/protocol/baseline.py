"""`python -m tests.sdk.protocol.baseline` records additions, so that they are guarded from then on."""

import json
import sys
from pathlib import Path

from tests.sdk.protocol.compatibility import breaks
from tests.sdk.protocol.shapes import current_shapes

BASELINE = Path(__file__).with_suffix(".json")
ADVICE = "Released services and stored data rely on these. Add a field or a new kind instead."


def refresh(path, shapes):
    if broken := breaks(json.loads(path.read_text()), shapes):
        sys.exit("\n".join([*broken, f"{ADVICE} The baseline was not changed."]))
    path.write_text(text_of(shapes))


def text_of(shapes):
    """A line for each record, so that a diff shows which ones grew."""

    def lines(members):
        return "{\n" + ",\n".join(f"{json.dumps(key)}: {text}" for key, text in sorted(members)) + "\n}"

    def shape(schema):
        records = lines((name, json.dumps(record)) for name, record in schema.get("$defs", {}).items())
        return lines((key, records if key == "$defs" else json.dumps(value)) for key, value in schema.items())

    return lines((name, shape(schema)) for name, schema in shapes.items()) + "\n"


if __name__ == "__main__":
    refresh(BASELINE, current_shapes())
    print(f"{BASELINE.name} is up to date.")
