/* Chooses how a card spills: the best mechanism that passes its trial on this driver. */
#include <string.h>

#include "base/system.h"
#include "lib/cuda/probe/trial.h"
#include "lib/cuda/store/internal.h"
#include "lib/cuda/sync/capture.h"
#include "lib/cuda/sync/contexts.h"

enum { LOCATIONS = 2 };

static bool may_spill(void)
{
    return heap_settings.policy != POLICY_OFF && ledger_ram_limit();
}

static bool has_several_nodes(void)
{
    char list[64];

    return read_text(list, sizeof list, "/sys/devices/system/node/online") > 0 &&
           strpbrk(list, ",-");
}

/* The places where host backing could be, best first. Returns how many. */
static int host_locations(const struct card *card, CUmemLocation out[LOCATIONS])
{
    int version = 0;
    int node = 0;

    (void)DRIVER_INSIST(cu.cuDriverGetVersion(&version));
    if (!card->has_vmm || version < 12020)
        return 0;
    /* Without NUMA the answer is -1, which cuMemCreate rejects. */
    (void)cu.cuDeviceGetAttribute(&node, CU_DEVICE_ATTRIBUTE_HOST_NUMA_ID, card->device);
    out[0] = (CUmemLocation){CU_MEM_LOCATION_TYPE_HOST_NUMA, node < 0 ? 0 : node};
    out[1] = (CUmemLocation){CU_MEM_LOCATION_TYPE_HOST, 0};
    return version < 13000 ? 1 : 2;
}

static enum verdict trial_here(const struct trial *trial)
{
    return has_several_nodes() ? VERDICT_FAILS : trial_of_vmm(trial, !capture_any());
}

static void try_vmm(struct card *card, enum verdict (*judge)(const struct trial *))
{
    CUmemLocation locations[LOCATIONS];
    int count = host_locations(card, locations);

    card->vmm_verdict = VERDICT_FAILS;
    for (int i = 0; i < count && card->vmm_verdict == VERDICT_FAILS; i++) {
        card->host = locations[i];
        card->vmm_verdict =
            judge(&(struct trial){card->device, card->host, card->prop.requestedHandleTypes});
    }
}

void selftest_begin(struct card *card)
{
    if (!card->test_begun && may_spill())
        try_vmm(card, trial_in_helper);
    card->test_begun = true;
}

static void find_spillway(struct card *card)
{
    struct visit visit;
    bool entered = contexts_enter(card->device, &visit);
    unsigned mode = capture_relax();

    if (card->vmm_verdict == VERDICT_UNKNOWN)
        try_vmm(card, trial_here);
    /* Freeing pinned memory waits for the GPU, which a capture forbids. */
    if (card->vmm_verdict != VERDICT_FAILS)
        card->spillway = SPILLWAY_VMM;
    else if (capture_any() || DRIVER_INSIST(trial_of_pinned()) == CUDA_SUCCESS)
        card->spillway = SPILLWAY_PINNED;
    card->can_migrate = heap_settings.policy == POLICY_AUTO &&
                        card->vmm_verdict == VERDICT_REMAPS && cu.cuCtxRecordEvent &&
                        cu.cuFuncGetParamInfo;
    capture_restore(mode);
    if (entered)
        contexts_leave(&visit);
}

/* Notes what the user is told if it comes to matter, and returns the policy that is left. */
static enum policy step_down(struct card *card)
{
    if (card->spillway == SPILLWAY_NONE) {
        card->limitation = "this driver failed the test of spilling; `overspill doctor` says more.";
        return POLICY_OFF;
    }
    if (heap_settings.policy != POLICY_AUTO || card->can_migrate)
        return heap_settings.policy;
    card->limitation =
        cu.cuCtxRecordEvent
            ? "this driver failed the test of moving memory, so what spills stays in RAM; "
              "`overspill doctor` says more."
            : "this driver cannot move memory, so what spills stays in RAM; "
              "driver 555 or newer is faster.";
    return POLICY_STAGE;
}

void selftest_run(struct card *card)
{
    if (card->tested)
        return;
    card->tested = true;
    selftest_begin(card);
    if (may_spill())
        find_spillway(card);
    ledger_note_policy(card->ledger, may_spill() ? step_down(card) : POLICY_OFF);
}
