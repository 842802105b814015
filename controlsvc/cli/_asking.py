"""Asking before a command changes something."""

import sys

from controlsvc.cli._output import progress_console
from controlsvc.errors import ControlError


def confirmed(action: str) -> bool:
    """Whether the user agrees to `action`, which completes "Type yes to ..."."""
    progress_console.print(f"Type yes to {action}: ", end="")
    return sys.stdin.readline().strip().lower() in ("y", "yes")


def require_consent(action: str, yes: bool, otherwise: str) -> None:
    """Unless `--yes` is given or the user agrees, end the command with the sentence `otherwise`."""
    if not (yes or confirmed(action)):
        raise ControlError(f"{otherwise} Answer yes, or pass --yes.", code="not_confirmed")
