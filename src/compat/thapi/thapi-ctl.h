/*
 * THAPI's control interface, over hetrace. Link with -lthapi-ctl. Each call acts on the calling
 * process, does nothing in an untraced run, and returns 0.
 */
#ifndef THAPI_CTL_H
#define THAPI_CTL_H

#ifdef __cplusplus
extern "C" {
#endif

/* Bookkeeping is always on, so these two have nothing to do. */
int thapi_ctl_init(void);
void thapi_ctl_destroy(void);

int thapi_ctl_start(void);
int thapi_ctl_stop(void);

#ifdef __cplusplus
}
#endif

#endif
