# The libraries of CUDA 11, 12 and 13.
foreach(major 10 11 12)
  add_stand_in(cufft ${major} cufft.c)
endforeach()
