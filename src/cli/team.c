/* Deciding whether every rank runs this command, and speaking each of MPI's binary interfaces. */
#include "cli/team.h"

#include "schema/catalog.h"
#include "session/clock.h"
#include "session/job.h"
#include "session/sys.h"
#include "session/text.h"
#include "util/memory.h"
#include "util/report.h"

#include <dlfcn.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define ROLL_CALL (3 * HT_SECOND)
#define PAUSE (20 * HT_MILLISECOND)
#define LONGEST_MESSAGE ((size_t)1 << 30)

/* Open MPI's plugins look for its symbols in the global scope. */
#define OPEN_FLAGS (RTLD_LAZY | RTLD_GLOBAL)

/* MPI_Init takes longer in a larger job. */
#define INIT_MS 30000
#define INIT_MS_A_RANK 10

/* MPICH's handles are ints, and the others' are addresses. Either goes in one register. */
typedef uintptr_t handle;

static struct {
    int (*init)(int *argc, char ***argv, int wanted, int *provided);
    int (*finalize)(void);
    int (*rank)(handle comm, int *rank);
    int (*size)(handle comm, int *size);
    int (*send)(const void *data, int count, handle type, int to, int tag, handle comm);
    int (*receive)(void *data, int count, handle type, int from, int tag, handle comm,
                   handle status);
    int (*exchange)(const void *out, int count, handle type, void *in, int each, handle as,
                    handle comm);
    handle world, byte, no_status;
    int funneled;
} mpi;

enum {
    MPICH_WORLD = 0x44000000,
    MPICH_BYTE = 0x4c00010d,
    MPICH_NO_STATUS = 1,
    STANDARD_WORLD = 0x101,
    STANDARD_BYTE = 0x247,
    STANDARD_FUNNELED = 1024,
};

struct roll {
    char own[PATH_MAX];
    long length;
    int present;
};

static void count_if_alike(const char *proc, const char *name, void *context)
{
    struct roll *roll = context;
    char path[PATH_MAX], text[PATH_MAX];

    if (name[0] < '1' || name[0] > '9' ||
        ht_read_file(ht_path(path, "%s/%s/cmdline", proc, name), text, sizeof text) !=
            roll->length ||
        memcmp(text, roll->own, (size_t)roll->length) != 0)
        return;
    ht_read_file(ht_path(path, "%s/%s/status", proc, name), text, sizeof text);

    const char *parent = strstr(text, "\nPPid:");
    roll->present += parent && strtol(parent + strlen("\nPPid:"), NULL, 10) == getppid();
}

static bool all_here_are_alike(int count)
{
    uint64_t deadline = ht_monotonic_ns() + ROLL_CALL;
    struct roll roll;

    roll.length = ht_read_file("/proc/self/cmdline", roll.own, sizeof roll.own);
    for (; roll.length > 0 && ht_monotonic_ns() < deadline; ht_sleep(PAUSE)) {
        roll.present = 0;
        ht_list("/proc", count_if_alike, &roll);
        if (roll.present >= count)
            return true;
    }
    return false;
}

/* A rank's script passes the job's variables on, and MPI_Init there would wait for ever. */
static bool is_the_jobs_program(const struct ht_job *job)
{
    const char *command = getenv("OMPI_COMMAND"), *programs = getenv("OMPI_NUM_APP_CTX");
    char path[PATH_MAX], parent[32];

    if (job->size == 1 || !ht_starts_with(program_invocation_short_name, "hetrace") ||
        (command && strcmp(ht_base_name(command), program_invocation_short_name) != 0) ||
        (programs && strcmp(programs, "1") != 0))
        return false;
    ht_read_file(ht_path(path, "/proc/%d/comm", getppid()), parent, sizeof parent);
    parent[strcspn(parent, "\n")] = '\0';
    return (ht_is_job_launcher(parent) || ht_list_matches("slurmstepd palsd", parent)) &&
           all_here_are_alike(job->local_size);
}

static void *open_any(const char *names)
{
    const char *item;
    char path[PATH_MAX];
    void *library = NULL;

    for (size_t length; !library && ht_next_item(&names, &item, &length);)
        library = dlopen(ht_path(path, "%.*s", (int)length, item), OPEN_FLAGS);
    return library;
}

/* Opens one of the files that `doctor` looks for. */
static void *open_unit(const char *name)
{
    for (unsigned unit = 0; unit < ht_unit_count; unit++) {
        if (strcmp(ht_unit_infos[unit].name, name) == 0)
            return open_any(ht_unit_infos[unit].probe);
    }
    return NULL;
}

/* A library that does not speak this launcher's protocol would abort, or see a job of one. */
static void *open_library(void)
{
    const char *names = getenv("HETRACE_MPI_LIBRARY");
    char path[PATH_MAX];
    void *library = NULL;

    if (names && names[0]) {
        while (!library && ht_next_path(&names, path))
            library = dlopen(path, OPEN_FLAGS);
        return library;
    }
    if (getenv("OMPI_COMM_WORLD_RANK") || (getenv("PMIX_RANK") && !getenv("PALS_APID")))
        library = open_unit("openmpi");
    else if (getenv("PMI_RANK") || getenv("PALS_APID"))
        library = open_unit("mpich");
    else
        return NULL;
    return library ? library : open_unit("standard");
}

