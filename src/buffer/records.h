/* Making the records that are not API calls, and reading the numbers of an event. */
#ifndef HT_BUFFER_RECORDS_H
#define HT_BUFFER_RECORDS_H

#include "buffer/causes.h"

/* Any integer, handle or address of up to 8 bytes; 0 for a NULL field or any other. */
uint64_t ht_number_in(const struct ht_record *event, const struct ht_field *field);
bool ht_is_number(const struct ht_field *field);

/* For the caller to free. */
char *ht_copy_of_text(const struct ht_record *event, const char *field);

/* The record of any event but an entry or an exit. */
void ht_send_instant(struct ht_cause *cause, const struct ht_meaning *meaning,
                     const struct ht_record *event, uint64_t time_ns);

/* Over what is kept from one record to the next. No buffer is touched under it. */
extern pthread_mutex_t ht_records_lock;

void ht_records_before_fork(void);
void ht_records_after_fork(void);

/* device_records.c. `common` has the kind and the operation. */
void ht_send_device_work(struct ht_cause *cause, const struct ht_meaning *meaning,
                         const struct ht_record *event, hetrace_record_t common);
void ht_send_paging(struct ht_cause *cause, const struct ht_meaning *meaning,
                    const struct ht_record *event, hetrace_record_t common);

/* agents.c. Takes a `hetrace:device` event. */
void ht_agents_learn(const struct ht_record *event);

#endif
