import os
from pathlib import Path

import numpy as np
import pytest
from disguises import SEEDS, generator_for
from references import random_maker


@pytest.fixture(params=["float32", "float64", "complex64", "complex128"])
def dtype(request):
    return np.dtype(request.param)


@pytest.fixture
def random(dtype):
    return random_maker(dtype, 7)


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
