/* graph.h: what an executable graph will touch at each launch. */
#ifndef OVERSPILL_GRAPH_H
#define OVERSPILL_GRAPH_H

#include "driver/driver.h"

/* After `exec` was made or updated from `graph`: reports its work as heat, and pins what its copies
 * and memsets touch. */
void graph_survey(CUgraphExec exec, CUgraph graph);

#endif
