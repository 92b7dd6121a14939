/* The parts of the OpenMP tool interface that are not in the model, and the back end's own links.
 */
#ifndef HT_BACKENDS_OPENMP_OMPT_H
#define HT_BACKENDS_OPENMP_OMPT_H

#include "generated/ompt.h"

/* ompt_data_t: a word that the runtime keeps for the tool with each region and task. */
typedef uint64_t ht_ompt_data;

typedef int ht_ompt_set_callback(int event, void *callback);

/* Where the runtime lies. Each is 0 if it is not known. */
struct ht_ompt_runtime {
    uintptr_t start, end;
    uintptr_t gcc_single, llvm_single; /* the functions that begin a `single` in each one's code */
};

void ht_ompt_register_host(ht_ompt_set_callback *set, const struct ht_ompt_runtime *found);
void ht_ompt_register_target(ht_ompt_set_callback *set);
bool ht_ompt_saw_device(void);

/* Exported as ompt_start_tool. */
void *ht_tool_ompt_start_tool(unsigned version, const char *runtime);

#endif
