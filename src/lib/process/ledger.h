/* ledger.h: the library's side of what a job's processes share: settings, limits and counters.
 *
 * Every call is thread-safe, calls no CUDA function and may be made under the heap lock.
 * ledger_join comes first. Until then nothing is opened, started or written. */
#ifndef OVERSPILL_LEDGER_H
#define OVERSPILL_LEDGER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { LEDGER_CARDS = 32 };

/* Each policy includes the ones before it. */
enum policy { POLICY_OFF, POLICY_SPILL, POLICY_STAGE, POLICY_AUTO };

struct ledger_settings {
    enum policy policy;
    bool advertise;
    bool quiet;
};

/* Called once in a process, before the real cuInit. Reads the OVERSPILL_* variables and joins the
 * job's ledger, or keeps a private one if there is none. A bad variable exits 125. */
struct ledger_settings ledger_join(void);

/* Names a card that this process uses as cuda:`ordinal`. The result, below LEDGER_CARDS, is the
 * `card` of the calls below, and is the same in every process of the job. */
int ledger_card(const unsigned char uuid[16], int ordinal, const char *name, uint64_t total_bytes);

/* The program's own VRAM, under --vram. Without a cap, limit and room are UINT64_MAX. Here and for
 * RAM, `fits` compares with the room, and is much cheaper while there is plenty. */
bool ledger_take_vram(int card, uint64_t bytes);
void ledger_give_vram(int card, uint64_t bytes);
uint64_t ledger_vram_limit(int card);
uint64_t ledger_vram_room(int card);
bool ledger_vram_fits(int card, uint64_t bytes);

/* Spilled bytes, under --ram and the safety margins of the machine and its cgroup. After a
 * successful take, call ledger_ram_settled as soon as the driver has answered, whatever it said:
 * until then the machine's own figures do not show those bytes. */
bool ledger_take_ram(int card, uint64_t bytes);
void ledger_ram_settled(uint64_t bytes);
void ledger_give_ram(int card, uint64_t bytes);
uint64_t ledger_ram_limit(void);
uint64_t ledger_ram_room(void);
bool ledger_ram_fits(uint64_t bytes);

/* The program is getting an out-of-memory error for `request` bytes, of which `ram_needed` had no
 * place in VRAM. Records it for the summary, and says in one line which limit was hit and how to
 * raise it. If no limit of ours explains it, the driver refused. */
void ledger_out_of_memory(int card, uint64_t request, uint64_t ram_needed);

/* A context could not be created on this card. Says who holds it. */
void ledger_card_full(int card);

enum ledger_counter {
    LEDGER_STAGED_BYTES,
    LEDGER_MIGRATED_BYTES,
    LEDGER_TRAFFIC_BYTES,      /* estimated bytes that work read or wrote, once the job spilled */
    LEDGER_LINK_TRAFFIC_BYTES, /* the part of them that crossed the link */
    LEDGER_CACHE_REFUSALS,     /* refusals made so that PyTorch would free its cache */
    LEDGER_COUNTERS
};
void ledger_count(int card, enum ledger_counter counter, uint64_t amount);

/* The best policy that works on this card, which may be less than was asked for. */
void ledger_note_policy(int card, enum policy in_effect);

/* Lines that a job prints once, however many processes it has. */
enum ledger_notice {
    LEDGER_FIRST_SPILL,
    LEDGER_STEPPED_DOWN,
    LEDGER_MIGRATION_ENDED,
    LEDGER_NOT_SHAREABLE,
    LEDGER_NOTICES
};
/* True for the first caller in the job, and never under --quiet. */
bool ledger_first(enum ledger_notice notice);

/* Exported, for the Python package: this process's figures as one JSON object. Returns its length,
 * as snprintf does. May be called before ledger_join, and starts nothing. */
__attribute__((visibility("default"))) size_t overspill_stats(char *json, size_t size);

#endif
