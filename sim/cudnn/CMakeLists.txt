add_stand_in(cudnn 9 backend.c batch_norm.c handle.c)
