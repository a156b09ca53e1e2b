"""Which devices a set of units runs on."""

from collections import Counter
from collections.abc import Sequence

from build_tools._backends.ascend import targets as ascend
from build_tools._backends.cuda import targets as cuda
from build_tools._backends.cuda.targets import CudaTarget
from build_tools._backends.rocm import targets as rocm
from build_tools._backends.target import Target
from build_tools._plan.model import Device
from build_tools._plan.select import processor


def devices_for(
    code: Sequence[tuple[Target, ...]], backend: str, toolkit: str | None
) -> tuple[Device, ...]:
    """`code` has the archs of each device unit."""
    counts = Counter(code)
    devices = []
    if toolkit:
        for capability, products in cuda.known_devices(toolkit).items():
            picks: Counter[CudaTarget] = Counter()
            for archs, count in counts.items():
                if best := cuda.best_for(
                    capability, (t for t in archs if isinstance(t, CudaTarget))
                ):
                    picks[best] += count
            if picks:
                name = f"{capability // 10}.{capability % 10}"
                devices.append(Device(name, products, cuda.merged(picks), picks.total()))
    else:
        products_of = rocm.products if backend == "rocm" else ascend.products
        for target in dict.fromkeys(target for archs in counts for target in archs):
            served = sum(count for archs, count in counts.items() if target in archs)
            devices.append(Device(target.name, products_of(processor(target)), (target,), served))
    return tuple(devices)
