# The libraries that order and factor on the host: MUMPS with a BLAS, and SuiteSparse's AMD, COLAMD, BTF and KLU. None is under the GPL.
add_library(lacuna::host_solvers INTERFACE IMPORTED)

function(lacuna_link_host_solver name package)
  find_library(LACUNA_${name}_LIBRARY ${ARGN})
  if(NOT LACUNA_${name}_LIBRARY)
    message(FATAL_ERROR "Lacuna needs ${name}. On Debian or Ubuntu, install ${package}; elsewhere, set LACUNA_${name}_LIBRARY.")
  endif()
  target_link_libraries(lacuna::host_solvers INTERFACE ${LACUNA_${name}_LIBRARY})
endfunction()

# Sequential MUMPS defines stand-ins for MPI's routines, and has the same names as the parallel MUMPS that PETSc loads. So it
# is linked statically, with its symbols hidden.
foreach(name dmumps zmumps mumps_common pord mpiseq)
  lacuna_link_host_solver(${name} libmumps-seq-dev NAMES lib${name}_seq.a lib${name}.a)
  cmake_path(GET LACUNA_${name}_LIBRARY FILENAME archive)
  target_link_options(lacuna::host_solvers INTERFACE LINKER:--exclude-libs,${archive})
endforeach()
lacuna_link_host_solver(esmumps libscotch-dev NAMES esmumps)
lacuna_link_host_solver(scotch libscotch-dev NAMES scotch)
lacuna_link_host_solver(scotcherr libscotch-dev NAMES scotcherr)
lacuna_link_host_solver(gfortran libgfortran5 NAMES libgfortran.so.5)
# This build of OpenBLAS shares its threads with Lacuna's own loops. Dense products use it too.
lacuna_link_host_solver(blas libopenblas-openmp-dev NAMES openblas PATH_SUFFIXES openblas-openmp)
find_path(LACUNA_BLAS_INCLUDE_DIR cblas.h PATH_SUFFIXES openblas-openmp openblas REQUIRED)
foreach(name klu btf amd colamd)
  lacuna_link_host_solver(${name} libsuitesparse-dev NAMES ${name})
endforeach()

find_path(LACUNA_MUMPS_INCLUDE_DIR dmumps_c.h PATH_SUFFIXES MUMPS REQUIRED)
find_path(LACUNA_SUITESPARSE_INCLUDE_DIR klu.h PATH_SUFFIXES suitesparse REQUIRED)
target_include_directories(lacuna::host_solvers INTERFACE ${LACUNA_MUMPS_INCLUDE_DIR} ${LACUNA_SUITESPARSE_INCLUDE_DIR})
