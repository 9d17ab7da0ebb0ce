"""PETSc's binary files, which record neither their scalar type nor their symmetry."""

import math
from fractions import Fraction

import lacuna as la
import numpy as np
import pytest
import scipy.sparse as sp
from disguises import normal, units
from references import assert_close

MATRIX, VECTOR = 1211216, 1211214
LINE = sp.csr_array(sp.diags_array([-1.0, 2, -1], offsets=[-1, 0, 1], shape=(6, 6)))


def quadruple(number):
    if number == 0:
        return bytes(16)
    exponent = math.frexp(number)[1] - 1
    fraction = round((abs(Fraction(number)) / Fraction(2) ** exponent - 1) * 2**112)
    return (int(number < 0) << 127 | exponent + 16383 << 112 | fraction).to_bytes(16, "big")


def scalars(values, stored):
    if stored in ("float128", "complex256"):
        return b"".join(map(quadruple, values if stored == "float128" else values.astype(complex).view(float)))
    return values.astype(np.dtype(stored).newbyteorder(">")).tobytes()


def matrix_bytes(a, stored="float64", integer=">i4"):
    return np.concatenate([[MATRIX, *a.shape, a.nnz], np.diff(a.indptr), a.indices]).astype(integer).tobytes() + scalars(
        a.data, stored
    )


def vector_bytes(b, stored="float64", integer=">i4"):
    return np.array([VECTOR, len(b)], integer).tobytes() + scalars(b, stored)


@pytest.mark.parametrize("integer", [">i4", ">i8"])
@pytest.mark.parametrize("stored", ["float32", "float64", "float128", "complex64", "complex128", "complex256"])
def test_each_scalar_type_is_read_or_asked_for(tmp_path, rng, integer, stored):
    kind = {"float128": "float64", "complex256": "complex128"}.get(stored, stored)
    path, noise = tmp_path / "system.dat", sp.csr_array(normal(rng, kind, 6, 6))
    for a in (noise, noise.real, LINE):
        b = a @ np.eye(6)[0]
        path.write_bytes(matrix_bytes(a, stored, integer) + vector_bytes(b, stored, integer))
        assert np.array_equal(la.read_dense(path, petsc_values=stored), a.toarray())
        for read, expected in ((la.read_dense, a.toarray()), (la.read_vector, b)):
            if stored in ("complex64", "float128"):
                with pytest.raises(la.ParseError, match=f"petsc_values.*{stored}"):
                    read(path)
            else:
                assert np.array_equal(read(path), expected)


def test_quadruples_round_to_nearest(tmp_path):
    path, numbers = tmp_path / "b.petsc", [Fraction(k, 7) for k in range(1, 30)] + [1 + Fraction(1, 2**53) + Fraction(1, 2**110)]
    path.write_bytes(vector_bytes(numbers, "float128"))
    assert np.array_equal(la.read_vector(path, petsc_values="float128"), [float(x) for x in numbers])
    with pytest.raises(la.ParseError, match="quadruple"):
        la.read_vector(path)
    with pytest.raises(la.ParseError, match="petsc_values right"):
        la.read_vector(path, petsc_values=np.float64)
    with pytest.raises(la.ArgumentError, match="one of float32"):
        la.read_vector(path, petsc_values="quad")
    path.write_bytes(vector_bytes([0], "float128")[:8] + b"\x7f\xfe" + bytes(14))
    with pytest.raises(la.ParseError, match="beyond the range"):
        la.read_vector(path, petsc_values="float128")


def test_single_precision_shows_under_any_name(tmp_path, rng):
    path, b = tmp_path / "b.petsc", normal(rng, "complex64", 20)
    path.write_bytes(vector_bytes(b, "complex64"))
    with pytest.raises(la.ParseError, match="complex float"):
        la.read_vector(path)
    path.write_bytes(vector_bytes(b.view(float), "float32"))
    assert np.array_equal(la.read_vector(path), b.view(float))


@pytest.mark.parametrize("block", [1, 2, 3])
@pytest.mark.parametrize("meaning", ["symmetric", "hermitian"])
def test_sbaij_files(tmp_path, rng, block, meaning):
    d = normal(rng, complex, 4 * block, 4 * block) * np.kron(LINE.toarray()[:4, :4], np.ones((block, block)))
    d = d + (d.T if meaning == "symmetric" else d.T.conj())
    upper = sp.csr_array(d * np.kron(np.triu(np.ones((4, 4))), np.ones((block, block))))
    (tmp_path / "a.petsc.info").write_text(f"-matload_block_size {block}\n")
    for path in (tmp_path / "a.dat", tmp_path / "a.petsc"):
        path.write_bytes(matrix_bytes(upper, "complex128"))
        with pytest.raises(la.ParseError, match=r"SBAIJ.*petsc_triangle"):
            la.read_sparse(path)
        assert np.array_equal(la.read_sparse(path, petsc_triangle=meaning).to_dense(), d)
        assert np.array_equal(la.read_dense(path, petsc_triangle="triangular"), upper.toarray())
    for plain in (sp.eye_array(4, format="csr"), sp.csr_array(upper.T), sp.csr_array(d), upper[:-1]):
        path.write_bytes(matrix_bytes(plain, "complex128"))
        assert np.array_equal(la.read_dense(path), plain.toarray())


def test_our_files_follow_the_format(tmp_path, random, dtype):
    a, b, wide = random(9, 7, density=0.4), random(9), np.result_type(dtype, float).name
    dense = np.array([MATRIX, 9, 7, -1], ">i4").tobytes() + scalars(a.toarray(), wide)
    for value, expected in ((a, matrix_bytes(a, wide)), (b, vector_bytes(b, wide)), (a.toarray(), dense)):
        la.write(tmp_path / "a.petsc", value)
        assert (tmp_path / "a.petsc").read_bytes() == expected
    assert_close(la.read_dense(tmp_path / "a.petsc", dtype), a, slack=0)
    if dtype.kind == "f":
        with pytest.raises(la.ParseError, match="double or a complex float"):
            la.read_sparse(tmp_path / "a.petsc", np.complex64)


@pytest.mark.parametrize("name", ["a.petsc", "a.PETSC.gz", "a.petsc.zip"])
def test_our_files_need_no_option(tmp_path, rng, dtype, name):
    for n in (1, 2, 3, 30):
        d = normal(rng, dtype, n, n)
        rounded = 1 + 2.0**-22 + 1e-9 * d  # The second halves look like floats near 2.
        for values in (d, np.triu(d), d * units(rng, n, 60), np.round(4 * d), 0 * d + 1.9375, rounded, units(rng, n, 9) + 0 * d):
            a = sp.csr_array(values.astype(dtype))
            la.write(tmp_path / name, a)
            assert np.array_equal(la.read_dense(tmp_path / name), a.toarray())
