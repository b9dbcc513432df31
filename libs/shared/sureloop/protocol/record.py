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
        copy = object.__new__(type(record))
        fields_set = record.model_fields_set | changes.keys()
        state = {"__dict__": record.__dict__ | changes, "__pydantic_fields_set__": fields_set}
        copy.__setstate__(state | {"__pydantic_extra__": None, "__pydantic_private__": None})
        return copy
