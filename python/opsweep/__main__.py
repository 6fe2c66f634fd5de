"""The opsweep command, which `python -m opsweep` runs too."""

import os
import shutil
import signal
import sys
from pathlib import Path

from . import _native


def _command_name() -> str:
    """What to call this command in the command lines that it prints, so that they can be pasted."""
    is_module = __name__ == "__main__"
    script = str(Path(sys.executable).with_name("opsweep")) if is_module else sys.argv[0]
    return script if os.path.exists(script) and script != shutil.which("opsweep") else "opsweep"


def main() -> int:
    # Python's own handler would wait for the command to return.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    return _native.main([os.fsencode(word) for word in (_command_name(), *sys.argv[1:])])


if __name__ == "__main__":
    sys.exit(main())
