find_package(GTest REQUIRED)
include(GoogleTest)

set(TAULINE_SHARED_DATA ${tauline_SOURCE_DIR}/../shared/data CACHE PATH
  "Real data sets that are not shipped; tests that need them skip if they are absent")

# A program of unit tests, from the sources in some folders.
function(add_unit_tests suite library)
  list(TRANSFORM ARGN APPEND /*.cpp)
  file(GLOB sources CONFIGURE_DEPENDS ${ARGN})
  add_executable(${suite}_test ${sources} support/main.cpp)
  tauline_configure(${suite}_test)
  tauline_optimise_lightly(${suite}_test)
  target_include_directories(${suite}_test PRIVATE .)
  target_link_libraries(${suite}_test PRIVATE ${library} GTest::gmock)
  gtest_discover_tests(${suite}_test DISCOVERY_MODE PRE_TEST PROPERTIES LABELS unit TIMEOUT 300)
endfunction()
add_unit_tests(estimators tauline_estimators estimators)
add_unit_tests(engine tauline_backend util formula series report formats sources storage backend)

# The machine's best instruction set is tested above. These rerun the tests on the lesser ones,
# except the tests of brokers and files, which add no use of a kernel.
set(without_kernels ClusterConfigs.* ExternalSorter.* FilePositions.* FileProgress.* Leases.*
  PartPositions.* Producers.* RequestMarks.* StateFolder.* StreamReading.* Workers.*)
list(JOIN without_kernels : without_kernels)
foreach(suite estimators engine)
  foreach(path avx2 baseline)
    add_test(NAME ${suite}.${path}
      COMMAND ${suite}_test --skip-best-path --gtest_brief=1 --gtest_filter=-${without_kernels})
    set_tests_properties(${suite}.${path} PROPERTIES
      ENVIRONMENT TAULINE_SIMD=${path} LABELS unit SKIP_RETURN_CODE 77)
  endforeach()
endforeach()

add_test(NAME layers COMMAND ${CMAKE_COMMAND} -P ${CMAKE_CURRENT_SOURCE_DIR}/layers.cmake)

# Debian's Python, which has the packages that tools/install-packages brings.
find_program(TAULINE_PYTHON python3 PATHS /usr/bin NO_DEFAULT_PATH REQUIRED)
file(GLOB cli_tests CONFIGURE_DEPENDS cli/test_*.py)
foreach(script ${cli_tests})
  get_filename_component(name ${script} NAME_WE)
  string(REPLACE test_ "" name ${name})
  set(label sanitized)
  if(name MATCHES "^(cluster|dashboard|install|real_data)")
    set(label ${CMAKE_MATCH_1})
  endif()
  add_test(NAME cli.${name}
    COMMAND ${TAULINE_PYTHON} -B -m pytest -q -rs -p no:cacheprovider ${script})
  set_tests_properties(cli.${name} PROPERTIES
    ENVIRONMENT "TAULINE=$<TARGET_FILE:tauline>;TAULINE_SHARED_DATA=${TAULINE_SHARED_DATA}"
    ENVIRONMENT_MODIFICATION PATH=path_list_prepend:${tauline_SOURCE_DIR}/build-tools/usr/bin
    LABELS "cli;${label}" TIMEOUT 900 SKIP_REGULAR_EXPRESSION "\n[0-9]+ skipped in ")
endforeach()

add_executable(docs_example ${tauline_SOURCE_DIR}/docs/examples/estimators.cpp)
tauline_configure(docs_example)
target_link_libraries(docs_example PRIVATE tauline::engine)
add_test(NAME docs.example COMMAND docs_example)
# The simulated slope is 30.
set_tests_properties(docs.example PROPERTIES
  PASS_REGULAR_EXPRESSION "median: (29|30)\\..*mean: 3[01]\\..*records: 10000")
