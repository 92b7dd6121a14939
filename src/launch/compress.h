/* --compress. A host has one process at a time that writes for others, and that one calls this. */
#ifndef HT_LAUNCH_COMPRESS_H
#define HT_LAUNCH_COMPRESS_H

#include "session/session.h"

/* Compresses the segments that no thread can write to again; or, if `ended`, all of them. */
void ht_compress_segments(const struct ht_session *session, bool ended);

#endif
