# Compiles a target as all of the project's own code is compiled.
function(tauline_configure target)
  target_include_directories(${target} PRIVATE ${tauline_SOURCE_DIR}/engine)
  target_compile_options(${target} PRIVATE
    -Wall -Wextra -Wshadow -Wconversion -Wno-missing-field-initializers
    # Debian's Abseil includes <ciso646>, which has a #warning.
    -Wno-cpp
    # In a unity build GCC takes every source for a header.
    -Wno-subobject-linkage
    # Results must not depend on where the compiler chose to fuse a multiplication.
    -ffp-contract=off -fno-math-errno)
endfunction()

# For code that no record's time is spent in. It compiles in half the time.
function(tauline_optimise_lightly target)
  target_compile_options(${target} PRIVATE $<$<CONFIG:Release>:-O1>)
endfunction()

# Makes the library tauline_NAME from the sources under engine/NAME. The other arguments are those
# of target_link_libraries.
function(tauline_add_layer name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${tauline_SOURCE_DIR}/engine/${name}/*.cpp)
  add_library(tauline_${name} STATIC ${sources})
  tauline_configure(tauline_${name})
  set_target_properties(tauline_${name} PROPERTIES EXPORT_NAME ${name} UNITY_BUILD_BATCH_SIZE 0)
  target_compile_features(tauline_${name} PUBLIC cxx_std_23)
  target_include_directories(tauline_${name} PUBLIC
    $<BUILD_INTERFACE:${tauline_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
  target_link_libraries(tauline_${name} ${ARGN})

  # A kernel's file includes itself, once each for AVX-512, AVX2 and the baseline.
  target_compile_definitions(tauline_${name} PRIVATE "HWY_DISABLED_TARGETS=(HWY_SSE4|HWY_SSSE3)")
  foreach(source IN LISTS sources)
    file(STRINGS ${source} is_kernel REGEX "hwy/foreach_target.h")
    if(is_kernel)
      set_source_files_properties(${source} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
    endif()
  endforeach()
endfunction()
