#include "cli/explain/fixes.h"

void advise_smaller_job(struct diagnosis *out, bool trains)
{
    diagnosis_fix(out, "Make the job smaller: lower the batch size, the resolution or the %s",
                  trains ? "sequence length. For training, turn on gradient checkpointing."
                         : "size of its input.");
}

void advise_finding_others(struct diagnosis *out)
{
    diagnosis_fix(out, "See which programs hold GPU memory, and close those that you do not need "
                       "(an old notebook or a crashed run is common):");
    diagnosis_command(out, "nvidia-smi");
}

void advise_checking_request(struct diagnosis *out)
{
    diagnosis_fix(out, "Look at the last line of your own code in the error. A request this large "
                       "is nearly always a bug, such as two shapes that multiply by accident, or "
                       "an input that is far too large.");
}
