/* neighbours.h: how the processes of one user that share a card ask each other for VRAM.
 *
 * There is no daemon and no shared memory. Each process listens on the first free one of 64 socket
 * names made of the user and the card, and finds the others by trying them all. A connection
 * carries one plea and at most one offer. Either may be garbage, and none is waited for without a
 * limit. Hold no lock. */
#ifndef OVERSPILL_PROCESS_NEIGHBOURS_H
#define OVERSPILL_PROCESS_NEIGHBOURS_H

#include <stdint.h>

#include "base/local_socket.h"

enum { NEIGHBOUR_SLOTS = 64 };
typedef uint64_t neighbour_set; /* a bit for each slot */

enum plea_kind {
    PLEA_SURVEY, /* what could you give? */
    PLEA_BORROW, /* a call of mine fails without `bytes` more */
    PLEA_WISH,   /* I am at work and spilling. It gets no answer */
    PLEA_KINDS
};

struct plea {
    uint32_t version, kind;
    uint64_t bytes;
    struct deadline expires;
    /* Of a wish: */
    struct deadline made;
    uint64_t free_wanted; /* with this much free on the card, nothing more is needed */
    uint64_t held;        /* the VRAM that the sender has */
    uint64_t reserve;     /* what it keeps free */
};

/* From LENDER_KEEPS on, these are reasons that the user may need to hear. */
enum lender_state {
    LENDER_ABLE,
    LENDER_STARTING, /* it is starting or ending, and about to free some VRAM in any case */
    LENDER_EMPTY,
    LENDER_KEEPS,
    LENDER_CANNOT_MOVE,
    LENDER_NO_RAM,
    LENDER_BUSY, /* its GPU work or its capture did not end in time */
    LENDER_STOPPED,
    LENDER_SILENT,
    LENDER_STATES
};

struct offer {
    uint32_t version, state;
    uint32_t resting, spilling;
    uint64_t bytes; /* that it could give, or has given */
};

struct neighbour {
    int slot, pid;
    struct offer offer;
};

struct neighbours {
    const unsigned char *card;
    int count;
    struct neighbour list[NEIGHBOUR_SLOTS];
};

/* Asking. `card` is a UUID, and must outlive *out. */
void neighbours_survey(const unsigned char card[16], neighbour_set skipped, struct neighbours *out);
/* True if it gave something. It updates the neighbour's offer. */
bool neighbours_borrow(const unsigned char card[16], struct neighbour *neighbour, uint64_t bytes);
/* True if anyone was there to hear it. */
bool neighbours_wish(const unsigned char card[16], struct plea wish);

/* A process that holds VRAM and did not give it. */
struct obstacle {
    int pid;
    enum lender_state state;
};
/* Names it, and what the user can do about it. */
void neighbours_say_obstacle(struct obstacle obstacle, int ordinal);

/* Being asked. The listener is closed if every slot is taken. */
struct descriptor neighbours_listen(const unsigned char card[16]);
/* Waits for a plea that is well formed and has not expired. Returns its connection, or -1. */
int neighbours_next_plea(const struct descriptor *listener, struct deadline until,
                         struct plea *out);
/* Sends the offer, unless that is null, and closes the connection. */
void neighbours_answer(int connection, const struct offer *offer);

#endif
