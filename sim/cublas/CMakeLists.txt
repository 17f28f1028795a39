# libcublas and libcublasLt, versions 11 to 13. As in the real ones, a library's soname is also the
# version of its symbols.
add_library(simcublas_headers INTERFACE)
target_include_directories(simcublas_headers INTERFACE ${PROJECT_SOURCE_DIR}/sim)
target_link_libraries(simcublas_headers INTERFACE cuda_headers)

add_library(simcublas_core OBJECT element.c product.c runtime.c)
set_source_files_properties(product.c PROPERTIES COMPILE_OPTIONS -O3)
add_library(simcublas_calls OBJECT gemm.c handle.c vector.c)
add_library(simcublasLt_calls OBJECT lt.c)
foreach(objects simcublas_core simcublas_calls simcublasLt_calls)
  target_link_libraries(${objects} PUBLIC simcublas_headers)
endforeach()

# Adds `target`, a copy of cublas or cublasLt whose file is lib`file`.so.`major` in `folder`.
function(add_simcublas target library major file folder)
  set(here ${PROJECT_SOURCE_DIR}/sim/cublas)
  set(script ${CMAKE_CURRENT_BINARY_DIR}/${target}.map)
  if(major LESS 12)
    set(names "cublas*[!4]; cublas*[!6]4")
  else()
    set(names "cublas*")
  endif()
  file(CONFIGURE OUTPUT ${script}
       CONTENT "lib${library}.so.${major} { global: ${names}; local: *; };\n")
  add_library(${target} SHARED ${here}/version.c)
  target_compile_definitions(${target} PRIVATE SIM_CUBLAS_MAJOR=${major})
  target_link_libraries(${target} PUBLIC simcublas_headers
                        PRIVATE simcublas_core sim${library}_calls m pthread ${CMAKE_DL_LIBS})
  # The driver keeps a pointer to the kernel, so the library must never be unloaded.
  target_link_options(${target} PRIVATE LINKER:--version-script=${script} LINKER:-z,nodelete,-z,defs)
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${file} SUFFIX .so.${major}
                        LIBRARY_OUTPUT_DIRECTORY ${folder} SKIP_BUILD_RPATH ON)
  if(library STREQUAL cublas)
    target_link_libraries(${target} PUBLIC simcublasLt${major})
  endif()
endfunction()

foreach(major 11 12 13)
  foreach(library cublasLt cublas)
    add_simcublas(sim${library}${major} ${library} ${major} ${library} ${PROJECT_BINARY_DIR}/sim)
  endforeach()
endforeach()
