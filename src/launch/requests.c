/* Both ends of a request. TRACE/.requests/ID asks, and TRACE/.requests/ID.HOST answers. */
#include "launch/requests.h"

#include "launch/companion.h"
#include "launch/pulse.h"
#include "session/clock.h"
#include "session/sweep.h"
#include "session/text.h"
#include "util/draft.h"
#include "util/report.h"

#include <inttypes.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define POLL_EVERY (250 * HT_MILLISECOND)
#define WAIT_EVERY (20 * HT_MILLISECOND)
#define LONGEST_REQUEST 4096

HT_REGISTRY(services);

static int publish(const char *folder, const char *name, const char *text, size_t size)
{
    struct ht_draft draft;
    char path[PATH_MAX];

    ht_draft_open(&draft, folder, name);
    ht_out_bytes(&draft.out, text, size);
    return ht_draft_publish(&draft, ht_path(path, "%s/%s", folder, name));
}

static char *run_service(const struct ht_service *service, const struct ht_session *session,
                         const char *argument, size_t *size)
{
    struct ht_out out;

    ht_out_open(&out, HT_OUT_MEMORY);
    service->answer(session, argument, &out);
    ht_out_flush(&out);
    *size = out.text_size;
    return out.text;
}

static void serve_one(const char *folder, const char *id, void *context)
{
    static struct ht_map served;
    const struct ht_session *session = context;
    const struct ht_service *service;
    char path[PATH_MAX], request[LONGEST_REQUEST], *argument;
    size_t known = served.keys.count, size;

    if (strchr(id, '.') || ht_map_add(&served, id, strlen(id)) < known ||
        ht_read_file(ht_path(path, "%s/%s", folder, id), request, sizeof request) <= 0 ||
        !(argument = strchr(request, ' ')))
        return;
    *argument++ = '\0';
    HT_EACH_REGISTERED (service, services) {
        if (strcmp(service->name, request) == 0) {
            char *text = run_service(service, session, argument, &size);

            if (ht_exists(path))
                publish(folder, ht_path(path, "%s.%s", id, ht_base_name(session->folder)), text,
                        size);
            free(text);
        }
    }
}

static _Atomic bool leaving;

/* Nothing may be written into a host's folder once the launcher has gone on to close it. */
static pthread_mutex_t beating = PTHREAD_MUTEX_INITIALIZER;

static void beat(const char *folder)
{
    static uint64_t due;

    pthread_mutex_lock(&beating);
    if (!leaving && ht_monotonic_ns() >= due) {
        ht_pulse_beat(folder);
        due = ht_monotonic_ns() + HT_PULSE_EVERY;
    }
    pthread_mutex_unlock(&beating);
}

static pthread_t server_thread;
static pid_t server_process; /* a forked copy of the launcher has no such thread */
static int wake_server = -1;

static void rest(void)
{
    poll(&(struct pollfd){.fd = wake_server, .events = POLLIN}, 1, POLL_EVERY / HT_MILLISECOND);
}

