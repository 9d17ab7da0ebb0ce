include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

find_package(Eigen3 REQUIRED NO_MODULE)
find_package(OpenMP REQUIRED COMPONENTS CXX)
find_package(LibArchive REQUIRED)
find_package(ZLIB REQUIRED)

# A file's place says how it is compiled: cuda/ only with the toolkit, no_cuda.cpp only without it, and portable/ as
# CUDA whenever there is one.
function(lacuna_add_sources target)
  set(sources ${ARGN})
  if(LACUNA_HAS_CUDA)
    list(FILTER sources EXCLUDE REGEX "/no_cuda\\.cpp$")
    set(portable ${sources})
    list(FILTER portable INCLUDE REGEX "/portable/")
    set_source_files_properties(${portable} PROPERTIES LANGUAGE CUDA SKIP_UNITY_BUILD_INCLUSION ON)
    if(LACUNA_UNITY_BUILD)
      # CMake 3.25 doesn't batch CUDA files, and nvcc spends most of a small file's time on its headers.
      set_source_files_properties(${portable} PROPERTIES HEADER_FILE_ONLY ON)
      while(portable)
        set(includes "")
        foreach(place RANGE 1 7)
          list(POP_FRONT portable source)
          if(source)
            string(APPEND includes "#include \"${source}\"\n")
          endif()
        endforeach()
        list(LENGTH portable left)
        set(batch ${CMAKE_CURRENT_BINARY_DIR}/${target}_portable_${left}.cu)
        file(CONFIGURE OUTPUT ${batch} CONTENT "${includes}")
        list(APPEND sources ${batch})
        set_source_files_properties(${batch} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
      endwhile()
    endif()
    set(cuda_only ${sources})
    list(FILTER cuda_only INCLUDE REGEX "/cuda/")
    set_source_files_properties(${cuda_only} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
  else()
    list(FILTER sources EXCLUDE REGEX "/cuda/")
  endif()
  target_sources(${target} PRIVATE ${sources})
endfunction()

file(GLOB_RECURSE statements CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cpp *.cu)
set(solvers ${statements})
list(FILTER statements EXCLUDE REGEX "^(ordering|solve|spectra|mpi|python|tool)/")
list(FILTER solvers INCLUDE REGEX "^(ordering|solve|spectra)/")
list(REVERSE statements) # Ninja starts with the last batch, and the CPU back end's takes longest.

# Eigen's decompositions would double the time of any batch that they were in.
set_source_files_properties(spectra/host_matrix.cpp spectra/fit/dense_fit.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

# The solvers take half of the build's time. The demo needs none, so it links the other objects by themselves.
add_library(lacuna-statements OBJECT)
add_library(lacuna SHARED $<TARGET_OBJECTS:lacuna-statements>)
add_library(lacuna::lacuna ALIAS lacuna)
lacuna_add_sources(lacuna-statements ${statements})
lacuna_add_sources(lacuna ${solvers})

foreach(target lacuna-statements lacuna)
  lacuna_set_options(${target})
  set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE ON)
  target_compile_features(${target} PUBLIC cxx_std_20)
  target_include_directories(${target}
    PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>
    PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
  target_link_libraries(${target} PRIVATE Eigen3::Eigen OpenMP::OpenMP_CXX LibArchive::LibArchive ZLIB::ZLIB ${CMAKE_DL_LIBS})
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
