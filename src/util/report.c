/* Writing a message. */
#include "util/report.h"

#include "util/escape.h"

#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

bool (*ht_report_filter)(const char *text);

void ht_report(const char *format, ...)
{
    char text[2048];
    struct ht_out out;
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    if (ht_report_filter && !ht_report_filter(text))
        return;
    ht_out_open(&out, STDERR_FILENO);
    ht_out_text(&out, "hetrace: ");
    ht_out_visible(&out, text, strlen(text));
    ht_out_char(&out, '\n');
    ht_out_flush(&out);
}
