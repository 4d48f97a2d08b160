"""Parameters as dataclass fields: their types, scikit-learn's protocol for them, and the repr."""

import dataclasses
import numbers
import sys
from typing import Any, ClassVar, Self


def real(name: str, value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise TypeError(f"{name} must be a real number, got {value!r}")
    try:
        return float(value)
    except OverflowError:
        raise ValueError(f"{name} must be finite, got a number beyond float64") from None


def count(name: str, value: object, most: int = sys.maxsize) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise TypeError(f"{name} must be a whole number, got {value!r}")
    if not 0 <= int(value) <= most:
        raise ValueError(f"{name} must be neither negative nor above {most}, got {value}")
    return int(value)


def plain(field: dataclasses.Field[Any], value: object) -> float | int | None:
    """A numeric field's value as the core wants it. The core checks its range."""
    if value is None and "None" in str(field.type):
        return None
    return count(field.name, value) if "int" in str(field.type) else real(field.name, value)


class Parameters:
    """The base of models whose parameters are their dataclass fields.

    No setting is silently ignored: a new value reaches `_configure`, or the assignment raises.
    """

    __dataclass_fields__: ClassVar[dict[str, dataclasses.Field[Any]]]

    _changes = 0

    def _configure(self, *, may_wait: bool) -> None:
        """Make the fields take effect. With `may_wait`, they may do so at the next `fit`."""
        raise NotImplementedError

    def __setattr__(self, name: str, value: object) -> None:
        is_field = name in self.__dataclass_fields__
        if name.startswith("_") or (is_field and name not in self.__dict__):
            object.__setattr__(self, name, value)
        elif is_field:
            self._change({name: value}, may_wait=False)
        else:
            raise AttributeError(f"{type(self).__name__} has no parameter {name!r}")

    def _change(self, changes: dict[str, Any], *, may_wait: bool) -> None:
        before = {name: self.__dict__[name] for name in changes}
        self.__dict__.update(changes)
        try:
            self._configure(may_wait=may_wait)
        except BaseException:
            self.__dict__.update(before)
            raise
        self._changes += 1

    def _revision(self) -> int:
        """A number that grows with each assignment to a model that is one of the parameters."""
        inner = (value for value in vars(self).values() if isinstance(value, Parameters))
        return sum(model._changes + model._revision() for model in inner)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The parameters by name; with `deep`, also nested ones such as `kernel__sigma`."""
        return _flatten(self, deep)

    def set_params(self, **parameters: Any) -> Self:
        """Change parameters, nested ones too, and return the model.

        If the learned state depends on one of them, the model refuses to learn or predict until
        `fit` or `reset` has started it afresh.
        """
        self._change(_resolve(self, parameters), may_wait=True)
        return self

    def __repr__(self) -> str:
        given = [field for field in dataclasses.fields(self) if getattr(self, field.name) is not None]
        first = next((field for field in dataclasses.fields(self) if not field.kw_only), None)
        given.sort(key=lambda field: (field.kw_only, field.name == "max_centers"))
        shown = (
            f"{'' if field is first else field.name + '='}{getattr(self, field.name)!r}" for field in given
        )
        return f"{type(self).__name__}({', '.join(shown)})"


def _flatten(owner: Any, deep: bool) -> dict[str, Any]:
    found = {field.name: getattr(owner, field.name) for field in dataclasses.fields(owner)}
    for name, value in list(found.items()):
        if deep and dataclasses.is_dataclass(value):
            found.update({f"{name}__{inner}": item for inner, item in _flatten(value, deep).items()})
    return found


def _resolve(owner: Any, parameters: dict[str, Any]) -> dict[str, Any]:
    """New values for the owner's own fields. A nested change makes a changed copy of its holder."""
    current = _flatten(owner, deep=False)
    changes = {key: value for key, value in parameters.items() if "__" not in key}
    nested: dict[str, dict[str, Any]] = {}
    for key, value in parameters.items():
        name, separator, inner = key.partition("__")
        if name not in current:
            raise ValueError(f"{type(owner).__name__} has no parameter {name!r}; it has {sorted(current)}")
        if separator:
            nested.setdefault(name, {})[inner] = value
    for name, inner_changes in nested.items():
        holder: Any = changes.get(name, current[name])
        if not dataclasses.is_dataclass(type(holder)):
            raise ValueError(f"cannot set {name}__{next(iter(inner_changes))}, because {name} is {holder!r}")
        changes[name] = dataclasses.replace(holder, **_resolve(holder, inner_changes))
    return changes
