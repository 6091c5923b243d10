"""Which database a command means. The home remembers the database, and the database its vault."""

import json
import os
import zlib
from contextlib import suppress
from pathlib import Path

from actors.home import home
from actors.indexer.store import vault_of
from actors.upkeep.errors import Trouble

_POINTER = "notes.json"
_CONFIGURED = "cache/notes-db.json"
_DEFAULT = "notes.db"


def given_path(*choices: str | Path | None) -> Path | None:
    """The first choice that is set, with links resolved, so that one place has one name."""
    chosen = next(filter(None, choices), None)
    return Path(os.path.realpath(os.path.expanduser(chosen))) if chosen else None


def find_database(*choices: str | Path | None) -> Path:
    """The first choice that is set; else the database that was indexed last; else the home's own."""
    return given_path(*choices) or _remembered() or home() / _DEFAULT


def configured_database(settings: Path) -> Path | None:
    """That file's `notes.db`. Reading settings takes five times as long as a search, so the answer is kept."""
    kept = home() / _CONFIGURED
    with suppress(OSError, ValueError, KeyError, TypeError):
        answer = json.loads(kept.read_bytes())
        if answer["of"] == _fingerprint(settings):
            return given_path(answer["db"])

    from actors.files import write_atomically
    from actors.settings.load import load

    fingerprint, notes = _fingerprint(settings), load(settings).notes
    database = notes.db if notes else None
    with suppress(OSError):  # a search still works on a full disk
        write_atomically(kept, json.dumps({"of": fingerprint, "db": database and str(database)}))
    return given_path(database)


def _fingerprint(settings: Path) -> str | None:
    """None if it cannot be read, which `load` explains."""
    with suppress(OSError):
        return f"1 {zlib.crc32(settings.read_bytes())} {settings}"
    return None


def find_target(database: Path | None, vault: Path | None) -> tuple[Path, Path]:
    """The database and the vault to index, from whichever of them is given."""
    if database is None:
        database = find_database()
        # Another vault's index, at a path of the user's choosing, is not to be taken over unasked.
        if vault and vault_of(database) not in (None, vault):
            database = home() / _DEFAULT
    usual = Path.home() / "Documents" / "Obsidian Vault"
    vault = vault or vault_of(database)
    if vault is None and not usual.is_dir():
        raise Trouble("Which notes? Give --vault PATH, or set OBSIDIAN_VAULT or notes.vault in the settings.")
    return database, vault or usual


def remember_database(database: Path, *, replace: bool = True) -> None:
    if not (home() / _POINTER).exists() or (replace and _remembered() != database):
        from actors.files import write_atomically  # a search would pay for its imports

        write_atomically(home() / _POINTER, json.dumps({"format": 1, "db": str(database)}))


def _remembered() -> Path | None:
    pointer = home() / _POINTER
    try:
        return Path(json.loads(pointer.read_bytes())["db"])
    except FileNotFoundError:
        return None
    except (ValueError, KeyError, TypeError):
        raise Trouble(f"{pointer} is damaged. Delete it, then run `synapse index`.") from None
