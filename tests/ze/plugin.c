/* A library that brings the loader in with it, as SYCL's adapter does. */
#include "setup.h"

void run_kernels(void);

void run_kernels(void)
{
    set_up();

    ze_command_list_handle_t list = make_immediate();
    for (int i = 0; i < 3; i++)
        launch(list, add, NULL, NULL);
    finish(list, make_event(PLAIN));
    OK(zeCommandListDestroy(list));
    tear_down();
}
