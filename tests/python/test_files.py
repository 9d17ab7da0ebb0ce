"""Files that SciPy, NumPy and tar wrote, and ours as they read them."""

import bz2
import gzip
import io
import lzma
import os
import pickle
import subprocess
import tarfile
import zipfile

import lacuna as la
import numpy as np
import pytest
import scipy.io
import scipy.sparse as sp
from references import assert_close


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
    path.write_bytes(np.array([1211216, 2**31 - 1, 9, 2**31 - 1, 1], ">i4").tobytes())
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


@pytest.mark.parametrize("name", ["a.npz", "a.npy", "a.petsc", "a.mtx.gz", "a.mtx.bz2", "a.mtx.xz", "a.mtx.zip"])
def test_cut_or_damaged_files_never_pass_as_another_matrix(tmp_path, name):
    d, path = np.array([[1.5, 0, 2], [0, 3, 4]]), tmp_path / name
    la.write(path, d if name == "a.npy" else sp.csr_array(d))
    whole = path.read_bytes()
    changed = [whole[:end] for end in range(len(whole))]
    if not name.endswith((".npy", ".petsc")):  # Only these have checksums.
        changed += [whole[:at] + bytes([whole[at] ^ 4]) + whole[at + 1 :] for at in range(len(whole))]
    for contents in changed:
        path.write_bytes(contents)
        try:
            assert_close(la.read_sparse(path), d, slack=0)
        except la.ParseError as error:
            assert name in str(error)


def test_every_gzip_member_is_checked(tmp_path):
    path, members = tmp_path / "edges.gz", [gzip.compress(part, mtime=0) for part in (b"0 1 2.5\n1 ", b"0 4\n", b"1 1 7\n", b"")]
    whole, expected = b"".join(members), np.array([[0, 2.5], [4, 7]])
    for contents in (whole, whole + bytes(100_000), gzip.compress(whole), lzma.compress(whole)):
        path.write_bytes(contents)
        assert_close(la.read_edges(path), expected, slack=0)
    for bit in range(8 * len(whole)):
        path.write_bytes((int.from_bytes(whole, "big") ^ 1 << bit).to_bytes(len(whole), "big"))
        try:
            assert_close(la.read_edges(path), expected, slack=0)
        except la.ParseError as error:
            assert "edges.gz" in str(error)


def unzipped(contents):
    with zipfile.ZipFile(io.BytesIO(contents)) as archive:
        (name,) = archive.namelist()
        return archive.read(name)


@pytest.mark.parametrize("name", ["a.mtx", "a.npy", "a.petsc", ".hidden"])
def test_endings_choose_the_compression(tmp_path, random, name):
    d = random(40, 3)
    la.write(tmp_path / name, d)
    for ending, unpack in {".gz": gzip.decompress, ".bz2": bz2.decompress, ".XZ": lzma.decompress, ".zip": unzipped}.items():
        la.write(tmp_path / (name + ending), d)
        assert unpack((tmp_path / (name + ending)).read_bytes()) == (tmp_path / name).read_bytes()
        assert np.array_equal(la.read_dense(tmp_path / (name + ending), d.dtype), d)


@pytest.mark.parametrize("name", ["a.npz.xz", "a.npz.zip", "a.tar.gz", "a.tgz", "a.mtx.7z"])
def test_other_packed_endings_are_refused(tmp_path, name):
    with pytest.raises(la.WriteError, match=name):
        la.write(tmp_path / name, np.ones(2))
    assert not os.listdir(tmp_path)


def test_an_open_descriptor_gets_the_bytes(tmp_path):
    with open(tmp_path / "out", "w+b") as file:
        la.write(f"/dev/fd/{file.fileno()}", np.ones(2))
        assert np.array_equal(scipy.io.mmread(io.BytesIO(file.read())), np.ones((2, 1)))


def test_booleans_do_not_add_up(tmp_path):
    a = sp.coo_array(([False, True, True, False], ([0, 0, 0, 1], [1, 1, 1, 0])), shape=(2, 2))
    sp.save_npz(tmp_path / "a.npz", a)
    assert np.array_equal(la.read_dense(tmp_path / "a.npz"), [[0, 1], [0, 0]])


