# Most of a file's build time goes on its headers: 6 s of 8 for a typical kernel's. So files are compiled in batches.
set(CMAKE_UNITY_BUILD ${LACUNA_UNITY_BUILD})
set(CMAKE_UNITY_BUILD_BATCH_SIZE 20)

# Compiles the given sources of a target as one file called `name`. CMake 3.25 can't do that for CUDA.
function(lacuna_batch target name)
  if(NOT LACUNA_UNITY_BUILD OR NOT ARGN)
    return()
  endif()
  set(includes "")
  foreach(source IN LISTS ARGN)
    file(REAL_PATH ${source} path)
    string(APPEND includes "#include \"${path}\"\n")
  endforeach()
  set(batch ${CMAKE_CURRENT_BINARY_DIR}/batches/${target}/${name})
  file(CONFIGURE OUTPUT ${batch} CONTENT "${includes}")
  target_sources(${target} PRIVATE ${batch})
  set_source_files_properties(${ARGN} PROPERTIES HEADER_FILE_ONLY ON)
  set_source_files_properties(${ARGN} ${batch} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
endfunction()

# A file's place says how it is compiled: cuda/ only with the toolkit, no_cuda.cpp only without it, and portable/ as
# CUDA whenever there is one.
function(lacuna_add_sources target)
  set(sources ${ARGN})
  if(NOT LACUNA_HAS_CUDA)
    list(FILTER sources EXCLUDE REGEX "/cuda/")
    target_sources(${target} PRIVATE ${sources})
    return()
  endif()
  list(FILTER sources EXCLUDE REGEX "/no_cuda\\.cpp$")
  target_sources(${target} PRIVATE ${sources})

  # CMake 3.31 and later would batch the kernels' files too, whose private names may clash.
  set(kernels ${sources})
  list(FILTER kernels INCLUDE REGEX "\\.cu$")
  set_source_files_properties(${kernels} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

  set(host ${sources})
  list(FILTER host INCLUDE REGEX "/cuda/.*\\.cpp$")
  list(SORT host)
  lacuna_batch(${target} cuda_host.cpp ${host})

  set(portable ${sources})
  list(FILTER portable INCLUDE REGEX "/portable/")
  set_source_files_properties(${portable} PROPERTIES LANGUAGE CUDA)
  list(LENGTH portable count)
  math(EXPR last "${count} - 1")
  set(size 14)
  foreach(first RANGE 0 ${last} ${size})
    list(SUBLIST portable ${first} ${size} batch)
    lacuna_batch(${target} portable_${first}.cu ${batch})
  endforeach()
endfunction()
