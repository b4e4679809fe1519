cmake_minimum_required(VERSION 3.25)
project(tauline VERSION 0.1.0 LANGUAGES C CXX)

option(TAULINE_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(TAULINE_BENCHMARKS "Build the benchmarks" ${PROJECT_IS_TOP_LEVEL})
option(TAULINE_FUZZERS "Build the libFuzzer targets (needs Clang)" OFF)
option(TAULINE_WERROR "Treat warnings as errors" ${PROJECT_IS_TOP_LEVEL})

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_EXTENSIONS OFF)

find_package(absl REQUIRED)
find_package(Boost 1.81 REQUIRED COMPONENTS url)
find_package(CLI11 REQUIRED)
find_package(Eigen3 3.4 REQUIRED)
find_package(FastFloat REQUIRED)
find_package(fmt REQUIRED)
find_package(hwy REQUIRED)
find_package(OpenSSL REQUIRED)
find_package(Protobuf 3.21 REQUIRED)
find_package(simdjson REQUIRED)
find_package(spdlog REQUIRED)
find_package(Threads REQUIRED)
find_package(tomlplusplus REQUIRED)
find_package(ZLIB REQUIRED)
find_package(zstd REQUIRED)
find_library(NATS_LIBRARY nats REQUIRED)
find_library(XXHASH_LIBRARY xxhash REQUIRED)

# Compiles a target as all of the project's own code is compiled.
function(tauline_configure target)
  target_include_directories(${target} PRIVATE ${tauline_SOURCE_DIR}/engine)
  target_compile_options(${target} PRIVATE
    -Wall -Wextra -Wshadow -Wconversion -Wno-missing-field-initializers
    # GCC 12 warns falsely about std::string concatenation.
    $<$<CXX_COMPILER_ID:GNU>:-Wno-restrict>
    $<$<BOOL:${TAULINE_WERROR}>:-Werror>
    # Results must not depend on where the compiler chose to fuse a multiplication.
    -ffp-contract=off -fno-math-errno)
endfunction()

include(GNUInstallDirs)
if(PROJECT_IS_TOP_LEVEL)
  add_subdirectory(proto)
  add_subdirectory(engine)
  add_subdirectory(tools)
  add_subdirectory(tools/package)
else()
  # Another project builds only what it links.
  add_subdirectory(proto EXCLUDE_FROM_ALL)
  add_subdirectory(engine EXCLUDE_FROM_ALL)
  add_subdirectory(tools EXCLUDE_FROM_ALL)
endif()
if(TAULINE_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
if(TAULINE_TESTS OR TAULINE_FUZZERS)
  add_subdirectory(tests/fuzz)
endif()
if(TAULINE_BENCHMARKS)
  add_subdirectory(bench)
endif()
