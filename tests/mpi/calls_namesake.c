/* Calls namesake.c. */
int mpi_initialized(void);

int main(void)
{
    return mpi_initialized();
}
