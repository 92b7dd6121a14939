/* How a launcher tells its program's processes who may sample them. */
#ifndef HT_BACKENDS_SAMPLE_PERMIT_H
#define HT_BACKENDS_SAMPLE_PERMIT_H

/* `PID@HOST` of the launcher. It is set only with --sample. */
#define HT_SAMPLER_VARIABLE "HETRACE_SAMPLED_BY"

#endif
