"""Files that SciPy, NumPy and tar wrote, and ours as they read them."""

import bz2
import gzip
import io
import lzma
import pickle
import subprocess
import zipfile

import lacuna as la
import numpy as np
import pytest
import scipy.io
import scipy.sparse as sp
from references import assert_close

PETSC_MATRIX, PETSC_VECTOR = 1211216, 1211214


def refused(path, words, read=la.read_sparse):
    with pytest.raises(la.ParseError, match=words):
        read(path)


@pytest.mark.parametrize("form", ["csr", "csc", "coo", "bsr", "dia"])
@pytest.mark.parametrize("compressed", [False, True])
def test_scipys_npz(tmp_path, random, dtype, form, compressed):
    for a in (random(12, 9, density=0.3), random(12, 9, density=0)):
        for family in (sp.csr_array, sp.csr_matrix):
            sp.save_npz(tmp_path / "a.npz", a.tobsr((4, 3)) if form == "bsr" else family(a).asformat(form), compressed)
            assert_close(la.read_sparse(tmp_path / "a.npz", dtype), a, slack=0)
            assert_close(la.read_dense(tmp_path / "a.npz", dtype), a, slack=0)


def test_numpys_arrays(tmp_path, random, dtype):
    d, path = random(5, 3), tmp_path / "d.npy"
    for array in (
        d,
        np.asfortranarray(d),
        d.astype(dtype.newbyteorder()),
        d[:0],
        d.real > 0,
        (9 * d.real).astype("i2"),
        abs(9 * d).astype("u8"),
    ):
        np.save(path, array)
        assert np.array_equal(la.read_dense(path), array) and np.array_equal(la.read_sparse(path).to_dense(), array)
    np.savez_compressed(tmp_path / "x.npz", any_name=d[:, 0])
    assert_close(la.read_vector(tmp_path / "x.npz", dtype), d[:, 0], slack=0)
    sp.save_npz(tmp_path / "x.npz", sp.coo_array(d[:, 0]))
    assert_close(la.read_vector(tmp_path / "x.npz", dtype), d[:, 0], slack=0)


@pytest.mark.parametrize("compress", [False, True])
def test_ours_load_in_scipy_and_numpy(tmp_path, random, dtype, compress):
    for a in (random(40, 30, density=0.2), random(0, 3, density=1)):
        la.write(tmp_path / "a.npz", a, compress)
        loaded = sp.load_npz(tmp_path / "a.npz")
        assert loaded.dtype == dtype and loaded.shape == a.shape and (loaded != a).nnz == 0
    for d in (random(5), random(5, 1), random(3, 4)):
        la.write(tmp_path / "d.NPY", d)
        la.write(tmp_path / "d.npz", la.Array(d.T).T, compress)
        for loaded in (np.load(tmp_path / "d.NPY"), np.load(tmp_path / "d.npz")["arr_0"]):
            assert loaded.dtype == dtype and np.array_equal(loaded, d)
    with pytest.raises(la.WriteError, match="dense"):
        la.write(tmp_path / "a.npy", a)


def petsc_bytes(a, b, integer, scalar):
    """By the format's description: a matrix, and then a vector."""
    indices = np.concatenate([[PETSC_MATRIX, *a.shape, a.nnz], np.diff(a.indptr), a.indices])
    parts = indices.astype(integer), a.data.astype(scalar), np.array([PETSC_VECTOR, b.size], integer), b.astype(scalar)
    return b"".join(part.tobytes() for part in parts)


@pytest.mark.parametrize("integer", [">i4", ">i8"])
def test_petscs_files(tmp_path, random, dtype, integer):
    a, b, path = random(9, 7, density=0.4), random(9), tmp_path / "system.dat"
    wide = np.result_type(dtype, np.float64).newbyteorder(">")
    for scalar in {wide, wide if dtype.kind == "c" else dtype.newbyteorder(">")}:
        path.write_bytes(petsc_bytes(a, b, integer, scalar))
        assert_close(la.read_sparse(path, dtype), a, slack=0)
        assert_close(la.read_vector(path, dtype), b, slack=0)
    for name, value in (("a", a), ("b", b), ("d", a.toarray())):
        la.write(tmp_path / f"{name}.petsc", value)
    assert (tmp_path / "a.petsc").read_bytes() + (tmp_path / "b.petsc").read_bytes() == petsc_bytes(a, b, ">i4", wide)
    assert (tmp_path / "d.petsc").read_bytes() == np.array([PETSC_MATRIX, 9, 7, -1], ">i4").tobytes() + a.toarray().astype(
        wide
    ).tobytes()
    assert_close(la.read_dense(tmp_path / "d.petsc", dtype), a, slack=0)
    if dtype.kind == "f":
        refused(tmp_path / "a.petsc", "double or a complex float", lambda path: la.read_sparse(path, np.complex64))


