"""The `determinism` pack: each operator undoes a kind of fix that real projects have made."""

from mregtest_mutators import (
    bounds,
    clocks,
    concurrency,
    copies,
    entropy,
    floats,
    identity,
    machine,
    ordering,
    rollback,
    state,
)


def mregtest_operators() -> list[object]:
    return [
        *(ordering.drop_sort, ordering.set_order, ordering.drop_tiebreak),
        *(entropy.drop_seed, entropy.global_rng, entropy.fresh_entropy),
        *(clocks.wall_clock, clocks.drop_time_arg, clocks.ignore_epoch, clocks.local_time),
        *(identity.leak_address, identity.builtin_hash),
        *(machine.drop_encoding, machine.absolute_path),
        *(copies.drop_copy, state.drop_reset, state.share_state, rollback.drop_rollback),
        *(concurrency.drop_lock, concurrency.drop_fence, concurrency.completion_order),
        bounds.drop_clamp,
        floats.float_order,
    ]
