/* The ways into and out of crash.c. The program's handler is reached by a jump, and finds no frame of ours. */
#include "capture/crash.h"
#include "capture/stub.h"

#if defined(__x86_64__)

HIDDEN ht_crash_entries
    .set entry, 0
    .rept HT_CRASH_ENTRIES
    .balign HT_STUB_SIZE
    mov $entry, %ecx
    jmp 1f
    .set entry, entry + 1
    .endr
1:
    .irp register, rdi, rsi, rdx
    push %\register
    .cfi_adjust_cfa_offset 8
    .endr
    call ht_crash_entered
    .irp register, rdx, rsi, rdi
    pop %\register
    .cfi_adjust_cfa_offset -8
    .endr
    mov %rax, %r11
    xor %eax, %eax
    test %r11, %r11
    jz 2f
    jmp *%r11
2:  ret
END ht_crash_entries

HIDDEN ht_crash_registers
    mov %rbx, 8 * 3(%rdi)
    mov %rbp, 8 * 6(%rdi)
    lea 8(%rsp), %rax
    mov %rax, 8 * 7(%rdi)
    .irp n, 12, 13, 14, 15
    mov %r\n, 8 * \n(%rdi)
    .endr
    mov (%rsp), %rax
    mov %rax, 8 * 16(%rdi)
    ret
END ht_crash_registers

/* Debuggers know a signal's frame by these very bytes, where there is no table for them. */
    nop
HT_FUNCTION ht_crash_return
    .hidden ht_crash_return
    movq $15, %rax
    syscall

#elif defined(__aarch64__)

HIDDEN ht_crash_entries
    .set entry, 0
    .rept HT_CRASH_ENTRIES
    .balign HT_STUB_SIZE
    mov w3, #entry
    b 1f
    .set entry, entry + 1
    .endr
1:  stp x29, x30, [sp, #-48]!
    .cfi_adjust_cfa_offset 48
    .cfi_rel_offset x29, 0
    .cfi_rel_offset x30, 8
    mov x29, sp
    stp x0, x1, [sp, #16]
    str x2, [sp, #32]
    bl ht_crash_entered
    mov x16, x0
    ldp x0, x1, [sp, #16]
    ldr x2, [sp, #32]
    ldp x29, x30, [sp], #48
    .cfi_adjust_cfa_offset -48
    .cfi_restore x29
    .cfi_restore x30
    cbz x16, 2f
    br x16
2:  ret
END ht_crash_entries

HIDDEN ht_crash_registers
    .irp n, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30
    str x\n, [x0, #8 * \n]
    .endr
    mov x1, sp
    stp x1, x30, [x0, #8 * 31]
    ret
END ht_crash_registers

HT_FUNCTION ht_crash_return
    .hidden ht_crash_return
    mov x8, #139
    svc #0

#endif
