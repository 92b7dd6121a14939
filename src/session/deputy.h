/* What a traced process and the launcher that it starts on another host must agree on. */
#ifndef HT_SESSION_DEPUTY_H
#define HT_SESSION_DEPUTY_H

/* `HOST:PATH`: the host on which this process has a launcher, and that launcher's file. */
#define HT_LAUNCHER_VARIABLE "HETRACE_LAUNCHER"

/*
 * That file is run as `host-deputy -- PID`. It says on stderr why it cannot watch the process, or
 * else its own pid, and then closes stderr.
 */
#define HT_DEPUTY_NAME "host-deputy"

#endif
