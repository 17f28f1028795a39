/* What a user may have in LD_PRELOAD. If RTLD_NEXT is judged from another library's place in the
 * search order, this function finds itself. */
#include <dlfcn.h>
#include <stdlib.h>
#include <unistd.h>

__attribute__((visibility("default"))) pid_t getppid(void)
{
    pid_t (*next)(void) = dlsym(RTLD_NEXT, "getppid");
    Dl_info found, here;
    static char marker;

    if (!dladdr(next, &found) || !dladdr(&marker, &here) || found.dli_fbase == here.dli_fbase)
        abort();
    return next() + 1000;
}
