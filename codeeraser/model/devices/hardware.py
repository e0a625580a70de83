"""Choosing a device and a dtype, and finding out how much memory is free."""

import ctypes
import gc
import platform
from functools import cache
from pathlib import Path

import psutil
import torch

from codeeraser.core.errors import CodeEraserError
from codeeraser.core.settings import Settings

# On a CPU, narrower matrices gain nothing from it.
_WIDTH_FOR_BFLOAT16 = 512
_PLENTY = 50
_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4
_CGROUP_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def choose_device(wanted: str) -> torch.device:
    present = {
        "cuda": torch.cuda.is_available(),
        "mps": torch.backends.mps.is_available(),
        "cpu": True,
    }
    if wanted == "auto":
        wanted = next(name for name, there in present.items() if there)
    if not present[wanted]:
        raise CodeEraserError(f"PyTorch finds no {wanted} device here. Leave --device out.")
    # Under a launcher, each process has made another card its current one.
    return torch.device(f"cuda:{torch.cuda.current_device()}" if wanted == "cuda" else wanted)


def choose_dtype(
    settings: Settings, device: torch.device, width: int, rejected: int = 0
) -> torch.dtype:
    """The fastest, or the next after some that were `rejected` for differing from float32."""
    if settings.dtype != "auto":
        return {"float32": torch.float32, "bfloat16": torch.bfloat16}[settings.dtype]
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    elif device.type == "mps":
        native = torch.backends.mps.is_macos_or_newer(14, 0)
    else:
        native = cpu_has_bfloat16() and width >= _WIDTH_FOR_BFLOAT16 and settings.quantize != "int8"
    faster = [torch.bfloat16] * native + [torch.float16] * (device.type != "cpu")
    return next(iter(faster[rejected:]), torch.float32)


def cpu_has_bfloat16() -> bool:
    """Other CPUs emulate it, many times slower than they run float32."""
    features = torch.cpu.get_capabilities()
    return bool(features.get("amx_bf16") or features.get("avx512_bf16"))


def prepare(device: torch.device) -> None:
    """For many passes, of which hardly two have the same shape."""
    if device.type == "cuda":
        # cuDNN's attention builds a plan for each new shape, and the other kernels need none.
        torch.backends.cuda.enable_cudnn_sdp(False)
    if device.type == "cpu" and cpu_has_bfloat16():
        _prefer_onednn()
    if device.type == "cpu" and platform.libc_ver()[0] == "glibc":
        # glibc returns each large block to the system, and faulting it in again can take longer
        # than the arithmetic does.
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_MAX, 0)
        mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)


@cache
def _prefer_onednn() -> None:
    """On AMD's CPUs, oneDNN multiplies float32 matrices twice as fast as MKL. torch uses it only
    under the process-wide setting that allows rounding, so this keeps that setting if a trial
    product shows that nothing is rounded.
    """
    before = torch.get_float32_matmul_precision()
    sample = torch.linspace(1, 2, 256**2).view(256, -1)
    torch.set_float32_matmul_precision("medium")
    is_exact = torch.equal(sample @ torch.eye(256), sample)
    if not is_exact or torch.cuda.is_available():
        torch.set_float32_matmul_precision(before)


def free_memory(device: torch.device, wanted: int | None = None) -> int:
    """With what a dropped model held. That takes time to collect, and so is left alone if many
    times the bytes that are `wanted` are free as it is.
    """
    if wanted is None or _PLENTY * wanted > _free_now(device):
        _release(device)
    return _free_now(device)


def _release(device: torch.device) -> None:
    # Hooks tie a network into reference cycles, and allocators keep what has been freed.
    gc.collect()
    if device.type != "cpu":
        torch.get_device_module(device).empty_cache()
    elif platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def _free_now(device: torch.device) -> int:
    if device.type == "cuda":
        return torch.cuda.mem_get_info(device)[0]
    limits = [Path(file).read_text().strip() for file in _CGROUP_LIMITS if Path(file).is_file()]
    own = psutil.Process().memory_info()
    # The pages of mapped files can be given up at any time.
    held: int = own.rss - getattr(own, "shared", 0)
    allowed = (max(0, int(limit) - held) for limit in limits if limit.isdecimal())
    return min([psutil.virtual_memory().available, *allowed])
