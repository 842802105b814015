"""These tests call the safety code directly, and are quick enough to run on each of its mutants."""

import sys

import pytest

from controlsvc.jit import Kernel


@pytest.fixture(scope="module", autouse=True)
def _interpreted():
    """Run every kernel as plain Python, on views of its records: nothing is compiled."""
    ours = [m for name, m in sys.modules.items() if name.startswith(("controlsvc", "tests.safety"))]
    with pytest.MonkeyPatch.context() as patch:
        for module in ours:
            for name, value in list(vars(module).items()):
                if isinstance(value, Kernel):
                    patch.setattr(module, name, value.py_func)
        yield
