"""Runs the CUDA kernels of the tutorial and the README, and follows the manual's links.

Their Triton kernels need the Python package, and are run by tests/python/test_triton_manual.py.
"""

import os
import re
import tempfile
import unittest
from pathlib import Path

from walkthrough import FENCED_BLOCK, SOURCE, Reader, section

PROGRAM = Path(os.environ["OPSWEEP_PROGRAM"]).resolve()

LINK_TARGET = re.compile(r'(?:\]\(|<img src=")([^)"\s]+)')
HEADING = re.compile(r"^#+ (.*)$", re.MULTILINE)


class Walkthrough(unittest.TestCase):
    def setUp(self):
        scratch = tempfile.TemporaryDirectory(prefix="opsweep-")
        self.addCleanup(scratch.cleanup)
        self.folder = Path(scratch.name).resolve()

        # The tutorial has the program in PATH. The README's scripts/run would build it first.
        for name in "bin/opsweep", "scripts/run":
            (self.folder / name).parent.mkdir()
            (self.folder / name).symlink_to(PROGRAM)
        environment = os.environ | {
            "PATH": f"{self.folder / 'bin'}:{os.environ['PATH']}",
            "XDG_CACHE_HOME": str(self.folder / "cache"),
        }
        self.reader = Reader(self.folder, environment)

    def test_the_tutorial_goes_from_a_failure_to_an_open_gate(self):
        ran = self.reader.follow(section("docs/tutorial.md", "A CUDA kernel"))
        self.assertIn(1, [command.exit_code for command in ran])
        self.assertIn("gate open", ran[-1].output)
        self.assertIn("my_softmax", (self.folder / "junit.xml").read_text())

    def test_the_kernel_in_the_readme_compiles_and_passes(self):
        (command,) = self.reader.follow(section("README.md", "Check a CUDA kernel"))
        self.assertIn("1 kernel: 1 passed", command.output)


def prose_of(page):
    return FENCED_BLOCK.sub("", page.read_text())


def anchors_of(page):
    """The anchors that GitHub gives the page's headings."""
    headings = HEADING.findall(prose_of(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def relative_links_of(page):
    without_code = re.sub(r"`[^`\n]*`", "", prose_of(page))
    return [link for link in LINK_TARGET.findall(without_code) if "://" not in link]


def resolves(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors_of(target))


class Links(unittest.TestCase):
    def test_every_relative_link_and_anchor_resolves(self):
        patterns = "*.md", "docs/*.md", "examples/*/README.md"
        pages = sorted(page for pattern in patterns for page in SOURCE.glob(pattern))
        broken = [
            f"{page.relative_to(SOURCE)}: {link}"
            for page in pages
            for link in relative_links_of(page)
            if not resolves(page, link)
        ]
        self.assertFalse(broken, "\n".join(["", *broken]))

    def test_the_readme_links_to_every_page_of_the_manual(self):
        linked = set(relative_links_of(SOURCE / "README.md"))
        pages = {f"docs/{page.name}" for page in SOURCE.glob("docs/*.md")}
        self.assertEqual(pages - linked, set())


if __name__ == "__main__":
    unittest.main()
