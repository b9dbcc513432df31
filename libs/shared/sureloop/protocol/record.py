from typing import TYPE_CHECKING

from pydantic import BaseModel, ConfigDict

__all__ = ["Record", "replace"]


class Record(BaseModel):
    """A value that is stored or sent. On the bus, unknown fields are ignored: runners upgrade separately."""

    model_config = ConfigDict(frozen=True, extra="ignore")


if TYPE_CHECKING:
    # mypy checks the names and types of this function's arguments. It cannot check `model_copy`'s.
    from dataclasses import replace
else:

    def replace(record, /, **changes):
        """As `model_copy`, in a quarter of its time. The fold makes dozens of copies for each run."""
        copy, put = object.__new__(type(record)), object.__setattr__
        put(copy, "__dict__", record.__dict__ | changes)
        put(copy, "__pydantic_fields_set__", record.__pydantic_fields_set__ | changes.keys())
        put(copy, "__pydantic_extra__", None)
        put(copy, "__pydantic_private__", None)
        return copy
