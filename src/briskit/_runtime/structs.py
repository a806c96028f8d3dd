"""Structs: the state that Python and kernels share, passed as one pointer.

A named tuple of twenty arrays is 140 machine words at every call, and most of a kernel's compile time. A struct is one
word. Its array fields are *spans*: flat views indexed from zero, with no wrap-around and no reference counts, whose
bounds are checked only under `NUMBA_BOUNDSCHECK=1`. A span gives every integer as int64, so signs never mix.

A `Routine` field holds the address of a compiled function. An engine plugs in the parts that a job needs, and only
those are ever compiled.
"""

import operator
from collections.abc import Callable
from ctypes import addressof, c_char
from dataclasses import dataclass
from functools import cache
from typing import Annotated, Any, ClassVar, get_type_hints

import numpy as np
from llvmlite import ir
from numba import config, from_dtype, types
from numba.core import cgutils
from numba.core.typing.templates import AbstractTemplate, AttributeTemplate, infer_getattr, infer_global, signature
from numba.extending import (
    NativeValue,
    intrinsic,
    lower_builtin,
    lower_getattr_generic,
    lower_setattr_generic,
    models,
    register_model,
    unbox,
)

_WORD = ir.IntType(64)
_ANY_CONTIGUOUS = 0x98  # PyBUF_ANY_CONTIGUOUS

Bytes = Annotated[Any, np.dtype(np.uint8)]
Int32s = Annotated[Any, np.dtype(np.int32)]
Int64s = Annotated[Any, np.dtype(np.int64)]
Float32s = Annotated[Any, np.dtype(np.float32)]
Floats = Annotated[Any, np.dtype(np.float64)]
Routine = Annotated[Any, "routine"]


class SpanType(types.Type):
    def __init__(self, dtype: types.Type) -> None:
        self.dtype = dtype
        super().__init__(f"Span({dtype})")

    @property
    def item(self) -> types.Type:
        if isinstance(self.dtype, types.Integer):
            return types.int64
        return types.float64 if isinstance(self.dtype, types.Float) else self.dtype


class StructType(types.Type):
    def __init__(self, name: str, fields: dict[str, tuple[int, types.Type]]) -> None:
        self.fields = fields
        super().__init__(name)


@register_model(SpanType)
class _SpanModel(models.StructModel):
    def __init__(self, manager: Any, span: SpanType) -> None:
        super().__init__(manager, span, [("start", types.voidptr), ("length", types.int64)])


@register_model(StructType)
class _StructModel(models.PrimitiveModel):
    def __init__(self, manager: Any, struct: StructType) -> None:
        super().__init__(manager, struct, _WORD.as_pointer())


@dataclass(frozen=True)
class _Number:
    """A number stays in the struct's own memory, so Python sees what a kernel last wrote."""

    word: int
    view: str

    def __get__(self, struct: "Struct", owner: type) -> Any:
        return getattr(struct, self.view)[self.word]

    def __set__(self, struct: "Struct", value: Any) -> None:
        getattr(struct, self.view)[self.word] = value


@dataclass(frozen=True)
class _Reference:
    """Keeps the Python object in the struct's `__dict__`, and so alive, while kernels hold its address."""

    word: int
    name: str
    kind: Any

    def __set__(self, struct: "Struct", value: Any) -> None:
        struct.__dict__[self.name] = value
        if isinstance(self.kind, np.dtype):
            if value.dtype != self.kind or not value.flags.forc:
                raise TypeError(f"{self.name} must be contiguous {self.kind}, not {value.dtype}")
            struct._integers[self.word] = start_address(value)
            struct._integers[self.word + 1] = value.size
        elif self.kind == "routine":
            struct._integers[self.word] = 0 if value is None else _address_of(value, struct._numba_type_)
        else:
            struct._integers[self.word] = value.address

    def __delete__(self, struct: "Struct") -> None:
        del struct.__dict__[self.name]
        struct._integers[self.word] = 0


class Struct:
    """Subclass it with annotated fields: `int`, `bool`, `float`, a span, a `Routine` or another struct.

    Fields start as zero, an empty span or no routine. A routine takes the struct that holds it and one integer.
    """

    _numba_type_: ClassVar[StructType]
    _n_words: ClassVar[int]

    def __init_subclass__(cls) -> None:
        hints = get_type_hints(cls, include_extras=True)
        fields, word = {}, 0
        for name in cls.__annotations__:
            hint = hints[name]
            kind, field_type = getattr(hint, "__metadata__", [hint])[0], _type_of(hint)
            if hint in (int, bool, float):
                setattr(cls, name, _Number(word, "_floats" if hint is float else "_integers"))
            else:
                setattr(cls, name, _Reference(word, name, kind))
            fields[name] = (word, field_type)
            word += 2 if isinstance(field_type, SpanType) else 1
        cls._numba_type_, cls._n_words = StructType(f"{cls.__module__}.{cls.__qualname__}", fields), word

    def __init__(self, **fields: Any) -> None:
        memory = aligned(self._n_words, np.int64)  # whole cache lines, so that threads never share one
        self._integers, self._floats = memory.data, memory.view(np.float64).data
        self.address = start_address(memory)
        for name, value in fields.items():
            if name not in self._numba_type_.fields:
                raise TypeError(f"{type(self).__name__} has no field {name}")
            setattr(self, name, value)


