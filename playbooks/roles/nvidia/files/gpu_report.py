"""Prints as JSON what NVML says of this host's GPUs. It runs on hosts, with nothing but their own Python."""

import ctypes
import json
import re
from pathlib import Path
from typing import Any

_GPU_SENSOR = 0


def text(nvml: ctypes.CDLL, function: str, *before: Any) -> str:
    buffer = ctypes.create_string_buffer(128)
    return buffer.value.decode() if getattr(nvml, function)(*before, buffer, len(buffer)) == 0 else ""


def numbers(nvml: ctypes.CDLL, function: str, kind: Any, *before: Any) -> "list[int] | None":
    """None where this GPU, or this library, does not say."""
    values = (kind * 3)()
    return list(values) if hasattr(nvml, function) and getattr(nvml, function)(*before, values) == 0 else None


def describe(nvml: ctypes.CDLL, index: int) -> "dict[str, Any] | None":
    handle = ctypes.c_void_p()
    if nvml.nvmlDeviceGetHandleByIndex_v2(index, ctypes.byref(handle)) != 0:
        return None  # it has fallen off the bus
    memory = numbers(nvml, "nvmlDeviceGetMemoryInfo", ctypes.c_ulonglong, handle)
    busy = numbers(nvml, "nvmlDeviceGetUtilizationRates", ctypes.c_uint, handle)
    heat = numbers(nvml, "nvmlDeviceGetTemperature", ctypes.c_uint, handle, _GPU_SENSOR)
    power = numbers(nvml, "nvmlDeviceGetPowerUsage", ctypes.c_uint, handle)
    return {
        "uuid": text(nvml, "nvmlDeviceGetUUID", handle),
        "name": text(nvml, "nvmlDeviceGetName", handle),
        "memory_bytes": memory and memory[0],
        "memory_used_bytes": memory and memory[2],
        "utilization_ratio": busy and busy[0] / 100,
        "temperature_celsius": heat and heat[0],
        "power_watts": power and power[0] / 1000,
    }


def report() -> "dict[str, Any]":
    loaded = Path("/proc/driver/nvidia/version")
    module = re.search(r" (\d{3}\.[\d.]+) ", loaded.read_text()) if loaded.exists() else None
    found: dict[str, Any] = {"module": module[1] if module else "", "library": "", "error": "", "gpus": []}
    try:
        nvml = ctypes.CDLL("libnvidia-ml.so.1")
    except OSError:
        return found | {"error": "there is no libnvidia-ml.so.1"}
    nvml.nvmlErrorString.restype = ctypes.c_char_p
    library = re.search(r"libnvidia-ml\.so\.(\S+)", Path("/proc/self/maps").read_text())
    found["library"] = library[1] if library else ""
    count = ctypes.c_uint()
    if status := nvml.nvmlInit_v2() or nvml.nvmlDeviceGetCount_v2(ctypes.byref(count)):
        return found | {"error": nvml.nvmlErrorString(status).decode()}
    gpus = (describe(nvml, index) for index in range(count.value))
    return found | {"gpus": [gpu for gpu in gpus if gpu and gpu["uuid"]]}


if __name__ == "__main__":
    print(json.dumps(report()))
