"""A small disk that only this run sees, so that filling it harms nothing and nothing outlives the run."""

import errno
import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager, suppress

_SIZE = "512m"


def _mount(folder):
    return ["mount", "-t", "tmpfs", "-o", f"size={_SIZE},mode=700", "chaos", str(folder)]


def own_namespace():
    """What to put before a command so that it may mount in private. Empty where that is not permitted."""
    if shutil.which("unshare"):
        for command in (["unshare", "--mount"], ["unshare", "--mount", "--map-root-user"]):
            with tempfile.TemporaryDirectory() as folder:
                if not subprocess.run([*command, *_mount(folder)], capture_output=True).returncode:
                    return command
    return []


class Disk:
    def __init__(self, folder):
        self._folder, self._filler = folder, folder / "filler"

    def fill(self, leaving=0):
        """Takes all but that many bytes. Call it again to take what has been freed since."""
        assert os.path.ismount(self._folder)
        with self._filler.open("ab") as filler:
            while (free := shutil.disk_usage(self._folder).free - leaving) > 0:
                try:
                    os.posix_fallocate(filler.fileno(), os.fstat(filler.fileno()).st_size, min(free, 8 << 20))
                except OSError as error:
                    if error.errno != errno.ENOSPC:  # Someone else has just taken some.
                        raise

    def free(self):
        with suppress(FileNotFoundError):
            self._filler.unlink()


@contextmanager
def small_disk(folder):
    """Only inside `own_namespace`."""
    subprocess.run(_mount(folder), check=True)
    try:
        yield Disk(folder)
    finally:
        subprocess.run(["umount", "--lazy", str(folder)], check=True)
