"""Numba's compiler without the steps that kernels and their helpers do not need.

Numba optimises and assembles every function with all that it calls, so a helper six calls deep
would be compiled seven times. Here it is compiled once, as part of each kernel.
"""

from typing import Any

import llvmlite.binding as llvm
from llvmlite import ir
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler

# Kernels have no closures or array expressions, and LLVM does their inlining.
UNUSED_PASSES = ("inline_closure_likes", "nopython_rewrites", "inline_overloads")


class _KernelLibrary(JITCodeLibrary):
    def _optimize_functions(self, ll_module: Any) -> None:
        """Leave this to the passes over the whole module, which repeat it."""
        ll_module.data_layout = self._codegen._data_layout


class _HelperLibrary(_KernelLibrary):
    def add_ir_module(self, ir_module: Any) -> None:
        _mark_loops(ir_module)
        super().add_ir_module(ir_module)

    def _optimize_final_module(self) -> None:
        """Keep a copy for callers to link, and leave the code generator no function to emit."""
        self._shared_module = self._final_module.clone()
        _set_linkage(self._shared_module, llvm.Linkage.linkonce_odr)
        _set_linkage(self._final_module, llvm.Linkage.available_externally)


def _mark_loops(module: Any) -> None:
    """Mark every loop of unknown length. Unrolled, it would spill registers and compile slowly."""
    option = module.add_metadata(["llvm.loop.unroll.runtime.disable"])
    loop_id = ir.MDValue(module, [], name=str(len(module.metadata)))
    loop_id.operands = loop_id, option  # LLVM requires a node that refers to itself.
    for function in module.functions:
        for block in function.blocks:
            block.terminator.set_metadata("llvm.loop", loop_id)  # read only on a back edge


def _set_linkage(module: Any, linkage: Any) -> None:
    for function in module.functions:
        if not function.is_declaration:
            function.linkage = linkage


class KernelCompiler(Compiler):
    library_class = _KernelLibrary

    def define_pipelines(self) -> Any:
        self.state.library = self.library_class(self.state.targetctx.codegen(), "attrsel")
        self.state.library.enable_object_caching()
        (pipeline,) = super().define_pipelines()
        pipeline.passes = [step for step in pipeline.passes if step[0].name() not in UNUSED_PASSES]
        return [pipeline]


class HelperCompiler(KernelCompiler):
    library_class = _HelperLibrary
