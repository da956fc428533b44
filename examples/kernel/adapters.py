"""The kernel behind an adapter, and four adapters that each break one promise."""

import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from hypothesis import strategies as st
from kernel import CAPACITY, Kernel
from kernel.capsules import Authority

PLANT = Authority("plant", b"an example key")
STRANGER = Authority("stranger", b"another example key")
VALVES = st.sampled_from(["inlet", "drain", "vent"])


def works():
    pass


def dawdles():
    """Gives the other thread time to get in, if the kernel would let it."""
    time.sleep(0.001)


def jams():
    raise OSError("the valve is stuck")


class KernelAdapter:
    """One client of the kernel. It keeps its last token and its last capsule."""

    actions = st.one_of(
        st.tuples(st.just("move"), VALVES, st.integers(0, 8)),
        st.tuples(st.just("jam"), VALVES, st.integers(0, 8)),
        st.tuples(st.sampled_from(["grant", "revoke", "export", "race"])),
        st.tuples(st.just("restore"), st.sampled_from(["intact", "tampered", "foreign"])),
    )
    result_type = str
    kernel_type = Kernel

    def __init__(self):
        self.reset()

    def reset(self):
        self.kernel = self.kernel_type(PLANT)
        self.token = self.kernel.grant()
        self.capsule = self.kernel.export()
        self.exported = {}

    def snapshot(self):
        client = {"token": self.token.generation, "exported": dict(self.exported)}
        return self.kernel.snapshot() | client

    def apply(self, action):
        match action:
            case ("move" | "jam" as how, valve, flow):
                self.kernel.move(self.token, valve, flow, works if how == "move" else jams)
            case ("grant",):
                self.token = self.kernel.grant()
            case ("revoke",):
                self.kernel.revoke()
            case ("export",):
                self.capsule, self.exported = self.kernel.export(), dict(self.kernel.valves)
                return self.capsule.seal
            case ("race",):
                with ThreadPoolExecutor(2) as pool:
                    wins = pool.map(self.kernel.claim, [self.kernel.epoch] * 2, [dawdles] * 2)
                    return f"{sum(wins)} won"
            case ("restore", "intact"):
                self.kernel.restore(self.capsule)
            case ("restore", "tampered"):
                self.kernel.restore(replace(self.capsule, body='{"inlet": 99}'))
            case ("restore", "foreign"):
                self.kernel.restore(STRANGER.seal({"inlet": 1}))
        return "done"

    def model(self, state, action):
        match action:
            case ("move", valve, flow) if state["token"] == state["generation"]:
                valves = state["valves"] | {valve: flow}
                if sum(valves.values()) <= CAPACITY:
                    return state | {"valves": valves, "moves": state["moves"] + 1}
            case ("grant",):
                return state | {"token": state["generation"]}
            case ("revoke",):
                return state | {"generation": state["generation"] + 1}
            case ("export",):
                return state | {"exported": state["valves"]}
            case ("race",):
                return state | {"epoch": state["epoch"] + 1}
            case ("restore", "intact"):
                return state | {"valves": state["exported"], "generation": state["generation"] + 1}
        return state


class PartialRollback(KernelAdapter):
    """Fails `atomicity`: the valves are put back, and the count of moves is not."""

    class kernel_type(Kernel):
        def rollback(self, valves, moves):
            self.valves = valves


class OrderDependent(KernelAdapter):
    """Fails `determinism`: a result lists the valves in the order of a set."""

    def apply(self, action):
        return " ".join([super().apply(action), *set(self.kernel.valves)])


class AliasedSnapshot(KernelAdapter):
    """Fails `snapshot-isolation`: a snapshot holds the kernel's own dict."""

    def snapshot(self):
        return super().snapshot() | {"valves": self.kernel.valves}


class SemanticMismatch(KernelAdapter):
    """Fails `model-alignment`: tokens outlive a restoration."""

    class kernel_type(Kernel):
        def restore(self, capsule):
            self.valves = self.authority.open(capsule)
