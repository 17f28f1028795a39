/* options.h: the options of `overspill run`, each of which is also an OVERSPILL_* variable. */
#ifndef OVERSPILL_OPTIONS_H
#define OVERSPILL_OPTIONS_H

#include "base/size.h"
#include "job/terms/terms.h"

enum option_id {
    OPTION_POLICY,
    OPTION_VRAM,
    OPTION_RAM,
    OPTION_GPU,
    OPTION_ADVERTISE,
    OPTION_QUIET,
    OPTION_SUMMARY,
    OPTION_RECORD,
    OPTION_RESERVE,
    OPTION_KEEP_VRAM,
    OPTIONS
};

struct option_names {
    const char *flag, *variable;
    bool has_value;
};
extern const struct option_names option_names[OPTIONS];

struct options {
    const char *text[OPTIONS]; /* as given, or NULL */
    bool from_flag[OPTIONS];
    enum policy policy;
    struct size vram, ram, reserve; /* where their text is not NULL */
    bool advertise, quiet, keep_vram;
};

/* Names an option as the user gave it, and says what is wrong with it. */
struct option_problem {
    char text[4096];
};

/* Takes each option from `flags`, which may be NULL, or else from its variable. */
bool options_parse(const char *const flags[OPTIONS], struct options *out,
                   struct option_problem *problem);
/* The same, but a bad value exits 125. */
struct options options_read(const char *const flags[OPTIONS]);

/* Names the option as the user gave it, says what is wrong with it, and exits 125. */
_Noreturn void options_refuse(const struct options *options, enum option_id id, const char *why);

/* --ram in bytes. The default is half of what the machine, or the cgroup, has. */
uint64_t options_ram_limit(const struct options *options);

#endif
