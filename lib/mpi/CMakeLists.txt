# A library of its own, so that the core never links MPI.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(lacuna-mpi SHARED ${sources})
add_library(lacuna::mpi ALIAS lacuna-mpi)
lacuna_set_options(lacuna-mpi)
set_target_properties(lacuna-mpi PROPERTIES
  EXPORT_NAME mpi
  VERSION ${PROJECT_VERSION}
  SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
  INSTALL_RPATH "$ORIGIN"
  INSTALL_RPATH_USE_LINK_PATH ON)
target_include_directories(lacuna-mpi PRIVATE ${PROJECT_SOURCE_DIR}/lib)
target_compile_definitions(lacuna-mpi PRIVATE OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX)
target_link_libraries(lacuna-mpi PUBLIC lacuna::lacuna MPI::MPI_CXX)

install(TARGETS lacuna-mpi EXPORT lacuna-mpi-targets)
install(EXPORT lacuna-mpi-targets NAMESPACE lacuna:: DESTINATION ${package_dir})
