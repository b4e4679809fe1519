# The libraries are static, so whatever links them needs what they link.
include(CMakeFindDependencyMacro)
find_dependency(absl)
find_dependency(Boost 1.81)
find_dependency(fmt)
find_dependency(hwy)
find_dependency(Protobuf 3.21)
find_dependency(simdjson)
find_dependency(spdlog)
find_dependency(Threads)
find_dependency(ZLIB)
find_dependency(zstd)

include(${CMAKE_CURRENT_LIST_DIR}/tauline-targets.cmake)
