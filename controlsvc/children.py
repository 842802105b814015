"""How one of our processes starts another."""

import sys

# As `python -P -m`, which Python 3.10 lacks.
_RUN_MODULE = (
    "import sys; sys.path[:] = filter(None, sys.path); import runpy; "
    "runpy.run_module(sys.argv.pop(1), run_name='__main__', alter_sys=True)"
)


def module_command(module: str, *arguments: str) -> list[str]:
    """A command that runs `module` in this Python, and imports nothing from the current folder."""
    return [sys.executable, "-c", _RUN_MODULE, module, *arguments]
