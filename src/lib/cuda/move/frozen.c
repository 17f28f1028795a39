#include "lib/cuda/move/frozen.h"

#include <unistd.h>

#include "base/say.h"
#include "base/system.h"
#include "lib/cuda/move/migrate.h"
#include "lib/cuda/sync/capture.h"
#include "lib/cuda/sync/gate.h"

/* A trained weight is read up to three times between updates: forward, again for a checkpoint, and
 * backward. Each seal that is lifted before it has repaid doubles what is asked of its chunk. */
enum { READS_TO_FREEZE = 4, READS_TO_REPAY = 32, MOST_STRIKES = 10 };
/* An activation too may be read by several products, but soon after it was written. */
enum { QUIET_READS = 16 };
/* Several steps of a large model. After that, a weight's memory may hold something else. */
enum { LATELY_READS = 1 << 15 };
/* A job that does not wait, such as one that is denoising an image, is stalled for sealing once a
 * chunk has been read half as much again. */
enum { OVERDUE_PERCENT = 150 };
/* The GPU may be waiting for another rank. Beyond this it is taken to be waiting for the caller. */
enum { LIFT_PATIENCE_MS = 300000 };

/* All under the heap lock. The clock counts the reads of products. */
static uint64_t now = 1, unseen_at;
static struct arguments arguments; /* too large for a small thread's stack */
/* A launch need not go on from a chunk that an earlier one named with all that follows it, unless
 * something was read, sealed or mapped since. This counts the first two. */
static uint64_t sweep = 1;

static atomic_bool due, overdue;

static uint64_t read_since_named(const struct chunk *chunk)
{
    return chunk->use.named_at < unseen_at ? 0 : chunk->use.read_bytes;
}

static uint64_t bytes_to_freeze(const struct chunk *chunk)
{
    return (uint64_t)READS_TO_FREEZE * chunk->backing.size << chunk->use.strikes;
}

static bool is_frozen(const struct chunk *chunk)
{
    return read_since_named(chunk) >= bytes_to_freeze(chunk) &&
           now - chunk->use.named_at >= QUIET_READS;
}

/* What can move is neither exported nor mapped twice. */
bool frozen_could_seal(const struct chunk *chunk)
{
    const struct card *card = chunk->block->card;

    if (!card->can_seal || !card_migrates(card) || !is_frozen(chunk) || !chunk_is_movable(chunk))
        return false;

    struct access access = LIST_FIRST(&chunk->block->mappings)->access;
    return access.readers == card_bit(card->device) && access.writers == access.readers;
}

static bool lacks_seal(const struct chunk *chunk)
{
    return chunk->backing.tier == TIER_RAM && !chunk->seal.addr && frozen_could_seal(chunk);
}

enum frozen frozen_note_read(CUdeviceptr addr, size_t bytes)
{
    bool frozen = false, lately = false;
    CUdeviceptr end = addr + bytes;

    heap_lock();
    now++;
    sweep++;
    for (struct chunk *chunk; addr < end;) {
        CUdeviceptr from = addr;
        if (!(chunk = mapping_next_chunk(&addr, end)))
            break;
        chunk->use.read_bytes =
            read_since_named(chunk) + smaller(smaller(addr, end) - from, chunk->backing.size);
        chunk->use.named_at = larger(chunk->use.named_at, unseen_at);
        frozen |= is_frozen(chunk);
        if (is_frozen(chunk))
            chunk->use.frozen_at = now;
        lately |= chunk->use.frozen_at && now - chunk->use.frozen_at < LATELY_READS;
        chunk->use.travels = seal_any() && frozen_could_seal(chunk);
        if (lacks_seal(chunk)) {
            due = true;
            if (chunk->use.read_bytes >= bytes_to_freeze(chunk) / 100 * OVERDUE_PERCENT)
                overdue = true;
        }
    }
    heap_unlock();
    return frozen ? FROZEN_NOW : lately ? FROZEN_LATELY : FROZEN_NOT;
}

struct frozen_piece frozen_piece(CUdeviceptr addr, size_t bytes)
{
    struct frozen_piece piece = {0};
    CUdeviceptr end = round_up(addr + 1, GRANULE);

    assert(gate_is_entered());
    heap_lock();
    const struct mapping *mapping = mapping_at(addr);
    const struct chunk *chunk = mapping ? mapping_chunk(mapping, addr, &end) : NULL;
    /* Whatever fixed the chunk may be a way to write it that does not go through our mapping. */
    if (chunk && chunk->seal.view && !chunk->fixed) {
        piece.view = chunk->seal.view + (addr - chunk->seal.addr);
        piece.since = chunk->seal.since;
    }
    heap_unlock();
    piece.bytes = smaller(end - addr, bytes);
    return piece;
}

/* Lifting
 *
 * Each of these goes over what some work may write. With `at_rest` it lifts the seals there, and
 * otherwise it only returns whether there are any. */

typedef bool naming(const void *work, bool at_rest);

static bool name_chunk(struct chunk *chunk, bool at_rest)
{
    if (chunk->seal.addr && !at_rest)
        return true;
    if (chunk->seal.addr) {
        bool repaid =
            chunk->use.read_bytes >= bytes_to_freeze(chunk) + READS_TO_REPAY * chunk->backing.size;
        chunk->use.strikes += !repaid && chunk->use.strikes < MOST_STRIKES;
        seal_lift(&chunk->seal, chunk->block->card, &chunk->backing);
    }
    chunk->use.read_bytes = 0;
    chunk->use.named_at = now;
    chunk->use.travels = false;
    return false;
}