def _type_of(hint: Any) -> types.Type:
    kind = getattr(hint, "__metadata__", [hint])[0]
    if isinstance(kind, np.dtype):
        return SpanType(from_dtype(kind))
    return types.float64 if kind is float else getattr(kind, "_numba_type_", types.int64)


@cache
def entry(kernel: Any) -> Callable[..., Any]:
    """The kernel compiled for its annotations, which may include spans: pass those as contiguous arrays.

    A call takes a fraction of a microsecond, as nothing is dispatched. Of an array's type only the size is checked.
    """
    hints = get_type_hints(kernel.py_func, include_extras=True)
    return kernel.compile(tuple(_type_of(hint) for name, hint in hints.items() if name != "return"))


def start_address(array: Any) -> int:
    """`array.ctypes.data`, which takes a microsecond: a small fit needs dozens."""
    return addressof(c_char.from_buffer(array)) if array.flags.carray and array.size else array.ctypes.data


def aligned(length: int, dtype: Any) -> np.ndarray:
    """Zeros that start on a cache line and have their last line to themselves."""
    return on_cache_line(length, dtype, np.zeros)


def on_cache_line(length: int, dtype: Any, allocate: Callable[..., np.ndarray] = np.empty) -> np.ndarray:
    """`aligned`, without filling it."""
    n_bytes = length * np.dtype(dtype).itemsize
    memory = allocate(n_bytes + 128, np.uint8)
    start = -start_address(memory) % 64
    return memory[start : start + n_bytes].view(dtype)


_addresses: dict[tuple[Any, StructType], int] = {}


def _address_of(function: Any, struct: StructType) -> int:
    if (function, struct) not in _addresses:
        function.compile(types.int64(struct, types.int64))
        compiled = function.overloads[struct, types.int64]
        _addresses[function, struct] = compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name)
    return _addresses[function, struct]


def primitive(function: Callable[..., Any]) -> Any:
    """Make an operation for kernels from a function that types it and emits its LLVM code."""
    return intrinsic(function)


@primitive
def call(typing: Any, address: Any, struct: Any, argument: Any) -> Any:
    """Run the routine at `address` on `(struct, argument)`, and return its integer."""

    def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        kind = context.call_conv.get_function_type(types.int64, sig.args[1:])
        target = builder.inttoptr(args[0], kind.as_pointer())
        status, result = context.call_conv.call_function(builder, target, types.int64, sig.args[1:], args[1:])
        if config.BOUNDSCHECK:  # nothing else raises
            with cgutils.if_unlikely(builder, status.is_error):
                context.call_conv.return_status_propagate(builder, status)
        return result

    return types.int64(types.int64, struct, types.int64), emit


@primitive
def tail(typing: Any, span: Any, start: Any) -> Any:
    """`span[start:]`."""

    def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        first = builder.bitcast(address_in(context, builder, span, args[0], args[1], count=0), cgutils.voidptr_t)
        length = builder.sub(builder.extract_value(args[0], 1), args[1])
        return builder.insert_value(builder.insert_value(args[0], first, 0), length, 1)

    return span(span, types.int64), emit


@primitive
def size(typing: Any, span: Any) -> Any:
    """`len(span)`."""
    return types.int64(span), lambda context, builder, sig, args: builder.extract_value(args[0], 1)


@primitive
def is_set(typing: Any, flag: Any) -> Any:
    """Whether `flag[0]` is non-zero, read afresh each time, since another thread sets it."""

    def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        value = builder.load_atomic(address_in(context, builder, flag, args[0], _WORD(0)), "monotonic", 8)
        return builder.icmp_signed("!=", value, _WORD(0))

    return types.boolean(flag), emit


@primitive
def struct_at(typing: Any, addresses: Any, index: Any, like: Any) -> Any:
    """The struct whose address is `addresses[index]`, of the same class as `like`."""

    def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        address = builder.load(address_in(context, builder, addresses, args[0], args[1]))
        return builder.inttoptr(address, _WORD.as_pointer())

    return like(addresses, types.int64, like), emit


@primitive
def start_of(typing: Any, span: Any) -> Any:
    """The address of `span[0]`."""
    return types.int64(span), lambda context, builder, sig, args: builder.ptrtoint(
        builder.extract_value(args[0], 0), _WORD
    )


@primitive
def prefetch(typing: Any, address: Any) -> Any:
    """Start bringing the cache line at `address` in. Any address is safe."""

    def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        flag = ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, flag, flag, flag])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [builder.inttoptr(args[0], cgutils.voidptr_t), flag(0), flag(3), flag(1)])

    return types.void(types.int64), emit


