"""Runs the tutorial and the README's kernel as a reader would, and follows the manual's links.

The pages are the only source. Their fenced blocks are taken in order:

- A block whose first line is a comment with a file name, such as `// softmax.cu`, is that file.
- A `diff` block edits the file that it names after `---`.
- A `console` block has commands after `$ `, each followed by its output, in which a line `...`
  stands for any lines. A command must exit with 0, unless `$ echo $?` shows another code.
"""

import os
import re
import subprocess
import tempfile
import unittest
from dataclasses import dataclass
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
PROGRAM = Path(os.environ["OPSWEEP_PROGRAM"]).resolve()

FENCED_BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
FILE_NAME_COMMENT = re.compile(r"(?://|#) (\w+\.\w+)\n")
DURATION_OR_TIMESTAMP = re.compile(r"(?<= in )[\d.]+ s(?=;)|\d{4}-\d\d-\d\dT[\d:]+Z")
LINK_TARGET = re.compile(r'(?:\]\(|<img src=")([^)"\s]+)')
HEADING = re.compile(r"^#+ (.*)$", re.MULTILINE)


@dataclass
class Command:
    line: str
    output: str
    exit_code: int = 0


def commands_in(console_block):
    commands = []
    for entry in re.split(r"^\$ ", console_block, flags=re.MULTILINE)[1:]:
        line, _, output = entry.partition("\n")
        if line == "echo $?":
            commands[-1].exit_code = int(output)
        else:
            commands.append(Command(line, output))
    return commands


def output_matches(shown, actual):
    shown, actual = (DURATION_OR_TIMESTAMP.sub("TIME", text) for text in (shown, actual))
    parts = re.split(r"^\.\.\.\n", shown, flags=re.MULTILINE)
    return re.fullmatch(r"(?:.*\n)*".join(map(re.escape, parts)), actual) is not None


class Walkthrough(unittest.TestCase):
    def setUp(self):
        scratch = tempfile.TemporaryDirectory(prefix="opsweep-")
        self.addCleanup(scratch.cleanup)
        self.folder = Path(scratch.name).resolve()

        # The tutorial has the program in PATH. The README's scripts/run would build it first.
        for name in "bin/opsweep", "scripts/run":
            (self.folder / name).parent.mkdir()
            (self.folder / name).symlink_to(PROGRAM)
        self.environment = os.environ | {
            "PATH": f"{self.folder / 'bin'}:{os.environ['PATH']}",
            "XDG_CACHE_HOME": str(self.folder / "cache"),
        }

    def follow(self, page):
        """Does what the page's blocks say, and returns the commands that it ran."""
        ran = []
        for language, block in FENCED_BLOCK.findall((SOURCE / page).read_text()):
            if named := FILE_NAME_COMMENT.match(block):
                (self.folder / named[1]).write_text(block)
            elif language == "diff":
                self.apply_diff(block)
            elif language == "console":
                for command in commands_in(block):
                    self.check_command(command)
                    ran.append(command)
        return ran

    def apply_diff(self, block):
        header, *lines = block.splitlines(keepends=True)
        file = self.folder / header.removeprefix("--- ").strip()
        old = "".join(line[1:] for line in lines if not line.startswith("+"))
        new = "".join(line[1:] for line in lines if not line.startswith("-"))
        text = file.read_text()
        self.assertEqual(text.count(old), 1, f"{file.name} should have this once:\n{old}")
        file.write_text(text.replace(old, new))

    def check_command(self, command):
        done = subprocess.run(
            command.line,
            shell=True,
            cwd=self.folder,
            env=self.environment,
            text=True,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            check=False,
        )
        transcript = f"\n$ {command.line}\n{done.stdout}"
        self.assertEqual(done.returncode, command.exit_code, transcript)
        self.assertTrue(
            output_matches(command.output, done.stdout),
            f"{transcript}\nbut the page shows:\n{command.output}",
        )

    def test_the_tutorial_goes_from_a_failure_to_an_open_gate(self):
        ran = self.follow("docs/tutorial.md")
        self.assertIn(1, [command.exit_code for command in ran])
        self.assertIn("gate open", ran[-1].output)
        self.assertIn("my_softmax", (self.folder / "junit.xml").read_text())

    def test_the_kernel_in_the_readme_compiles_and_passes(self):
        (command,) = self.follow("README.md")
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
