"""The examples in the docs run as doctests. These tests keep the rest of the pages true."""

import re
from pathlib import Path

import pytest

import jaxss

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.mark.parametrize("package", ["", "ops", "rnn", "estimators", "online", "adversary"])
def test_the_reference_has_every_public_name(package):
    module, reference = getattr(jaxss, package, jaxss), (ROOT / "docs/reference.md").read_text()
    for name in module.__all__:
        assert hasattr(module, name)
        assert re.search(rf"[`.]{name}[`(]", reference), name


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\(([^)#:]*)#?([^):]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", x.lower()).replace(" ", "-") for x in titles]
