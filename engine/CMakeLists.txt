# One library for each folder. Each may use only those before it; tests/layers.cmake holds them to that.

find_package(Boost 1.81 CONFIG REQUIRED)
find_package(Eigen3 3.4 REQUIRED)
find_package(hwy REQUIRED)
tauline_add_layer(estimators
  PUBLIC Boost::headers
  PRIVATE $<BUILD_INTERFACE:Eigen3::Eigen> hwy::hwy hwy::hwy_contrib)
# Eigen is slow to compile, and slows any unit that holds it.
set_source_files_properties(estimators/solver/linear_algebra.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
add_library(tauline::estimators ALIAS tauline_estimators)

include(${tauline_SOURCE_DIR}/cmake/engine-dependencies.cmake)
find_package(FastFloat QUIET)
if(tauline_missing OR NOT FastFloat_FOUND)
  message(STATUS "tauline::engine is left out; tools/install-packages lists the packages it needs")
  return()
endif()

add_subdirectory(${tauline_SOURCE_DIR}/proto ${tauline_BINARY_DIR}/proto)
tauline_add_layer(util
  PUBLIC absl::strings absl::time fmt::fmt Threads::Threads
  PRIVATE Boost::headers protobuf::libprotobuf simdjson::simdjson utf8proc)
tauline_add_layer(formula
  PUBLIC tauline_util tauline_estimators PRIVATE $<BUILD_INTERFACE:FastFloat::fast_float>)
tauline_add_layer(series PUBLIC tauline_formula)
tauline_add_layer(pipeline PUBLIC tauline_series tauline_proto absl::flat_hash_set absl::node_hash_map)
tauline_add_layer(report PUBLIC tauline_pipeline)
tauline_add_layer(formats
  PUBLIC tauline_report
  PRIVATE hwy::hwy $<BUILD_INTERFACE:FastFloat::fast_float> simdjson::simdjson)
tauline_add_layer(sources PUBLIC tauline_formats PRIVATE xxhash ZLIB::ZLIB zstd::libzstd_shared)
tauline_add_layer(storage PUBLIC tauline_sources PRIVATE xxhash)

add_library(tauline_engine INTERFACE)
add_library(tauline::engine ALIAS tauline_engine)
set_target_properties(tauline_engine PROPERTIES EXPORT_NAME engine)
target_link_libraries(tauline_engine INTERFACE tauline_storage)

# The rest is for the command alone.
if(NOT PROJECT_IS_TOP_LEVEL)
  return()
endif()
find_package(Boost 1.81 CONFIG COMPONENTS url)
find_package(OpenSSL)
tauline_add_layer(backend PUBLIC tauline_storage PRIVATE nats OpenSSL::SSL)
tauline_add_layer(server PUBLIC tauline_backend PRIVATE Boost::url OpenSSL::SSL)
include(${tauline_SOURCE_DIR}/tools/dashboard/embed.cmake)
target_sources(tauline_server PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/page.cpp)
tauline_optimise_lightly(tauline_backend)
tauline_optimise_lightly(tauline_server)
