"""The `synapse` command. Each command's module is imported only when it runs, so each starts as fast as it can."""

import gc
import importlib
import io
import os
import sys

# name: (module, function, summary). A function takes the remaining arguments and returns the exit status.
COMMANDS = {
    "up": ("system", "up", "run everything that is configured, in the foreground (the default)"),
    "init": ("init", "init", "find Restim, models and notes, and write a settings file"),
    "demo": ("demo", "demo", "run every part with no set-up, and a simulated Restim"),
    "doctor": ("doctor", "doctor", "name each problem with its fix"),
    "down": ("system", "down", "stop the running system"),
    "status": ("system", "status", "show each process and its state"),
    "actor": ("system", "actor", "run one process, for an outside supervisor"),
    "deploy": ("deploy", "deploy", "write files for supervisord, systemd or launchd"),
    "invite": ("system", "invite", "print a connection file for a model worker on another machine"),
    "call": ("bus", "call", "call an operation, or list them"),
    "tap": ("bus", "tap", "watch what is published on the bus"),
    "schemas": ("schemas", "schemas", "print or save the JSON Schemas of the wire, operations and topics"),
    "index": ("notes", "index", "index a vault of notes"),
    "search": ("notes", "search", "search the notes"),
    "read": ("notes", "read", "print a note"),
    "watch": ("notes", "watch", "keep the notes' index current"),
    "context": ("code", "context", "what to read first for a task in a repository"),
    "code": ("code", "code", "index a repository, check its rules, or forget it"),
    "brain": ("brain", "brain", "the `brain` command"),
    "models": ("models", "models", "list, pull or remove models"),
    "arm": ("device", "arm", "allow output to the device"),
    "disarm": ("device", "disarm", "zero the output and forbid more"),
    "estop": ("estop", "estop", "emergency stop"),
    "chat": ("chat", "chat", "talk to the embedded agent"),
    "patterns": ("patterns", "patterns", "check a folder of pattern files"),
    "simulate": ("simulate", "simulate", "run a stand-in for Restim"),
    "--mcp-stdio": ("stdio", "mcp_stdio", "serve MCP on stdio, joining or starting the system"),
}


def _usage() -> str:
    rows = "".join(f"  {name:<12} {summary}\n" for name, (_, _, summary) in COMMANDS.items())
    return f"usage: synapse [COMMAND] [--config FILE] ...\n\n{rows}\n`synapse COMMAND --help` says more."


def _dispatch(arguments: list[str]) -> int:
    skipped = 2 if arguments[:1] == ["--config"] else 1 if arguments[:1] and "--config=" in arguments[0] else 0
    word = arguments[skipped] if len(arguments) > skipped else ""
    if word in ("-h", "--help", "help"):
        print(_usage())
        return 0
    if word == "--version":
        print("synapse", importlib.import_module("importlib.metadata").version("synapse-runtime"))
        return 0
    if not word:
        module, function = "system", "default"
    elif word in COMMANDS or (word.startswith("-") and (word := "--mcp-stdio") in arguments):
        module, function, _ = COMMANDS[word]
        del arguments[arguments.index(word, skipped)]
    else:
        print(f"synapse: there is no command {arguments[skipped]}.\n\n{_usage()}", file=sys.stderr)
        return 2
    status: int = getattr(importlib.import_module(f"gateway.cli.{module}"), function)(arguments)
    return status


def _be_the_same_on_windows() -> None:
    # A pipe there has an old code page, which lacks most of the letters that a note or a safe word may hold.
    for stream in (sys.stdin, sys.stdout) if sys.platform == "win32" else (sys.stdout,):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors=stream.errors)
    if sys.platform == "win32":  # Or a git.exe in a stranger's repository would be run in place of the user's.
        os.environ["NODEFAULTCURRENTDIRECTORYINEXEPATH"] = "1"


def brain() -> int:
    return main("brain")


def main(*leading: str) -> int:
    os.umask(0o077)  # What we store is for its owner alone.
    _be_the_same_on_windows()
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")  # Or each process reads every package's metadata.
    gc.set_threshold(50_000)  # Collections during imports, and the one at exit, are a sixth of a short command.
    try:
        status = _dispatch([*leading, *sys.argv[1:]])
        sys.stdout.flush()
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # As in `synapse tap | head`.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except Exception as error:
        # Not at the top: keyword search imports only the standard library.
        from bus.errors import BusError, first_cause

        error = first_cause(error)
        if not isinstance(error, BusError | OSError):
            raise
        print(f"synapse: {error}", file=sys.stderr)
        return 1
    gc.freeze()
    return status