static void *serve(void *pointer)
{
    struct ht_meeting *meeting = pointer;
    const struct ht_session *session = &meeting->session;
    const char *home = session->spool[0] ? session->spool : session->folder;
    char path[PATH_MAX];
    int lock = -1;

    /* One is enough for a host, which spares the shared file system. The others may take over. */
    for (rest(); !leaving; rest()) {
        if (lock < 0)
            lock = ht_open(ht_path(path, "%s/.serving", home), O_RDWR | O_CREAT);
        if (flock(lock, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK)
            continue;
        beat(session->folder);
        ht_list(ht_path(path, "%s/" HT_REQUESTS_FOLDER, meeting->trace), serve_one,
                &meeting->session);
    }
    if (lock >= 0) {
        flock(lock, LOCK_UN);
        close(lock);
    }
    return NULL;
}

static bool start_serving(const struct ht_config *config, struct ht_meeting *meeting)
{
    (void)config;
    ht_pulse_beat(meeting->session.folder);
    wake_server = eventfd(0, EFD_CLOEXEC);
    if (pthread_create(&server_thread, NULL, serve, meeting) == 0)
        server_process = getpid();
    return true;
}

static void stop_serving(const struct ht_config *config, struct ht_meeting *meeting)
{
    (void)config;
    (void)meeting;
    pthread_mutex_lock(&beating);
    leaving = true;
    pthread_mutex_unlock(&beating);

    /* memcheck takes a thread that is left for a leak. One that is stuck on a file is given up. */
    if (server_process == getpid() && eventfd_write(wake_server, 1) == 0)
        pthread_timedjoin_np(server_thread, NULL, &(struct timespec){.tv_sec = time(NULL) + 2});
    server_process = 0;
}

static const struct ht_companion server = {start_serving, stop_serving};
HT_REGISTER(companions, server);

struct asking {
    const struct ht_service *service;
    const char *argument;
    uint64_t deadline;
    char folder[PATH_MAX], id[24];
};

static bool is_here(const char *host_folder)
{
    char here[HT_HOST_NAME_SIZE];

    ht_host_name(here);
    return strcmp(ht_base_name(host_folder), here) == 0;
}

static char *ask_here(const struct asking *asking, const char *folder, struct ht_answer *answer)
{
    struct ht_session session;
    char *text = NULL;

    if (ht_session_attach(&session, folder, 0) < 0)
        return NULL;
    if (ht_session_is_live(&session))
        text = run_service(asking->service, &session, asking->argument, &answer->size);
    answer->state = text ? HT_HOST_ANSWERED : HT_HOST_FINISHED;
    ht_unmap(session.page, sizeof *session.page);
    return text;
}

static char *await(const struct asking *asking, const char *folder, struct ht_answer *answer)
{
    struct ht_session_page page;
    struct stat status;
    char path[PATH_MAX];

    ht_path(path, "%s/%s.%s", asking->folder, asking->id, answer->host);
    while (stat(path, &status) < 0) {
        if (!ht_session_read(folder, &page) || page.finished)
            answer->state = HT_HOST_FINISHED;
        if (answer->state == HT_HOST_FINISHED || ht_monotonic_ns() >= asking->deadline)
            return NULL;
        ht_sleep(WAIT_EVERY);
    }

    char *text = ht_zalloc((size_t)status.st_size + 1);
    long size = ht_read_file(path, text, (size_t)status.st_size + 1);
    answer->size = (size_t)HT_MAX(size, 0);
    answer->state = HT_HOST_ANSWERED;
    return text;
}

static bool post(struct asking *asking, const char *host_folder)
{
    char *request = ht_format("%s %s", asking->service->name, asking->argument);

    ht_mkdir(ht_path(asking->folder, "%s/../" HT_REQUESTS_FOLDER, host_folder));
    sprintf(asking->id, "%016" PRIx64, ht_random());

    int error = publish(asking->folder, asking->id, request, strlen(request));
    free(request);
    return !error || HT_FAIL("cannot write %s: %s", asking->folder, strerror(-error));
}

static void remove_if_ours(const char *folder, const char *name, void *id)
{
    char path[PATH_MAX];

    if (ht_starts_with(name, id))
        ht_unlink(ht_path(path, "%s/%s", folder, name));
}

bool ht_request_of(const ht_paths *hosts, const struct ht_service *service, const char *argument,
                   uint64_t patience_ns, ht_answer_taker *take, void *context)
{
    struct asking asking = {service, argument, .deadline = ht_monotonic_ns() + patience_ns};

    HT_EACH (folder, *hosts) {
        if (!asking.id[0] && !is_here(*folder) && !post(&asking, *folder))
            return false;
    }
    HT_EACH (folder, *hosts) {
        struct ht_answer answer = {.host = ht_base_name(*folder), .state = HT_HOST_SILENT};
        char *text = (is_here(*folder) ? ask_here : await)(&asking, *folder, &answer);

        answer.text = text;
        take(&answer, context);
        free(text);
    }
    if (asking.id[0])
        ht_list(asking.folder, remove_if_ours, asking.id);
    return true;
}

bool ht_request(const char *trace, const struct ht_service *service, const char *argument,
                uint64_t patience_ns, ht_answer_taker *take, void *context)
{
    ht_paths hosts = {0};
    bool ok = ht_trace_find_hosts(trace, &hosts) &&
              ht_request_of(&hosts, service, argument, patience_ns, take, context);

    HT_EACH (folder, hosts)
        free(*folder);
    free(hosts.items);
    return ok;
}
