"""The arguments that every task object's `open` takes."""

import hashlib
import os
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, ValidationError

from vocabfree.errors import SettingsError

DEFAULT_MODEL = "timm/ViT-B-16-SigLIP2"

type Granularity = Literal["auto", "coarse", "basic", "fine"]


def one_or_many(value: Any) -> Any:
    return (value,) if isinstance(value, str | int) else value


def _check_templates(templates: tuple[str, ...]) -> tuple[str, ...]:
    if not templates or any("{}" not in template for template in templates):
        raise ValueError("give one or more, each with {} where the name goes")
    return templates


def _check_size(size: int) -> int:
    if size < 1:
        raise ValueError("it must be at least 1; memory=False turns memory off")
    return size


type Names = Annotated[tuple[str, ...], BeforeValidator(one_or_many)]
type Location = Annotated[str, BeforeValidator(lambda v: os.fspath(v) if isinstance(v, os.PathLike) else v)]


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    namespace: str = ""
    model: Location = DEFAULT_MODEL
    profile: Location | None = None
    device: str | None = None
    memory: bool = True
    memory_size: Annotated[int, AfterValidator(_check_size)] = 10_000
    bank: bool = True
    domains: Names | None = None
    exclude: Names = ()
    templates: Annotated[Names, AfterValidator(_check_templates)] | None = None
    granularity: Granularity = "auto"

    @property
    def scope(self) -> str:
        """Equal for calls that choose among the same names, which alone may share remembered images. "" by default."""
        limits = (not self.bank, self.domains and sorted(self.domains), sorted(self.exclude), self.templates)
        return hashlib.sha256(repr(limits).encode()).hexdigest()[:8] if any(limits) or self.domains == () else ""

    @classmethod
    def checked(cls, **values: Any) -> Self:
        try:
            return cls(**values)
        except ValidationError as error:
            first = error.errors()[0]
            raise SettingsError(f"{first['loc'][0]}={first['input']!r} cannot be used: {first['msg']}.") from None

    def overridden(self, **values: Any) -> Self:
        """With those of one call's arguments that are not None."""
        given = {name: value for name, value in values.items() if value is not None}
        return self.checked(**{**dict(self), **given}) if given else self
