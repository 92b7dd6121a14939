/*
 * THAPI's switch, over hetrace. Each call acts on the calling process, and does nothing in an
 * untraced run. A program linked with -lThapi starts with tracing stopped, as with THAPI's own;
 * one linked with -lthapi-ctl does not.
 */
#ifndef THAPI_H
#define THAPI_H

#ifdef __cplusplus
extern "C" {
#endif

void thapi_start(void);
void thapi_stop(void);

#ifdef __cplusplus
}
#endif

#endif
