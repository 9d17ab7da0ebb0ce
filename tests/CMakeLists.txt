set(Boost_USE_STATIC_LIBS ON)
find_package(Boost 1.74 REQUIRED CONFIG COMPONENTS unit_test_framework)
find_package(Eigen3 REQUIRED NO_MODULE)
find_package(Threads REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS CXX)
find_package(hwy 1.0 REQUIRED)

# Unoptimised tests compile three times faster. Only the references that do real arithmetic need more.
add_library(lacuna-references OBJECT support/decompositions.cpp support/halves.cpp support/patterns.cpp support/support.cpp)
lacuna_set_options(lacuna-references)
target_include_directories(lacuna-references PUBLIC . ${PROJECT_SOURCE_DIR}/lib)
target_link_libraries(lacuna-references PUBLIC lacuna::lacuna Boost::unit_test_framework Eigen3::Eigen Threads::Threads)
target_compile_options(lacuna-references PRIVATE -O1 INTERFACE $<$<COMPILE_LANGUAGE:CXX>:-O0>)
set_target_properties(lacuna-references PROPERTIES UNITY_BUILD OFF)

set(support_sources support/heap.cpp support/main.cpp)
file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *_test.cpp)
list(FILTER test_sources EXCLUDE REGEX "^(mpi|kernels)/|^interop/(neighbours|sharing)")
if(LACUNA_HAS_CUDA)
  list(APPEND test_sources kernels/cuda_statements_test.cpp interop/neighbours_test.cpp interop/sharing_test.cpp)
  set(cuda_sources kernels/cuda_statements.cu interop/sharing.cu)
  set(cuda_libraries CUDA::cusparse)
endif()

add_executable(lacuna-tests ${cuda_sources} ${test_sources} ${support_sources})
lacuna_set_options(lacuna-tests)
# OpenMP's flag is left out: with it, Eigen's products here would clash with those of the references.
target_link_libraries(lacuna-tests PRIVATE lacuna-references hwy::hwy ${OpenMP_CXX_LIBRARIES} ${cuda_libraries})
set_target_properties(lacuna-tests PROPERTIES UNITY_BUILD_BATCH_SIZE 14)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  # After collecting its garbage in a large batch, g++ 12 may find every concept unsatisfied. Without that, one takes 3 GB.
  target_compile_options(lacuna-tests PRIVATE $<$<COMPILE_LANGUAGE:CXX>:--param=ggc-min-heapsize=8388608>)
endif()
set_source_files_properties(${support_sources} solve/system/operators_test.cpp backend/stability_test.cpp PROPERTIES COMPILE_OPTIONS -O1)
set_source_files_properties(interop/odeint_test.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON) # Boost has names of its own.
set_source_files_properties(backend/cpu_test.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON) # So has Highway.
lacuna_batch(lacuna-tests kernels.cu ${cuda_sources})

# CTest starts its first parallel run in this order, so the long tests come first.
foreach(route git archive)
  add_test(NAME package-from-${route} COMMAND ${CMAKE_COMMAND} -DROUTE=${route} -DHAS_MPI=${LACUNA_HAS_MPI}
    -DPYTHON=$<$<BOOL:${LACUNA_BUILD_PYTHON}>:${Python_EXECUTABLE}>
    -DSOURCE=${PROJECT_SOURCE_DIR} -DBUILD=${PROJECT_BINARY_DIR} -DCPACK=${CMAKE_CPACK_COMMAND}
    -DGENERATOR=${CMAKE_GENERATOR} -DCOMPILER=${CMAKE_CXX_COMPILER} -DFLAGS=${CMAKE_CXX_FLAGS}
    -P ${CMAKE_CURRENT_SOURCE_DIR}/package/check.cmake)
endforeach()

