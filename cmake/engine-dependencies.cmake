# Finds what tauline::engine links beyond tauline::estimators. Lists in tauline_missing what is not
# installed. Both the build and the installed package use this.
set(tauline_missing "")
foreach(tauline_package absl fmt Protobuf simdjson Threads ZLIB zstd)
  find_package(${tauline_package} QUIET)
  if(NOT ${tauline_package}_FOUND)
    list(APPEND tauline_missing ${tauline_package})
  endif()
endforeach()
