/* Handing a lazy slot's first call on to the loader, as the procedure linkage table would have. */
#include "capture/stub.h"

/* A route's entry. The route is in the last floating-point argument, and has the slot's address. */
HT_FUNCTION ht_route_leave_to_loader
    .hidden ht_route_leave_to_loader
    .cfi_startproc
#if defined(__x86_64__)
    movq %xmm7, %r11
    mov HT_ROUTE_REAL(%r11), %r11
    jmp *(%r11)
#elif defined(__aarch64__)
    fmov x16, d7
    ldr x16, [x16, #HT_ROUTE_REAL]
    ldr x17, [x16]
    br x17
#endif
    .cfi_endproc
    .size ht_route_leave_to_loader, . - ht_route_leave_to_loader
