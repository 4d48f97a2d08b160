"""Saving, loading, pickling and copying, all through the core's one format."""

import os
from typing import Any, ClassVar

from . import _native

Path = str | os.PathLike[str]


class Persistent:
    """The base of models whose state is the native `_model`."""

    _model: Any
    _kinds: ClassVar[dict[type, type[Persistent]]] = {}

    def __init_subclass__(cls, native: type | None = None) -> None:
        super().__init_subclass__()
        if native:
            cls._kinds[native] = cls

    @classmethod
    def _around(cls, model: Any) -> Any:
        """A Python model with the parameters and the state of a native one."""
        raise NotImplementedError

    def _adopt(self, model: Any) -> None:
        self._model = model

    def to_bytes(self) -> bytes:
        """The model in the saved format, for `rkaf.from_bytes`."""
        return bytes(self._model.to_bytes())

    def save(self, path: Path) -> None:
        """Write the model for `rkaf.load`. Whatever happens, the file is the old one or the whole new one."""
        _native.write_file(path, self.to_bytes())

    def __reduce__(self) -> tuple[Any, ...]:
        attributes = {name: value for name, value in vars(self).items() if name != "_model"}
        return _blank, (type(self),), (attributes, self._model.to_bytes())

    def __setstate__(self, state: tuple[dict[str, Any], bytes]) -> None:
        self.__dict__.update(state[0])
        self._adopt(_native.from_bytes(state[1]))


def _blank(cls: type[Persistent]) -> Persistent:
    return cls.__new__(cls)


def wrap(model: Any) -> Any:
    return Persistent._kinds[type(model)]._around(model)


def from_bytes(data: bytes | bytearray | memoryview) -> Any:
    """The model that `to_bytes` gave. It runs no code, and raises `ValueError` for anything else."""
    return wrap(_native.from_bytes(data if isinstance(data, bytes) else memoryview(data).tobytes()))


def load(path: Path) -> Any:
    """The model that `save` wrote. It runs no code, and raises `ValueError` for any other file."""
    return from_bytes(_native.read_file(path))
