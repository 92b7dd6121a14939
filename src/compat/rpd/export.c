/* `hetrace export -o X.rpd`. */
#include "cli/export.h"

#include "compat/rpd/rows.h"
#include "util/report.h"

/* In one transaction, so that an export that fails or is killed adds nothing. */
static bool append(struct ht_rpd *rpd, struct ht_trace *trace)
{
    struct ht_rpd_rows *rows = ht_zalloc(sizeof *rows);
    struct ht_steps steps;

    rows->rpd = rpd;
    rows->steps = &steps;
    ht_steps_open(&steps, trace);
    for (const struct ht_step *step; !rpd->failed && (step = ht_steps_next(&steps));)
        ht_rpd_rows_add(rows, step);
    ht_rpd_rows_finish(rows);
    ht_steps_close(&steps);
    free(rows);
    return ht_rpd_commit(rpd);
}

static bool write_rpd(struct ht_trace *trace, const char *path)
{
    struct ht_rpd rpd;
    bool ok = ht_rpd_open_to_append(&rpd, path) && append(&rpd, trace);

    if (ok && rpd.had_runs)
        ht_report("%s held other runs, and this one is added to them", path);
    ht_rpd_close(&rpd);
    return ok;
}

static const struct ht_exporter exporter = {".rpd", write_rpd};
HT_REGISTER(exporters, exporter);
