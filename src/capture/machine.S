/*
 * The jumps between a stub and a wrapper, which leave the stack and the return address untouched,
 * and the functions of machine.h.
 */
#include "capture/stub.h"
#include "capture/unmodelled.h"

#include "generated/counts.h"

/* The stubs that are handed out in place of an address that the program asked for. */
HT_FUNCTION ht_thunks
    .hidden ht_thunks
    .set number, HT_SYMBOLS
    .rept HT_THUNKS
    .balign HT_STUB_SIZE
    HT_ENTER number
    .set number, number + 1
    .endr

/* Those for functions that the models lack. A route would cost their callers a register. */
HT_FUNCTION ht_unmodelled_stubs
    .hidden ht_unmodelled_stubs
    .cfi_startproc
    .set number, 0
    .rept HT_UNMODELLED_STUBS
    .balign HT_STUB_SIZE
#if defined(__x86_64__)
    mov $number, %r11d
    jmp enter_unmodelled
#elif defined(__aarch64__)
    mov w9, #number
    b enter_unmodelled
#endif
    .set number, number + 1
    .endr
    .cfi_endproc

#if defined(__x86_64__)

/* r11d: the function's number. Its first member is the address of the word to jump through. */
HIDDEN enter_unmodelled
    shl $HT_UNMODELLED_SHIFT, %r11
    lea ht_unmodelled_functions(%rip), %r10
    add %r10, %r11
    mov (%r11), %r10
    test %r10, %r10
    jz 1f
    jmp *(%r10)
1:  lea ht_divert_unmodelled(%rip), %r10
    jmp divert
END enter_unmodelled

/* r11d: the route's number. Its address goes on in xmm7, as the wrapper's last argument. */
HT_FUNCTION hetrace_private_enter
    .cfi_startproc
    shl $HT_ROUTE_SHIFT, %r11
    lea ht_routes(%rip), %r10
    add %r10, %r11
    mov ht_process(%rip), %r10
    cmpl $0, (%r10)
    je stopped
to_wrapper:
    movq %r11, %xmm7
    mov (%r11), %r10
    test %r10, %r10
    jz 1f
    jmp *%r10
1:  lea ht_divert_unbound(%rip), %r10

/* Calls r10 with the integer arguments and r11, then jumps where it says with all restored. */
divert:
    sub $184, %rsp
    .cfi_adjust_cfa_offset 184
    mov %rdi, 0(%rsp)
    mov %rsi, 8(%rsp)
    mov %rdx, 16(%rsp)
    mov %rcx, 24(%rsp)
    mov %r8, 32(%rsp)
    mov %r9, 40(%rsp)
    mov %rax, 48(%rsp)
    .irp n, 0, 1, 2, 3, 4, 5, 6, 7
    movups %xmm\n, 56 + 16 * \n(%rsp)
    .endr
    mov %rsp, %rdi
    mov %r11, %rsi
    call *%r10
    mov %rax, %r10
    mov 0(%rsp), %rdi
    mov 8(%rsp), %rsi
    mov 16(%rsp), %rdx
    mov 24(%rsp), %rcx
    mov 32(%rsp), %r8
    mov 40(%rsp), %r9
    mov 48(%rsp), %rax
    .irp n, 0, 1, 2, 3, 4, 5, 6, 7
    movups 56 + 16 * \n(%rsp), %xmm\n
    .endr
    add $184, %rsp
    .cfi_adjust_cfa_offset -184
    jmp *%r10

/*
 * ht_site_target for a call with nothing to do, without a wrapper's frame. The route is read on
 * both sides of the rest, in case a signal handler replaces the site.
 */
stopped:
    mov %rax, -8(%rsp)
    movabs $HT_SPREAD, %r10
    mov (%rsp), %rax
    add %r11, %rax
    imul %rax, %r10
    shr $HT_SITE_SHIFT, %r10
    shl $5, %r10
    mov ht_self@gottpoff(%rip), %rax
    add %fs:(%rax), %r10
    mov (%rsp), %rax
    cmp %r11, 8(%r10)
    jne 2f
    cmp %rax, (%r10)
    jne 2f
    cmpl $0, 24(%r10)
    jne 2f
    mov 16(%r10), %rax
    cmp %r11, 8(%r10)
    jne 2f
    mov %rax, %r10
    mov -8(%rsp), %rax
    test %r10, %r10
    jz to_wrapper
    jmp *%r10
2:  mov -8(%rsp), %rax
    jmp to_wrapper
    .cfi_endproc

.macro DIVERT name
    HT_FUNCTION \name
    lea ht_divert_\name(%rip), %r10
    jmp divert
    .size \name, . - \name
.endm

HIDDEN ht_call_on_stack
    push %rbp
    .cfi_adjust_cfa_offset 8
    .cfi_rel_offset %rbp, 0
    mov %rsp, %rbp
    .cfi_def_cfa_register %rbp
    mov %rdi, %rsp
    mov %rdx, %rdi
    call *%rsi
    leave
    .cfi_def_cfa %rsp, 8
    ret
END ht_call_on_stack

/* glibc's PTR_DEMANGLE of the word JB_RSP (sysdeps/x86_64/jmpbuf-offsets.h). */
HIDDEN ht_jump_target
    mov 8 * 6(%rdi), %rax
    ror $17, %rax
    xor %fs:0x30, %rax
    ret
