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
        return record.model_copy(update=changes)
