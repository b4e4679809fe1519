# The libraries are static, so whatever links them needs what they link. tauline::engine is defined
# if its packages are installed; `COMPONENTS engine` requires it.
include(CMakeFindDependencyMacro)
find_dependency(Boost 1.81 CONFIG)
find_dependency(hwy)
include(${CMAKE_CURRENT_LIST_DIR}/tauline-estimators.cmake)

include(${CMAKE_CURRENT_LIST_DIR}/engine-dependencies.cmake)
if(NOT tauline_missing)
  include(${CMAKE_CURRENT_LIST_DIR}/tauline-engine.cmake)
elseif(engine IN_LIST tauline_FIND_COMPONENTS)
  set(tauline_FOUND FALSE)
  set(tauline_NOT_FOUND_MESSAGE "tauline::engine needs the packages ${tauline_missing}")
endif()
