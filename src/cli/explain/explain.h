/* explain.h: `overspill explain [--json] [FILE|-]`. */
#ifndef OVERSPILL_EXPLAIN_H
#define OVERSPILL_EXPLAIN_H

int explain_main(int argc, char **argv);

#endif
