"""Components: classes whose typed fields are their settings, their validation and their reference docs."""

import dataclasses
from collections.abc import Mapping
from typing import Any, ClassVar, Self, dataclass_transform

import pydantic
from pydantic.fields import FieldInfo
from pydantic_core import core_schema

from earmark.errors import EarmarkError, unknown

_CONFIG = pydantic.ConfigDict(extra="forbid", allow_inf_nan=False, defer_build=True, validate_default=True)


def setting(default: Any, about: str, **bounds: Any) -> Any:
    """A field with its default, its line in the reference, and pydantic's bounds (`gt`, `le`, `max_length`...)."""
    return pydantic.Field(default, description=about, **bounds)


def added_setting(default: Any, about: str, **bounds: Any) -> Any:
    """One that is newer than stored study results. They are known by their settings, so it counts only once set."""
    return setting(default, about, json_schema_extra={"added": True}, **bounds)


@dataclass_transform(kw_only_default=True, eq_default=False)
class Settings:
    """A dataclass that checks its fields when it is made."""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        pydantic.dataclasses.dataclass(cls, kw_only=True, eq=False, config=_CONFIG)

    @classmethod
    def fields(cls) -> dict[str, FieldInfo]:
        return cls.__pydantic_fields__  # type: ignore[attr-defined]

    @classmethod
    def checked(cls, values: Mapping[str, Any], owner: str) -> Self:
        """Make one from users' values, turning any complaint into an `EarmarkError`."""
        for key in values:
            if key not in cls.fields():
                raise unknown(f"{owner} setting", key, cls.fields())
        try:
            return cls(**values)
        except pydantic.ValidationError as error:
            first = error.errors()[0]
            cause = first["msg"].removeprefix("Value error, ")
            where = f" {first['loc'][0]} = {first['input']!r}" if first["loc"] else ""
            raise EarmarkError(f"Bad {owner} setting{where}: {cause[0].lower()}{cause[1:]}.") from None

    def values(self) -> dict[str, Any]:
        return {key: getattr(self, key) for key in self.fields()}

    def but(self, **changes: Any) -> Self:
        """A fresh copy with some settings changed."""
        return dataclasses.replace(self, **changes)  # type: ignore[type-var]

    def spec(self) -> dict[str, Any]:
        """The settings as plain JSON."""
        unset = {
            key for key, info in self.fields().items() if info.json_schema_extra and getattr(self, key) == info.default
        }
        return {key: _plain(value) for key, value in self.values().items() if key not in unset}

    def ordered(self, *pairs: tuple[str, str]) -> None:
        """Check that the first field of each pair is at most the second."""
        for low, high in pairs:
            if getattr(self, low) > getattr(self, high):
                raise ValueError(f"{low} must not be above {high}")


class Component(Settings):
    """One choice along an axis. `class A(Component, axis=...)` opens an axis; `class B(A, name=...)` joins it."""

    axis: ClassVar[str]
    name: ClassVar[str]
    registry: ClassVar[dict[str, type[Any]]]

    def __init_subclass__(cls, *, axis: str = "", name: str = "", **options: Any) -> None:
        super().__init_subclass__(**options)
        cls.name = name or cls.__name__
        if axis:
            cls.axis, cls.registry = axis, {}
        if name:
            cls.registry[name] = cls

    @classmethod
    def named(cls, name: object) -> type[Self]:
        if not isinstance(name, str) or name not in cls.registry:
            raise unknown(cls.axis, name, cls.registry)
        return cls.registry[name]

    @classmethod
    def create(cls, spec: object) -> Self:
        """The component for a name, a table of `name` and settings, or an instance."""
        if isinstance(spec, cls):
            return spec
        values = dict(spec) if isinstance(spec, Mapping) else {"name": spec}
        kind = cls.named(values.pop("name", None))
        return kind.checked(values, kind.name)

    def spec(self) -> dict[str, Any]:
        return {"name": self.name, **super().spec()}


def chosen(axis: type[Component]) -> pydantic.GetPydanticSchema:
    """Annotates a field that takes whatever `axis.create` does."""
    return pydantic.GetPydanticSchema(lambda *_: core_schema.no_info_plain_validator_function(axis.create))


def _plain(value: Any) -> Any:
    if isinstance(value, Settings):
        return value.spec()
    return [_plain(item) for item in value] if isinstance(value, list | tuple) else value