if(LACUNA_BUILD_PYTHON)
  set(programs $<$<TARGET_EXISTS:lacuna-solve>:LACUNA_SOLVE=${PROJECT_BINARY_DIR}/lib/tool/lacuna-solve>
    $<$<TARGET_EXISTS:lacuna-mpi-bench>:LACUNA_MPI_BENCH=${CMAKE_CURRENT_BINARY_DIR}/mpi/lacuna-mpi-bench>)
  add_test(NAME python COMMAND ${CMAKE_COMMAND} -E env PYTHONPATH=${PROJECT_BINARY_DIR}/python ${programs}
    ${LACUNA_MPI_TEST_ENVIRONMENT} $<TARGET_FILE:Python::Interpreter> -B -m pytest -q
    WORKING_DIRECTORY ${PROJECT_SOURCE_DIR} COMMAND_EXPAND_LISTS)
endif()

function(lacuna_add_suite name filter environment)
  add_test(NAME ${name} COMMAND lacuna-tests --run_test=${filter} --report_level=short)
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "${environment}")
endfunction()

set(everywhere "!gpu_*:!real_*:!large_*")
lacuna_add_suite(suite "${everywhere}" "")
lacuna_add_suite(suite-large-systems large_* "")
lacuna_add_suite(suite-wide-offsets "${everywhere}:!block_*:!memory" LACUNA_TEST_MODE=wide)
lacuna_add_suite(suite-h100-plans "${everywhere}:!block_stability:!memory/many_*" LACUNA_TEST_MODE=h100)
foreach(card t4 a10)
  lacuna_add_suite(suite-${card}-plans "*_statements:*formats:card_limits:block_solves:sparse_*" LACUNA_TEST_MODE=${card})
endforeach()
lacuna_add_suite(suite-h100-vendor-plans "*_statements:block_solves:iterative_solves" LACUNA_TEST_MODE=h100-vendor)

# Boost.Test says that a module has passed even if all its cases were skipped, so CTest reads the counts.
lacuna_add_suite(real-matrices real_* "")
lacuna_add_suite(gpu-only gpu_* "")
lacuna_add_suite(gpu-vendor-kernels "*" "LACUNA_KERNELS=vendor;LACUNA_TEST_MODE=gpu-vendor")
set_tests_properties(gpu-vendor-kernels PROPERTIES SKIP_RETURN_CODE 77)
set_tests_properties(real-matrices gpu-only PROPERTIES
  SKIP_REGULAR_EXPRESSION "has passed with:\n +[0-9]+ test cases out of [0-9]+ skipped")

function(lacuna_add_misuse name source compiler)
  add_test(NAME ${name} COMMAND ${CMAKE_COMMAND} -DCOMPILER=${compiler} "-DFLAGS=-I${PROJECT_SOURCE_DIR}/include;${ARGN}"
    -DSOURCE=${CMAKE_CURRENT_SOURCE_DIR}/misuse/${source} -P ${CMAKE_CURRENT_SOURCE_DIR}/misuse/check.cmake)
endfunction()
lacuna_add_misuse(misuse misuse.cpp ${CMAKE_CXX_COMPILER} -fsyntax-only
  -I$<TARGET_PROPERTY:Eigen3::Eigen,INTERFACE_INCLUDE_DIRECTORIES>
  $<$<STREQUAL:${CMAKE_CXX_COMPILER_ID},Clang>:-ferror-limit=0>)

if(LACUNA_HAS_MPI)
  list(TRANSFORM MPI_CXX_INCLUDE_DIRS PREPEND -I OUTPUT_VARIABLE mpi_includes)
  foreach(statement "x+whole" "whole=2*x" "sort(x)" "A*whole")
    string(MAKE_C_IDENTIFIER ${statement} name)
    lacuna_add_misuse(misuse-mpi-${name} misuse_mpi.cpp ${CMAKE_CXX_COMPILER} -fsyntax-only ${mpi_includes} -DMISUSE=${statement})
  endforeach()
  add_subdirectory(mpi)
endif()

if(LACUNA_HAS_CUDA)
  lacuna_add_misuse(misuse-cuda misuse.cu ${CMAKE_CUDA_COMPILER} --extended-lambda -c)
  add_subdirectory(bench)
endif()
