# What the product needs from outside: the command's libraries, as the targets jansson, pcre2-8 and
# ncursesw, and Khronos's headers, as vulkan_headers. They are the system's, and nothing is
# downloaded. Only `make wheel`, whose result goes to other machines, asks for the distribution's
# static archives instead.
option(OVERSPILL_STATIC_LIBRARIES "Fetch jansson, PCRE2 and ncurses and link them statically" OFF)

function(add_outside_library name headers)
  add_library(${name} INTERFACE)
  target_include_directories(${name} SYSTEM INTERFACE ${headers})
  target_link_libraries(${name} INTERFACE ${ARGN})
endfunction()

# need(TARGET HEADER LIBRARY PACKAGES...): if one of the two is absent, adds the package's name on
# each of `systems` to the list missing_SYSTEM.
set(systems debian fedora arch conda)
function(need target header library)
  find_path(${target}_HEADERS ${header} PATH_SUFFIXES ${target})
  if(library)
    find_library(${target}_LIBRARY ${library})
    set(library ${${target}_LIBRARY})
  endif()
  if(${target}_HEADERS AND NOT library MATCHES "NOTFOUND$")
    add_outside_library(${target} ${${target}_HEADERS} ${library})
    return()
  endif()
  foreach(system package IN ZIP_LISTS systems ARGN)
    set(missing_${system} "${missing_${system}} ${package}" PARENT_SCOPE)
  endforeach()
endfunction()

if(NOT OVERSPILL_STATIC_LIBRARIES)
  need(jansson jansson.h jansson libjansson-dev jansson-devel jansson jansson)
  need(pcre2-8 pcre2.h pcre2-8 libpcre2-dev pcre2-devel pcre2 pcre2)
  need(ncursesw curses.h ncursesw libncurses-dev ncurses-devel ncurses ncurses)
  need(vulkan_headers vulkan/vk_layer.h ""
       libvulkan-dev vulkan-headers vulkan-headers libvulkan-headers)
  if(missing_debian)
    message(FATAL_ERROR
      "Building overspill needs packages that are not installed. Install them and try again:\n"
      "  Debian, Ubuntu: sudo apt install${missing_debian}\n"
      "  Fedora, RHEL:   sudo dnf install${missing_fedora}\n"
      "  Arch:           sudo pacman -S${missing_arch}\n"
      "  Without root:   conda install -c conda-forge${missing_conda}\n"
      "                  export CMAKE_PREFIX_PATH=$CONDA_PREFIX")
  endif()
  find_library(TINFO_LIBRARY NAMES tinfow tinfo ncursesw)
  target_link_libraries(ncursesw INTERFACE ${TINFO_LIBRARY})
  return()
endif()

set(fetched ${CMAKE_CURRENT_BINARY_DIR}/libraries)
if(NOT EXISTS ${fetched})
  execute_process(COMMAND ${CMAKE_CURRENT_LIST_DIR}/fetch-libraries ${fetched}
                  RESULT_VARIABLE failed)
  if(failed)
    message(FATAL_ERROR "Could not fetch the static libraries, which takes Debian's or Ubuntu's apt")
  endif()
endif()

add_outside_library(vulkan_headers ${fetched}/usr/include)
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
