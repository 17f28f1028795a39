foreach(major 8 9)
  add_stand_in(cudnn ${major} backend.c batch_norm.c handle.c)
  target_compile_definitions(simcudnn${major} PRIVATE CUDNN_MAJOR=${major})
endforeach()
