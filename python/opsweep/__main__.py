"""python -m opsweep: the commands that need no CUDA, which are report, gate, merge and compare."""

import os
import signal
import sys

from . import _native

if __name__ == "__main__":
    # Python's own handler would wait for the command to return.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    sys.exit(_native.main([os.fsencode(word) for word in sys.argv[1:]]))
