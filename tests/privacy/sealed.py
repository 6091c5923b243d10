"""Runs a script in a network of its own, from which nothing can leave, and lists where its processes tried to go."""

import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

ELSEWHERE = "192.0.2.1"  # In that network, an address that stands for another machine.
PROXY = "127.0.0.9"
RESOLVER = "127.0.0.53"
_UNSHARE = ["unshare", "--net", "--mount", *(["--map-root-user"] if sys.platform == "linux" and os.geteuid() else [])]
_SET_UP = f"""
ip link set lo up && ip address add {ELSEWHERE}/32 dev lo &&
echo 'nameserver {RESOLVER}' > resolv.conf && mount --bind resolv.conf /etc/resolv.conf &&
echo 'hosts: files dns' > nsswitch.conf && mount --bind nsswitch.conf /etc/nsswitch.conf &&
umask 022 && exec "$@"
"""
# At the system call, so that native libraries and other programs are seen too.
_STRACE = "strace --follow-forks --seccomp-bpf -qq -s0 -e signal=none -e trace=bind,connect,sendto,sendmsg,sendmmsg"
_ADDRESS = re.compile(r'(\w+)\(.*?AF_INET6?, sin6?_port=htons\((\d+)\),[^"]*"([^"]+)"')


@dataclass(frozen=True)
class Contact:
    call: str
    port: int
    host: str

    @property
    def stays_here(self):
        """The proxy and the resolver are on loopback too, but stand for the way out."""
        return self.host in ("127.0.0.1", "::1", "::ffff:127.0.0.1")


def run_sealed(folder, *arguments, env=None):
    """The contacts of `python ARGUMENTS`. The environment names a proxy for everything."""
    missing = [program for program in ("unshare", "ip", "strace") if not shutil.which(program)]
    if missing or subprocess.run([*_UNSHARE, "true"], capture_output=True).returncode:
        pytest.skip("needs Linux namespaces, iproute2 and strace")
    kept = {
        name: value for name, value in os.environ.items() if not re.search(r"(?i)proxy$|^(xdg|hf|ort|synapse)_", name)
    }
    names = [f"{kind}_proxy" for kind in ("http", "https", "all", "ws")]
    proxies = dict.fromkeys([*names, *map(str.upper, names)], f"http://{PROXY}:3128")
    (user := folder / "user").mkdir(mode=0o700)
    env = kept | proxies | {"HOME": str(user), "PYTHONPATH": str(Path(__file__).parents[2])} | (env or {})
    command = [*_UNSHARE, "sh", "-c", _SET_UP, "sh", *_STRACE.split(), "-o", "trace", sys.executable, *arguments]
    done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr
    return {Contact(call, int(port), host) for call, port, host in _ADDRESS.findall((folder / "trace").read_text())}
