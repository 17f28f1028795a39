# Questions to NVIDIA's Vulkan and OpenCL drivers. They run without overspill.
find_program(GLSLANG glslangValidator REQUIRED)
add_custom_command(OUTPUT step_spirv.h DEPENDS step.comp
  COMMAND ${GLSLANG} --quiet -V --vn step_spirv -o step_spirv.h ${CMAKE_CURRENT_SOURCE_DIR}/step.comp)
add_executable(experiment-vulkan vulkan.c step_spirv.h)
target_include_directories(experiment-vulkan SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(experiment-vulkan PRIVATE vulkan_kit)

add_executable(experiment-opencl opencl.c)
target_link_libraries(experiment-opencl PRIVATE ${CMAKE_DL_LIBS})

set_target_properties(experiment-vulkan experiment-opencl PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin SKIP_BUILD_RPATH ON)
