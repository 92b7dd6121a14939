/* A plugin that starts Python, and runs some, before anyone can know that it has been loaded. */
#include <stdlib.h>

void Py_Initialize(void);
int PyRun_SimpleString(const char *code);

__attribute__((constructor)) static void start(void)
{
    Py_Initialize();
    PyRun_SimpleString(getenv("FIRST"));
}
