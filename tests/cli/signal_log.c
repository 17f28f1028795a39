/* Prints its pid, and then the number of each signal that it gets, until SIGUSR2. */
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    static const int logged[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGWINCH};
    sigset_t set;

    (void)argv;
    if (argc > 1)
        setpgid(0, 0);
    sigemptyset(&set);
    for (size_t i = 0; i < sizeof logged / sizeof *logged; i++)
        sigaddset(&set, logged[i]);
    /* These queue, so one that comes twice is logged twice; and they come after all others. */
    sigaddset(&set, SIGRTMIN);
    sigaddset(&set, SIGRTMIN + 1);
    sigprocmask(SIG_BLOCK, &set, NULL);
    printf("%d\n", getpid());
    for (int number; fflush(stdout) == 0 && sigwait(&set, &number) == 0 && number != SIGUSR2;)
        printf("%d\n", number);
    return 0;
}
