#include "machine/machine.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static struct machine *machine;
static char state_path[64];
static struct process *self;
static int state_fd = -1, bytes_fd = -1; /* Kept open only by a process that has joined. */

static void map_state(void)
{
    const char *path = getenv(MACHINE_VARIABLE);
    int fd = path ? open(path, O_RDWR | O_CLOEXEC) : -1;
    if (fd < 0)
        return;
    (void)snprintf(state_path, sizeof state_path, "%s", path);
    void *state = MAP_FAILED;
    if (lseek(fd, 0, SEEK_END) == sizeof *machine)
        state = mmap(NULL, sizeof *machine, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (state != MAP_FAILED)
        machine = state;
    close(fd);
}

struct machine *machine_open(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, map_state);
    return machine;
}

static void lock(void)
{
    if (pthread_mutex_lock(&machine->lock) != EOWNERDEAD)
        return;
    /* The only figure that a killed process can leave half updated. */
    memset(machine->shared, 0, sizeof machine->shared);
    for (int i = 0; i < machine->share_top; i++)
        if (machine->shares[i].serial)
            machine->shared[machine->shares[i].place] += machine->shares[i].charge;
    pthread_mutex_consistent(&machine->lock);
}

static void unlock(void)
{
    pthread_mutex_unlock(&machine->lock);
}

static bool lock_byte(int fd, int byte)
{
    struct flock range = {.l_type = F_RDLCK, .l_start = byte, .l_len = 1};
    return fcntl(fd, F_OFD_SETLK, &range) == 0;
}

static bool byte_is_locked(int fd, int byte)
{
    struct flock range = {.l_type = F_WRLCK, .l_start = byte, .l_len = 1};
    return fcntl(fd, F_OFD_GETLK, &range) != 0 || range.l_type != F_UNLCK;
}

static void set_holder(struct share *share, int process, bool holds)
{
    uint64_t bit = UINT64_C(1) << process % 64, *word = &share->holders[process / 64];
    *word = holds ? *word | bit : *word & ~bit;
}

static void collect_share(int bytes, int slot)
{
    static const uint64_t nobody[MAX_PROCESSES / 64];
    struct share *share = &machine->shares[slot];
    if (!share->serial || memcmp(share->holders, nobody, sizeof nobody) != 0 ||
        byte_is_locked(bytes, slot))
        return;
    (void)fallocate(bytes, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, share->offset, share->size);
    share->serial = 0;
    machine->shared[share->place] -= share->charge;
}

/* Takes back what dead processes and closed descriptors held. */
static void reap(void)
{
    int state = self ? state_fd : open(state_path, O_RDWR | O_CLOEXEC);
    int bytes = self ? bytes_fd : open(machine->bytes_path, O_RDWR | O_CLOEXEC);
    for (int i = 0; i < machine->process_top; i++) {
        struct process *process = &machine->processes[i];
        if (!process->pid || process == self || byte_is_locked(state, i))
            continue;
        for (int slot = 0; slot < machine->share_top; slot++) {
            set_holder(&machine->shares[slot], i, false);
            if (machine->shares[slot].creator == i)
                machine->shares[slot].creator = -1;
        }
        process->pid = 0;
    }
    for (int slot = 0; slot < machine->share_top; slot++)
        collect_share(bytes, slot);
    if (!self) {
        close(state);
        close(bytes);
    }
}

/* A mapping keeps the lock without a descriptor, and unlike one it does not pass to children. */
static bool hold_for_life(int slot)
{
    int fd = open(state_path, O_RDWR | O_CLOEXEC);
    if (fd < 0)
        return false;
    void *page = mmap(NULL, 1, PROT_NONE, MAP_SHARED, fd, 0);
    bool held = page != MAP_FAILED && madvise(page, 1, MADV_DONTFORK) == 0 && lock_byte(fd, slot);
    close(fd);
    return held;
}

struct process *machine_join(void)
{
    if (self || !machine_open())
        return self;
    lock();
    reap();
    int slot = 0;
    while (slot < MAX_PROCESSES && machine->processes[slot].pid)
        slot++;
    if (slot < MAX_PROCESSES && hold_for_life(slot)) {
        state_fd = open(state_path, O_RDWR | O_CLOEXEC);
        bytes_fd = open(machine->bytes_path, O_RDWR | O_CLOEXEC);
        self = &machine->processes[slot];
        *self = (struct process){.pid = getpid()};
        if (slot >= machine->process_top)
            machine->process_top = slot + 1;
    }
    unlock();
    return self;
}

static int own_slot(void)
{
    return (int)(self - machine->processes);
}

static uint64_t total(int place)
{
    uint64_t bytes = machine->shared[place];
    for (int i = 0; i < machine->process_top; i++)
        if (machine->processes[i].pid)
            bytes += machine->processes[i].held[place];
    return bytes;
}

