/* `hetrace export -o X.pstats`. */
#include "analysis/pstats.h"
#include "cli/export.h"

static const struct ht_exporter exporter = {".pstats", ht_pstats_write};
HT_REGISTER(exporters, exporter);
