# What is installed, and where. The command finds its library at ../libexec/overspill, a path that
# holds in a venv, under pip's --user and --target, and under any prefix.
set(OVERSPILL_PYTHON_DIR "" CACHE STRING "Where to install the Python package, if anywhere")
set(OVERSPILL_ZSH_DIR share/zsh/site-functions CACHE STRING "Where to install zsh's completions")

if(SKBUILD)
  set(programs ${SKBUILD_SCRIPTS_DIR})
  set(data ${SKBUILD_DATA_DIR})
else()
  set(programs bin)
  set(data .)
endif()

include(libraries.cmake)

# Libraries outside the system's folders, such as conda's, must still be found once installed.
set_target_properties(overspill PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS overspill DESTINATION ${programs})
install(TARGETS overspill_library overspill_selftest overspill_check
        DESTINATION ${data}/libexec/overspill)
install(FILES ${PROJECT_SOURCE_DIR}/src/check/train.py DESTINATION ${data}/libexec/overspill)
install(DIRECTORY ${PROJECT_BINARY_DIR}/lib/vulkan DESTINATION ${data}/libexec/overspill)
include(platforms.cmake)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/python/layer/ DESTINATION ${data}/libexec/overspill/python
        PATTERN __pycache__ EXCLUDE)

install(FILES ${PROJECT_SOURCE_DIR}/LICENSE DESTINATION ${data}/share/doc/overspill
        RENAME copyright)
install(FILES overspill.1 DESTINATION ${data}/share/man/man1)
install(FILES completions/overspill.bash DESTINATION ${data}/share/bash-completion/completions
        RENAME overspill)
install(FILES completions/overspill.zsh DESTINATION ${data}/${OVERSPILL_ZSH_DIR} RENAME _overspill)
install(FILES completions/overspill.fish DESTINATION ${data}/share/fish/vendor_completions.d)
if(OVERSPILL_PYTHON_DIR)
  install(DIRECTORY ${PROJECT_SOURCE_DIR}/python/overspill DESTINATION ${OVERSPILL_PYTHON_DIR}
          PATTERN __pycache__ EXCLUDE)
endif()

set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
    OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_PACKAGE_CONTACT "The overspill authors")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "let a CUDA job that outgrows its card spill into system RAM")
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION "overspill runs an unmodified CUDA program and, when the card is full, puts
what does not fit in system RAM. It needs no root, daemon or kernel module.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION utils)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS python3)
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${CMAKE_CURRENT_SOURCE_DIR}/prerm)
include(CPack)
