# Writes THIRD-PARTY-NOTICES from the copyright files of the Debian packages whose code is compiled
# into the command. Libraries that it only loads bring their own.
block()
  set(notices ${CMAKE_CURRENT_BINARY_DIR}/THIRD-PARTY-NOTICES)
  file(WRITE ${notices} "\
The tauline command contains code from the projects below, under the terms given for each.

The Debian package also carries libstdc++ and libgcc from GCC ${CMAKE_CXX_COMPILER_VERSION}, copyright the Free
Software Foundation. They are under version 3 of the GNU General Public License
(/usr/share/common-licenses/GPL-3) with the GCC Runtime Library Exception 3.1. Their source is at
https://gcc.gnu.org/releases.html.
")
  foreach(package libabsl-dev libboost1.81-dev libcli11-dev libeigen3-dev libfast-float-dev libfmt-dev
      libhwy-dev libjs-dygraphs libprotobuf-dev libsimdjson-dev libtomlplusplus-dev)
    set(copyright /usr/share/doc/${package}/copyright)
    if(EXISTS ${copyright})
      file(READ ${copyright} text)
      file(APPEND ${notices} "\n======== ${package} ========\n\n${text}")
    else()
      install(CODE "message(FATAL_ERROR \"The notice ${copyright} is missing.\")" COMPONENT program)
    endif()
  endforeach()
  install(FILES ${notices} DESTINATION ${CMAKE_INSTALL_DOCDIR} COMPONENT program)
endblock()
