/* overspill-check: the CUDA programs that `overspill doctor --full` and `make gpu-check` run. Each
 * is an ordinary program to the driver, and to our library when that is preloaded. */
#include "check/common/scenario.h"

int main(int argc, char **argv)
{
    return scenario_run(argc, argv);
}
