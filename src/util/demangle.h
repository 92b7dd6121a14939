/* The names of C++ and Fortran functions, and of SYCL kernels, as people write them. */
#ifndef HT_UTIL_DEMANGLE_H
#define HT_UTIL_DEMANGLE_H

/*
 * A string for the caller to free. NULL if the name is not mangled, would pass 64 KiB, or is of C++
 * and there is no demangler.
 */
char *ht_demangle(const char *name);

/*
 * What to call the function of an ELF symbol: demangled, and without a version or the suffix of a
 * part or copy that the compiler made. The caller frees it.
 */
char *ht_function_name(const char *symbol);

#endif
