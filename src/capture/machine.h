/* What machine.S offers to C. */
#ifndef HT_CAPTURE_MACHINE_H
#define HT_CAPTURE_MACHINE_H

#include <stdint.h>

/* Calls `work` on the stack that ends at `top`. */
void ht_call_on_stack(void *top, void (*work)(void *argument), void *argument);

/* The stack pointer that a longjmp to this jmp_buf restores. */
uintptr_t ht_jump_target(const void *jump_buffer);

/* Makes a client request, a number and five arguments. Without valgrind it does nothing. */
void ht_tell_valgrind(const uintptr_t request[6]);

#endif
