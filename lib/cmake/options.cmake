# Compiler settings for Lacuna's own targets. None of them reaches users.
function(lacuna_set_options target)
  # g++ 12 reports false maybe-uninitialized in the clean-up of nested aggregates, and false use-after-free in Eigen.
  set(warnings -Wall -Wextra -Wshadow -Wno-missing-field-initializers)
  if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
    list(APPEND warnings -Wno-maybe-uninitialized -Wno-use-after-free)
    if(CMAKE_CXX_COMPILER_VERSION VERSION_GREATER_EQUAL 13)
      list(APPEND warnings -Wno-dangling-reference) # It suspects any call that takes a temporary and returns a reference.
    endif()
  endif()
  if(LACUNA_WARNINGS_AS_ERRORS)
    list(APPEND warnings -Werror)
    target_compile_options(${target} PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:-Werror=all-warnings>")
  endif()
  if(NOT LACUNA_OPTIMISE_KERNELS AND CMAKE_CUDA_COMPILER_VERSION VERSION_GREATER_EQUAL 12.9)
    target_compile_options(${target} PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:--Ofast-compile=max>")
  endif()
  list(JOIN warnings "," joined)
  target_compile_options(${target} PRIVATE
    "$<$<COMPILE_LANGUAGE:CXX>:${warnings}>"
    "$<$<COMPILE_LANGUAGE:CUDA>:-Xcompiler=${joined}>")
  set_target_properties(${target} PROPERTIES CXX_EXTENSIONS OFF CXX_SCAN_FOR_MODULES OFF)
endfunction()

# -O3 doubles the build time of this template-heavy code, and its hot loops are bound by memory.
string(REPLACE "-O3" "-O2" CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")
string(REPLACE "-O3" "-O2" CMAKE_CUDA_FLAGS_RELEASE "${CMAKE_CUDA_FLAGS_RELEASE}")

# Open MPI may then run as root, and on more ranks than there are cores.
set(LACUNA_MPI_TEST_ENVIRONMENT OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_rmaps_base_oversubscribe=1
  PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe OMPI_MCA_mpi_yield_when_idle=1)

# A deadlock ends as a timeout.
function(lacuna_add_mpi_test name ranks environment target)
  add_test(NAME ${name} COMMAND ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} ${ranks} $<TARGET_FILE:${target}>)
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "OMP_NUM_THREADS=1;${LACUNA_MPI_TEST_ENVIRONMENT};${environment}"
    TIMEOUT 900 PROCESSORS ${ranks} SKIP_RETURN_CODE 77)
endfunction()

# For a program whose speed matters only on a GPU.
function(lacuna_optimise_with_kernels target)
  if(NOT LACUNA_OPTIMISE_KERNELS)
    target_compile_options(${target} PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-O0>)
  endif()
endfunction()
