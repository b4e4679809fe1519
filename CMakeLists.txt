cmake_minimum_required(VERSION 4.4)
project(tauline VERSION 0.2.0 LANGUAGES C CXX)

if(NOT CMAKE_CXX_COMPILER_ID MATCHES "GNU|Clang" OR CMAKE_CXX_COMPILER_VERSION VERSION_LESS 16)
  message(FATAL_ERROR
    "tauline needs GCC 16 or later, but ${CMAKE_CXX_COMPILER} is ${CMAKE_CXX_COMPILER_VERSION}.")
endif()

option(TAULINE_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(TAULINE_BENCHMARKS "Build the benchmarks" ${PROJECT_IS_TOP_LEVEL})
option(TAULINE_FUZZERS "Build the libFuzzer targets (needs Clang)" OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_EXTENSIONS OFF)
if(NOT DEFINED CMAKE_UNITY_BUILD)
  set(CMAKE_UNITY_BUILD ON)  # Headers take most of the time to compile.
endif()

include(GNUInstallDirs)
include(cmake/targets.cmake)

# Another project builds only the libraries that it links.
if(NOT PROJECT_IS_TOP_LEVEL)
  add_subdirectory(engine EXCLUDE_FROM_ALL)
  return()
endif()

set(CMAKE_FIND_REQUIRED ON)
set(CMAKE_FIND_PACKAGE_TARGETS_GLOBAL ON)
add_subdirectory(engine)
add_subdirectory(tools)
add_subdirectory(tools/package)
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
