/* Noticing that MPI is about to end the job. */
#ifndef HT_BACKENDS_MPI_ABORTS_H
#define HT_BACKENDS_MPI_ABORTS_H

/* Call it once MPI has started, and so has loaded its parts. It keeps errno. */
void ht_mpi_watch_aborts(void);

#endif
