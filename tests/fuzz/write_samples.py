#!/usr/bin/env python3
"""Writes a small file of each format into a folder, for lacuna-fuzz to start from."""

import sys
import tarfile
from pathlib import Path

import numpy as np
import scipy.io
import scipy.sparse as sp


def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    matrix = sp.csr_array([[4.0, 0, 1, 0], [0, 3, 0, 0], [2, 1, 5, 0], [0, 0, 0, 1]])
    scipy.io.mmwrite(folder / "a.mtx", matrix)
    scipy.io.hb_write(folder / "a.rua", matrix.tocsc())
    np.savetxt(folder / "table.csv", 1j * matrix.toarray(), delimiter=",", header="a,b,c,d", comments="")
    np.save(folder / "a.npy", matrix.toarray())
    for form in ("csr", "csc", "coo", "bsr", "dia"):
        sp.save_npz(folder / f"{form}.npz", matrix.asformat(form), compressed=False)
    for width in (4, 8):
        integers = np.concatenate([[1211216, 4, 4, matrix.nnz], np.diff(matrix.indptr), matrix.indices])
        (folder / f"{width}.petsc").write_bytes(integers.astype(f">i{width}").tobytes() + matrix.data.astype(">f8").tobytes())
    amgx = "%%AMGX 2 base0 diagonal rhs solution\n2 2 1\n0 1 9\n1 2 3 4\n2\n1\n2\n0\n"
    (folder / "amgx.mtx").write_text(f"%%MatrixMarket matrix coordinate real general\n{amgx}")
    (folder / "snap.txt").write_text("# A graph\n0\t1\n1\t2\n")
    (folder / "edges.csv").write_text('Roads\n,"source",target,weight\n0,0,1,2.5\n1,1,0,2.5\n')
    with tarfile.open(folder / "a.tar.gz", "w:gz") as archive:
        archive.add(folder / "a.mtx", "a/a.mtx")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
