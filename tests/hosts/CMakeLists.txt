test_library(skewed_clock skewed_clock.c)
foreach(mpi openmpi mpich)
    test_program(hosts_job_${mpi} job.c PkgConfig::${mpi})
endforeach()