def test_archives_and_compression(tmp_path):
    a, b = sp.random_array((20, 20), density=0.2, rng=1), np.arange(20.0)[:, None]
    folder = tmp_path / "Pipe"
    folder.mkdir()
    for name, value in (("Pipe_x", 2 * b), ("Pipe_b", b), ("Pipe", a), ("Pipe_coord", b)):
        scipy.io.mmwrite(folder / f"{name}.mtx", value)
    (folder / "Pipe_notes.txt").write_text("Notes")

    def packed(*members):
        subprocess.run(["tar", "czf", "Pipe.tar.gz", *(f"Pipe/{member}" for member in members)], cwd=tmp_path, check=True)
        return tmp_path / "Pipe.tar.gz"

    everything = packed("Pipe_notes.txt", "Pipe_x.mtx", "Pipe.mtx", "Pipe_b.mtx", "Pipe_coord.mtx")
    assert_close(la.read_sparse(everything), a, slack=0)
    assert_close(la.read_vector(everything), b[:, 0], slack=0)
    assert_close(la.read_dense(packed("Pipe_x.mtx")), 2 * b, slack=0)
    refused(packed("Pipe_x.mtx", "Pipe_coord.mtx"), "several files.*Pipe_x.mtx, Pipe/Pipe_coord.mtx")
    for module in (gzip, bz2, lzma):
        (tmp_path / "a").write_bytes(module.compress((folder / "Pipe.mtx").read_bytes()))
        assert_close(la.read_sparse(tmp_path / "a"), a, slack=0)
    with zipfile.ZipFile(tmp_path / "graph.zip", "w") as archive:
        archive.writestr("README.txt", "A graph")
        archive.writestr("graph/edges.csv", "from,to\n0,1\n")
        archive.writestr("__MACOSX/graph/._edges.csv", "\0")
    assert_close(la.read_edges(tmp_path / "graph.zip", symmetric=True), np.array([[0.0, 1], [1, 0]]))


def test_other_formats_are_named(tmp_path):
    a = sp.csc_array(np.eye(3))
    scipy.io.savemat(tmp_path / "a.mat", {"a": a})
    refused(tmp_path / "a.mat", "MATLAB.*loadmat")
    scipy.io.hb_write(tmp_path / "a.rb", a)
    refused(tmp_path / "a.rb", "Rutherford-Boeing.*hb_read")
    (tmp_path / "a.pkl").write_bytes(pickle.dumps(a))
    refused(tmp_path / "a.pkl", "pickle")
    np.save(tmp_path / "a.npy", a)
    refused(tmp_path / "a.npy", "Python objects.*save_npz")
    np.savez(tmp_path / "a.npz", a=np.eye(2), b=np.ones(2))
    refused(tmp_path / "a.npz", r"several arrays \(a, b\)")
    with zipfile.ZipFile(tmp_path / "a.xlsx", "w") as archive:
        archive.writestr("[Content_Types].xml", "")
    refused(tmp_path / "a.xlsx", "Excel.*CSV", la.read_edges)


def test_headers_are_not_trusted(tmp_path):
    path = tmp_path / "a.npz"
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(header, {"descr": "<f8", "fortran_order": False, "shape": (10**9, 10**9)})
    path.write_bytes(header.getvalue() + bytes(16))
    refused(path, "ends after 2 of", la.read_dense)
    path.write_bytes(np.array([PETSC_MATRIX, 2**31 - 1, 9, 2**31 - 1, 1], ">i4").tobytes())
    refused(path, "ends after 1 of")
    good = {"format": b"csr", "shape": [2, 2], "indices": [0, 1], "indptr": [0, 1, 2], "data": [1.0, 2]}
    for change, words in (
        ({"indices": [0, 2]}, "outside the shape"),
        ({"indptr": [0, 3, 2]}, "must ascend"),
        ({"data": [1.0]}, "'data' has 1"),
        ({"shape": [3, 2]}, "calls for 4 offsets"),
        ({"shape": [2, -1]}, "must be between"),
        ({"data": [1e300, 1]}, "range of float"),
    ):
        np.savez(path, **(good | change))
        refused(path, words, lambda path: la.read_sparse(path, np.float32))
    sp.save_npz(path, sp.csr_array((10**6, 2)))
    assert la.read_sparse(path).shape == (10**6, 2)
    refused(path, "1000000 rows for only 0", lambda path: la.read_sparse(path, unlisted_elements=1000))


@pytest.mark.parametrize("name", ["a.npz", "a.npy", "a.petsc", "a.mtx.gz"])
def test_cut_or_damaged_files_never_pass_as_another_matrix(tmp_path, name):
    d, path = np.array([[1.5, 0, 2], [0, 3, 4]]), tmp_path / name
    la.write(path, d if name == "a.npy" else sp.csr_array(d))
    whole = path.read_bytes()
    # Half of PETSc's doubles are a whole file of floats.
    changed = [whole[:end] for end in range(len(whole)) if name != "a.petsc" or end != len(whole) - 16]
    if name.endswith("z"):  # Only these have checksums.
        changed += [whole[:at] + bytes([whole[at] ^ 4]) + whole[at + 1 :] for at in range(len(whole))]
    for contents in changed:
        path.write_bytes(contents)
        try:
            assert_close(la.read_sparse(path), d, slack=0)
        except la.ParseError as error:
            assert name in str(error)
