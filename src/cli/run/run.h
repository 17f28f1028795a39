/* run.h: `overspill [run] [OPTIONS] COMMAND...`. */
#ifndef OVERSPILL_RUN_H
#define OVERSPILL_RUN_H

int run_main(int argc, char **argv);

#endif
