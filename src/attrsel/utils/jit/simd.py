"""Explicit SIMD for kernels: 32-byte vectors, raw pointers and a register-tiled matrix product.

The IR is generic, and LLVM splits or joins the vectors to suit the processor. Vectors support
`+ - * /` with each other and with scalars. Pointers skip reference counting and bounds checks, so
a kernel's caller must keep its arrays alive and large enough.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.extending import lower_builtin, models, register_model, type_callable

Vector = Any
Pointer = Any
Typed = tuple[Any, Callable[..., Any]]  # an intrinsic's signature and code generator

# Callers omit an intrinsic's first argument, which a type checker cannot know.
intrinsic: Any = extending.intrinsic

HAS_WIDE_REGISTERS = "+avx512f" in get_host_cpu_features()  # changes tile shapes, never results
CACHE_LINE_BYTES = 64
_BITS = 256
_FUSE = ("contract",)
_INT = ir.IntType(32)


def allocate_aligned(n_rows: int, size: int, dtype: type = np.float32) -> np.ndarray:
    """Return (n_rows, size) zeros that start on a cache line, so that no vector straddles two."""
    padded: np.ndarray = np.zeros(n_rows * size + CACHE_LINE_BYTES, dtype)
    start = -padded.ctypes.data % CACHE_LINE_BYTES // padded.itemsize
    return padded[start : start + n_rows * size].reshape(n_rows, size)


class VectorType(types.Type):
    """Eight float32 or four float64 lanes."""

    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        self.lanes = _BITS // dtype.bitwidth
        super().__init__(name=f"Vector({dtype})")


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: VectorType) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.lanes))


def _make_constant(like: Any, number: float) -> Any:
    return ir.Constant(like.type, [number] * like.type.count)


def _make_integer_constant(like: Any, number: int) -> Any:
    lanes = like.type.count
    return ir.Constant(ir.VectorType(ir.IntType(_BITS // lanes), lanes), [number] * lanes)


def _emit_shuffle(builder: Any, first: Any, second: Any, lanes: list[int]) -> Any:
    order = ir.Constant(ir.VectorType(_INT, len(lanes)), lanes)
    return builder.shuffle_vector(first, second, order)


def _emit_broadcast(builder: Any, number: Any, lanes: int) -> Any:
    undefined = ir.Constant(ir.VectorType(number.type, lanes), ir.Undefined)
    vector = builder.insert_element(undefined, number, _INT(0))
    return _emit_shuffle(builder, vector, vector, [0] * lanes)


def _emit_product(builder: Any, a: Any, b: Any) -> Any:
    return builder.fmul(a, b, flags=_FUSE)


def _emit_min(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", a, b), a, b)


def _emit_match(builder: Any, a: Any, b: Any) -> Any:
    is_equal = builder.fcmp_ordered("==", a, b)
    return builder.select(is_equal, _make_constant(a, 1.0), _make_constant(a, 0.0))


def _emit_polynomial(builder: Any, x: Any, coefficients: list[float]) -> Any:
    result = _make_constant(x, coefficients[-1])
    for coefficient in coefficients[-2::-1]:
        product = _emit_product(builder, result, x)
        result = builder.fadd(product, _make_constant(x, coefficient), flags=_FUSE)
    return result


def _as_vector(context: Any, builder: Any, value: Any, value_type: Any, vector: VectorType) -> Any:
    if isinstance(value_type, VectorType):
        return value
    number = context.cast(builder, value, value_type, vector.dtype)
    return _emit_broadcast(builder, number, vector.lanes)


def _make_elementwise(emit: Callable[..., Any]) -> Callable[..., Any]:
    """Return a code generator that broadcasts scalar arguments and passes vectors to `emit`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(values, signature.args, strict=True)
        vector = signature.return_type
        return emit(builder, *(_as_vector(context, builder, *pair, vector) for pair in pairs))

    return generate


def _find_vector_type(*arguments: Any) -> Any:
    return next((argument for argument in arguments if isinstance(argument, VectorType)), None)


def _register_operator(operation: Any, instruction: str) -> None:
    def emit(builder: Any, a: Any, b: Any) -> Any:
        return getattr(builder, instruction)(a, b, flags=_FUSE)

    type_callable(operation)(lambda _: lambda left, right: _find_vector_type(left, right))
    for pair in (VectorType, VectorType), (VectorType, types.Number), (types.Number, VectorType):
        lower_builtin(operation, *pair)(_make_elementwise(emit))


for _name, _instruction in ("add", "fadd"), ("sub", "fsub"), ("mul", "fmul"), ("truediv", "fdiv"):
    _register_operator(getattr(operator, _name), _instruction)
    _register_operator(getattr(operator, "i" + _name), _instruction)


def _get_address(builder: Any, start: Any, index: Any, lanes: int) -> Any:
    address = builder.gep(start, [index], inbounds=True)
    return builder.bitcast(address, ir.VectorType(start.type.pointee, lanes).as_pointer())


