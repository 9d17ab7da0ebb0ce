find_package(OpenMP REQUIRED COMPONENTS CXX)

file(GLOB sources CONFIGURE_DEPENDS *.cpp *.cu)
add_executable(lacuna-bench ${sources})
lacuna_set_options(lacuna-bench)
lacuna_optimise_with_kernels(lacuna-bench)
target_include_directories(lacuna-bench PRIVATE ${PROJECT_SOURCE_DIR}/lib)
target_link_libraries(lacuna-bench PRIVATE lacuna::lacuna OpenMP::OpenMP_CXX CUDA::cudart CUDA::cusparse CUDA::cublas CUDA::cusolver)
target_compile_options(lacuna-bench PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:-Xcompiler=${OpenMP_CXX_FLAGS}>")
# bsrmm and SpGEMMreuse are deprecated, but still among the vendor's fastest.
target_compile_definitions(lacuna-bench PRIVATE DISABLE_CUSPARSE_DEPRECATED)
list(FILTER sources INCLUDE REGEX "\\.cu$")
lacuna_batch(lacuna-bench kernels.cu ${sources})
