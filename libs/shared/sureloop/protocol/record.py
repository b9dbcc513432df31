from pydantic import BaseModel, ConfigDict


class Record(BaseModel):
    """A value that is stored or sent. Unknown fields are ignored, so a newer writer breaks no reader."""

    model_config = ConfigDict(frozen=True, extra="ignore")
