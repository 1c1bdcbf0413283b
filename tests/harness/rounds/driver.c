/* Stands in for NVIDIA's driver: two cards, the second of which fails once it is asked to compute. */
#include <stdlib.h>
#include <string.h>

static int first, count = 2;
static unsigned held;

int cuInit(int flags) {
    const char *chosen = getenv("CUDA_VISIBLE_DEVICES");
    if (chosen) count = *chosen != 0, first = !strcmp(chosen, "1") || !strncmp(chosen, "GPU-bb", 6);
    return count ? 0 : 100;
}
int cuGetErrorString(int code, const char **text) { *text = code == 100 ? "no device" : "busy"; return 0; }
int cuDeviceGetCount(int *answer) { *answer = count; return 0; }
int cuDeviceGet(int *device, int index) { *device = first + index; return 0; }
int cuDeviceGetName(char *name, int size, int device) { strcpy(name, "Mock"); return 0; }
int cuDeviceTotalMem_v2(size_t *bytes, int device) { *bytes = 8ul << 30; return 0; }
int cuDeviceGetUuid(char *uuid, int device) { memset(uuid, device ? 0xbb : 0xaa, 16); return 0; }
int cuDevicePrimaryCtxRetain(void **context, int device) { return device ? 46 : 0; }
int cuCtxSetCurrent(void *context) { return 0; }
int cuMemAlloc_v2(void *place, size_t bytes) { return 0; }
int cuMemsetD32_v2(size_t place, unsigned value, size_t words) { held = value; return 0; }
int cuMemcpyDtoH_v2(unsigned *found, size_t place, size_t bytes) { *found = held; return 0; }
