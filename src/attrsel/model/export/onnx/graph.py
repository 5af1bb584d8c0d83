"""Build an ONNX graph from arithmetic on `Tensor` objects."""

from collections.abc import Collection
from dataclasses import dataclass
from itertools import count
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

# From 2022, so that older runtimes load the file. Later versions replace TreeEnsembleRegressor.
ML_DOMAIN = "ai.onnx.ml"
OPSETS = (helper.make_opsetid("", 17), helper.make_opsetid(ML_DOMAIN, 3))
ROW_AXIS = "N"


class Graph:
    """Nodes in the order of their execution. No generated name is one of `reserved_names`."""

    def __init__(self, reserved_names: Collection[str]) -> None:
        ir_version = helper.find_min_ir_version_for(OPSETS)
        self.model = onnx.ModelProto(ir_version=ir_version, opset_import=OPSETS)
        self._names = (name for index in count() if (name := f"t{index}") not in reserved_names)
        self._constants: dict[tuple[Any, ...], Tensor] = {}

    def add_input(self, name: str, dtype: type) -> "Tensor":
        self.model.graph.input.append(_describe_tensor(name, dtype, [ROW_AXIS, 1]))
        return Tensor(self, name)

    def add_output(self, name: str, tensor: "Tensor", dtype: Any, *row_shape: int) -> None:
        self.model.graph.node.append(helper.make_node("Identity", [tensor.name], [name]))
        self.model.graph.output.append(_describe_tensor(name, dtype, [ROW_AXIS, *row_shape]))

    def add_constant(self, value: Any) -> "Tensor":
        """Store `value` in its own dtype, and convert any float to double precision."""
        array = np.asarray(value)
        if not array.size:
            return Tensor(self, "")
        key = array.dtype, array.shape, array.tobytes()
        if key not in self._constants:
            tensor = Tensor(self, next(self._names))
            self.model.graph.initializer.append(numpy_helper.from_array(array, tensor.name))
            self._constants[key] = tensor.cast(np.float64) if array.dtype == np.float32 else tensor
        return self._constants[key]

    def add_node(
        self, operator: str, *inputs: Any, domain: str = "", **attributes: Any
    ) -> "Tensor":
        """Apply `operator` to tensors or constants. Array attributes become lists."""
        tensors = [item if isinstance(item, Tensor) else self.add_constant(item) for item in inputs]
        if any(tensor.is_empty for tensor in tensors):
            return Tensor(self, "")
        name = next(self._names)
        node = self.model.graph.node.add(op_type=operator, domain=domain, output=[name])
        node.input.extend(tensor.name for tensor in tensors)
        for key, value in attributes.items():
            if not isinstance(value, np.ndarray):
                node.attribute.append(helper.make_attribute(key, value))
                continue
            # `make_attribute` tests each item in Python, and a forest has millions.
            field = {"f": "floats", "S": "strings", "O": "strings"}.get(value.dtype.kind, "ints")
            node.attribute.add(name=key, type=field.upper(), **{field: value.tolist()})
        return Tensor(self, name)

    def remove_unused(self) -> None:
        """Remove the nodes and constants that no output needs, of which runtimes warn."""
        graph = self.model.graph
        used_names = {output.name for output in graph.output}
        for index in reversed(range(len(graph.node))):
            if graph.node[index].output[0] in used_names:
                used_names.update(graph.node[index].input)
            else:
                del graph.node[index]
        for index in reversed(range(len(graph.initializer))):
            if graph.initializer[index].name not in used_names:
                del graph.initializer[index]


def select_where(mask: np.ndarray, if_true: "Tensor", if_false: "Tensor") -> "Tensor":
    """Choose each column by the constant (n_columns,) `mask`."""
    if mask.all() or not mask.any():
        return if_true if mask.any() else if_false
    return if_true.graph.add_node("Where", mask, if_true, if_false)


def _describe_tensor(name: str, dtype: Any, shape: list[str | int]) -> onnx.ValueInfoProto:
    element_type = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    return helper.make_tensor_value_info(name, element_type, shape)


@dataclass(frozen=True, eq=False)
class Tensor:
    """A node's output. Its operators and methods add nodes, and broadcast as NumPy's do."""

    graph: Graph
    name: str

    @property
    def is_empty(self) -> bool:
        """Whether it has no columns. It then has no node either, as some runtimes reject that."""
        return not self.name

    def apply(self, operator: str, *others: Any, **attributes: Any) -> "Tensor":
        return self.graph.add_node(operator, self, *others, **attributes)

    def __add__(self, other: Any) -> "Tensor":
        return self.apply("Add", other)

    def __sub__(self, other: Any) -> "Tensor":
        return self.apply("Sub", other)

    def __mul__(self, other: Any) -> "Tensor":
        return self.apply("Mul", other)

    def __truediv__(self, other: Any) -> "Tensor":
        return self.apply("Div", other)

    def __matmul__(self, other: Any) -> "Tensor":
        return self.apply("MatMul", other)

    def cast(self, dtype: type) -> "Tensor":
        return self.apply("Cast", to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def clip(self, lower: Any, upper: Any) -> "Tensor":
        return self.apply("Max", lower).apply("Min", upper)

    def select_columns(self, indices: Any) -> "Tensor":
        return self.apply("Gather", np.asarray(indices, np.int64), axis=1)

    def append_columns(self, *others: "Tensor") -> "Tensor":
        first, *rest = [tensor for tensor in (self, *others) if not tensor.is_empty] or [self]
        return first.apply("Concat", *rest, axis=1) if rest else first

    def choose(self, if_true: Any, if_false: Any) -> "Tensor":
        """Do as `numpy.where`, with this tensor as the condition."""
        return self.apply("Where", if_true, if_false)

    def fill_missing(self, values: Any) -> "Tensor":
        return self.apply("IsNaN").choose(values, self)
