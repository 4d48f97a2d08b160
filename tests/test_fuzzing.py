"""Damaged files with good checksums: each is refused, or gives a model that can be used.

A panic would reach Python as a `BaseException`. RKAF_FUZZ sets the number of rounds.
"""

import contextlib
import os

import numpy as np
import pytest
import rkaf
from documents import SAVED, pack, places, sealed, unpack
from subjects import SUBJECTS

ROUNDS = int(os.environ.get("RKAF_FUZZ", 300))
FLOATS = [
    0.0,
    -1.0,
    0.5,
    1.0,
    3.0,
    5e-324,
    1e-300,
    1e15,
    1e49,
    -1e99,
    1e119,
    1e200,
    1.7e308,
    -1.7e308,
    np.inf,
    np.nan,
]
COUNTS = [0, 1, 2, 7, 255, 256, 999, 100_001, 2**32 - 1, 2**52, 2**63 - 1, 2**64 - 1, -1]
OTHERS = [None, True, 1, 1.0, "", b"", [], {}]
subjects = pytest.mark.parametrize("subject", SUBJECTS, ids=lambda subject: subject.name)


def pick(rng, choices):
    return choices[rng.integers(len(choices))]


def spoiled(rng, value):
    """Another value: mostly one of the same type, which gets past the checks on form."""
    if rng.random() < 0.1:
        return pick(rng, OTHERS)
    match value:
        case bool():
            return not value
        case int():
            return pick(rng, [*COUNTS, value + 1, value - 1, 2 * value])
        case float():
            return pick(rng, [*FLOATS, -value, 2 * value])
        case bytes() if value and rng.random() < 0.9:
            numbers = np.frombuffer(value).copy()
            numbers[slice(None) if rng.random() < 0.3 else rng.integers(len(numbers))] = pick(rng, FLOATS)
            return numbers.tobytes()
        case bytes():
            return pick(rng, [value[8:], value * 2])
        case list() | str():
            return pick(rng, [value[1:], value[:-1], value[:1], value * 2, value[::-1]])
    return pick(rng, OTHERS)


def use(subject, model, data):
    """A model may refuse a call, but what it gives must be finite, and what it saves must load."""
    calls = [
        lambda: model.predict(data[:9, :-1]),
        lambda: model.forecast(20, exog=data[:20, :-1] if "exog" in subject.name else None),
        lambda: model.simulate(data[:20, :-1]),
        lambda: model.simulate(data[:20, :-1], data[:3, -1], level=0.9),
        lambda: np.concatenate(model.linearize()),
        lambda: subject.run(model, data),
        lambda: model.coef_,
        lambda: model.kernel_.sigma,
        lambda: list(model.weights_.values()),
        lambda: model[7].centers_,
    ]
    for call in calls:
        with contextlib.suppress(AttributeError, TypeError, KeyError, ValueError, rkaf.DivergenceError):
            assert np.isfinite(call()).all()
    with contextlib.suppress(rkaf.DivergenceError):
        rkaf.from_bytes(model.to_bytes())


@pytest.mark.parametrize(
    ("subject", "version"),
    [
        pytest.param(subject, version, id=f"{subject.name}-{version}")
        for subject in SUBJECTS
        for version in (1, 2)
        if version == 2 or (SAVED / "v1" / f"{subject.name}.rkaf").exists()
    ],
)
def test_edited_values(subject, version):
    rng, data, refused = np.random.default_rng(version), subject.data(70), 0
    document = unpack((SAVED / f"v{version}" / f"{subject.name}.rkaf").read_bytes())
    # Each field is as likely as any other, however many numbers it holds.
    fields = {}
    for path, holder, key in places(document):
        fields.setdefault(path, []).append((holder, key))
    fields = list(fields.values())
    rounds = ROUNDS // (10 if subject.name in ("AutoFilter", "Forecaster", "NARX") else 3)
    for _ in range(rounds):
        holder, key = pick(rng, pick(rng, fields))
        kept, holder[key] = holder[key], spoiled(rng, holder[key])
        try:
            model = rkaf.from_bytes(pack(document, version))
        except ValueError, MemoryError:
            refused += 1
        else:
            use(subject, model, data)
        holder[key] = kept
    assert 0 < refused < rounds


@subjects
def test_edited_bytes(subject):
    rng, model, data = np.random.default_rng(0), subject.make(), subject.data(600)
    subject.run(model, data[: 600 if "tree" in subject.name else 45])
    body, refused = model.to_bytes()[:-4], 0
    # Half the damage goes to the sizes, counts and tags, which lie outside the names and the packed numbers.
    outline = body
    for _, holder, key in places(unpack(model.to_bytes())):
        if isinstance(holder[key], bytes) and any(holder[key]):
            outline = outline.replace(holder[key], b"a" * len(holder[key]))
    structure = [i for i in range(20, len(body)) if not 0x5F <= outline[i] <= 0x7A]
    for _ in range(ROUNDS):
        damaged = bytearray(body)
        for _ in range(rng.integers(1, 3)):
            at = (
                structure[rng.integers(len(structure))] if rng.random() < 0.5 else rng.integers(20, len(body))
            )
            old = body[at]
            choices = [
                [rng.integers(256)],
                [(old + 1) % 256],
                [(old - 1) % 256],
                [0],
                [0xC0],
                [0xCF, *[0xFF] * 8],
                [0x7F],
                [],
            ]
            damaged[at : at + 1] = choices[rng.integers(len(choices))]
        try:
            loaded = rkaf.from_bytes(sealed(bytes(damaged)))
            subject.run(loaded, data[:70])
            getattr(loaded, "coef_", None)
        except ValueError, MemoryError, rkaf.DivergenceError:
            refused += 1
    assert 0 < refused < ROUNDS
