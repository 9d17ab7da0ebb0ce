"""Runs each line of idioms.txt on SciPy or NumPy and on Lacuna, and compares the results."""

import pickle
import re
import warnings
from pathlib import Path

import lacuna as la
import numpy as np
import pytest
import scipy.sparse as sp
from references import dense, random_maker

HERE = Path(__file__).parent
_, *SECTIONS = re.split(r"^\[(.*)\]$", (HERE / "idioms.txt").read_text(), flags=re.MULTILINE)
IDIOMS = {name: lines.strip().splitlines() for name, lines in zip(SECTIONS[::2], SECTIONS[1::2], strict=True)}


def operands(dtype):
    make = random_maker(dtype, 3, 0.6)
    arrays = {"A": make(6, 6, density=0.5), "B": make(6, 6, density=0.4), "R": make(6, 4, density=0.5)}
    arrays |= {"x": make(6), "y": make(6), "D": make(6, 4), "E": make(6, 4), "Q": make(6, 6)}
    return arrays, {"i": np.array([0, 4, 2, 4, 5]), "j": np.array([1, 3, 2, 3, 0]), "v": make(5), "np": np, "pickle": pickle}


def result_of(idiom, dtype, library):
    arrays, others = operands(np.dtype(dtype))
    if library is la:
        arrays = {name: (la.SparseMatrix if sp.issparse(value) else la.Array)(value) for name, value in arrays.items()}
    names = arrays | others | {"sp": library}
    *statements, last = idiom.split("; ")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore" if library is sp else "error")
        exec("\n".join([*statements, f"result = {last}"]), names)  # noqa: S102 (the idioms are the test)
    return names["result"]


def assert_same(actual, expected, dtype, may_be_on_host):
    if isinstance(expected, tuple):
        for own, theirs in zip(actual, expected, strict=True):
            assert_same(own, theirs, dtype, may_be_on_host)
        return
    if isinstance(expected, (str, np.dtype)):
        assert actual == expected
        return
    if np.ndim(expected) > 0 and not isinstance(expected, list) and expected.dtype.kind != "i" and not may_be_on_host:
        assert isinstance(actual, la.SparseExpression if sp.issparse(expected) and expected.ndim == 2 else la.DenseExpression)
    actual, expected = dense(actual), dense(expected)
    assert actual.shape == expected.shape
    assert actual.dtype == expected.dtype or actual.dtype.kind == expected.dtype.kind == "i"
    np.testing.assert_allclose(actual + 0, expected + 0, rtol=50 * np.finfo(dtype).eps, atol=50 * np.finfo(dtype).eps)


def compare(idiom, dtype, may_be_on_host=False):
    assert_same(result_of(idiom, dtype, la), result_of(idiom, dtype, sp), dtype, may_be_on_host)


@pytest.mark.parametrize("idiom", IDIOMS["any type"])
def test_in_any_type(idiom, dtype):
    compare(idiom, dtype, may_be_on_host=idiom == "A[2].toarray()")


@pytest.mark.parametrize("precision", ["float32", "float64"])
@pytest.mark.parametrize("idiom", IDIOMS["real"])
def test_in_real_types(idiom, precision):
    compare(idiom, precision)


@pytest.mark.parametrize("idiom", IDIOMS["on the host"])
def test_on_the_host(idiom, dtype):
    compare(idiom, dtype, may_be_on_host=True)


@pytest.mark.parametrize("idiom", IDIOMS["refused"])
def test_the_manual_lists_what_is_refused(idiom):
    assert f"`{idiom}`" in (HERE / "../../docs/from-scipy.md").read_text()
    with pytest.raises((la.Error, ValueError)) as refusal:
        result_of(idiom, "float64", la)
    assert isinstance(refusal.value, la.Error) or "read-only" in str(refusal.value)
