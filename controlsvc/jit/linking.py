"""How kernels become machine code: once, with all that they call.

numba optimises every function together with its callees, and generates code for it, so a leaf
is compiled again at each level above it. Here only a kernel that Python calls is; the others stay
LLVM's intermediate code until then.
"""

from typing import Any

from llvmlite import binding as llvm
from numba.core import codegen, compiler

_Library: Any = codegen.JITCodeLibrary  # numba has no types for its internals
_Compiler: Any = compiler.Compiler


class _OuterLibrary(_Library):
    def _optimize_final_module(self) -> None:
        # Nothing else calls these copies, so LLVM may drop the arguments that they do not use.
        for function in self._final_module.functions:
            if function.linkage == llvm.Linkage.linkonce_odr:
                function.linkage = llvm.Linkage.internal
        super()._optimize_final_module()


class _InnerLibrary(_Library):
    _final_module: Any

    def _optimize_final_module(self) -> None:
        """Keep the code for callers, and load only the globals that numba goes on to set."""
        self._finalize_dynamic_globals()
        self._shared_module = module = self._final_module
        for function in module.functions:
            if not function.is_declaration and function.linkage == llvm.Linkage.external:
                function.linkage = llvm.Linkage.linkonce_odr
        names = [each.name for each in module.global_variables if "NumbaEnv" in each.name]
        lines = [f'@"{name}" = common global i8* null' for name in names]
        self._final_module = llvm.parse_assembly("\n".join(lines))


class Pipeline(_Compiler):
    """A kernel without a wrapper for Python is an inner one."""

    def compile_extra(self, function: Any) -> Any:
        state = self.state
        kind = _InnerLibrary if state.flags.no_cpython_wrapper else _OuterLibrary
        state.library = kind(state.targetctx.codegen(), function.__qualname__)
        state.library.enable_object_caching()
        return super().compile_extra(function)
