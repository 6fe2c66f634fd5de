"""What findings need from an extension's source, and its PTX does not say."""

import difflib
import os
import re
from pathlib import Path

_COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/", re.DOTALL)
_ATTRIBUTE = re.compile(r"__launch_bounds__\s*\((?:[^()]|\([^()]*\))*\)")
_KERNEL = re.compile(r"__global__[\w\s]*?(\w+)\s*\(([^;{]*)\)\s*\{")
_FILE = re.compile(rb'^\s*\.file\s+(\d+)\s+"([^"]*)"', re.MULTILINE)
_POSITION = re.compile(rb"(\.loc|inlined_at)\s+(\d+) (\d+)")

# Fewer equal lines in a row, such as a closing brace, may match by chance.
_LEAST_MATCH = 3


def _names_in(parameters: str) -> list[str]:
    replaced = 1
    while replaced:
        parameters, replaced = re.subn(r"<[^<>]*>|\[[^][]*\]|\([^()]*\)", " ", parameters)
    declarations = (parameter.partition("=")[0] for parameter in parameters.split(","))
    return [words[-1] for one in declarations if (words := re.findall(r"\w+", one))]


def parameter_notes(ptx: bytes) -> dict[str, str]:
    """For the runtime. A kernel that a macro defines gets none, and its arguments are numbered."""
    notes = {}
    for _, name in _FILE.findall(ptx):
        file = Path(os.fsdecode(name))
        text = file.read_text(errors="replace") if file.is_file() else ""
        for kernel, parameters in _KERNEL.findall(_ATTRIBUTE.sub("", _COMMENT.sub("", text))):
            if kernel.encode() in ptx:
                notes[f"parameters of {kernel}"] = " ".join(_names_in(parameters))
    return notes


def point_at_script(ptx: bytes, generated: Path, script: Path) -> bytes:
    """Gives each line that load_inline copied into `generated` its place in the Python file."""
    files = {os.fsdecode(name): int(number) for number, name in _FILE.findall(ptx)}
    if str(generated) not in files or not script.is_file():
        return ptx
    copy, original = (
        [line.strip() for line in file.read_bytes().splitlines()] for file in (generated, script)
    )
    blocks = difflib.SequenceMatcher(None, copy, original, autojunk=False).get_matching_blocks()
    places = {
        (files[str(generated)], block.a + offset): block.b + offset
        for block in blocks
        if block.size >= _LEAST_MATCH
        for offset in range(1, block.size + 1)
    }
    number = max(files.values()) + 1

    def move(position: re.Match[bytes]) -> bytes:
        line = places.get((int(position[2]), int(position[3])))
        return position[0] if line is None else b"%s %d %d" % (position[1], number, line)

    return _POSITION.sub(move, ptx) + b'\n.file %d "%s"\n' % (number, os.fsencode(script))
