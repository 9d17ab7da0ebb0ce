add_executable(lacuna-mpi-tests main.cpp block_preconditioners_test.cpp communicators_test.cpp containers_test.cpp errors_test.cpp multigrid_test.cpp
  solvers_test.cpp updates_test.cpp)
lacuna_set_options(lacuna-mpi-tests)
target_link_libraries(lacuna-mpi-tests PRIVATE lacuna-references lacuna::mpi)
set_source_files_properties(main.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

add_executable(lacuna-mpi-bench ../bench/mpi/main.cpp)
lacuna_set_options(lacuna-mpi-bench)
target_include_directories(lacuna-mpi-bench PRIVATE ${PROJECT_SOURCE_DIR}/tests ${PROJECT_SOURCE_DIR}/lib)
target_link_libraries(lacuna-mpi-bench PRIVATE lacuna::mpi)

foreach(ranks 1 2 3 8)
  lacuna_add_mpi_test(mpi-${ranks}-ranks ${ranks} "LACUNA_DEVICE=cpu" lacuna-mpi-tests)
endforeach()
foreach(ranks 1 4)
  lacuna_add_mpi_test(gpu-mpi-${ranks}-ranks ${ranks} "LACUNA_TEST_MODE=gpu" lacuna-mpi-tests)
endforeach()
