/* Drafts of files. */
#include "util/draft.h"

#include "session/sys.h"

void ht_draft_open(struct ht_draft *draft, const char *folder, const char *name)
{
    int fd = ht_open(ht_path(draft->path, "%s/.%s", folder, name), O_WRONLY | O_CREAT | O_TRUNC);

    /* -EPERM would be taken for HT_OUT_MEMORY. */
    ht_out_open(&draft->out, fd < 0 ? -EBADF : fd);
    draft->out.error = fd < 0 ? -fd : 0;
}

int ht_draft_publish(struct ht_draft *draft, const char *path)
{
    ht_out_flush(&draft->out);

    /* A network file system may tell of a full disk only now. */
    int closed = draft->out.fd < 0 ? 0 : (int)HT_SYS(close, draft->out.fd);
    int error = draft->out.error ? -draft->out.error : closed;
    if (!error)
        error = ht_rename(draft->path, path);
    if (error)
        ht_unlink(draft->path);
    return error;
}
