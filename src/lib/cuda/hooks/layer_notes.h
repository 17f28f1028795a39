/* layer_notes.h: what the PyTorch layer tells the job's summary. Call these after cuInit. */
#ifndef OVERSPILL_LAYER_NOTES_H
#define OVERSPILL_LAYER_NOTES_H

#include <stdint.h>

/* So many bytes of the current context's card came from RAM, were updated and went back.
 * Meanwhile the optimizer read and wrote `updated` bytes of VRAM. */
__attribute__((visibility("default"))) void overspill_note_streamed(uint64_t bytes,
                                                                    uint64_t updated);
__attribute__((visibility("default"))) void overspill_note_prefetched(uint64_t bytes);

/* `reason` completes "the optimizer's state was not streamed: ". The job's first is kept. */
__attribute__((visibility("default"))) void overspill_note_stood_aside(const char *reason);

#endif
