"""Small launches with known results, which between them reach every PTX form that Ridge emits.

`PROBES` has the riskiest first: those whose meaning the emulator is most likely to have mistaken.
"""

import functools

from probes import (
    accesses,
    arithmetic,
    atomics,
    clusters,
    debugging,
    dots,
    roles,
    tensor_memory,
    tma,
)

PROBES = {
    "-".join([probe.__name__, *(getattr(v, "__name__", str(v)) for v in case)]): functools.partial(
        lambda probe, case, launch: probe(launch, *case), probe, case
    )
    for module in (
        tma,
        roles,
        clusters,
        tensor_memory,
        dots,
        atomics,
        accesses,
        debugging,
        arithmetic,
    )
    for probe, cases in module.CASES.items()
    for case in cases
}
