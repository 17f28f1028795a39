/* top.h: `overspill top`. */
#ifndef OVERSPILL_TOP_H
#define OVERSPILL_TOP_H

int top_main(int argc, char **argv);

#endif
