"""The base of models that are built around a copy of another."""

from typing import Any, Self

from ._parameters import Parameters
from ._persist import Persistent


class Wrapper(Parameters, Persistent):
    def __post_init__(self) -> None:
        self.reset()

    def _build(self) -> Any:
        """A native model that has learned nothing."""
        raise NotImplementedError

    def _has_learned(self) -> bool:
        raise NotImplementedError

    def reset(self) -> Self:
        """Forget everything that was learned, and return the model."""
        self._adopt(self._build())
        return self

    def _adopt(self, model: Any) -> None:
        self._model, self._built_at = model, self._revision()

    def __setstate__(self, state: tuple[dict[str, Any], bytes]) -> None:
        super().__setstate__(state)
        if self._built_at == state[0]["_built_at"]:
            return
        # The original has yet to take up an assignment. If that came too late, the copy shows what it runs.
        if self._has_learned():
            self.__dict__ = self._around(self._model).__dict__
        else:
            self.reset()

    def _configure(self, *, may_wait: bool) -> None:
        model = self._build()
        if self._has_learned():
            raise ValueError("parameters cannot change once the model has learned; call reset() first")
        self._adopt(model)

    @property
    def _core(self) -> Any:
        """The native model, after taking up any assignment to the model that it was copied from."""
        if self._built_at != self._revision():
            self._configure(may_wait=False)
        return self._model

    def to_bytes(self) -> bytes:
        """The model in the saved format, for `rkaf.from_bytes`."""
        # An assignment that came too late to take effect must not stand between the user and a backup.
        return bytes((self._model if self._has_learned() else self._core).to_bytes())
