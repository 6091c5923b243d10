"""What a child process needs in order to behave the same on Windows. Standard library only."""

import os
import subprocess
import sys
from typing import BinaryIO

# `creationflags` for Popen. Windows ignores `process_group` and `start_new_session`, and nothing else takes flags.
if sys.platform == "win32":
    OWN_GROUP = subprocess.CREATE_NEW_PROCESS_GROUP  # Ctrl-C then reaches only the parent.
    # A hidden console rather than none, or each of its own children would open a window.
    OWN_SESSION = OWN_GROUP | subprocess.CREATE_NO_WINDOW
else:
    OWN_GROUP = OWN_SESSION = 0


def take_stdin() -> BinaryIO:
    """The pipe from the parent, moved off descriptor 0, for a thread that is going to wait on it.

    On Windows a waiting read blocks every other use of that pipe, and loading numpy looks at descriptor 0.
    """
    pipe = os.dup(0)
    with open(os.devnull, "rb") as nothing:
        os.dup2(nothing.fileno(), 0)
    return open(pipe, "rb")
