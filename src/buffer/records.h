/* Making the records that are not API calls, and reading the numbers of an event. */
#ifndef HT_BUFFER_RECORDS_H
#define HT_BUFFER_RECORDS_H

#include "buffer/causes.h"

/* Any integer, handle or address of up to 8 bytes; 0 for a NULL field or any other. */
uint64_t ht_number_in(const struct ht_record *event, const struct ht_field *field);
bool ht_is_number(const struct ht_field *field);

/* Device work, scratch memory, a runtime's start or the end of a marker range. */
void ht_send_instant(struct ht_cause *cause, const struct ht_meaning *meaning,
                     const struct ht_record *event, uint64_t time_ns);

/* What a call that succeeded did to memory. `address` is the value of the meaning's field. */
void ht_send_effect(struct ht_cause *cause, const struct ht_meaning *meaning,
                    const hetrace_api_record_t *call, uint64_t address);

void ht_records_before_fork(void);
void ht_records_after_fork(void);

#endif
