"""From a packed request to its one handler."""

from collections.abc import Callable
from functools import partial
from inspect import signature
from typing import Any, TypeVar

from controlsvc.errors import Refused
from controlsvc.link.requests import HEAD, OPS, fields_of, new_row, readers
from controlsvc.protocol import commands
from controlsvc.protocol.commands import NO_SUCH_TASK
from controlsvc.runtime.requests.base import on_base
from controlsvc.runtime.supervisor import Supervisor

_Handler = TypeVar("_Handler", bound=Callable[..., None])
_HANDLERS: dict[type, Callable[..., None]] = {}
_WHILE_ENDING = (commands.Stop, commands.Shutdown, commands.LeaseEnded)


def handles(op: type[commands.Command]) -> Callable[[_Handler], _Handler]:
    """Make a function the handler of `op`.

    It takes the supervisor; then a GroupCommand's mover, or a JointCommand's list of them; then
    the command's fields by their names. Vectors and poses are arrays that the next request reuses.
    """

    def register(handler: _Handler) -> _Handler:
        leading = 2 if issubclass(op, commands.GroupCommand | commands.JointCommand) else 1
        if [*signature(handler).parameters][leading:] != [*fields_of(op)]:
            raise TypeError(f"The handler of {op.__name__} must take {[*fields_of(op)]}.")
        _HANDLERS[op] = handler
        return handler

    return register


class Dispatcher:
    """Put a packed request into `row`, then `take` it."""

    def __init__(self, supervisor: Supervisor) -> None:
        self.row = new_row()
        self._supervisor, self._head = supervisor, self.row[:HEAD]
        self._ops = [(op, self._bound(op), readers(op, self.row)) for op in OPS]
        for op, bound, _ in self._ops if supervisor.rolling else ():
            bound[:] = on_base(supervisor, op, partial(_HANDLERS[op], supervisor), bound)

    def take(self) -> None:
        """Act on it from the next tick on, or raise Refused and change nothing."""
        number, code, group, task = self._head.tolist()
        self._supervisor.whole.tick.last_request = int(number)
        op, handlers, fields = self._ops[int(code)]
        if self._supervisor.ending and op not in _WHILE_ENDING:
            raise Refused("The daemon is shutting down. Start it again.", code="shutting_down")
        handler = self._for_task(op, int(task)) if task else handlers[int(group)]
        handler(*[read() for read in fields])

    def _for_task(self, op: type, number: int) -> Callable[..., None]:
        if (mover := self._supervisor.whole.added.find(number)) is None:
            raise Refused(NO_SUCH_TASK, code="unknown_task")
        return partial(_HANDLERS[op], self._supervisor, mover)

    def _bound(self, op: type) -> list[Callable[..., None]]:
        """Its handler for each group, and last for all groups."""
        movers, handler = self._supervisor.whole.movers, partial(_HANDLERS[op], self._supervisor)
        whom: list[Any] = [*movers, movers[0]]
        if issubclass(op, commands.JointCommand):
            whom = [*([mover] for mover in movers), movers]
        elif not issubclass(op, commands.GroupCommand):
            return [handler] * len(whom)
        return [partial(handler, each) for each in whom]
