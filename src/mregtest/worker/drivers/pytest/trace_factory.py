"""Sets up the trace of each test, with the encoder and the masks that apply to it."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache

import pytest

from mregtest._scenario import ScenarioOptions
from mregtest.trace.encoding import LenientEncoder
from mregtest.trace.encoding.addresses import data_without_addresses
from mregtest.trace.encoding.digests import Digests
from mregtest.trace.encoding.format_one import FormatOneWalk
from mregtest.trace.encoding.lenient import LenientWalk, OverLimit, SharedState
from mregtest.trace.lines import trace_hash
from mregtest.trace.recording.outputs.ports import ChosenPorts
from mregtest.trace.recording.sampling import Sampler
from mregtest.trace.recording.test_trace import FormatOneTrace, TestTrace
from mregtest.trace.recording.tracer import Tracer
from mregtest.trace.recording.unordered_events import EveryGroup
from mregtest.trace.secrets.known import Secrets
from mregtest.trace.secrets.scrubbing import scrub_events
from mregtest.trace.secrets.variables import ENVIRONMENT
from mregtest.worker import features
from mregtest.worker.drivers.path_masks import masked_as_json, masked_paths
from mregtest.worker.session import Session


class TraceFactory:
    """Holds what the traces of all the tests in one process share."""

    def __init__(self, session: Session) -> None:
        runtime = session.runtime
        self._session = session
        self._mask_paths = masked_paths(session.boot)
        self._mask_idents = runtime.installed_world.schedule.mask_idents
        self._encoder_for = cache(self._new_encoder)
        self._format = session.boot.trace_format
        self._is_format_one = self._format == 1
        self.ports = ChosenPorts()
        self.tracer: Tracer | None = None
        if session.boot.values:
            self.tracer = Tracer(runtime.events, runtime.call_tracer, session.boot.scratch)
            runtime.events.tasks.follow(runtime.events.is_package, self._format)
            if self._format > 2:
                self.ports.install()

    def _new_encoder(self, ignore: tuple[str, ...]) -> LenientEncoder:
        return LenientEncoder(
            hook=self._session.encoding_hook,
            ignore=[*self._session.boot.ignore, *ignore],
            walk=FormatOneWalk if self._is_format_one else LenientWalk,
        )

    def _mask(self, line: bytes) -> bytes:
        line = self.ports.mask(self._mask_idents(self._mask_paths(line)))
        return self.tracer.files.mask_temporary_names(line) if self.tracer else line

    def new_trace(
        self, name: str, options: ScenarioOptions, write: Callable[[bytes], None]
    ) -> TestTrace:
        request = self._session.request
        encoder = self._encoder_for(options.ignore)
        encoder.shared = SharedState(self._digests(options, request.contents_folder), self._format)
        kind = FormatOneTrace if self._is_format_one else TestTrace
        preempts = self._session.runtime.installed_world.schedule.preempts
        left_out = EveryGroup() if preempts else request.inputs.open_orders.get(name, ())
        sampler = Sampler() if request.inputs.samples_large_values else None
        return kind(write, encoder, self._mask, left_out, sampler)

    def digest_of_parameters(self, item: pytest.Item) -> str:
        """Return a digest of a test's parameters, if it has some and the request asks for that."""
        if self._session.request.inputs.digests_parameters and hasattr(item, "callspec"):
            with suppress(OverLimit):
                return trace_hash(self._mask(LenientEncoder().event("", item.callspec.params)))
        return ""

    def _digests(self, options: ScenarioOptions, folder: str) -> Digests:
        """Return digests that hide what a line of the trace would hide."""
        if self._is_format_one:
            return Digests()
        known: list[Secrets] = [ENVIRONMENT]
        if options.cassette is not None:
            known.append(features.cassettes().SEEN)

        def mask_data(data: bytes) -> bytes:
            data = data_without_addresses(masked_as_json(self._mask, data))
            for secrets in known:
                data = secrets.scrub_bytes(data)
            return data

        def mask_json(lines: bytes) -> bytes:
            lines = self._mask(lines)
            for secrets in known:
                lines = scrub_events(lines, secrets)
            return lines

        return Digests(mask_data, mask_json, folder)