uint64_t machine_used(int place)
{
    lock();
    reap();
    uint64_t bytes = total(place);
    unlock();
    return bytes;
}

uint64_t machine_pinned(void)
{
    return machine->config.switches.host_returns == RETURNS_NO ? machine->host_peak
                                                               : machine_used(HOST);
}

struct process machine_process(int slot)
{
    lock();
    struct process process = machine->processes[slot];
    for (int i = 0; i < machine->share_top; i++)
        if (machine->shares[i].serial && machine->shares[i].creator == slot)
            process.held[machine->shares[i].place] += machine->shares[i].charge;
    unlock();
    return process;
}

bool machine_charge(int place, uint64_t bytes, uint64_t limit)
{
    if (bytes > limit)
        return false;
    lock();
    if (total(place) > limit - bytes ||
        (place == HOST && total(HOST) + bytes > machine->host_peak &&
         machine->config.switches.host_returns == RETURNS_NO))
        reap();
    bool fits = total(place) <= limit - bytes;
    if (fits)
        self->held[place] += bytes;
    if (place == HOST && total(HOST) > machine->host_peak)
        machine->host_peak = total(HOST);
    unlock();
    return fits;
}

void machine_refund(int place, uint64_t bytes)
{
    lock();
    self->held[place] -= bytes;
    unlock();
}

int share_create(int place, uint64_t size, uint64_t charge)
{
    lock();
    int slot = 0;
    while (slot < MAX_SHARES && machine->shares[slot].serial)
        slot++;
    if (slot < MAX_SHARES) {
        struct share *share = &machine->shares[slot];
        *share = (struct share){.offset = machine->next_offset,
                                .size = (size + 4095) & ~UINT64_C(4095),
                                .charge = charge,
                                .place = place,
                                .creator = own_slot()};
        /* The gap keeps a search for data from running on through the next share. */
        machine->next_offset += share->size + 4096;
        if (slot >= machine->share_top)
            machine->share_top = slot + 1;
        set_holder(share, own_slot(), true);
        share->serial = ++machine->serial;
        machine->shared[place] += charge;
        self->held[place] -= charge;
    }
    unlock();
    return slot < MAX_SHARES ? slot : -1;
}

bool share_hold(int slot, uint64_t serial)
{
    if (slot < 0 || slot >= MAX_SHARES || !serial)
        return false;
    lock();
    reap();
    bool alive = machine->shares[slot].serial == serial;
    if (alive)
        set_holder(&machine->shares[slot], own_slot(), true);
    unlock();
    return alive;
}

void share_drop(int slot)
{
    lock();
    set_holder(&machine->shares[slot], own_slot(), false);
    collect_share(bytes_fd, slot);
    unlock();
}

/* The lock and the file position belong to the open file, so both travel with the descriptor. */
int share_export(int slot)
{
    int fd = open(machine->bytes_path, O_RDONLY | O_CLOEXEC);
    if (fd >= 0 && (!lock_byte(fd, slot) || lseek(fd, slot, SEEK_SET) != slot)) {
        close(fd);
        return -1;
    }
    return fd;
}

int share_identify(int fd)
{
    struct stat given, ours;
    if (fd == bytes_fd || fstat(fd, &given) != 0 || fstat(bytes_fd, &ours) != 0 ||
        given.st_dev != ours.st_dev || given.st_ino != ours.st_ino)
        return -1;
    off_t slot = lseek(fd, 0, SEEK_CUR);
    return slot < MAX_SHARES ? (int)slot : -1;
}

int share_file(void)
{
    return bytes_fd;
}

void card_uuid(int card, unsigned char uuid[16])
{
    const unsigned char bytes[16] = {0x51, 0x33, 0, card, 0, 0, 0x40, 0, 0x80, [15] = card};
    memcpy(uuid, bytes, sizeof bytes);
}

void card_uuid_text(int card, char text[UUID_TEXT])
{
    unsigned digit = card % MAX_CARDS & 15;
    (void)snprintf(text, UUID_TEXT, "GPU-5133000%x-0000-4000-8000-00000000000%x", digit, digit);
}

void instance_uuid(int card, unsigned char uuid[16])
{
    card_uuid(card, uuid);
    uuid[2] = 0x4d;
}

void instance_uuid_text(int card, char text[UUID_TEXT])
{
    unsigned digit = card % MAX_CARDS & 15;
    (void)snprintf(text, UUID_TEXT, "MIG-51334d0%x-0000-4000-8000-00000000000%x", digit, digit);
}

void card_name(int card, char *text, size_t size)
{
    (void)snprintf(text, size, "Simulated GPU %gGB", (double)machine->config.vram[card] / GIB);
}