END ht_jump_target

/* The sequence that valgrind.h gives. */
HIDDEN ht_tell_valgrind
    mov %rdi, %rax
    .irp bits, 3, 13, 61, 51
    rol $\bits, %rdi
    .endr
    xchg %rbx, %rbx
    ret
END ht_tell_valgrind

#elif defined(__aarch64__)

/* w9: the function's number. The loader expects a lazy slot's address in x16. */
HIDDEN enter_unmodelled
    adrp x10, ht_unmodelled_functions
    add x10, x10, :lo12:ht_unmodelled_functions
    add x9, x10, x9, lsl #HT_UNMODELLED_SHIFT
    ldar x16, [x9]
    cbz x16, 1f
    ldr x17, [x16]
    br x17
1:  adrp x16, ht_divert_unmodelled
    add x16, x16, :lo12:ht_divert_unmodelled
    b divert
END enter_unmodelled

/* w9: the route's number. Its address goes on in d7, as the wrapper's last argument. */
HT_FUNCTION hetrace_private_enter
    .cfi_startproc
    adrp x10, ht_routes
    add x10, x10, :lo12:ht_routes
    add x9, x10, x9, lsl #HT_ROUTE_SHIFT
    fmov d7, x9
    ldar x16, [x9]
    cbz x16, 1f
    br x16
1:  adrp x16, ht_divert_unbound
    add x16, x16, :lo12:ht_divert_unbound

/* Calls x16 with the integer arguments and x9, then jumps where it says with all restored. */
divert:
    stp x29, x30, [sp, #-224]!
    .cfi_adjust_cfa_offset 224
    .cfi_rel_offset x29, 0
    .cfi_rel_offset x30, 8
    mov x29, sp
    stp x0, x1, [sp, #16]
    stp x2, x3, [sp, #32]
    stp x4, x5, [sp, #48]
    stp x6, x7, [sp, #64]
    str x8, [sp, #80]
    stp q0, q1, [sp, #96]
    stp q2, q3, [sp, #128]
    stp q4, q5, [sp, #160]
    stp q6, q7, [sp, #192]
    add x0, sp, #16
    mov x1, x9
    blr x16
    mov x16, x0
    ldp x0, x1, [sp, #16]
    ldp x2, x3, [sp, #32]
    ldp x4, x5, [sp, #48]
    ldp x6, x7, [sp, #64]
    ldr x8, [sp, #80]
    ldp q0, q1, [sp, #96]
    ldp q2, q3, [sp, #128]
    ldp q4, q5, [sp, #160]
    ldp q6, q7, [sp, #192]
    ldp x29, x30, [sp], #224
    .cfi_adjust_cfa_offset -224
    .cfi_restore x29
    .cfi_restore x30
    br x16
    .cfi_endproc

.macro DIVERT name
    HT_FUNCTION \name
    adrp x16, ht_divert_\name
    add x16, x16, :lo12:ht_divert_\name
    b divert
    .size \name, . - \name
.endm

HIDDEN ht_call_on_stack
    stp x29, x30, [sp, #-16]!
    .cfi_adjust_cfa_offset 16
    .cfi_rel_offset x29, 0
    .cfi_rel_offset x30, 8
    mov x29, sp
    .cfi_def_cfa_register x29
    mov sp, x0
    mov x0, x2
    blr x1
    mov sp, x29
    .cfi_def_cfa_register sp
    ldp x29, x30, [sp], #16
    .cfi_adjust_cfa_offset -16
    .cfi_restore x29
    .cfi_restore x30
    ret
END ht_call_on_stack

/*
 * glibc keeps the word JB_SP (sysdeps/aarch64/jmpbuf-offsets.h) xored with a secret of its own. A
 * setjmp of ours, at a stack pointer that we know, gives the secret.
 */
HIDDEN ht_jump_target
    stp x29, x30, [sp, #-352]!
    .cfi_adjust_cfa_offset 352
    .cfi_rel_offset x29, 0
    .cfi_rel_offset x30, 8
    mov x29, sp
    ldr x0, [x0, #8 * 13]
    str x0, [sp, #16]
    add x0, sp, #32
    bl _setjmp
    ldr x0, [sp, #16]
    ldr x1, [sp, #32 + 8 * 13]
    eor x0, x0, x1
    eor x0, x0, x29
    ldp x29, x30, [sp], #352
    .cfi_adjust_cfa_offset -352
    .cfi_restore x29
    .cfi_restore x30
    ret
END ht_jump_target

/* The sequence that valgrind.h gives. */
HIDDEN ht_tell_valgrind
    mov x4, x0
    .irp bits, 3, 13, 51, 61
    ror x12, x12, #\bits
    .endr
    orr x10, x10, x10
    ret
END ht_tell_valgrind

#endif

/* These answer according to who calls, so we may look at their arguments but must not call them. */
DIVERT dlsym
DIVERT dlvsym
DIVERT dlopen
DIVERT dlmopen

/* No frame of ours may be left below these: see frame.c and stacks.c. */
DIVERT longjmp
DIVERT _longjmp
DIVERT siglongjmp
DIVERT __longjmp_chk
DIVERT makecontext
