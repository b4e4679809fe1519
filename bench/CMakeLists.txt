find_package(benchmark REQUIRED)

add_executable(tauline_bench least_squares.cpp parsing.cpp quantile_fit.cpp quantiles.cpp series.cpp)
tauline_configure(tauline_bench)
set_target_properties(tauline_bench PROPERTIES UNITY_BUILD OFF)
target_link_libraries(tauline_bench PRIVATE tauline_engine Eigen3::Eigen FastFloat::fast_float
  benchmark::benchmark_main)

# HdrHistogram_c is a peer that bench/run installs.
find_library(HDR_HISTOGRAM_LIBRARY hdr_histogram OPTIONAL)
find_path(HDR_HISTOGRAM_INCLUDE hdr/hdr_histogram.h OPTIONAL)
if(HDR_HISTOGRAM_LIBRARY AND HDR_HISTOGRAM_INCLUDE)
  target_compile_definitions(tauline_bench PRIVATE TAULINE_HAVE_HDR)
  target_include_directories(tauline_bench SYSTEM PRIVATE ${HDR_HISTOGRAM_INCLUDE})
  target_link_libraries(tauline_bench PRIVATE ${HDR_HISTOGRAM_LIBRARY})
endif()
