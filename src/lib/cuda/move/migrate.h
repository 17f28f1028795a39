/* migrate.h: moves chunks between VRAM and host RAM while the GPU is idle.
 *
 *     if (migrate_begin(card, patience)) { ...migrate_chunk(chunk)...; migrate_end(); }
 *
 * Between the two the gate is closed and the heap lock is held. Choose chunks there: one chosen
 * earlier may have been freed. */
#ifndef OVERSPILL_MIGRATE_H
#define OVERSPILL_MIGRATE_H

#include "lib/cuda/store/internal.h"

/* How long to wait for other threads and the GPU, which may in turn be waiting for us. */
enum patience { PATIENCE_OPTIONAL, PATIENCE_NEEDED };

/* Enter without the contexts or heap lock. False during a capture, after a timeout (optional moves
 * then back off), or where migration is off. */
bool migrate_begin(struct card *card, enum patience patience);

/* Moves a chunk_is_movable chunk to the other tier. On error it keeps its address, tier and bytes.
 * The backing that it leaves serves the next move the other way, so alternate the directions; until
 * migrate_end, card_room does not show the last VRAM backing that was left. */
CUresult migrate_chunk(struct chunk *chunk);

void migrate_end(void);
/* If migration was forbidden, tells the user, once. For a card that could otherwise migrate. */
void migrate_report_end(const struct card *card);

/* Ends migration for good, once any move in progress is done: the process can now reach memory
 * without passing the gate. `cause` completes "the job uses ...", and must outlive the call. */
void migrate_forbid(const char *cause);

/* Whether migration may still happen in this process, and whether it ever has. */
bool migrate_allowed(void);
bool migrate_happened(void);

#endif
