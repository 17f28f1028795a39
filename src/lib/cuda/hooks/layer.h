/* layer.h: what the PyTorch layer calls, through ctypes. All act on the current context's card, and
 * none but overspill_release may be called during a capture. */
#ifndef OVERSPILL_CUDA_HOOKS_LAYER_H
#define OVERSPILL_CUDA_HOOKS_LAYER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#pragma GCC visibility push(default)

/* Cheap. */
bool overspill_has_spilled(void);

/* Device memory that is wholly in RAM or wholly in VRAM, and never moves. 0 if there is none. */
uint64_t overspill_place(size_t bytes, bool in_ram);
/* As cuMemFree, but from any thread, with or without a context. */
void overspill_release(uint64_t address);

size_t overspill_spilled_bytes(uint64_t address, size_t bytes);

/* Ordinary memory is all that was not placed. Each survey ends one period and starts the next. */
struct overspill_survey {
    uint64_t capacity; /* the VRAM that ordinary memory can have now */
    uint64_t reserve;  /* what that will lose at the first spill; 0 afterwards */
    uint64_t peak;     /* the most ordinary memory, in both tiers, at any moment of the period */
    uint64_t idle;     /* ordinary memory that no work touched in it, and that needs no VRAM */
};
/* False if this card cannot spill, or the policy is less than auto. */
bool overspill_survey(struct overspill_survey *out);

struct overspill_room {
    uint64_t capacity; /* as a survey's */
    uint64_t ram;      /* what is left of the job's RAM budget */
};
/* It ends no period. False if this card cannot spill, or the policy is less than overlap. */
bool overspill_room(struct overspill_room *out);

#pragma GCC visibility pop

#endif
