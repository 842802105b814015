"""Compiled kernels on disk, kept so that no trouble with them can cost more than a compilation.

numba's own cache runs whatever machine code it finds, and raises if it cannot read or write. Here
each signature has one file, with a checksum, and a file that fails in any way counts as absent.
"""

import hashlib
import logging
import os
import pickle
import sys
import uuid
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
from numba.core import caching, compiler, serialize

from controlsvc.errors import shown

_CHECKSUM_BYTES = hashlib.sha256().digest_size

_log = logging.getLogger(__name__)
_warned: set[str] = set()

# numba has no public way to turn compiled code into bytes and back.
_result: Any = compiler.CompileResult
_dumps: Callable[[Any], bytes] = serialize.dumps


class KernelCache(caching.NullCache):
    """What a numba dispatcher needs to keep `function` in `folder`.

    Nothing here notices an edit: `folder` must be another one whenever the source is.
    """

    def __init__(self, function: Callable[..., Any], folder: Path) -> None:
        self._function, self._folder = function, folder

    @property
    def cache_path(self) -> str:
        return str(self._folder)

    def has(self, signature: Any, context: Any) -> bool:
        return os.path.isfile(self._path(signature, context))

    def load_overload(self, signature: Any, context: Any) -> Any:
        context.refresh()  # the code may call numba's own helpers
        path = self._path(signature, context)
        try:
            if not path.is_file():
                return None
            content = path.read_bytes()
            body = content[_CHECKSUM_BYTES:]
            if content[:_CHECKSUM_BYTES] != hashlib.sha256(body).digest():
                raise ValueError("its checksum is wrong")
            stored_signature, code = pickle.loads(body)
            return _result._rebuild(context, *code) if stored_signature == signature else None
        except Exception as error:
            _warn_once(
                "The compiled code in %s cannot be used (%s). Compiling it again.", path, error
            )
            return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if compiled.library.has_dynamic_globals:  # it holds addresses of this process
            return
        body = _dumps((signature, _result._reduce(compiled)))
        draft = self._folder / f"{uuid.uuid4().hex}.tmp"  # another process may be reading
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            draft.write_bytes(hashlib.sha256(body).digest() + body)
            draft.replace(self._path(signature, compiled.target_context))
        except OSError as error:
            with suppress(OSError):
                draft.unlink()
            _warn_once(
                "Compiled code cannot be kept in %s (%s), so every start compiles. Delete that "
                "folder, make room on its disk, or set CONTROLSVC_CACHE_DIR to another.",
                self._folder,
                error,
            )

    def _path(self, signature: Any, context: Any) -> Path:
        function = self._function
        closure = [cell.cell_contents for cell in function.__closure__ or ()]
        place = function.__qualname__, function.__code__.co_firstlineno, _dumps(closure)
        platform = context.codegen().magic_tuple(), numba.__version__, sys.version_info[:2]
        key = hashlib.sha256(repr((place, platform, signature)).encode()).hexdigest()
        return self._folder / f"{function.__name__}-{key[:24]}.kernel"


def _warn_once(message: str, path: Path, error: Exception) -> None:
    if message not in _warned:
        _warned.add(message)
        _log.warning(
            message, shown(str(path), 300), getattr(error, "strerror", None) or shown(str(error))
        )
