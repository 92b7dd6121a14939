/* What unwinding needs to know of the processor. Registers go by their DWARF numbers. */
#ifndef HT_INSPECT_REGISTERS_H
#define HT_INSPECT_REGISTERS_H

#include "schema/base.h"

#include <sys/ucontext.h>

#if defined(__x86_64__)

enum { HT_REGISTER_FP = 6, HT_REGISTER_SP = 7, HT_REGISTER_PC = 16, HT_REGISTER_COUNT };

/* The registers that perf is asked for, and the number of each in the order that it gives them. */
#define HT_PERF_REGISTERS UINT64_C(0xFF01FF)
#define HT_PERF_NUMBER(i) ((i) < 9 ? (const int[]){0, 3, 2, 1, 4, 5, 6, 7, 16}[i] : (i)-1)

#define HT_SIGNAL_REGISTER(machine, number)                                                        \
    (machine)->gregs[(const int[]){REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI, REG_RBP,  \
                                   REG_RSP, REG_R8, REG_R9, REG_R10, REG_R11, REG_R12, REG_R13,    \
                                   REG_R14, REG_R15, REG_RIP}[number]]

/* Where glibc keeps a thread's id, from its pthread_t. */
#define HT_PTHREAD_TID 720
#define HT_CODE_ADDRESS(address) (address)

#else

enum { HT_REGISTER_FP = 29, HT_REGISTER_SP = 31, HT_REGISTER_PC = 32, HT_REGISTER_COUNT };

#define HT_PERF_REGISTERS ((UINT64_C(1) << HT_REGISTER_COUNT) - 1)
#define HT_PERF_NUMBER(i) (i)
#define HT_SIGNAL_REGISTER(machine, number)                                                        \
    ((number) < HT_REGISTER_SP    ? (machine)->regs[number]                                        \
     : (number) == HT_REGISTER_SP ? (machine)->sp                                                  \
                                  : (machine)->pc)
#define HT_PTHREAD_TID 208

/* A return address may be signed in its top bits. */
#define HT_CODE_ADDRESS(address) ((address) & (UINT64_MAX >> 16))

#endif

struct ht_registers {
    uint64_t value[HT_REGISTER_COUNT];
    uint64_t known; /* a bit for each */
};

static inline void ht_register_set(struct ht_registers *registers, unsigned number, uint64_t value)
{
    registers->value[number] = value;
    registers->known |= UINT64_C(1) << number;
}

/* From the context that a signal handler is given. */
static inline void ht_registers_of_signal(struct ht_registers *registers, const mcontext_t *machine)
{
    for (unsigned i = 0; i < HT_REGISTER_COUNT; i++)
        ht_register_set(registers, i, (uint64_t)HT_SIGNAL_REGISTER(machine, i));
}

static inline bool ht_register_known(const struct ht_registers *registers, uint64_t number)
{
    return number < HT_REGISTER_COUNT && registers->known >> number & 1;
}

#endif
