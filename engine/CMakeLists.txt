file(GLOB_RECURSE estimator_sources CONFIGURE_DEPENDS estimators/*.cpp)
add_library(tauline_estimators STATIC ${estimator_sources})
add_library(tauline::estimators ALIAS tauline_estimators)
set_target_properties(tauline_estimators PROPERTIES EXPORT_NAME estimators)
tauline_configure(tauline_estimators)
target_compile_features(tauline_estimators PUBLIC cxx_std_23)
target_include_directories(tauline_estimators PUBLIC
  $<BUILD_INTERFACE:${tauline_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_link_libraries(tauline_estimators
  PUBLIC Boost::headers
  PRIVATE $<BUILD_INTERFACE:Eigen3::Eigen> fmt::fmt hwy::hwy hwy::hwy_contrib)

file(GLOB engine_sources CONFIGURE_DEPENDS
  engine.cpp formats/*.cpp model/*.cpp sources/*.cpp storage/*.cpp)
add_library(tauline_engine STATIC ${engine_sources})
add_library(tauline::engine ALIAS tauline_engine)
set_target_properties(tauline_engine PROPERTIES EXPORT_NAME engine)
tauline_configure(tauline_engine)
target_link_libraries(tauline_engine
  PUBLIC tauline_estimators tauline_proto absl::node_hash_map absl::strings fmt::fmt spdlog::spdlog
  PRIVATE absl::time hwy::hwy $<BUILD_INTERFACE:FastFloat::fast_float> simdjson::simdjson Threads::Threads
    ZLIB::ZLIB zstd::libzstd_shared ${XXHASH_LIBRARY})

# Kernels are compiled for AVX-512, AVX2 and the baseline.
foreach(target tauline_estimators tauline_engine)
  target_compile_definitions(${target} PRIVATE "HWY_DISABLED_TARGETS=(HWY_SSE4|HWY_SSSE3)")
endforeach()

file(GLOB net_sources CONFIGURE_DEPENDS cluster/*.cpp net/*.cpp)
include(${tauline_SOURCE_DIR}/tools/dashboard/embed.cmake)
add_library(tauline_net STATIC ${net_sources} ${CMAKE_CURRENT_BINARY_DIR}/page.cpp)
tauline_configure(tauline_net)
target_link_libraries(tauline_net PUBLIC tauline_engine PRIVATE Boost::url OpenSSL::SSL ${NATS_LIBRARY})
