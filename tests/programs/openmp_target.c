/* Target regions and their data. */
#include <stdio.h>

int main(void)
{
    static int data[1000];

#pragma omp target data map(tofrom : data)
    for (int round = 0; round < 3; round++) {
#pragma omp target teams distribute parallel for
        for (int i = 0; i < 1000; i++)
            data[i] += i;
    }
    printf("%d\n", data[999]);
    return 0;
}
