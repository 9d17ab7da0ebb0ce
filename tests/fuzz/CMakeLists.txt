add_executable(lacuna-fuzz parser_fuzz.cpp)
lacuna_set_options(lacuna-fuzz)
target_link_libraries(lacuna-fuzz PRIVATE lacuna::lacuna)
target_link_options(lacuna-fuzz PRIVATE -fsanitize=fuzzer)
