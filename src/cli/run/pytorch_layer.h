/* pytorch_layer.h: getting the PyTorch layer (python/layer) into the job's Python processes. */
#ifndef OVERSPILL_PYTORCH_LAYER_H
#define OVERSPILL_PYTORCH_LAYER_H

#include "job/ledger/options.h"

/* After preload_library. Puts the layer's folder first on PYTHONPATH if the options call for it,
 * and keeps what the user has there. */
void pytorch_layer_offer(const struct options *options);

#endif
