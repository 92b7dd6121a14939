/* Keeps what a crash handler could: registers, the stack and the map. Then unwinds from those. */
#include "inspect/procfs.h"
#include "inspect/stack.h"

#include <signal.h>
#include <stdio.h>
#include <ucontext.h>
#include <unistd.h>

static const char *stack_end;
static volatile int *volatile nowhere;

static void report(int signal, siginfo_t *info, void *context)
{
    struct ht_context crashed = {0};
    struct ht_images images = {0};
    struct ht_subject dead;
    ht_frames frames = {0};

    (void)signal;
    (void)info;
    ht_registers_of_signal(&crashed.registers, &((ucontext_t *)context)->uc_mcontext);
    crashed.stack = (const uint8_t *)crashed.registers.value[HT_REGISTER_SP];
    crashed.stack_size = (size_t)(stack_end - (const char *)crashed.stack);
    ht_subject_open_dead(&dead, &images, ht_proc_read(getpid(), "maps", NULL));
    ht_stack_take(&dead, 0, &crashed, &(uint64_t){0}, &frames);
    HT_EACH (frame, frames)
        puts(frame->routine->name);
    fflush(stdout);
    _exit(0);
}

__attribute__((noinline)) void fall(void)
{
    *nowhere = 1;
}

int main(int argc, char **argv)
{
    stack_end = (const char *)(argv + argc);
    sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = report, .sa_flags = SA_SIGINFO}, NULL);
    fall();
    return 1;
}
