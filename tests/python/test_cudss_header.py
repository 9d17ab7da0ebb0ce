"""The library declares cuDSS's interface for itself. This compiles those declarations against NVIDIA's header."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]

SAME = {
    "real_double": "CUDA_R_64F",
    "complex_double": "CUDA_C_64F",
    "int32": "CUDA_R_32I",
    "analyse": "CUDSS_PHASE_ANALYSIS",
    "factorise": "CUDSS_PHASE_FACTORIZATION",
    "substitute": "CUDSS_PHASE_SOLVE",
    "general": "CUDSS_MTYPE_GENERAL",
    "symmetric": "CUDSS_MTYPE_SYMMETRIC",
    "hermitian": "CUDSS_MTYPE_HERMITIAN",
    "symmetric_definite": "CUDSS_MTYPE_SPD",
    "hermitian_definite": "CUDSS_MTYPE_HPD",
    "diagonal_pivots.first": "CUDSS_CONFIG_PIVOT_TYPE",
    "diagonal_pivots.second": "CUDSS_PIVOT_DIAGONAL",
    "deterministic.first": "CUDSS_CONFIG_DETERMINISTIC_MODE",
    "solve_mode(false, false).first": "CUDSS_CONFIG_SOLVE_MODE",
    "solve_mode(false, true).second": "CUDSS_SOLVE_MODE_NORMAL",
    "solve_mode(true, false).second": "CUDSS_SOLVE_MODE_TRANSPOSE",
    "solve_mode(true, true).second": "CUDSS_SOLVE_MODE_CONJUGATE_TRANSPOSE",
    "matching(true).first": "CUDSS_CONFIG_MATCHING_ALG",
    "matching(true).second": "CUDSS_MATCHING_ALG_AUTO",
    "matching(false).second": "CUDSS_MATCHING_ALG_NONE",
    "tree_levels(1).first": "CUDSS_CONFIG_ND_NLEVELS",
    "failed_pivot": "CUDSS_DATA_INFO",
    "factor_entries": "CUDSS_DATA_LU_NNZ",
    "replaced_pivots": "CUDSS_DATA_NPIVOTS",
    "pivots": "CUDSS_DATA_DIAG",
    "user_order": "CUDSS_DATA_USER_PERM",
    "row_scales": "CUDSS_DATA_SCALE_ROW",
    "col_scales": "CUDSS_DATA_SCALE_COL",
    "user_tree": "CUDSS_DATA_USER_ND_PARTITION_TREE",
    "0": "CUDSS_STATUS_SUCCESS | CUDSS_MVIEW_FULL | CUDSS_BASE_ZERO | CUDSS_LAYOUT_COL_MAJOR",
    "sizeof(Allocator)": "sizeof(cudssDeviceMemHandler_t)",
    "offsetof(Allocator, allocate)": "offsetof(cudssDeviceMemHandler_t, device_alloc)",
    "offsetof(Allocator, release)": "offsetof(cudssDeviceMemHandler_t, device_free)",
}

ROUTINES = {
    "create": "cudssCreate",
    "destroy": "cudssDestroy",
    "set_stream": "cudssSetStream",
    "set_threading_layer": "cudssSetThreadingLayer",
    "set_allocator": "cudssSetDeviceMemHandler",
    "create_config": "cudssConfigCreate",
    "destroy_config": "cudssConfigDestroy",
    "set_config": "cudssConfigSet",
    "create_data": "cudssDataCreate",
    "destroy_data": "cudssDataDestroy",
    "set_data": "cudssDataSet",
    "get_data": "cudssDataGet",
    "create_dense": "cudssMatrixCreateDn",
    "create_csr": "cudssMatrixCreateCsr",
    "destroy_matrix": "cudssMatrixDestroy",
    "execute": "cudssExecute",
}

PROLOGUE = """
#include <cudss.h>
#include "solve/direct/cudss/library.hpp"
using namespace lacuna::detail::cudss;
// Each argument's size, which is negative for a pointer.
template <class Result, class... Arguments>
constexpr auto passing(Result (*)(Arguments...)) {
  return std::array{(std::is_pointer_v<Arguments> ? -1 : 1) * int{sizeof(Arguments)}...};
}
"""


def cudss_headers():
    named = Path(os.environ.get("LACUNA_CUDSS") or "none")
    for folder in [named, named.parent, named.parent.parent, *map(Path, sys.path), Path("/usr")]:
        for pattern in "include/cudss.h", "nvidia/cu*/include/cudss.h":
            if header := next(folder.glob(pattern), None):
                return header.parent
    pytest.skip("it needs cuDSS's header")


def test_our_declarations_are_those_of_the_header():
    headers = cudss_headers()
    nvcc, compiler = shutil.which("nvcc"), shutil.which("c++")
    if not nvcc or not compiler:
        pytest.skip("it needs the CUDA Toolkit's headers, and a compiler")
    lines = [f"static_assert(long({ours}) == long({theirs}));" for ours, theirs in SAME.items()]
    lines += [
        f"static_assert(passing(decltype(Library::{ours}.unchecked)()) == passing(decltype(&{theirs})()));"
        for ours, theirs in ROUTINES.items()
    ]
    folders = [ROOT / "include", ROOT / "lib", headers, Path(nvcc).resolve().parents[1] / "include"]
    command = [compiler, "-std=c++20", "-fsyntax-only", *(f"-I{folder}" for folder in folders), "-x", "c++", "-"]
    ran = subprocess.run(command, input=PROLOGUE + "\n".join(lines), text=True, capture_output=True, check=False)
    assert ran.returncode == 0, ran.stderr
