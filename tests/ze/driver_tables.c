/* What the loader looks for in a driver: one function for each of its tables. */
#include "driver.h"

static ze_dditable_t ze;
static zes_dditable_t zes;
static zet_dditable_t zet;

__attribute__((constructor)) static void fill(void)
{
    fill_objects(&ze);
    fill_devices(&ze, &zes);
    fill_events(&ze);
    fill_lists(&ze);
    fill_images(&ze);
}

#define TABLE(api, name)                                                                           \
    ZE_DLLEXPORT ze_result_t api##Get##name##ProcAddrTable(ze_api_version_t version,               \
                                                           __typeof__((api).name) *table)          \
    {                                                                                              \
        (void)version;                                                                             \
        *table = (api).name;                                                                       \
        return ZE_RESULT_SUCCESS;                                                                  \
    }

TABLE(ze, Global)
TABLE(ze, Driver)
TABLE(ze, Device)
TABLE(ze, DeviceExp)
TABLE(ze, Context)
TABLE(ze, CommandQueue)
TABLE(ze, CommandList)
TABLE(ze, Image)
TABLE(ze, ImageExp)
TABLE(ze, Fence)
TABLE(ze, EventPool)
TABLE(ze, Event)
TABLE(ze, EventExp)
TABLE(ze, Module)
TABLE(ze, ModuleBuildLog)
TABLE(ze, Kernel)
TABLE(ze, KernelExp)
TABLE(ze, Sampler)
TABLE(ze, PhysicalMem)
TABLE(ze, Mem)
TABLE(ze, VirtualMem)
TABLE(ze, FabricVertexExp)
TABLE(ze, FabricEdgeExp)
TABLE(zes, Driver)
TABLE(zes, Device)
TABLE(zes, Scheduler)
TABLE(zes, PerformanceFactor)
TABLE(zes, Power)
TABLE(zes, Frequency)
TABLE(zes, Engine)
TABLE(zes, Standby)
TABLE(zes, Firmware)
TABLE(zes, Memory)
TABLE(zes, FabricPort)
TABLE(zes, Temperature)
TABLE(zes, Psu)
TABLE(zes, Fan)
TABLE(zes, Led)
TABLE(zes, Ras)
TABLE(zes, Diagnostics)
TABLE(zet, Device)
TABLE(zet, Context)
TABLE(zet, CommandList)
TABLE(zet, Module)
TABLE(zet, Kernel)
TABLE(zet, MetricGroup)
TABLE(zet, MetricGroupExp)
TABLE(zet, Metric)
TABLE(zet, MetricStreamer)
TABLE(zet, MetricQueryPool)
TABLE(zet, MetricQuery)
TABLE(zet, TracerExp)
TABLE(zet, Debug)
