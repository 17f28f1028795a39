#include "base/thread.h"

#include <pthread.h>
#include <signal.h>

bool thread_start(const char *name, void *(*run)(void *), void *argument)
{
    sigset_t all, before;
    pthread_t thread;

    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int error = pthread_create(&thread, NULL, run, argument);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (error)
        return false;
    pthread_setname_np(thread, name);
    pthread_detach(thread);
    return true;
}
