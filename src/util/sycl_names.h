/* The names that SYCL kernels have in their source. */
#ifndef HT_UTIL_SYCL_NAMES_H
#define HT_UTIL_SYCL_NAMES_H

/* DPC++ puts this before the name of a kernel that is a free function. */
#define HT_SYCL_FUNCTION_PREFIX "__sycl_kernel_"

/*
 * Rewrites a demangled name in place if it is a SYCL kernel's, and returns it. The name only gets
 * shorter. NULL is passed through.
 */
char *ht_sycl_kernel_name(char *name);

#endif
