/* kernel.h: `overspill kernel install`, which adds a Jupyter kernel that runs under overspill. */
#ifndef OVERSPILL_KERNEL_H
#define OVERSPILL_KERNEL_H

int kernel_main(int argc, char **argv);

#endif
