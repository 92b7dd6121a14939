/* Assembler macros for the stubs that stand in for the APIs' functions. See capture/route.h. */
#ifndef HT_CAPTURE_STUB_H
#define HT_CAPTURE_STUB_H

#define HT_STUB_SIZE 16
#define HT_ROUTE_SHIFT 5
#define HT_ROUTE_REAL 24
#define HT_THUNKS 16384
#define HT_SITE_SHIFT 54

/* Multiplying by this spreads an address's bits into the top ones, for hashing. */
#define HT_SPREAD 0x9E3779B97F4A7C15

/* Where the return address is, in words from the arguments that machine.S saves. */
#if defined(__x86_64__)
#define HT_SAVED_RETURN 23
#elif defined(__aarch64__)
#define HT_SAVED_RETURN (-1)
#endif

#ifdef __ASSEMBLER__
/* clang-format off */

.section .note.GNU-stack, "", %progbits
.text

.macro HT_FUNCTION name, binding=.globl
    .balign HT_STUB_SIZE
    \binding \name
    .type \name, %function
\name:
.endm

/* Enters the core with a route's number in a register that no call passes anything in. */
.macro HT_ENTER number
#if defined(__x86_64__)
    mov $\number, %r11d
    jmp *hetrace_private_enter@GOTPCREL(%rip)
#elif defined(__aarch64__)
    mov w9, #\number
    adrp x16, :got:hetrace_private_enter
    ldr x16, [x16, #:got_lo12:hetrace_private_enter]
    br x16
#endif
.endm

.macro HT_STUB name, number
    HT_FUNCTION \name
    HT_ENTER \number
    .size \name, . - \name
.endm

/* These two enclose a function that is not exported, and has an unwind table. */
.macro HIDDEN name
    HT_FUNCTION \name
    .hidden \name
    .cfi_startproc
.endm

.macro END name
    .cfi_endproc
    .size \name, . - \name
.endm

/* clang-format on */
#endif
#endif
