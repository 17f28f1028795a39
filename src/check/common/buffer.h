/* buffer.h: GPU memory whose every word is known. Word i holds first + i * step, so the sum of two
 * such buffers is a third. */
#ifndef OVERSPILL_CHECK_BUFFER_H
#define OVERSPILL_CHECK_BUFFER_H

#include "check/common/api.h"

/* The step that the kernel fill_u32 writes. */
#define FILL_STEP 2654435761U

struct buffer {
    CUdeviceptr at;
    size_t bytes;
    uint32_t first, step;
};

/* Each has a kernel write the words, and waits for it. The last two choose a `first` that is new.
 */
struct buffer buffer_fill(CUdeviceptr at, size_t bytes, uint32_t first);
struct buffer buffer_at(CUdeviceptr at, size_t bytes);
struct buffer buffer_new(size_t bytes);

void buffer_add(struct buffer *sum, const struct buffer *term, CUstream stream);

/* Downloads every word, and fails if one is wrong. */
void buffer_check(const struct buffer *buffer);

#endif
