# Puts the page, its scripts and Debian's dygraphs into one string of C++.
find_file(DYGRAPHS_SCRIPT dygraph.min.js PATHS /usr/share/javascript/dygraphs REQUIRED)
find_file(DYGRAPHS_STYLE dygraph.css PATHS /usr/share/javascript/dygraphs REQUIRED)

block()
  function(read_part variable)
    set(text "")
    foreach(path ${ARGN})
      file(READ ${path} part)
      string(APPEND text "${part}")
      set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${path})
    endforeach()
    set(${variable} "${text}" PARENT_SCOPE)
  endfunction()

  set(here ${CMAKE_CURRENT_LIST_DIR})
  read_part(CHART_SCRIPT ${DYGRAPHS_SCRIPT})
  read_part(CHART_STYLE ${DYGRAPHS_STYLE})
  read_part(SCRIPT ${here}/charts.js ${here}/page.js)
  read_part(STYLE ${here}/style.css)
  read_part(PAGE ${here}/page.html)
  string(CONFIGURE "${PAGE}" PAGE @ONLY)
  file(CONFIGURE OUTPUT page.cpp @ONLY CONTENT [[
#include "server/page.hpp"
std::string_view tauline::server::dashboard_page() { return R"page(@PAGE@)page"; }
]])
endblock()
