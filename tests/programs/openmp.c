/* Each OpenMP construct, a known number of times. */
#include <omp.h>
#include <stdio.h>

static int fibonacci(int n)
{
    int a, b;

    if (n < 2)
        return n;
#pragma omp task shared(a)
    a = fibonacci(n - 1);
#pragma omp task shared(b)
    b = fibonacci(n - 2);
#pragma omp taskwait
    return a + b; /* NOLINT(clang-analyzer-core.UndefinedBinaryOperatorResult) */
}

int main(void)
{
    int sum = 0, locked = 0, tasks = 0;
    omp_lock_t lock;

    omp_init_lock(&lock);
    for (int round = 0; round < 5; round++) {
#pragma omp parallel num_threads(3)
        {
#pragma omp for schedule(dynamic, 10)
            for (int i = 0; i < 40; i++) {
#pragma omp critical
                sum += i;
            }
            omp_set_lock(&lock);
            locked++;
            omp_unset_lock(&lock);
#pragma omp barrier
#pragma omp single
            tasks += fibonacci(6);
#pragma omp sections
            {
#pragma omp section
                sum++;
#pragma omp section
                locked++;
            }
        }
    }
    printf("%d %d %d\n", sum, locked, tasks);
    return 0;
}