static bool name_range(const void *work, bool at_rest)
{
    const struct address_range *range = work;
    CUdeviceptr addr = range->addr, end = addr + smaller(range->size, ADDRESS_LIMIT);
    bool sealed = false;

    for (struct chunk *chunk; (chunk = mapping_next_chunk(&addr, end));)
        sealed |= name_chunk(chunk, at_rest);
    return sealed;
}

/* A buffer ends with its allocation at the latest, but may span several mappings. */
static bool name_onward(CUdeviceptr addr, size_t most, bool at_rest)
{
    const struct mapping *mapping = mapping_at(addr);
    uint64_t this_sweep = sweep + mapping_count_ever();
    bool sealed = false;

    for (CUdeviceptr at = addr; mapping && at - addr < most;) {
        struct chunk *chunk = mapping_chunk(mapping, at, &at);
        if (chunk->use.sweep == this_sweep)
            break;
        if (most == SIZE_MAX)
            chunk->use.sweep = this_sweep;
        sealed |= name_chunk(chunk, at_rest);
        if (at == mapping->addr + mapping->size)
            mapping = mapping_has_open_end(mapping) ? mapping_at(at) : NULL;
    }
    return sealed;
}

static bool name_everything(const void *unused, bool at_rest)
{
    struct block *block;

    (void)unused;
    unseen_at = ++now;
    for (card_set left = at_rest ? cards_used() : 0; left; left &= left - 1)
        LIST_FOREACH (block, &card_if_used(__builtin_ctz(left))->blocks, link)
            EACH_CHUNK (chunk, block)
                (void)name_chunk(chunk, true);
    return seal_any();
}

static bool name_arguments(const struct arguments *found, bool at_rest)
{
    bool sealed = false;

    if (found->hides_pointers)
        return name_everything(NULL, at_rest);
    for (size_t i = 0; i < found->count; i++)
        sealed |= name_onward(found->pointers[i], found->most_written, at_rest);
    return sealed;
}

static bool name_launch(const void *launch, bool at_rest)
{
    arguments_scan(launch, &arguments);
    return name_arguments(&arguments, at_rest);
}

/* A product that was given a copy may not have run yet, and the program may mean it to see this
 * write. So no seal is ever lifted under work in flight. False if the driver fails, in which case
 * the write will too. */
static bool come_to_rest(void)
{
    struct deadline until = deadline_in_ms(LIFT_PATIENCE_MS);

    for (int errors = 0; errors < 3;) {
        struct deadline soon = deadline_in_ms(1000);

        if (quiesce(URGENCY_NEEDED))
            return true;
        errors += !deadline_passed(soon);
        if (deadline_passed(until)) {
            say("the job is about to write a weight that --policy overlap has made read-only, but "
                "the GPU does not finish its earlier work. Run it again with --policy auto.");
            _exit(EXIT_OURS);
        }
    }
    return false;
}

static bool under_lock(naming *name, const void *work, bool at_rest)
{
    heap_lock();
    sweep += at_rest;
    bool sealed = name(work, at_rest);
    sweep += sealed;
    heap_unlock();
    return sealed;
}

static void before(naming *name, const void *work)
{
    if (!under_lock(name, work, false) || !come_to_rest())
        return;
    (void)under_lock(name, work, true);
    gate_open();
}

void frozen_before_launch(const struct launch *launch)
{
    if (frozen_is_followed() && heap_settings.policy >= POLICY_OVERLAP)
        before(name_launch, launch);
}

void frozen_before_write(CUdeviceptr addr, size_t bytes)
{
    if (frozen_is_followed() && bytes)
        before(name_range, &(struct address_range){addr, bytes});
}

void frozen_before_unseen(void)
{
    if (frozen_is_followed())
        before(name_everything, NULL);
}

void frozen_note_launch(const struct arguments *found)
{
    if (heap_settings.policy == POLICY_AUTO)
        (void)name_arguments(found, false);
}

/* Sealing */

/* A chunk that cannot be sealed now must be read as often again before the next try. */
static void seal_card(struct card *card)
{
    struct block *block;
    bool at_rest = migrate_begin(card, URGENCY_OPTIONAL);

    if (!at_rest)
        heap_lock();
    LIST_FOREACH (block, &card->blocks, link)
        EACH_CHUNK (chunk, block)
            if (lacks_seal(chunk) && !(at_rest && seal_set(&chunk->seal, card, &chunk->backing,
                                                           mapping_address_of(chunk))))
                chunk->use.read_bytes = chunk->backing.size;
    sweep++;
    if (at_rest)
        migrate_end();
    else
        heap_unlock();
}

void frozen_release(void)
{
    if (!seal_any_retired() || !quiesce(URGENCY_OPTIONAL))
        return;
    heap_lock();
    seal_free_retired();
    heap_unlock();
    gate_open();
}

void frozen_tend(bool waiting)
{
    if (!(waiting ? due : overdue) || capture_any())
        return;
    due = overdue = false;

    heap_lock();
    card_set cards = cards_used();
    heap_unlock();
    for (; cards; cards &= cards - 1) {
        heap_lock();
        struct card *card = card_if_used(__builtin_ctz(cards));
        bool seals = card->can_seal && card_migrates(card);
        heap_unlock();
        if (seals)
            seal_card(card);
    }
}