def address_in(context: Any, builder: Any, kind: SpanType, span: Any, index: Any, count: int = 1) -> Any:
    """Emit the address of `count` items from `span[index]` on."""
    if config.BOUNDSCHECK:
        beyond = builder.icmp_signed(">", builder.add(index, _WORD(count)), builder.extract_value(span, 1))
        with cgutils.if_unlikely(builder, builder.or_(beyond, builder.icmp_signed("<", index, _WORD(0)))):
            context.call_conv.return_user_exc(builder, IndexError, (f"index out of bounds in {builder.function.name}",))
    items = builder.bitcast(builder.extract_value(span, 0), context.get_data_type(kind.dtype).as_pointer())
    return builder.gep(items, [index], inbounds=True)


@infer_global(operator.getitem)
class _GetItem(AbstractTemplate):
    def generic(self, args: Any, kws: Any) -> Any:
        if isinstance(args[0], SpanType) and isinstance(args[1], types.Integer):
            return signature(args[0].item, args[0], types.int64)


@infer_global(operator.setitem)
class _SetItem(AbstractTemplate):
    def generic(self, args: Any, kws: Any) -> Any:
        if isinstance(args[0], SpanType) and isinstance(args[1], types.Integer):
            return signature(types.none, args[0], types.int64, args[0].dtype)


@lower_builtin(operator.getitem, SpanType, types.int64)
def _get_item(context: Any, builder: Any, sig: Any, args: Any) -> Any:
    kind = sig.args[0]
    value = context.unpack_value(builder, kind.dtype, address_in(context, builder, kind, *args))
    return context.cast(builder, value, kind.dtype, kind.item)


@lower_builtin(operator.setitem, SpanType, types.int64, types.Any)
def _set_item(context: Any, builder: Any, sig: Any, args: Any) -> Any:
    kind = sig.args[0]
    context.pack_value(builder, kind.dtype, args[2], address_in(context, builder, kind, *args[:2]))
    return context.get_dummy_value()


@infer_getattr
class _Fields(AttributeTemplate):
    key = StructType

    def generic_resolve(self, struct: StructType, name: str) -> Any:
        return struct.fields[name][1] if name in struct.fields else None


def _field_address(context: Any, builder: Any, kind: StructType, struct: Any, name: str) -> Any:
    word, field_type = kind.fields[name]
    address = builder.gep(struct, [_WORD(word)], inbounds=True)
    return builder.bitcast(address, context.get_value_type(field_type).as_pointer())


@lower_getattr_generic(StructType)
def _get_field(context: Any, builder: Any, kind: StructType, struct: Any, name: str) -> Any:
    return builder.load(_field_address(context, builder, kind, struct, name))


@lower_setattr_generic(StructType)
def _set_field(context: Any, builder: Any, sig: Any, args: Any, name: str) -> None:
    value = context.cast(builder, args[1], sig.args[1], sig.args[0].fields[name][1])
    builder.store(value, _field_address(context, builder, sig.args[0], args[0], name))


@unbox(StructType)
def _unbox_struct(kind: StructType, struct: Any, c: Any) -> NativeValue:
    # The name is made once: looking up a fresh string would take most of the time of a small call.
    name = cgutils.add_global_variable(c.builder.module, struct.type, c.builder.module.get_unique_name("address"))
    name.linkage, name.initializer = "internal", struct.type(None)
    with cgutils.if_unlikely(c.builder, cgutils.is_null(c.builder, c.builder.load(name))):
        text = c.context.insert_const_string(c.builder.module, "address")
        intern = ir.FunctionType(struct.type, [text.type])
        intern = cgutils.get_or_insert_function(c.builder.module, intern, "PyUnicode_InternFromString")
        c.builder.store(c.builder.call(intern, [text]), name)
    address = c.pyapi.object_getattr(struct, c.builder.load(name))
    pointer = c.builder.bitcast(c.pyapi.long_as_voidptr(address), _WORD.as_pointer())
    c.pyapi.decref(address)
    return NativeValue(pointer)


@unbox(SpanType)
def _unbox_span(kind: SpanType, array: Any, c: Any) -> NativeValue:
    builder, flag, view = c.builder, ir.IntType(32), c.pyapi.alloca_buffer()
    get_buffer = ir.FunctionType(flag, [array.type, view.type, flag])
    builder.call(
        cgutils.get_or_insert_function(builder.module, get_buffer, "PyObject_GetBuffer"),
        [array, view, flag(_ANY_CONTIGUOUS)],
    )
    words = builder.bitcast(view, _WORD.as_pointer())  # a Py_buffer starts with: buf, obj, len, itemsize
    start, _, n_bytes, item_bytes = (builder.load(builder.gep(words, [_WORD(word)])) for word in range(4))
    c.pyapi.release_buffer(view)  # the caller holds the array
    wanted = _WORD(c.context.get_abi_sizeof(c.context.get_data_type(kind.dtype)))
    is_error = builder.icmp_signed("!=", item_bytes, wanted)
    with cgutils.if_unlikely(builder, is_error):
        c.pyapi.err_set_string("PyExc_TypeError", f"expected a contiguous array of {kind.dtype}")
    parts = [builder.inttoptr(start, cgutils.voidptr_t), builder.udiv(n_bytes, wanted)]
    return NativeValue(cgutils.make_anonymous_struct(builder, parts), is_error=is_error)
