/* Preloaded, it wakes the process group just before a SIGSTOP is sent, as `fg` may, and then holds
 * the sender up. */
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

__attribute__((visibility("default"))) int kill(pid_t pid, int signal)
{
    if (signal != SIGSTOP)
        return (int)syscall(SYS_kill, pid, signal);
    syscall(SYS_kill, 0, SIGCONT);
    int result = (int)syscall(SYS_kill, pid, signal);
    usleep(200000);
    return result;
}
