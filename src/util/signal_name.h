/* Signals by their names. */
#ifndef HT_UTIL_SIGNAL_NAME_H
#define HT_UTIL_SIGNAL_NAME_H

struct ht_signal_name {
    char text[24];
};

/* "SIGSEGV", or "signal 40" for one that has no name. */
struct ht_signal_name ht_signal_name(int number);

#endif
