"""Makes Hypothesis give a test the same examples in every world, and in each run in one process."""

from typing import Any

from mregtest.interpreter.patching import Function, after_import, assign, wrap


def fix_examples() -> None:
    """Call this after collection, since pytest imports its plugins past `after_import`."""
    after_import("hypothesis.core", _patch_core)
    after_import("hypothesis.internal.conjecture.providers", _patch_providers)


def _patch_core(core: Any) -> None:
    def wrap_health_check(usual: Function) -> Function:
        def fail_health_check(settings: Any, message: str, label: Any) -> None:
            # pytest gives a test method a new instance for its second run.
            if label.name != "differing_executors":
                usual(settings, message, label)

        return fail_health_check

    def wrap_get_random(usual: Function) -> Function:
        def get_random(test: Any, wrapped: Any) -> Any:
            has_seed = wrapped._hypothesis_internal_use_settings.derandomize
            if has_seed or core.global_force_seed is not None:
                return usual(test, wrapped)
            with assign(core, "global_force_seed", 0):  # A test's own `@seed` outranks this.
                return usual(test, wrapped)

        return get_random

    wrap(core, "get_random_for_wrapped_test", wrap_get_random)
    wrap(core, "fail_health_check", wrap_health_check)


def _patch_providers(providers: Any) -> None:
    # Examples draw on the constants of the modules that are loaded, which depends on earlier tests.
    if hasattr(providers, "_get_local_constants"):
        assign(providers, "_get_local_constants", lambda: providers._local_constants)
