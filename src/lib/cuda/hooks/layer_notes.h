/* layer_notes.h: what the PyTorch layer tells the job's summary. Call these after cuInit. */
#ifndef OVERSPILL_LAYER_NOTES_H
#define OVERSPILL_LAYER_NOTES_H

#include <stdint.h>

/* So many bytes of the current context's card came from RAM, were updated and went back. */
__attribute__((visibility("default"))) void overspill_note_streamed(uint64_t bytes);
__attribute__((visibility("default"))) void overspill_note_prefetched(uint64_t bytes);

/* `reason` completes "the optimizer's state was not streamed: ". The job's first is kept. */
__attribute__((visibility("default"))) void overspill_note_stood_aside(const char *reason);

#endif
