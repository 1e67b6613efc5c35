"""What users add to teach a domain."""

from pydantic import BaseModel, ConfigDict


class Caption(BaseModel):
    """A sentence about something that images may show.

    With a `label`, matching images get exactly that label. Without one, names are parsed from the text.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    text: str
    label: str | None = None


class StoredCaption(Caption):
    domain: str