@intrinsic
def get_pointer(_: Any, array: Any) -> Typed:
    """Return the address of a contiguous array's first element."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return context.make_array(array)(context, builder, values[0]).data

    return types.CPointer(array.dtype)(array), generate


@intrinsic
def shift(_: Any, start: Any, count: Any) -> Typed:
    """Return the address of `start[count]`."""
    return start(start, types.intp), lambda c, builder, s, v: builder.gep(v[0], [v[1]])


@intrinsic
def load(_: Any, start: Any, index: Any) -> Typed:
    """Load the vector that begins at `start[index]`."""
    vector = VectorType(start.dtype)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_get_address(builder, values[0], values[1], vector.lanes), align=4)

    return vector(start, types.intp), generate


@intrinsic
def gather(_: Any, start: Any, indices: Any) -> Typed:
    """Load the vector whose lane i is `start[indices[i]]`."""
    vector = VectorType(start.dtype)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        gathered = ir.Constant(context.get_value_type(vector), None)
        for lane in map(_INT, range(vector.lanes)):
            index = builder.load(builder.gep(values[1], [lane]))
            element = builder.load(builder.gep(values[0], [index]))
            gathered = builder.insert_element(gathered, element, lane)
        return gathered

    return vector(start, indices), generate


@intrinsic
def store(_: Any, start: Any, index: Any, value: Any) -> Typed:
    """Store a vector, or a broadcast scalar, beginning at `start[index]`."""
    vector = VectorType(start.dtype)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        content = _as_vector(context, builder, values[2], value, vector)
        builder.store(content, _get_address(builder, values[0], values[1], vector.lanes), align=4)

    return types.void(start, types.intp, value), generate


@intrinsic
def broadcast(_: Any, like: Any, number: Any) -> Typed:
    """Return a vector filled with `number`, in the dtype of the pointer or vector `like`."""
    vector = VectorType(like.dtype)
    return vector(like, number), lambda c, b, s, v: _as_vector(c, b, v[1], number, vector)


@intrinsic
def get_lane_indices(_: Any, like: Any) -> Typed:
    vector = VectorType(like.dtype)
    indices = [float(lane) for lane in range(vector.lanes)]
    return vector(like), lambda c, b, s, v: ir.Constant(c.get_value_type(vector), indices)


@intrinsic
def select_if_less(_: Any, left: Any, right: Any, if_true: Any, if_false: Any) -> Typed:
    """Return `if_true if left < right else if_false`, elementwise."""
    arguments = left, right, if_true, if_false
    return _find_vector_type(*arguments)(*arguments), _make_elementwise(
        lambda builder, a, b, yes, no: builder.select(builder.fcmp_ordered("<", a, b), yes, no)
    )


def _make_reduction(combine: Callable[[Any, Any, Any], Any]) -> Any:
    """Make an intrinsic that combines a vector's halves repeatedly, down to one scalar."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        value = values[0]
        while half := value.type.count // 2:
            lower = _emit_shuffle(builder, value, value, list(range(half)))
            upper = _emit_shuffle(builder, value, value, list(range(half, 2 * half)))
            value = combine(builder, lower, upper)
        return builder.extract_element(value, _INT(0))

    return intrinsic(lambda _, vector: (vector.dtype(vector), generate))


def _wrap_llvm_intrinsic(name: str) -> Any:
    def emit(builder: Any, value: Any) -> Any:
        lanes = value.type.count
        signature = ir.FunctionType(value.type, [value.type])
        symbol = f"llvm.{name}.v{lanes}f{_BITS // lanes}"
        function = cgutils.get_or_insert_function(builder.module, signature, symbol)
        return builder.call(function, [value])

    return intrinsic(lambda _, vector: (vector(vector), _make_elementwise(emit)))


reduce_sum = _make_reduction(lambda builder, a, b: builder.fadd(a, b))
reduce_min = _make_reduction(_emit_min)
fabs = _wrap_llvm_intrinsic("fabs")
sqrt = _wrap_llvm_intrinsic("sqrt")


@intrinsic
def exp(_: Any, vector: Any) -> Typed:
    """Compute eˣ for |x| ≤ 80, to within a few ULP times |x|."""
    mantissa_bits, bias, n_terms = (23, 127, 7) if vector.lanes == 8 else (52, 1023, 13)

    def emit(builder: Any, x: Any) -> Any:
        # Adding this constant rounds x / ln 2 to an integer, stored in the low bits.
        rounder = 1.5 * 2**mantissa_bits + bias
        shifted = _emit_polynomial(builder, x, [rounder, 1 / math.log(2)])
        exponent = builder.fsub(shifted, _make_constant(x, rounder))
        multiple = _emit_product(builder, exponent, _make_constant(x, math.log(2)))
        remainder = builder.fsub(x, multiple, flags=_FUSE)
        n_bits = _make_integer_constant(x, mantissa_bits)
        power = builder.bitcast(builder.shl(builder.bitcast(shifted, n_bits.type), n_bits), x.type)
        coefficients = [1 / math.factorial(n) for n in range(n_terms)]
        return builder.fmul(_emit_polynomial(builder, remainder, coefficients), power)

    return vector(vector), _make_elementwise(emit)


