"""Follows a page of the manual as a reader would.

The pages are the only source. Their fenced blocks are taken in order:

- A block whose first line is a comment with a file name, such as `// softmax.cu`, is that file.
- A `diff` block edits the file that it names after `---`.
- A `console` block has commands after `$ `, each followed by its output, in which a line `...`
  stands for any lines. A command must exit with 0, unless `$ echo $?` shows another code.
"""

import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]

FENCED_BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
FILE_NAME_COMMENT = re.compile(r"(?://|#) (\w+\.\w+)\n")
DURATION_OR_TIMESTAMP = re.compile(r"(?<= in )[\d.]+(?: s(?=;)|s\n)|\d{4}-\d\d-\d\dT[\d:]+Z")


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


def section(page, heading):
    """The text from a heading to the next one of level 2."""
    (text,) = re.findall(
        rf"^#+ {re.escape(heading)}\n(.*?)(?=^## |\Z)",
        (SOURCE / page).read_text(),
        re.MULTILINE | re.DOTALL,
    )
    return text


@dataclass
class Reader:
    folder: Path
    environment: dict

    def follow(self, text):
        """Does what the text's blocks say, and returns the commands that it ran."""
        ran = []
        for language, block in FENCED_BLOCK.findall(text):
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
        assert text.count(old) == 1, f"{file.name} should have this once:\n{old}"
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
        assert done.returncode == command.exit_code, transcript
        assert output_matches(command.output, done.stdout), (
            f"{transcript}\nbut the page shows:\n{command.output}"
        )
