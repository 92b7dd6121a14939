/* The parts of the OpenMP tool interface that are not in the model, and the back end's own links.
 */
#ifndef HT_BACKENDS_OPENMP_OMPT_H
#define HT_BACKENDS_OPENMP_OMPT_H

#include "generated/ompt.h"

/* ompt_data_t: a word that the runtime keeps for the tool with each region and task. */
typedef uint64_t ht_ompt_data;

typedef int ht_ompt_set_callback(int event, void *callback);

/* The runtime's two functions that begin a `single`, for each compiler's code; or 0. */
struct ht_ompt_singles {
    uintptr_t gcc, llvm;
};

void ht_ompt_register_host(ht_ompt_set_callback *set, struct ht_ompt_singles found);
void ht_ompt_register_target(ht_ompt_set_callback *set);
bool ht_ompt_saw_device(void);

/* Exported as ompt_start_tool. */
void *ht_tool_ompt_start_tool(unsigned version, const char *runtime);

#endif
