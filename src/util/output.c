/* Opening and closing a command's output. */
#include "util/output.h"

#include "session/sys.h"
#include "util/report.h"

#include <sys/stat.h>
#include <unistd.h>

bool ht_output_open(struct ht_out *out, const char *path)
{
    int fd = strcmp(path, "-") == 0 ? STDOUT_FILENO : ht_open(path, O_WRONLY | O_CREAT | O_TRUNC);

    if (fd < 0)
        return HT_FAIL("cannot write %s: %s", path, strerror(-fd));
    ht_out_open(out, fd);
    return true;
}

bool ht_output_close(struct ht_out *out, const char *path)
{
    struct stat status;

    if (strcmp(path, "-") == 0)
        return ht_out_finish(out);
    ht_out_flush(out);

    int error = close(out->fd) < 0 && !out->error ? errno : out->error;
    if (error && lstat(path, &status) == 0 && S_ISREG(status.st_mode))
        unlink(path);
    return !error || HT_FAIL("cannot write %s: %s", path, strerror(error));
}
