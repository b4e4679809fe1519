find_package(CLI11)
find_package(tomlplusplus)

file(GLOB cli_sources CONFIGURE_DEPENDS cli/*.cpp)
add_executable(tauline ${cli_sources})
tauline_configure(tauline)
tauline_optimise_lightly(tauline)
target_include_directories(tauline PRIVATE .)
target_compile_definitions(tauline PRIVATE TAULINE_VERSION="${tauline_VERSION}")
target_link_libraries(tauline PRIVATE tauline_server CLI11::CLI11 tomlplusplus::tomlplusplus)
set_target_properties(tauline PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${tauline_BINARY_DIR} UNITY_BUILD_BATCH_SIZE 0)
