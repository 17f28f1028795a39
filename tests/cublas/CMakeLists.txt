foreach(major 11 12 13)
  add_library(stage_client${major} MODULE client.c)
  target_link_libraries(stage_client${major} PRIVATE simcublas${major})
endforeach()

# Wheels bundle libraries under changed names: a second cuBLAS 12, and a version yet to come.
foreach(major 12 14)
  add_simcublas(stage_bundled${major} cublas ${major} cublas-bundled ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
  add_library(stage_client_bundled${major} MODULE client.c)
  target_link_libraries(stage_client_bundled${major} PRIVATE stage_bundled${major})
endforeach()
add_simcublas(simcublasLt14 cublasLt 14 cublasLt ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})

add_library(stage_tracer MODULE tracer.c)
target_link_libraries(stage_tracer PRIVATE simcublas_headers ${CMAKE_DL_LIBS})
add_executable(stage_without_cublas without_cublas.c)
target_link_libraries(stage_without_cublas PRIVATE ${CMAKE_DL_LIBS})

# The toolkit has cuBLAS's headers; the small wheel that stands in for it does not.
if(EXISTS ${CUDA_INCLUDE}/cublasLt.h)
  add_library(stage_declarations OBJECT declarations.c)
  target_link_libraries(stage_declarations PRIVATE simcublas_headers base)
endif()
