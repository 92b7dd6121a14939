/* Taking an input apart, and putting it together. */
#include "fuzz.h"

struct bytes bytes_copy(const void *data, size_t size)
{
    struct bytes copy = {0};

    splice_bytes(&copy, 0, 0, data, size);
    return copy;
}

void splice_bytes(struct bytes *bytes, size_t at, size_t removed, const void *data, size_t size)
{
    size_t rest = bytes->size - at - removed;
    uint8_t *made = ht_zalloc(at + size + rest + HT_READ_SLACK);

    if (bytes->at) {
        memcpy(made, bytes->at, at);
        memcpy(made + at + size, bytes->at + at + removed, rest);
    }
    if (data)
        memcpy(made + at, data, size);
    free(bytes->at);
    *bytes = (struct bytes){made, at + size + rest};
}

input input_parse(const uint8_t *data, size_t size)
{
    input files = {0};

    for (size_t at = 0; at < size;) {
        const char *name = (const char *)data + at;
        uint32_t length;

        at += strnlen(name, size - at) + 1 + sizeof length;
        if (at > size || !name[0] || name[0] == '/' || strstr(name, ".."))
            break;
        memcpy(&length, data + at - sizeof length, sizeof length);
        if (length > size - at)
            break;
        HT_PUSH(files, (struct file){ht_format("%s", name), bytes_copy(data + at, length)});
        at += length;
    }
    return files;
}

struct bytes input_join(const input *files)
{
    struct bytes all = bytes_copy(NULL, 0);

    HT_EACH (file, *files) {
        splice_bytes(&all, all.size, 0, file->name, strlen(file->name) + 1);
        splice_bytes(&all, all.size, 0, &(uint32_t){(uint32_t)file->bytes.size}, sizeof(uint32_t));
        splice_bytes(&all, all.size, 0, file->bytes.at, file->bytes.size);
    }
    return all;
}

struct file *input_find(const input *files, const char *name)
{
    HT_EACH (file, *files) {
        if (strcmp(file->name, name) == 0)
            return file;
    }
    return NULL;
}

void input_free(input *files)
{
    HT_EACH (file, *files) {
        free(file->name);
        free(file->bytes.at);
    }
    free(files->items);
}
