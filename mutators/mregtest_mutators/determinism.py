"""The `determinism` pack: each operator undoes a kind of fix that real projects have made."""

from mregtest_mutators import (
    bounds,
    clocks,
    concurrency,
    copies,
    entropy,
    floats,
    identity,
    locks,
    machine,
    machine_defaults,
    ordering,
    pinned_times,
    rollback,
    set_order,
    sharing,
    state,
    tasks,
    time_zones,
)


def mregtest_operators() -> list[object]:
    return [
        *(ordering.drop_sort, set_order.set_order, ordering.drop_tiebreak),
        *(entropy.drop_seed, entropy.global_rng, entropy.fresh_entropy),
        *(clocks.wall_clock, pinned_times.drop_time_arg, pinned_times.ignore_epoch),
        time_zones.local_time,
        *(identity.leak_address, identity.builtin_hash),
        *(machine.drop_encoding, machine.absolute_path, machine_defaults.machine_default),
        *(copies.drop_copy, state.drop_reset, sharing.share_state, rollback.drop_rollback),
        *(locks.drop_lock, locks.narrow_lock),
        *(concurrency.drop_fence, concurrency.completion_order, tasks.drop_await),
        tasks.drop_reference,
        bounds.drop_clamp,
        floats.float_order,
    ]
