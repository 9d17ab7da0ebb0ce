"""NumPy's rules for the type of a result, where they differ from the library's."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from lacuna import _core, _inputs, _terms
from lacuna._core import DType, Kind, Term
from lacuna._pending import Value

COMPARISONS = frozenset({"less", "less_equal", "equal", "not_equal", "both", "either", "isnan", "isfinite"})
_KEEP_BOOLEANS = frozenset({"add", "multiply", "maximum", "minimum", "clamp", "where", "abs", "product", "kron"})


def _number_type(number: Any) -> DType | None:
    """What a scalar of NumPy or CuPy asks for. Python's own numbers, and PyTorch's, take the precision that they meet."""
    if not isinstance(getattr(number, "dtype", None), np.dtype):
        return None
    return _type_for(number.dtype)


@functools.cache
def _type_for(given: np.dtype[Any]) -> DType:
    """Long doubles count as doubles."""
    dtype = np.result_type(given, np.float32)
    single = DType.complex64 if dtype.kind == "c" else DType.float32
    return _core.widened(single) if np.finfo(dtype).bits > 32 else single


def _has_short_integers(value: Any) -> bool:
    """They fit single precision, so they don't widen it."""
    dtype = getattr(value, "dtype", None)
    return dtype.kind in "iu" and dtype.itemsize <= 2 if isinstance(dtype, np.dtype) else str(dtype).endswith(("int8", "int16"))


def is_weak(value: Any) -> bool:
    """Whether it takes the precision that it meets, as Python's own numbers and a loop's counter do."""
    return type(value) in (int, float, complex) or getattr(value, "_is_weak", False)


def _converted(value: Any, term: Term, dtype: DType) -> Term:
    if term.kind == Kind.number or term.has_operator or term.stored_type == dtype:
        return term
    # Short integers aside, only a mask or a condition can be wider than the result, and rounding must not make it false.
    is_wider = _core.promote(term.dtype, dtype) != dtype and not _has_short_integers(value) and not is_weak(value)
    return _core.cast(_terms.nonzero(term) if is_wider else term, dtype)


def _is_plain(value: Any) -> bool:
    """Whether the library's rules for types are NumPy's for it. This is the usual case, and saves time."""
    if isinstance(value, Value):
        return not value._is_mask and value._term.rows > 1 and not _core.is_half(value._term.stored_type)
    return type(value) in (float, int)


def _scales_in_its_own_type(operands: Sequence[Any]) -> bool:
    """The other usual case: an array with a scalar such as its own reductions give."""
    number, array = operands[0], operands[-1]
    if isinstance(array, np.generic):
        number, array = array, number
    is_pair = len(operands) == 2 and isinstance(array, Value) and _is_plain(array)
    return is_pair and type(number) is _terms.SCALAR_TYPES[array._term.dtype]


def is_needless(name: str, operands: Sequence[Any]) -> bool:
    """Whether promoted() would change nothing."""
    return name != "where" and (all(map(_is_plain, operands)) or _scales_in_its_own_type(operands))


_HALVES = (DType.float16, DType.bfloat16)


def _common_half(name: str, values: Sequence[Any], terms: list[Term]) -> DType | None:
    """The type of 16 bits that every operand with a say in the precision has, if there is one."""
    if not any(term.stored_type in _HALVES or term.kind == Kind.number for term in terms):
        return None
    asked = set()
    for position, (value, term) in enumerate(zip(values, terms, strict=True)):
        given = str(getattr(value, "dtype", "")) if term.stored_type not in _HALVES else ""
        if _inputs.is_boolean(value) or (name == "where" and position == 0) or given.endswith("int8"):
            continue
        if is_weak(value) or (term.kind == Kind.number and _number_type(value) is None):
            asked |= {"complex"} if _core.is_complex(term.dtype) or isinstance(value, complex) else set()
        else:
            asked.add(given if term.kind == Kind.number else term.stored_type.name)
    return DType[asked.pop()] if asked in ({"float16"}, {"bfloat16"}) else None


def _in_half(name: str, value: Any, term: Term, half: DType) -> Term:
    if term.kind == Kind.number:  # So that an element equals the number that it was given.
        rounds = name in COMPARISONS and isinstance(value, (int, float)) and abs(value) < 65504
        return _core.number(float(_terms.SCALAR_TYPES[half](value))) if rounds else term
    if term.stored_type == half:
        return term
    return _core.cast(term, DType.float32 if term.kind == Kind.scalar and is_weak(value) else half)


def promoted(name: str, values: Sequence[Any], terms: list[Term]) -> tuple[list[Term], bool]:
    """The terms of the values, cast if need be so that the result has NumPy's type, and whether that is boolean."""
    if name in COMPARISONS:
        terms = [_terms.rounded(term) for term in terms]
    elif name == "where":
        terms = [_terms.rounded(terms[0]), *terms[1:]]
    if half := _common_half(name, values, terms):
        first = int(name == "where")  # A condition must stay true.
        rest = [_in_half(name, value, term, half) for value, term in zip(values[first:], terms[first:], strict=True)]
        return [_core.cast(_terms.nonzero(term), half) for term in terms[:first]] + rest, name in COMPARISONS
    terms = [_core.cast(term, term.dtype) if _core.is_half(term.stored_type) else term for term in terms]
    wanted = natural = DType.float32
    is_boolean, has_precision, has_one_element = True, False, False
    for position, (value, term) in enumerate(zip(values, terms, strict=True)):
        is_number, own = term.kind == Kind.number, term.dtype
        natural = _core.promote(natural, own)
        # Broadcasting turns such an array into a number, which has no type.
        has_one_element |= not is_number and term.rows == term.cols == 1
        if _inputs.is_boolean(value) or (name == "where" and position == 0):
            continue
        is_boolean = False
        if _has_short_integers(value):
            continue
        asked = _number_type(value) if is_number else None if is_weak(value) else own
        if asked is None:
            is_complex = isinstance(value, complex) or _core.is_complex(own)
            wanted = _core.promote(wanted, DType.complex64 if is_complex else DType.float32)
        else:
            wanted, has_precision = _core.promote(wanted, asked), True
    is_mask = name in COMPARISONS or (is_boolean and name in _KEEP_BOOLEANS)
    if not has_precision:
        if is_mask and name != "where":
            return terms, True
        wanted = wanted if is_mask else _core.widened(wanted)
    if natural == wanted and not has_one_element:
        return terms, is_mask
    return [_converted(value, term, wanted) for value, term in zip(values, terms, strict=True)], is_mask
