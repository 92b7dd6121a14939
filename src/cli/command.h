/* Commands, and the table of options from which each one's parser, help and completion come. */
#ifndef HT_CLI_COMMAND_H
#define HT_CLI_COMMAND_H

#include "util/out.h"
#include "util/registry.h"
#include "util/report.h"

#define HT_MAX_OPTIONS 32

struct ht_option {
    const char *name;
    /*
     * What the help calls its value; NULL for a switch. The shells complete DIR, FILE, LIBRARY,
     * and choices in lower case, such as "text|json".
     */
    const char *value;
    const char *help;
    char letter;
    bool repeats; /* given twice, its values are joined by a comma */
};

struct ht_arguments {
    char *values[HT_MAX_OPTIONS]; /* in the table's order; NULL if not given, "1" for a switch */
    const char *trace, *second;   /* the operands */
    char **program;               /* what follows `--` */
};

/* Of a pair, the second may be missing. The shells complete choices that `usage` begins with. */
enum ht_operand {
    HT_OPERAND_NONE,
    HT_OPERAND_TRACE,
    HT_OPERAND_WORD,
    HT_OPERAND_PAIR,
    HT_OPERAND_PROGRAM
};

/* Each registers itself in `commands`. */
struct ht_command {
    const char *name; /* "" for the command that has none */
    const char *usage;
    const char *summary;
    const char *example; /* what follows "hetrace " */
    int place;           /* in the help */
    enum ht_operand operand;
    const struct ht_option *options;
    size_t option_count;
    int (*run)(const struct ht_arguments *arguments);
};

extern const struct ht_command ht_run_command;

/* Parses `argv`, which follows the command's name, and runs it. Returns the exit status. */
int ht_command_run(const struct ht_command *command, char **argv);

/* From now on a closed pipe is a failed write, so the command tidies up and keeps its status. */
void ht_survive_closed_pipe(void);

/* The index among `words` of an option's value, in any case; `otherwise` for NULL; -1, reported. */
int ht_option_choice(const char *option, const char *value, const char *const *words, size_t count,
                     int otherwise);

/* The same for a value that is no option's. `what` names it in the message. */
int ht_word_choice(const char *what, const char *value, const char *const *words, size_t count,
                   int otherwise);

#endif