@intrinsic
def log(_: Any, vector: Any) -> Typed:
    """Compute the natural logarithm of positive float32 values."""

    def emit(builder: Any, x: Any) -> Any:
        n_bits = _make_integer_constant(x, 23)
        sqrt_half = _make_integer_constant(x, 0x3F3504F3)
        bits = builder.bitcast(x, n_bits.type)
        exponent = builder.ashr(builder.sub(bits, sqrt_half), n_bits)
        # The mantissa m lies between √½ and √2, where ln m = 2 artanh((m − 1) / (m + 1)).
        m = builder.bitcast(builder.sub(bits, builder.shl(exponent, n_bits)), x.type)
        one = _make_constant(x, 1.0)
        z = builder.fdiv(builder.fsub(m, one), builder.fadd(m, one))
        series = _emit_polynomial(builder, builder.fmul(z, z), [2 / n for n in (1, 3, 5, 7)])
        multiple = builder.fmul(builder.sitofp(exponent, x.type), _make_constant(x, math.log(2)))
        return builder.fadd(multiple, builder.fmul(z, series))

    return vector(vector), _make_elementwise(emit)


@intrinsic
def transpose_square(_: Any, out: Any, out_width: Any, source: Any, source_width: Any) -> Typed:
    """Transpose a (lanes, lanes) block between matrices with these row widths."""
    lanes = VectorType(source.dtype).lanes

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        def get_row(start: Any, width: Any, row: int) -> Any:
            return _get_address(builder, start, builder.mul(width, width.type(row)), lanes)

        rows = [builder.load(get_row(values[2], values[3], row), align=4) for row in range(lanes)]
        # Interleaving the upper rows with the lower, log₂(lanes) times, transposes them.
        half = lanes // 2
        interleaved = [lane + side for lane in range(lanes) for side in (0, lanes)]
        orders = interleaved[:lanes], interleaved[lanes:]
        for _ in range(half.bit_length()):
            pairs = zip(rows[:half], rows[half:], strict=True)
            rows = [_emit_shuffle(builder, a, b, order) for a, b in pairs for order in orders]
        for row, vector in enumerate(rows):
            builder.store(vector, get_row(values[0], values[1], row), align=4)

    return types.void(out, types.intp, source, types.intp), generate


def make_product_tile(n_rows: int, n_vectors: int, term: str = "product") -> Any:
    """Make `tile(c, a, b, count, depth, width, i_step, k_step)`, with its sums in registers.

    It adds `a[i * i_step + k * k_step] * b[k * width + j]` to `c[i * width + j]`, for
    i < `min(n_rows, count)`, k < `depth` and `n_vectors` vectors of j. `term` can replace the
    product with the "min" of the two factors, or with 1 where they "match".
    """
    emit_term = {"product": _emit_product, "min": _emit_min, "match": _emit_match}[term]
    n_joined = 2 - n_vectors % 2  # A pair is one wide register; otherwise LLVM splits it.

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        c, a, b, count, depth, width, i_step, k_step = values
        integer = count.type
        lanes = VectorType(signature.args[0].dtype).lanes * n_joined

        def get_row(start: Any, row: Any) -> list[Any]:
            first = builder.mul(row, width)
            indices = (builder.add(first, integer(j * lanes)) for j in range(n_vectors // n_joined))
            return [_get_address(builder, start, index, lanes) for index in indices]

        # A short tile repeats its last row, which only stores the same sums twice.
        last = builder.sub(count, integer(1))
        rows = [
            builder.select(builder.icmp_signed("<", row, count), row, last)
            for row in map(integer, range(n_rows))
        ]
        sources = [builder.gep(a, [builder.mul(row, i_step)]) for row in rows]
        targets = [get_row(c, row) for row in rows]
        sums = [
            [cgutils.alloca_once_value(builder, builder.load(address, align=4)) for address in row]
            for row in targets
        ]
        with cgutils.for_range(builder, depth) as loop:
            factors = [builder.load(address, align=4) for address in get_row(b, loop.index)]
            offset = builder.mul(loop.index, k_step)
            for source, row in zip(sources, sums, strict=True):
                scalar = builder.load(builder.gep(source, [offset]))
                weight = _emit_broadcast(builder, scalar, lanes)
                for factor, total in zip(factors, row, strict=True):
                    addend = emit_term(builder, weight, factor)
                    builder.store(builder.fadd(builder.load(total), addend, flags=_FUSE), total)
        for addresses, row in zip(targets, sums, strict=True):
            for address, total in zip(addresses, row, strict=True):
                builder.store(builder.load(total), address, align=4)

    def accumulate_tile(
        _: Any, c: Any, a: Any, b: Any, count: Any, depth: Any, width: Any, i_step: Any, k_step: Any
    ) -> Typed:
        return types.void(c, a, b, *[types.intp] * 5), generate

    return intrinsic(accumulate_tile)
