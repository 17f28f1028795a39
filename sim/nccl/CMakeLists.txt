add_stand_in(nccl 2 nccl.c)
