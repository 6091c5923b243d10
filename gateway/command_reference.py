"""The page of commands, from the parsers that they declare."""

import argparse
import importlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from unittest.mock import patch

from gateway.cli import COMMANDS
from gateway.cli.brain import COMMANDS as BRAIN_COMMANDS

_EVERYWHERE = ("--help", "--config")


def parsers() -> Iterator[argparse.ArgumentParser]:
    """Of every command. Its `prog` is what one types."""
    rows = [row for name, row in COMMANDS.items() if name != "brain"]
    for module, function, *_ in (*rows, *BRAIN_COMMANDS.values()):
        parser = _parser_of(getattr(importlib.import_module(f"gateway.cli.{module}"), function))
        groups = [each for each in parser._actions if isinstance(each, argparse._SubParsersAction)]
        yield from groups[0].choices.values() if groups else [parser]


def _parser_of(command: Callable[[list[str]], int]) -> argparse.ArgumentParser:
    """A command builds its parser only as it runs, so that the others start fast. It is caught printing its help."""
    with patch.object(argparse.ArgumentParser, "print_help", autospec=True) as print_help, suppress(SystemExit):
        command(["--help"])
    parser: argparse.ArgumentParser = print_help.call_args.args[0]
    return parser


def _value(action: argparse.Action) -> str:
    return str(action.metavar or "|".join(map(str, action.choices or ())) or action.dest.upper())


def _spelling(action: argparse.Action) -> str:
    if not action.option_strings:
        return {"?": "[{}]", "*": "[{} ...]"}.get(str(action.nargs), "{}").format(_value(action))
    flags = ", ".join(flag for flag in action.option_strings if flag.startswith("--"))
    return flags if action.nargs == 0 else f"{flags} {_value(action)}"


def _section(parser: argparse.ArgumentParser) -> Iterator[str]:
    actions = [each for each in parser._actions if not set(each.option_strings) & set(_EVERYWHERE)]
    given = (parser.usage or "").split()[1:2] or [_spelling(each) for each in actions if not each.option_strings]
    about = parser.description or ""
    yield f"### `{' '.join([parser.prog, *given])}`\n"
    yield f"{about[:1].upper()}{about[1:].removesuffix('.')}.\n"
    if shown := [each for each in actions if each.option_strings or each.help]:
        for each in shown:
            meaning = ((each.help or "") % vars(each)).replace("<", "&lt;").replace("~", r"\~")
            yield f"- `{_spelling(each) if each.option_strings else _value(each)}`{meaning and f': {meaning}'}"
        yield ""


def commands() -> Iterator[str]:
    every = list(parsers())
    without = ", ".join(f"`{each.prog}`" for each in every if "--config" not in each._option_string_actions)
    yield f"All take `--config FILE`, the [settings file](configuration.md), except {without}.\n"
    for program in ("synapse", "brain"):
        yield f"## {program}\n"
        for parser in every:
            if parser.prog.split()[0] == program:
                yield from _section(parser)
