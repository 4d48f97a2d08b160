"""A saved model as plain Python data, read and written from docs/format.md alone.

Run as a script, this writes the snapshot of the schema.
"""

import io
import zlib

import msgpack
import numpy as np
from support import ROOT

SAVED = ROOT / "tests" / "saved"


def sealed(body):
    """With a length and a checksum that match."""
    body = body[:12] + (len(body) - 20).to_bytes(8, "little") + body[20:]
    return body + zlib.crc32(body).to_bytes(4, "little")


def unpack(data):
    """The values of a file, in a list."""
    return list(msgpack.Unpacker(io.BytesIO(data[20:-4])))


def pack(document, version=2):
    header = b"RKAF\r\n\x1a\n" + version.to_bytes(4, "little") + bytes(8)
    return sealed(header + b"".join(map(msgpack.packb, document)))


def table(packed, width=1):
    return np.frombuffer(packed, "<f8").reshape(-1, width)


def places(holder, path=()):
    """Every place in a document: the names that lead to it, its holder, and its key there."""
    for key, value in list(holder.items() if isinstance(holder, dict) else enumerate(holder)):
        here = (*path, key if isinstance(key, str) else "[]")
        yield here, holder, key
        if isinstance(value, dict | list):
            yield from places(value, here)


def without_working_state(data):
    document = unpack(data)
    for _, holder, key in places(document):
        if key == "working":
            del holder[key]
    return pack(document)


def schema(documents):
    """One line for each field, under the record or the algorithm that holds it, with its types."""
    names = {bytes: "numbers", dict: "record", str: "text", type(None): "nil"}
    found = {}
    for document in documents:
        for path, holder, key in places(document):
            # Working state is told apart, and so is what lies in a list.
            *_, owner, name = ("file", "file", *".".join(path[1:]).replace(".[]", "[]").split("."))
            if isinstance(holder, dict) and "settings" in holder and "learned" not in holder:
                owner = holder["settings"]["algorithm"]
            kind = type(holder[key])
            line = ("working" if "working" in path else "stable", f"{owner}.{name}")
            found.setdefault(line, set()).add(names.get(kind, kind.__name__))
    return "".join(f"{part} {name}: {', '.join(sorted(found[part, name]))}\n" for part, name in sorted(found))


def present_schema():
    """That of what this release writes, for every kind of model."""
    import rkaf
    from subjects import SUBJECTS

    kernels = [rkaf.Matern(), rkaf.Polynomial(), rkaf.Linear()]
    models = [rkaf.load(path) for path in sorted(SAVED.glob("v2/*.rkaf"))]
    models += [
        rkaf.MKNLMSBT(kernels, min_centers=1, max_centers=2),
        *(subject.make() for subject in SUBJECTS),
    ]
    return schema(unpack(model.to_bytes()) for model in models)


if __name__ == "__main__":
    (SAVED / "schema.txt").write_text(present_schema(), encoding="utf-8")
