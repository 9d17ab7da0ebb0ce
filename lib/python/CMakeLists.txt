find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module GLOBAL)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
nanobind_add_module(lacuna-python NB_SUPPRESS_WARNINGS ${sources})
lacuna_set_options(lacuna-python)
target_include_directories(lacuna-python PRIVATE ${PROJECT_SOURCE_DIR}/lib)
target_compile_definitions(lacuna-python PRIVATE LACUNA_VERSION="${PROJECT_VERSION}")
target_link_libraries(lacuna-python PRIVATE lacuna::lacuna)

# With this folder on PYTHONPATH, the package works without being installed.
set(package ${PROJECT_BINARY_DIR}/python/lacuna)
set_target_properties(lacuna-python PROPERTIES OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${package} INSTALL_RPATH "$ORIGIN")
file(MAKE_DIRECTORY ${package})
file(GLOB modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/lacuna lacuna/*.py)
foreach(module IN LISTS modules)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/lacuna/${module} ${package}/${module} SYMBOLIC)
endforeach()

if(SKBUILD)
  # A wheel can't hold links, so the library gets the name that the module asks for.
  set_property(TARGET lacuna PROPERTY VERSION)
  # A process loads each CUDA library once. PyTorch and CuPy may need the newer ones that pip put beside this package, so
  # those come before the toolkit's. CUDA 12's wheels have a folder each, and later ones share one.
  if(LACUNA_HAS_CUDA)
    foreach(folder IN ITEMS cuda_runtime cublas cusparse cusolver cu${CUDAToolkit_VERSION_MAJOR})
      set_property(TARGET lacuna APPEND PROPERTY INSTALL_RPATH "$ORIGIN/../nvidia/${folder}/lib")
    endforeach()
  endif()
  install(TARGETS lacuna lacuna-python LIBRARY DESTINATION lacuna COMPONENT python NAMELINK_SKIP)
endif()
