/* What a user may have in LD_PRELOAD. If RTLD_NEXT is judged from another library's place in the
 * search order, this function finds itself. */
#include <dlfcn.h>
#include <stdlib.h>

__attribute__((visibility("default"))) long a64l(const char *digits)
{
    long (*next)(const char *) = dlsym(RTLD_NEXT, "a64l");
    Dl_info found, here;
    static char marker;

    if (!dladdr(next, &found) || !dladdr(&marker, &here) || found.dli_fbase == here.dli_fbase)
        abort();
    return next(digits) + 1000;
}
