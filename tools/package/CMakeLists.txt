# `cmake --install`, find_package(tauline) and the Debian package.
include(CMakePackageConfigHelpers)
set(config_folder ${CMAKE_INSTALL_LIBDIR}/cmake/tauline)

install(TARGETS tauline COMPONENT program)
install(DIRECTORY ${tauline_SOURCE_DIR}/proto/ DESTINATION ${CMAKE_INSTALL_DATADIR}/tauline/proto
  COMPONENT program FILES_MATCHING PATTERN *.proto)
install(DIRECTORY ${tauline_SOURCE_DIR}/docs DESTINATION ${CMAKE_INSTALL_DOCDIR} COMPONENT program)
install(FILES ${tauline_SOURCE_DIR}/README.md DESTINATION ${CMAKE_INSTALL_DOCDIR} COMPONENT program)
install(FILES tauline.service DESTINATION lib/systemd/system COMPONENT program)

install(TARGETS tauline_estimators tauline_proto tauline_engine EXPORT tauline COMPONENT library)
install(EXPORT tauline NAMESPACE tauline:: FILE tauline-targets.cmake DESTINATION ${config_folder}
  COMPONENT library)
install(DIRECTORY ${tauline_SOURCE_DIR}/include/tauline ${tauline_BINARY_DIR}/proto/tauline
  TYPE INCLUDE COMPONENT library FILES_MATCHING PATTERN *.hpp PATTERN *.pb.h)
write_basic_package_version_file(tauline-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES tauline-config.cmake ${CMAKE_CURRENT_BINARY_DIR}/tauline-config-version.cmake
  DESTINATION ${config_folder} COMPONENT library)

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
include(CPack)
