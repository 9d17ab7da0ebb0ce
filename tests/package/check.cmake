# Uses Lacuna outside the checkout. ROUTE is `archive`, for find_package on what CPack makes of this build, or `git`, for
# FetchContent on a repository of these sources and then, with PYTHON, for a wheel of that clone in a fresh environment.
execute_process(COMMAND mktemp -d OUTPUT_VARIABLE work OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)

function(step)
  execute_process(COMMAND ${ARGN} WORKING_DIRECTORY ${work} RESULT_VARIABLE status)
  if(NOT status EQUAL 0)
    file(REMOVE_RECURSE ${work})
    message(FATAL_ERROR "Failed: ${ARGN}")
  endif()
endfunction()

if(ROUTE STREQUAL "archive")
  step(${CPACK} --config ${BUILD}/CPackConfig.cmake -B ${work}/package)
  file(GLOB archive ${work}/package/lacuna-*.tar.gz)
  file(ARCHIVE_EXTRACT INPUT ${archive} DESTINATION ${work}/unpacked)
  file(GLOB prefix ${work}/unpacked/lacuna-*)
  set(options -DCMAKE_PREFIX_PATH=${prefix} "-DCMAKE_CXX_FLAGS=${FLAGS}" -DUSES_MPI=${HAS_MPI})
  if(EXISTS ${BUILD}/lib/tool/lacuna-solve)
    step(${prefix}/bin/lacuna-solve --help)
  endif()
else()
  file(COPY ${SOURCE}/CMakeLists.txt ${SOURCE}/pyproject.toml ${SOURCE}/README.md ${SOURCE}/include ${SOURCE}/lib
    DESTINATION ${work}/repository)
  step(git -C repository init --quiet --initial-branch=main)
  step(git -C repository add .)
  step(git -C repository -c user.name=test -c user.email=test@example.invalid -c commit.gpgsign=false commit --quiet -m Sources)
  # The CUDA back end would take several times as long to build again, so this route gets an unusable toolkit.
  set(options -DLACUNA_URL=file://${work}/repository -DLACUNA_MPI=OFF)
  set(ENV{CUDACXX} ${work}/no-such-nvcc)
  set(ENV{LACUNA_DEVICE} cpu)
  # The wheel is built with the same compiler and in the same folders, so ccache gives it the library's objects.
  find_program(ccache ccache)
  if(ccache AND PYTHON)
    set(ENV{CMAKE_CXX_COMPILER_LAUNCHER} ${ccache})
    set(ENV{CCACHE_DIR} ${work}/ccache)
    set(ENV{CCACHE_DEPEND} 1)
  endif()
endif()

set(ENV{CXX} ${COMPILER})
file(COPY ${CMAKE_CURRENT_LIST_DIR}/CMakeLists.txt ${SOURCE}/examples/demo.cpp ${SOURCE}/examples/distributed_poisson.cpp
  DESTINATION ${work}/user)
cmake_host_system_information(RESULT cores QUERY NUMBER_OF_LOGICAL_CORES)
set(ENV{CMAKE_BUILD_PARALLEL_LEVEL} ${cores})
step(${CMAKE_COMMAND} -S user -B build -G ${GENERATOR} ${options})
step(${CMAKE_COMMAND} --build build)
step(${work}/build/user)

if(ROUTE STREQUAL "git" AND PYTHON)
  set(fetched ${work}/build/_deps/lacuna)
  file(REMOVE_RECURSE ${fetched}-build)
  step(${PYTHON} -m venv fresh)
  step(fresh/bin/pip wheel --quiet --no-deps --config-settings=cmake.build-type=None
    --config-settings=build-dir=${fetched}-build ${fetched}-src)
  file(REMOVE_RECURSE ${work}/build)  # The wheel must not need it.
  file(GLOB wheel ${work}/lacuna-*.whl)
  step(fresh/bin/pip install --quiet ${wheel})
  step(fresh/bin/python -I ${CMAKE_CURRENT_LIST_DIR}/installed.py)
endif()
file(REMOVE_RECURSE ${work})