static void learn_constants(void *library)
{
    int (*abi_version)(int *major, int *minor) = dlsym(library, "MPI_Abi_get_version");
    int major = -1, minor;

    /* An implementation's own interface has this function too, and answers -1. */
    if (abi_version && abi_version(&major, &minor) == 0 && major > 0) {
        mpi.world = STANDARD_WORLD;
        mpi.byte = STANDARD_BYTE;
        mpi.funneled = STANDARD_FUNNELED;
        return;
    }
    mpi.funneled = 1;
    mpi.world = (handle)dlsym(library, "ompi_mpi_comm_world");
    mpi.byte = mpi.world ? (handle)dlsym(library, "ompi_mpi_byte") : MPICH_BYTE;
    mpi.no_status = mpi.world ? 0 : MPICH_NO_STATUS;
    mpi.world = mpi.world ? mpi.world : MPICH_WORLD;
}

static bool load(void)
{
    void *library = open_library();

    if (!library)
        return false;
    mpi.init = dlsym(library, "MPI_Init_thread");
    mpi.finalize = dlsym(library, "MPI_Finalize");
    mpi.rank = dlsym(library, "MPI_Comm_rank");
    mpi.size = dlsym(library, "MPI_Comm_size");
    mpi.send = dlsym(library, "MPI_Send");
    mpi.receive = dlsym(library, "MPI_Recv");
    mpi.exchange = dlsym(library, "MPI_Alltoall");
    learn_constants(library);
    return mpi.init && mpi.finalize && mpi.rank && mpi.size && mpi.send && mpi.receive;
}

static struct ht_team start_mpi(const struct ht_job *job)
{
    struct ht_team team = {0, 1};
    int provided;

    if (load() && mpi.init(NULL, NULL, mpi.funneled, &provided) == 0) {
        mpi.rank(mpi.world, &team.rank);
        mpi.size(mpi.world, &team.size);
        if (team.size > 1)
            return team;
        mpi.finalize();
    }
    if (job->rank == 0)
        ht_report("found no MPI library that works with this launcher, so rank 0 reads alone; "
                  "HETRACE_MPI_LIBRARY names one");
    ht_sleep(ROLL_CALL / 3); /* so that the others' roll call finds us */
    return (struct ht_team){job->rank, 1};
}

/* MPI starts in a child, so that we can still do the work if it aborts or the others never come. */
struct ht_team ht_team_form(void)
{
    struct ht_job job = ht_job_identify();
    int ends[2], status;
    char started;

    if (!is_the_jobs_program(&job) || pipe2(ends, O_CLOEXEC) < 0)
        return (struct ht_team){0, 1};
    signal(SIGCHLD, SIG_DFL);

    pid_t child = fork();
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);

        /* Open MPI gives a rank a terminal, wherever the job's output really goes. */
        setenv("TERM", "dumb", 1);

        struct ht_team team = start_mpi(&job);
        HT_SYS(write, ends[1], "", 1);
        return team;
    }
    close(ends[1]);

    int patience = INIT_MS + INIT_MS_A_RANK * HT_MIN(job.size, 100000);
    if (poll(&(struct pollfd){ends[0], POLLIN, 0}, 1, patience) == 1 &&
        read(ends[0], &started, 1) == 1 && waitpid(child, &status, 0) == child)
        exit(WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status));
    if (child > 0 && kill(child, SIGKILL) == 0)
        waitpid(child, NULL, 0);
    close(ends[0]);
    ht_report("MPI did not start on every rank, so rank %d reads alone", job.rank);
    return (struct ht_team){0, 1};
}

void ht_team_disband(struct ht_team team)
{
    /* Over TCP, MPICH 4.0 can hang in MPI_Finalize if two ranks have never spoken. */
    if (team.size > 1 && mpi.world == MPICH_WORLD && mpi.exchange) {
        char *bytes = ht_zalloc(2 * (size_t)team.size);

        mpi.exchange(bytes, 1, mpi.byte, bytes + team.size, 1, mpi.byte, mpi.world);
        ht_sleep(5 * PAUSE);
        free(bytes);
    }
    if (team.size > 1)
        mpi.finalize();
}

/* MPI ends the job if one of these fails. */
void ht_team_send(int rank, const char *bytes, size_t size)
{
    mpi.send(&size, sizeof size, mpi.byte, rank, 0, mpi.world);
    for (size_t done = 0; done < size; done += LONGEST_MESSAGE)
        mpi.send(bytes + done, (int)HT_MIN(size - done, LONGEST_MESSAGE), mpi.byte, rank, 0,
                 mpi.world);
}

char *ht_team_receive(int rank, size_t *size)
{
    mpi.receive(size, sizeof *size, mpi.byte, rank, 0, mpi.world, mpi.no_status);

    char *bytes = ht_zalloc(*size + 1);
    for (size_t done = 0; done < *size; done += LONGEST_MESSAGE)
        mpi.receive(bytes + done, (int)HT_MIN(*size - done, LONGEST_MESSAGE), mpi.byte, rank, 0,
                    mpi.world, mpi.no_status);
    return bytes;
}
