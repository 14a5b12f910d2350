"""Records to and from JSON values, led by their type annotations."""

import dataclasses
import functools
import math
import types
import typing
from typing import Any, Literal, TypeVar

_Record = TypeVar("_Record")


def encode(value: Any) -> Any:
    """A record as dicts, lists and scalars. Much quicker than `dataclasses.asdict`, which copies every leaf."""
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, float):
        return value if math.isfinite(value) else None  # JSON has no infinity or NaN
    if isinstance(value, tuple | list):
        return [encode(item) for item in value]
    if isinstance(value, dict):
        return {key: encode(item) for key, item in value.items()}
    record_type: type = type(value)
    return {name: encode(getattr(value, name)) for name in _field_types(record_type)}


def decode(record_type: type[_Record], data: Any) -> _Record:
    """Raises ValueError, naming the place, when the data does not fit. Unknown keys are passed over."""
    return typing.cast(_Record, _decode(record_type, data, record_type.__name__.lower()))


def _decode(wanted: Any, data: Any, place: str) -> Any:
    if type(data) is wanted or (wanted is float and type(data) is int):
        return data
    origin, arguments = _parts(wanted)
    if origin in (types.UnionType, typing.Union):
        if type(data) in arguments:
            return data
        return _decode(arguments[0], data, place)
    if origin is Literal and data in arguments:
        return data
    if origin is tuple and isinstance(data, list):
        return tuple([_decode(arguments[0], item, place) for item in data])
    if origin is dict and isinstance(data, dict):
        return {key: _decode(arguments[1], item, place) for key, item in data.items()}
    if isinstance(wanted, type) and dataclasses.is_dataclass(wanted) and isinstance(data, dict):
        fields = {name: _decode(kind, data[name], name) for name, kind in _field_types(wanted).items() if name in data}
        try:
            return wanted(**fields)
        except TypeError:
            raise ValueError(f"{place!r} lacks some of its keys") from None
    raise ValueError(f"{place!r} holds {data!r:.40}")


@functools.cache
def _parts(wanted: Any) -> tuple[Any, tuple[Any, ...]]:
    return typing.get_origin(wanted), typing.get_args(wanted)


@functools.cache
def _field_types(record_type: type) -> dict[str, Any]:
    hints = typing.get_type_hints(record_type)
    return {field.name: hints[field.name] for field in dataclasses.fields(record_type)}
