/* Writing the device log. */
#include "session/device_log.h"

#include <stdio.h>

/* Under --max-size, the log takes no more than one part in this many. */
#define SHARE_OF_MAX_SIZE 16

char *ht_device_log_path(char path[PATH_MAX], const char *folder)
{
    return ht_path(path, "%s/" HT_DEVICE_LOG_FILE, folder);
}

/* Runtimes differ in the case of its digits, and in the width of its domain. */
static void respell_address(char *address, size_t size)
{
    unsigned domain, bus, device, function = 0;

    /* NOLINTNEXTLINE(cert-err34-c): a number too large is only a wrong name */
    if (sscanf(address, "%x:%x:%x.%x", &domain, &bus, &device, &function) >= 3)
        snprintf(address, size, "%04x:%02x:%02x.%x", domain, bus & 0xFF, device & 0xFF,
                 function & 0xF);
    else
        address[0] = '\0';
}

void ht_device_log_add(const struct ht_session *session, struct ht_device_entry *entry)
{
    struct ht_session_page *page = session->page;
    char path[PATH_MAX];

    respell_address(entry->address, sizeof entry->address);

    /* Once the run is over, its folder may be gone, or be another run's. */
    if (!session->folder[0] || page->finished || page->device_entries >= HT_MOST_DEVICE_ENTRIES)
        return;

    uint64_t offset = page->device_entries++ * sizeof *entry;
    if (!page->max_size || offset < page->max_size / SHARE_OF_MAX_SIZE)
        ht_write_file(ht_device_log_path(path, session->folder), entry, sizeof *entry, offset);
}
