/* What a process does when it finds itself on another host than its launcher's. */
#ifndef HT_CAPTURE_REMOTE_H
#define HT_CAPTURE_REMOTE_H

/* Before it joins `trace`: starts a launcher here, if it has come away from one. Signals blocked.
 */
void ht_remote_arrive(const char *trace);

#endif
