#include "core/ticker.h"

#include <errno.h>
#include <pthread.h>
#include <unistd.h>

#include <glib.h>

static void on_signal(int, siginfo_t *info, void *)
{
    if (info->si_code != SI_TIMER)
        return;
    struct ticker *ticker = info->si_value.sival_ptr;
    ticker->tick(ticker, 1 + info->si_overrun);
}

void ticker_start(struct ticker *ticker)
{
    struct sigaction action = {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO | SA_RESTART};
    sigaction(SIGURG, &action, nullptr);
    sigset_t urgent;
    sigemptyset(&urgent);
    sigaddset(&urgent, SIGURG);
    pthread_sigmask(SIG_UNBLOCK, &urgent, &ticker->previous_mask);

    struct sigevent event = {
        .sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGURG, .sigev_value.sival_ptr = ticker};
    event._sigev_un._tid = gettid(); /* glibc before 2.41 has no public name for it */
    /* Only a lack of kernel memory fails this, and running scripts unguarded is no answer. */
    if (timer_create(CLOCK_THREAD_CPUTIME_ID, &event, &ticker->timer) < 0)
        g_error("cannot create a CPU timer: %s", g_strerror(errno));
    struct timespec period = {.tv_nsec = (long)(TICK_SECONDS * 1e9)};
    timer_settime(ticker->timer, 0, &(struct itimerspec){period, period}, nullptr);
}

void ticker_stop(struct ticker *ticker)
{
    timer_delete(ticker->timer);
    pthread_sigmask(SIG_SETMASK, &ticker->previous_mask, nullptr);
}
