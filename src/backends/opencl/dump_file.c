/* Writing one file of --dump into the host's folder. */
#include "backends/opencl/dump_parts.h"

#include <stdio.h>

#define FOLDER "dumps"

static char *path_of(char path[PATH_MAX], const char *name)
{
    return ht_path(path, "%s/%s", ht_process.session.folder, name);
}

void ht_dump_file_open(struct ht_dump_file *file, const char *ending)
{
    static _Atomic uint32_t files;
    struct ht_writer *writer = ht_writer();
    char path[PATH_MAX];

    *file = (struct ht_dump_file){.fd = -1};

    /* This gives the process its number, which unlike a pid is never used again. */
    if (!ht_writer_prepare(writer, HT_UNIT_opencl, 1)) {
        file->error = writer && writer->error ? writer->error : -ENOMEM;
        return;
    }
    snprintf(file->name, sizeof file->name, FOLDER "/%u-%06u-%s", writer->process, ++files, ending);
    file->error = ht_mkdir(path_of(path, FOLDER));
    if (!file->error || file->error == -EEXIST) {
        file->fd = ht_open(path_of(path, file->name), O_WRONLY | O_CREAT | O_EXCL);
        file->error = HT_MIN(file->fd, 0);
    }
}

void ht_dump_file_add(struct ht_dump_file *file, const void *data, size_t size)
{
    if (!file->error)
        file->error = ht_write_at(file->fd, data, size, file->size);
    file->size += size;
}

bool ht_dump_file_close(struct ht_dump_file *file)
{
    char path[PATH_MAX];

    if (file->fd >= 0) {
        /* A network file system may report a full disk only now. */
        int closed = (int)HT_SYS(close, file->fd);

        if (!file->error && closed != -EINTR)
            file->error = closed;
        if (file->error)
            ht_unlink(path_of(path, file->name));
    }
    if (file->error)
        ht_warn("some dumps are missing: %s, writing in %s", strerror(-file->error),
                path_of(path, FOLDER));
    return !file->error;
}
