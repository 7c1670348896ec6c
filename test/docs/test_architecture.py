"""The folders depend on each other one way, as docs/architecture.md says."""

import re

from harness import ROOT


def read_layers():
    """The folders in the page's table, in order."""
    table = (ROOT / "docs/architecture.md").read_text().split("## Folders")[1].split("\n## ")[0]
    cells = re.findall(r"^\| (`.*?) \|", table, re.MULTILINE)
    return [folder for cell in cells for folder in re.findall("`(.*?)`", cell)]


def test_a_folder_includes_only_those_listed_before_it():
    layers = read_layers()

    def find_layer(path):
        matches = [i for i, folder in enumerate(layers) if path.startswith(folder + "/")]
        assert matches, f"docs/architecture.md does not list the folder of {path}"
        return matches[-1]

    tops = {folder.partition("/")[0] for folder in layers}
    sources = [p for top in tops for p in (ROOT / top).rglob("*") if p.suffix in (".h", ".cpp")]
    assert len(sources) > 100
    for source in sources:
        own = str(source.relative_to(ROOT))
        for header in re.findall(r'^#include "(.*)"', source.read_text(), re.MULTILINE):
            if header.partition("/")[0] in tops | {"test", "bench"}:
                assert find_layer(header) <= find_layer(own), f"{own} includes {header}"