def harwell_boeing(kind, a, right_sides):
    """By the format's description, with numbers that touch."""

    def lines(numbers, form, count):
        return ["".join(form % x for x in numbers[k : k + count]) for k in range(0, len(numbers), count)]

    def parts(values):
        return lines(np.ascontiguousarray(values).view(float), "%23.16E", 3) if kind[0] != "P" else []

    blocks = lines(a.indptr + 1, "%2d", 7), lines(a.indices + 1, "%1d", 9), parts(a.data), parts(right_sides.T.ravel())
    counts = "".join(f"{n:14}" for n in (sum(map(len, blocks)), *map(len, blocks)))
    sizes = f"{kind:14}" + "".join(f"{n:14}" for n in (*a.shape, a.nnz, 0))
    formats = f"{'(7I2)':16}{'(9I1)':16}{'(1P3D23.16)':20}(3E23.16)"
    sides = [f"F{right_sides.shape[1]:27}{0:14}"] if blocks[3] else []
    return "\n".join([f"{'A title':72}KEY", counts, sizes, formats, *sides, *(line for block in blocks for line in block), ""])


@pytest.mark.parametrize("kind", ["RUA", "RRA", "rsa", "RZA", "CUA", "CSA", "CHA", "PSA"])
def test_harwell_boeing_files(tmp_path, rng, kind):
    path, letters = tmp_path / "a.hb", kind.upper()
    d, b = (rng.standard_normal((8, n)) + (1j * rng.standard_normal((8, n)) if letters[0] == "C" else 0) for n in (8, 1))
    d = ((d if letters[0] != "P" else 1.0) * (rng.random((8, 8)) < 0.5))[:, : 5 if letters[1] == "R" else 8]
    stored = d if letters[1] in "UR" else np.tril(d, 0 if letters[1] == "S" else -1)
    mirror = {"S": np.tril(d, -1).T, "Z": -stored.T, "H": stored.T.conj()}.get(letters[1], 0)
    whole = harwell_boeing(kind, sp.csc_array(stored), b)
    path.write_text(whole)
    assert np.array_equal(la.read_sparse(path).to_dense(), stored + mirror)
    if letters[0] != "P":
        assert np.array_equal(la.read_vector(path), b[:, 0])
        path.write_text(whole[:-9])
        refused(path, "ends after|should have|ends inside", la.read_vector)


def test_scipys_harwell_boeing_files(tmp_path, rng):
    for a in (sp.random_array((30, 30), density=0.2, rng=rng) - sp.eye_array(30), sp.eye_array(3, dtype=int)):
        scipy.io.hb_write(tmp_path / "a.rb", sp.csc_array(a))
        assert np.array_equal(la.read_dense(tmp_path / "a.rb"), a.toarray())


@pytest.mark.parametrize("shape", [(4, 4, 1), (4, 4, 3), (4, 1, 2), (1, 1, 2)])
def test_the_program_takes_every_right_hand_side(tmp_path, solve_tool, shape):
    rows, cols, count = shape
    rng = np.random.default_rng(1)
    a, b = rng.standard_normal((rows, cols)) + 3 * np.eye(rows, cols), rng.standard_normal((rows, count))
    scipy.io.mmwrite(tmp_path / "Pipe.mtx", sp.coo_array(a))
    scipy.io.mmwrite(tmp_path / "Pipe_b.mtx", b)
    with tarfile.open(tmp_path / "Pipe.tar.gz", "w:gz") as archive:
        for name in ("Pipe.mtx", "Pipe_b.mtx"):
            archive.add(tmp_path / name, f"Pipe/{name}")
    (tmp_path / "a.rua").write_text(harwell_boeing("RUA", sp.csc_array(a), b))
    np.savetxt(tmp_path / "a.txt", a, header="1", comments="")
    np.savetxt(tmp_path / "b.txt", b, header="2", comments="")
    for arguments in (["Pipe.tar.gz"], ["a.rua"], ["Pipe.mtx", "Pipe.tar.gz"], ["a.txt", "b.txt", "--heading", "true"]):
        subprocess.run([solve_tool, *arguments, "-o", "x.npy"], cwd=tmp_path, check=True, capture_output=True)
        np.testing.assert_allclose(np.load(tmp_path / "x.npy").reshape(cols, count), np.linalg.lstsq(a, b)[0], atol=1e-6)
