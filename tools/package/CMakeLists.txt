# `cmake --install`, find_package(tauline) and the Debian package.
include(CMakePackageConfigHelpers)
set(config_folder ${CMAKE_INSTALL_LIBDIR}/cmake/tauline)

# Debian's C++ runtime is older than the compiler, so the command carries its own.
set(runtime_folder ${CMAKE_INSTALL_LIBDIR}/tauline)
foreach(library libstdc++.so.6 libgcc_s.so.1)
  execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-file-name=${library}
    OUTPUT_VARIABLE path OUTPUT_STRIP_TRAILING_WHITESPACE)
  file(REAL_PATH ${path} path)
  install(FILES ${path} DESTINATION ${runtime_folder} RENAME ${library} COMPONENT program)
endforeach()
set_target_properties(tauline PROPERTIES INSTALL_RPATH $ORIGIN/../${runtime_folder})
install(TARGETS tauline COMPONENT program)
include(notices.cmake)
install(DIRECTORY ${tauline_SOURCE_DIR}/proto/ DESTINATION ${CMAKE_INSTALL_DATADIR}/tauline/proto
  COMPONENT program FILES_MATCHING PATTERN *.proto)
install(DIRECTORY ${tauline_SOURCE_DIR}/docs DESTINATION ${CMAKE_INSTALL_DOCDIR} COMPONENT program)
install(FILES ${tauline_SOURCE_DIR}/README.md ${tauline_SOURCE_DIR}/CHANGELOG.md
  DESTINATION ${CMAKE_INSTALL_DOCDIR} COMPONENT program)
install(FILES tauline.service DESTINATION lib/systemd/system COMPONENT program)

install(TARGETS tauline_estimators EXPORT tauline-estimators COMPONENT library)
install(TARGETS tauline_proto tauline_util tauline_formula tauline_series tauline_pipeline tauline_report
  tauline_formats tauline_sources tauline_storage tauline_engine EXPORT tauline-engine COMPONENT library)
foreach(part estimators engine)
  install(EXPORT tauline-${part} NAMESPACE tauline:: DESTINATION ${config_folder} COMPONENT library)
endforeach()
install(DIRECTORY ${tauline_SOURCE_DIR}/include/tauline ${tauline_BINARY_DIR}/proto/tauline
  TYPE INCLUDE COMPONENT library FILES_MATCHING PATTERN *.hpp PATTERN *.pb.h)
write_basic_package_version_file(tauline-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES tauline-config.cmake ${CMAKE_CURRENT_BINARY_DIR}/tauline-config-version.cmake
  ${tauline_SOURCE_DIR}/cmake/engine-dependencies.cmake DESTINATION ${config_folder} COMPONENT library)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The tauline maintainers")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Streaming quantiles, quantile regression and least squares")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_COMPONENTS_ALL program)
set(CPACK_DEBIAN_PROGRAM_PACKAGE_NAME tauline)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS tzdata)
include(CPack)
