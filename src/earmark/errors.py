"""The one error type that bad input raises."""

import difflib
from collections.abc import Iterable


class EarmarkError(Exception):
    """Bad input. The message names the cause and, where there is one, the fix."""


class AudioError(EarmarkError):
    """One file cannot be used. Jobs over many files name it, skip it and go on."""


def needs_extra(what: str, extra: str) -> EarmarkError:
    return EarmarkError(f'{what} needs the {extra} extra. In earmark\'s folder, run: pip install ".[{extra}]"')


def unknown(kind: str, name: object, known: Iterable[str]) -> EarmarkError:
    """The error for a mistyped name, with the nearest right one."""
    names = sorted(known)
    near = difflib.get_close_matches(str(name), names, n=1)
    hint = f" Did you mean {near[0]!r}?" if near else ""
    return EarmarkError(f"Unknown {kind} {name!r}.{hint} Choose from: {', '.join(names) or 'none'}.")
