# Where 32-bit programs can run, the command preloads $PLATFORM/liboverspill.so, and each program's
# loader puts its own name for the processor there. These are all of glibc's names on x86.
set(platforms_64 x86_64 haswell xeon_phi)
set(platforms_32 i686 i586)

# 32-bit programs do not spill, so their library is empty. It needs no 32-bit libc to build.
add_library(empty_32 MODULE empty.c)
target_compile_options(empty_32 PRIVATE -m32 -fno-sanitize=all)
target_link_options(empty_32 PRIVATE -m32 -nostdlib -fno-sanitize=all)
add_dependencies(overspill_library empty_32)

set(built ${PROJECT_BINARY_DIR}/lib)
set_target_properties(empty_32 PROPERTIES OUTPUT_NAME overspill LIBRARY_OUTPUT_DIRECTORY ${built}/i686)

function(link_in platform target)
  get_filename_component(name ${target} NAME)
  file(MAKE_DIRECTORY ${built}/${platform})
  file(CREATE_LINK ../${target} ${built}/${platform}/${name} SYMBOLIC)
endfunction()

link_in(i586 i686/liboverspill.so)
# A wheel cannot hold links and gets copies, and the library looks for its helper beside itself.
foreach(platform ${platforms_64})
  link_in(${platform} liboverspill.so)
  link_in(${platform} overspill-selftest)
endforeach()
foreach(platform ${platforms_64} ${platforms_32})
  install(DIRECTORY ${built}/${platform} DESTINATION ${data}/libexec/overspill
          USE_SOURCE_PERMISSIONS)
endforeach()
