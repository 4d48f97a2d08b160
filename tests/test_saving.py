"""Files that are damaged, foreign or hostile, and saves that fail."""

import os
import pickle
import zlib

import numpy as np
import pytest
import rkaf
from numpy.testing import assert_array_equal
from subjects import SUBJECTS
from support import python, stream

unix = pytest.mark.skipif(os.name != "posix", reason="needs resource limits and links")


@pytest.fixture(scope="module")
def saved():
    return rkaf.QKLMS().fit(*stream(20)).to_bytes()


def sealed(body):
    """With a length and a checksum that match."""
    body = body[:12] + (len(body) - 20).to_bytes(8, "little") + body[20:]
    return body + zlib.crc32(body).to_bytes(4, "little")


def test_the_container_is_as_documented(saved):
    assert saved.startswith(b"RKAF\r\n\x1a\n\x01\0\0\0")
    assert sealed(saved[:-4]) == saved


def test_every_truncation_and_flipped_bit_is_caught(saved):
    for end in range(len(saved)):
        with pytest.raises(ValueError, match="truncated"):
            rkaf.from_bytes(saved[:end])
        with pytest.raises(ValueError, match="saved"):
            rkaf.from_bytes(saved[:end] + bytes([saved[end] ^ 1 << end % 8]) + saved[end + 1 :])


def test_other_files_are_named(saved, tmp_path):
    for data, message in (
        (pickle.dumps(rkaf.QKLMS()), "not a saved rkaf model"),
        (saved[:8] + b"\x02" + saved[9:], "version 2, newer"),
        (saved + b"\n", "corrupt"),
        (saved[:12] + b"\xff" * 8 + saved[20:], "truncated"),
        (sealed(saved[:20] + b"\x81\xa5Model\xdd\xff\xff\xff\xff"), "corrupt"),
        (sealed(saved[:20] + b"\x81\xa5Model\x81\xa1?" + b"\x91" * 100_000), "corrupt"),
    ):
        (tmp_path / "file").write_bytes(data)
        with pytest.raises(ValueError, match=message):
            rkaf.load(tmp_path / "file")
    with pytest.raises(FileNotFoundError, match="absent"):
        rkaf.load(tmp_path / "absent")


@pytest.mark.parametrize("subject", SUBJECTS, ids=lambda subject: subject.name)
def test_fuzzed_files_with_good_checksums_load_or_are_refused(subject):
    """A panic would reach Python as a `BaseException`. RKAF_FUZZ sets the number of rounds."""
    rng, model, data = np.random.default_rng(0), subject.make(), subject.data(600)
    subject.run(model, data[: 600 if "tree" in subject.name else 45])
    body, refused = model.to_bytes()[:-4], 0
    # Half the damage goes to the sizes, counts and tags, which lie outside the runs of floats.
    structure = [
        i for i in range(20, len(body)) if 0xCB not in body[i - 8 : i + 1] and not 0x5F <= body[i] <= 0x7A
    ]
    rounds = int(os.environ.get("RKAF_FUZZ", 300))
    for _ in range(rounds):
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
        except (ValueError, MemoryError, rkaf.DivergenceError):
            refused += 1
    assert 0 < refused < rounds


def test_a_bounded_tree_resumes_bit_for_bit():
    X, y = stream(9000, 2)
    X[:, 0] += np.linspace(0, 6, 9000)
    f = rkaf.QKAPA(rkaf.Gaussian(0.01), max_centers=2000).fit(X[:6000], y[:6000])
    loaded = rkaf.from_bytes(f.to_bytes())
    assert loaded.uses_tree_
    assert_array_equal(loaded.run(X[6000:], y[6000:]), f.run(X[6000:], y[6000:]))
    assert loaded.to_bytes() == f.to_bytes()


@unix
@pytest.mark.parametrize("ending", ["SIG_IGN", "SIG_DFL"], ids=["full disk", "killed"])
def test_a_save_that_fails_leaves_the_old_file(ending, saved, tmp_path):
    """A limit on file size stops the write halfway: with an error, or with a fatal signal."""
    (path := tmp_path / "model").write_bytes(saved)
    status = python(f"""
        import os, resource, signal, rkaf
        f = rkaf.QKLMS().fit(*rkaf.datasets.static_function(1000))
        if not os.fork():
            signal.signal(signal.SIGXFSZ, signal.{ending})
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
            try:
                f.save({str(path)!r})
            except OSError:
                os._exit(3)
            os._exit(0)
        print(os.waitstatus_to_exitcode(os.wait()[1]))
    """)
    assert path.read_bytes() == saved
    if ending == "SIG_IGN":
        assert (status, list(tmp_path.iterdir())) == ("3", [path])
    else:
        assert int(status) < 0


@unix
def test_saving_keeps_links_and_permissions(tmp_path):
    (target := tmp_path / "target").touch(0o640)
    (link := tmp_path / "link").symlink_to(target)
    rkaf.QKLMS().save(link)
    assert link.is_symlink()
    assert target.stat().st_mode & 0o777 == 0o640
    assert isinstance(rkaf.load(target), rkaf.QKLMS)
