"""The Rust code keeps to the layers that docs/architecture.md lists."""

import graphlib
import re

from support import ROOT

SOURCE = ROOT / "src"


def code(path):
    return re.sub(r"//.*", "", path.read_text(encoding="utf-8"))


def test_each_layer_uses_only_those_before_it():
    rows = re.findall(
        r"^\| (`.*?`) \|", (ROOT / "docs" / "architecture.md").read_text(encoding="utf-8"), re.M
    )
    layers = re.findall(r"`(\w+)`", " ".join(rows))
    assert sorted(layers) == sorted(path.stem for path in SOURCE.iterdir() if path.stem != "lib")
    for rank, layer in enumerate(layers[:-1]):
        for path in [*SOURCE.glob(f"{layer}.rs"), *SOURCE.glob(f"{layer}/**/*.rs")]:
            assert set(re.findall(r"\bcrate::(\w+|\{)", code(path))) <= set(layers[: rank + 1]), path


def test_the_files_of_the_dictionary_import_each_other_in_no_circle():
    files = [path for path in (SOURCE / "dictionary").iterdir() if path.stem not in ("mod", "tests")]
    uses = {path.stem: set(re.findall(r"\bsuper::(\w+|\W)", code(path))) for path in files}
    # Going through mod.rs would hide a circle, and so add a name that is no file.
    assert sorted(graphlib.TopologicalSorter(uses).static_order()) == sorted(uses)
