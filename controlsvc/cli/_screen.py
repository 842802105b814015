"""A live line on the terminal. No state of the terminal holds up the caller."""

import queue
import threading
from collections.abc import Sequence
from contextlib import suppress

from rich.live import Live
from rich.text import Text

from controlsvc.cli._output import console
from controlsvc.cli._status_line import Phrase

_REDRAW_S = 0.1
_LAST_WORDS_S = 2.0


class Screen:
    """Writes from a thread. Where the output is no terminal, each change of words is a line."""

    def __init__(self) -> None:
        self._lines: queue.SimpleQueue[str | None] = queue.SimpleQueue()
        self._status: Sequence[Phrase] = ()
        self._thread = threading.Thread(target=self._write, name="controlsvc screen", daemon=True)
        self._thread.start()

    def tell(self, line: str) -> None:
        """Print a line that stays."""
        self._lines.put(line)

    def show(self, status: Sequence[Phrase]) -> None:
        if not console.is_terminal and status and _words(status) != _words(self._status):
            self.tell(_text(status).plain)
        self._status = status

    def close(self) -> None:
        self._lines.put(None)
        self._thread.join(_LAST_WORDS_S)

    def _write(self) -> None:
        live = Live(console=console, auto_refresh=False, transient=True)
        with suppress(OSError), live:
            while True:
                with suppress(queue.Empty):
                    if (line := self._lines.get(timeout=_REDRAW_S)) is None:
                        return
                    console.print(line, soft_wrap=True)
                live.update(_text(self._status), refresh=True)


def _words(status: Sequence[Phrase]) -> list[str]:
    return [phrase.words for phrase in status if phrase.words]


def _text(status: Sequence[Phrase]) -> Text:
    return Text(" | ").join(Text(phrase.words + phrase.figures, phrase.style) for phrase in status)
