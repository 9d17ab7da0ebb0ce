include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

find_package(Eigen3 REQUIRED NO_MODULE)
find_package(OpenMP REQUIRED COMPONENTS CXX)
find_package(LibArchive REQUIRED)
find_package(ZLIB REQUIRED)
find_package(hwy 1.0 REQUIRED)
include(cmake/host_solvers.cmake)

file(GLOB_RECURSE statements CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cpp *.cu)
set(solvers ${statements})
list(FILTER statements EXCLUDE REGEX "^(ordering|solve|spectra|derivative|mpi|python|tool)/")
list(FILTER solvers INCLUDE REGEX "^(ordering|solve|spectra|derivative)/")
list(REVERSE statements) # Ninja starts with the last batch, and the CPU back end's takes longest.

# Eigen's decompositions would double the time of any batch that they were in.
set_source_files_properties(spectra/graded_eig.cpp spectra/host_matrix.cpp spectra/fit/dense_fit.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

# Highway compiles this file once for each instruction set.
set_source_files_properties(backend/cpu/simd/targets.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON COMPILE_OPTIONS
  "-fno-math-errno;-fno-trapping-math;-ftree-vectorize")

# The solvers take half of the build's time. The demo needs none, so it links the other objects by themselves.
add_library(lacuna-statements OBJECT)
add_library(lacuna SHARED $<TARGET_OBJECTS:lacuna-statements>)
add_library(lacuna::lacuna ALIAS lacuna)
lacuna_add_sources(lacuna-statements ${statements})
lacuna_add_sources(lacuna ${solvers})

# Unoptimised kernels take less time than their headers. Optimised ones take much more, and in batches they would leave a
# workstation's cores idle. Each batch ends with its one file whose constants have common names. Other files are compiled alone.
function(lacuna_batch_kernels name)
  list(TRANSFORM ARGN REPLACE ".+" "backend/cuda/\\0.cu" OUTPUT_VARIABLE sources)
  lacuna_batch(lacuna-statements ${name}.cu ${sources})
endfunction()
if(LACUNA_HAS_CUDA AND NOT LACUNA_OPTIMISE_KERNELS)
  lacuna_batch_kernels(blocks blocks/register_lu_f32 blocks/register_lu_c128 blocks/on_chip_lu blocks/review blocks/substitution)
  lacuna_batch_kernels(panels blocks/register_lu_f64 blocks/register_lu_c64 vendor/panel_lu vendor/lu)
  lacuna_batch_kernels(formulas_single formula_spmv/f32 formula_spmv/f32_c64 formula_spmv/c64 layout_change)
  lacuna_batch_kernels(formulas_double formula_spmv/f64 formula_spmv/f64_c128 formula_spmv/c128 plus_entries)
  lacuna_batch_kernels(linear linear_spmv linear_dense sweep resident spmm/by_shared_rows)
  lacuna_batch_kernels(spgemm spgemm/pattern spgemm/values)
  lacuna_batch_kernels(spmm_rows spmm/by_rows spmm/by_tiles spmm/by_blocks)
  lacuna_batch_kernels(spmm_slices formula_dense spmm/by_slices spmm/sampled)
endif()

foreach(target lacuna-statements lacuna)
  lacuna_set_options(${target})
  set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE ON)
  target_compile_features(${target} PUBLIC cxx_std_20)
  target_include_directories(${target}
    PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>
    PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
  target_include_directories(${target} SYSTEM PRIVATE ${LACUNA_BLAS_INCLUDE_DIR})
  # Eigen's own threads would change the bits with their number.
  target_compile_definitions(${target} PRIVATE EIGEN_DONT_PARALLELIZE)
  target_link_libraries(${target} PRIVATE Eigen3::Eigen OpenMP::OpenMP_CXX LibArchive::LibArchive ZLIB::ZLIB hwy::hwy
    ${LACUNA_blas_LIBRARY} ${CMAKE_DL_LIBS})
  target_compile_options(${target} PRIVATE
    "$<$<COMPILE_LANGUAGE:CXX>:-fno-semantic-interposition;-fvisibility-inlines-hidden>"
    "$<$<COMPILE_LANGUAGE:CUDA>:-Xcompiler=${OpenMP_CXX_FLAGS}>")

  # CMake 3.25.1 doesn't know C++20 for CUDA. The last flag turns a silently empty kernel into an error.
  target_compile_options(${target} PUBLIC
    "$<$<COMPILE_LANGUAGE:CUDA>:-std=c++20;--extended-lambda;-Werror=cross-execution-space-call>")
  if(LACUNA_HAS_CUDA)
    target_link_libraries(${target} PRIVATE CUDA::cudart CUDA::cusparse CUDA::cublas CUDA::cusolver)
  endif()
endforeach()

# Without fused multiply-adds, the CPU's kernels round alike in every format and on every instruction set.
target_compile_options(lacuna-statements PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-ffp-contract=off>)
target_link_libraries(lacuna PRIVATE lacuna::host_solvers)
set_target_properties(lacuna PROPERTIES
  VERSION ${PROJECT_VERSION}
  SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
  INSTALL_RPATH_USE_LINK_PATH ON)
# A statement makes many small calls inside the library, which needn't go through the dynamic linker.
target_link_options(lacuna PRIVATE LINKER:-Bsymbolic-functions)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/lacuna)
configure_file(cmake/lacuna-config.cmake.in lacuna-config.cmake @ONLY)
write_basic_package_version_file(lacuna-config-version.cmake COMPATIBILITY SameMinorVersion)
install(TARGETS lacuna EXPORT lacuna-targets)
install(EXPORT lacuna-targets NAMESPACE lacuna:: DESTINATION ${package_dir})
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/ DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/lacuna-config.cmake ${CMAKE_CURRENT_BINARY_DIR}/lacuna-config-version.cmake
        DESTINATION ${package_dir})

if(LACUNA_HAS_MPI)
  add_subdirectory(mpi)
endif()
if(LACUNA_BUILD_TOOL)
  add_subdirectory(tool)
endif()
if(LACUNA_BUILD_PYTHON)
  add_subdirectory(python)
endif()
