/* report.h: what the overspill command calls. */
#ifndef OVERSPILL_REPORT_H
#define OVERSPILL_REPORT_H

/* overspill report FILE [-o OUT.html] */
int report_main(int argc, char **argv);

#endif
