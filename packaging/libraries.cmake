# The command's three libraries, as the targets jansson, pcre2-8 and ncursesw. They are the system's
# if it has their headers. Otherwise, and for a wheel that goes to other machines, they are the
# distribution's static archives, which can be had without root.
option(OVERSPILL_STATIC_LIBRARIES "Fetch jansson, PCRE2 and ncurses and link them statically" OFF)

function(add_outside_library name headers)
  add_library(${name} INTERFACE)
  target_include_directories(${name} SYSTEM INTERFACE ${headers})
  target_link_libraries(${name} INTERFACE ${ARGN})
endfunction()

if(NOT OVERSPILL_STATIC_LIBRARIES)
  find_path(JANSSON_HEADERS jansson.h)
  find_path(PCRE2_HEADERS pcre2.h)
  find_path(NCURSES_HEADERS curses.h PATH_SUFFIXES ncursesw)
  find_library(JANSSON_LIBRARY jansson)
  find_library(PCRE2_LIBRARY pcre2-8)
  find_library(NCURSES_LIBRARY ncursesw)
  find_library(TINFO_LIBRARY NAMES tinfow tinfo ncursesw)
  if(JANSSON_HEADERS AND PCRE2_HEADERS AND NCURSES_HEADERS AND
     JANSSON_LIBRARY AND PCRE2_LIBRARY AND NCURSES_LIBRARY)
    add_outside_library(jansson ${JANSSON_HEADERS} ${JANSSON_LIBRARY})
    add_outside_library(pcre2-8 ${PCRE2_HEADERS} ${PCRE2_LIBRARY})
    add_outside_library(ncursesw ${NCURSES_HEADERS} ${NCURSES_LIBRARY} ${TINFO_LIBRARY})
    return()
  endif()
endif()

set(fetched ${CMAKE_CURRENT_BINARY_DIR}/libraries)
if(NOT EXISTS ${fetched})
  message(STATUS "Fetching jansson, PCRE2 and ncurses")
  execute_process(COMMAND ${CMAKE_CURRENT_LIST_DIR}/fetch-libraries ${fetched}
                  RESULT_VARIABLE failed)
  if(failed)
    message(FATAL_ERROR
      "overspill needs jansson, PCRE2 and ncurses with their headers. Install them and try again:\n"
      "  Debian, Ubuntu: sudo apt install libjansson-dev libpcre2-dev libncurses-dev\n"
      "  Fedora, RHEL:   sudo dnf install jansson-devel pcre2-devel ncurses-devel\n"
      "  Arch:           sudo pacman -S jansson pcre2 ncurses\n"
      "  Without root:   conda install -c conda-forge jansson pcre2 ncurses\n"
      "                  export CMAKE_PREFIX_PATH=$CONDA_PREFIX")
  endif()
endif()

set(archives ${fetched}/usr/lib/x86_64-linux-gnu)
add_library(old_glibc STATIC old_glibc.c)
add_outside_library(jansson ${fetched}/usr/include ${archives}/libjansson.a old_glibc)
add_outside_library(pcre2-8 ${fetched}/usr/include ${archives}/libpcre2-8.a pthread)
add_outside_library(ncursesw ${fetched}/usr/include ${archives}/libncursesw.a
                    ${archives}/libtinfo.a ${CMAKE_DL_LIBS})

# Their licences ask that their notices go wherever their code does.
foreach(pair jansson:libjansson4 pcre2:libpcre2-8-0 ncurses:libtinfo6)
  string(REPLACE : ";" pair ${pair})
  list(GET pair 0 library)
  list(GET pair 1 package)
  install(FILES ${fetched}/usr/share/doc/${package}/copyright
          DESTINATION ${data}/share/doc/overspill RENAME copyright.${library})
endforeach()
