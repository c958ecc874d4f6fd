"""The base class of what people author. It stands apart because a client needs no pydantic."""

from pydantic import BaseModel, ConfigDict


class StrictModel(BaseModel):
    """Refuses unknown keys and revalidates on assignment."""

    model_config = ConfigDict(extra="forbid", validate_assignment=True)
