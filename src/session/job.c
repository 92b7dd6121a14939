/* Telling the job and the rank from the variables that each kind of launcher sets. */
#include "session/job.h"

#include "schema/packet.h"
#include "session/clock.h"
#include "session/sys.h"
#include "session/text.h"

#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

struct launcher {
    const char *rank, *size, *local_size;
    const char *identity[4]; /* at least one must be set; all that are go into the id */
};

/* Inner launchers come first: mpirun or torchrun inside a Slurm step inherits Slurm's variables. */
static const struct launcher launchers[] = {
    {"RANK", "WORLD_SIZE", "LOCAL_WORLD_SIZE", {"TORCHELASTIC_RUN_ID"}},
    {"OMPI_COMM_WORLD_RANK",
     "OMPI_COMM_WORLD_SIZE",
     "OMPI_COMM_WORLD_LOCAL_SIZE",
     {"PMIX_NAMESPACE", "OMPI_MCA_ess_base_jobid", "OMPI_MCA_orte_precondition_transports"}},
    {"PALS_RANKID", "PMI_SIZE", "PALS_LOCAL_SIZE", {"PALS_APID"}},
    {"PMI_RANK", "PMI_SIZE", "MPI_LOCALNRANKS", {"MPI_LOCALNRANKS"}},
    {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "", {"SLURM_STEP_ID"}},
    {"PMI_RANK", "PMI_SIZE", "", {"PMI_JOBID", "PMI_KVSNAME", "FLUX_JOB_ID"}},
    {"PMIX_RANK", "", "", {"PMIX_NAMESPACE"}},
};
#define TORCHRUN (&launchers[0])
#define HYDRA (&launchers[3])

static const char *value_in(char *const *environment, const char *variable)
{
    size_t length = strlen(variable);

    for (; length && environment && *environment; environment++) {
        if (strncmp(*environment, variable, length) == 0 && (*environment)[length] == '=')
            return *environment + length + 1;
    }
    return NULL;
}

static int number_in(char *const *environment, const char *variable, int otherwise)
{
    const char *text = value_in(environment, variable);
    char *end;
    long value = text ? strtol(text, &end, 10) : -1;

    return value >= 0 && value <= INT_MAX && end != text && !*end ? (int)value : otherwise;
}

static int number(const char *variable, int otherwise)
{
    return number_in(environ, variable, otherwise);
}

static const struct launcher *find_launcher(char *const *environment)
{
    for (const struct launcher *l = launchers; l < launchers + HT_COUNT(launchers); l++) {
        for (const char *const *variable = l->identity; *variable; variable++) {
            if (value_in(environment, *variable) &&
                number_in(environment, l->rank, HT_NO_RANK) != HT_NO_RANK)
                return l;
        }
    }
    return NULL;
}

static uint64_t mix_variable(uint64_t hash, const char *variable)
{
    const char *value = getenv(variable);

    return value ? ht_hash(hash, value, strlen(value) + 1) : hash;
}

/*
 * Hydra names the job nowhere in the environment. Its proxy on each host, which is the other end
 * of PMI_FD, has mpiexec's address on its command line.
 */
static uint64_t mix_hydra(uint64_t hash)
{
    struct ucred proxy = {.pid = (pid_t)HT_SYS(getppid, 0)};
    socklen_t size = sizeof proxy;
    char path[PATH_MAX], words[1024];

    HT_SYS(getsockopt, number("PMI_FD", -1), SOL_SOCKET, SO_PEERCRED, &proxy, &size);
    long length = ht_read_file(ht_path(path, "/proc/%d/cmdline", proxy.pid), words, sizeof words);
    for (const char *word = words; word < words + length; word += strlen(word) + 1) {
        const char *value = word + strlen(word) + 1;

        if (value < words + length && ht_list_matches("--control-port --upstream-port", word))
            return ht_hash(hash, value, strlen(value));
    }
    return ht_hash(hash, &proxy.pid, sizeof proxy.pid);
}

static uint64_t identity(const struct launcher *launcher)
{
    uint64_t hash = mix_variable(HT_HASH_SEED, "SLURM_JOB_ID");

    if (launcher == HYDRA)
        return mix_hydra(hash);
    for (const char *const *variable = launcher->identity; *variable; variable++)
        hash = mix_variable(hash, *variable);
    if (launcher == TORCHRUN)
        hash = mix_variable(mix_variable(hash, "MASTER_ADDR"), "MASTER_PORT");
    return hash;
}

int ht_job_rank_in(char *const *environment)
{
    const struct launcher *launcher = find_launcher(environment);

    return launcher ? number_in(environment, launcher->rank, HT_NO_RANK) : HT_NO_RANK;
}

int ht_job_rank(void)
{
    return ht_job_rank_in(environ);
}

struct ht_job ht_job_identify(void)
{
    const struct launcher *launcher = find_launcher(environ);
    struct ht_job job = {ht_random() | 1, ht_job_rank(), 1, 1};

    /* Each command typed into a one-task step, such as `srun --pty bash`, is a run of its own. */
    if (launcher && number(launcher->size, 0) != 1) {
        job.id = identity(launcher) | 1;
        job.size = number(launcher->size, INT_MAX);
        job.local_size = number(launcher->local_size, 0);
        if (!job.local_size && number("SLURM_STEP_NUM_NODES", 0) == 1)
            job.local_size = job.size;
    }
    return job;
}

bool ht_is_job_launcher(const char *name)
{
    return ht_list_matches("mpirun mpirun.* mpiexec mpiexec.* orterun orted prterun prte prted "
                           "hydra_*proxy srun aprun jsrun ssh rsh",
                           ht_base_name(name));
}

uint64_t ht_random(void)
{
    uint64_t value = ht_monotonic_ns() << 22 ^ (uint64_t)HT_SYS(gettid, 0);

    HT_SYS(getrandom, &value, sizeof value, 1 /* GRND_NONBLOCK */);
    return value;
}
