import os
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp
from disguises import SEEDS, generator_for


@pytest.fixture(params=["float32", "float64", "complex64", "complex128"])
def dtype(request):
    return np.dtype(request.param)


@pytest.fixture
def random(dtype):
    """Dense values of the type under test, or with a density a SciPy matrix."""
    generator = np.random.default_rng(7)

    def make(*shape, density=None):
        values = generator.uniform(-1, 1, shape) + (1j * generator.uniform(-1, 1, shape) if dtype.kind == "c" else 0)
        values = values.astype(dtype)
        return values if density is None else sp.csr_array(values * (generator.random(shape) < density))

    return make


@pytest.fixture(params=SEEDS, ids="seed{}".format)
def rng(request):
    """The test runs once for each seed."""
    return generator_for(request)


def path_from(variable):
    if not os.environ.get(variable):
        pytest.skip(f"it needs {variable}")
    return Path(os.environ[variable])


@pytest.fixture
def solve_tool():
    return path_from("LACUNA_SOLVE")


@pytest.fixture
def mpi_bench():
    return path_from("LACUNA_MPI_BENCH")
