"""A script that asks NVIDIA's driver for its cards, and with an argument also computes on each.

It runs in a process of its own, outside the sandbox and inside it. It is a string, since an image may hold Python 2.
"""

SCRIPT = """
import ctypes, json, sys, uuid
from ctypes import byref, c_char_p, c_int, c_size_t, c_uint, c_uint64, c_void_p, create_string_buffer

try:
    driver = ctypes.CDLL("libcuda.so.1")
except OSError as error:
    sys.exit("NVIDIA's driver can't be loaded (%s)" % error)

def call(name, *arguments):
    code = getattr(driver, name)(*arguments)
    if code:
        text = c_char_p()
        driver.cuGetErrorString(code, byref(text))
        sys.exit("%s gives CUDA error %d (%s)" % (name, code, (text.value or b"unknown").decode()))

def identify(name, device):
    raw = create_string_buffer(16)
    call(name, raw, device)
    return str(uuid.UUID(bytes=raw.raw))

def compute(device):
    context, place, found = c_void_p(), c_uint64(), c_uint()
    call("cuDevicePrimaryCtxRetain", byref(context), device)
    call("cuCtxSetCurrent", context)
    call("cuMemAlloc_v2", byref(place), c_size_t(4))
    call("cuMemsetD32_v2", place, 2017, c_size_t(1))
    call("cuMemcpyDtoH_v2", byref(found), place, c_size_t(4))
    if found.value != 2017:
        sys.exit("the card gives back other numbers than it was given")

count, device, memory, cards = c_int(), c_int(), c_size_t(), []
name, folder = create_string_buffer(256), create_string_buffer(4096)
ctypes.CDLL("libdl.so.2").dlinfo(c_void_p(driver._handle), 6, folder)  # RTLD_DI_ORIGIN
call("cuInit", 0)
call("cuDeviceGetCount", byref(count))
for index in range(count.value):
    call("cuDeviceGet", byref(device), index)
    call("cuDeviceGetName", name, len(name), device)
    call("cuDeviceTotalMem_v2", byref(memory), device)
    board = identify("cuDeviceGetUuid", device)
    part = identify("cuDeviceGetUuid_v2", device) if hasattr(driver, "cuDeviceGetUuid_v2") else board
    cards.append(dict(uuid=("GPU-" if part == board else "MIG-") + part, board="GPU-" + board))
    cards[-1].update(name=name.value.decode(), memory=memory.value, driver=folder.value.decode())
    if sys.argv[1:]:
        compute(device)
print(json.dumps(cards))
"""
