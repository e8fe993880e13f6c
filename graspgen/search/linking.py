"""Compile an entry point and the kernels that it calls as one unit.

Left alone, Numba optimises every kernel and emits its machine code again for each caller above it. That is slow. The
copies also round differently, and which of them runs depends on what the process compiled before, so that a first run
would give other rows than later ones.
"""

from typing import Any

from llvmlite.binding import Linkage
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


class _KernelLibrary(JITCodeLibrary):
    """Only kept to be linked into an entry point. Its callees are linked then, and not at every level on the way."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.callees: list[Any] = []

    def add_linking_library(self, library: Any) -> None:
        library._ensure_finalized()
        self.callees.append(library)

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        self.own_code = self._final_module.clone()
        for shared, own in zip(self.own_code.functions, self._final_module.functions, strict=True):
            if not own.is_declaration and own.linkage in (Linkage.external, Linkage.linkonce_odr):
                shared.linkage, own.linkage = Linkage.linkonce_odr, Linkage.available_externally

    def _verify_declare_only_symbols(self) -> None:
        """The entry point's library does."""

    def _get_module_for_linking(self) -> Any:
        self._ensure_finalized()
        # Callers come first, since the linker drops any function that nothing calls yet.
        _, *callees = reversed(_callees_first(self, {}))
        module = self.own_code.clone()
        for callee in callees:
            code = callee.own_code if isinstance(callee, _KernelLibrary) else callee._get_module_for_linking()
            module.link_in(code, preserve=True)
        return module


def _callees_first(library: Any, order: dict[Any, None]) -> dict[Any, None]:
    if library not in order:
        for callee in getattr(library, "callees", ()):
            _callees_first(callee, order)
        order[library] = None
    return order


class _EntryLibrary(JITCodeLibrary):
    """Calls its own copy of each kernel."""

    def _optimize_final_module(self) -> None:
        for function in self._final_module.functions:
            if function.linkage == Linkage.linkonce_odr:
                function.linkage = Linkage.private  # An internal one has a name, by which other code would call it.
        super()._optimize_final_module()


class OneUnitCompiler(Compiler):
    """A `pipeline_class`. Numba's global lock is held throughout."""

    def compile_extra(self, function: Any) -> Any:
        codegen = self.state.targetctx.codegen()
        self.state.library = _EntryLibrary(codegen, function.__qualname__)
        self.state.library.enable_object_caching()
        codegen._library_class = _KernelLibrary
        try:
            return super().compile_extra(function)
        finally:
            del codegen._library_class
