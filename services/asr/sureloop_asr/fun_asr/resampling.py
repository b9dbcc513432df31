"""Brings a stream of the service's 16 kHz audio to the rate of a model that takes no other."""

from sureloop_platform.speech import SAMPLE_RATE


class Resampler:
    def __init__(self, rate: int) -> None:
        # Most deployments never resample, and so need not hold FFmpeg in the service's own process.
        import av

        self._frame = av.AudioFrame
        self._filter = av.AudioResampler("s16", "mono", rate)

    def convert(self, pcm: bytes | None) -> bytes:
        """The filter holds a few samples back, until None says that the stream has ended."""
        frame = None
        if pcm is not None:
            frame = self._frame("s16", "mono", len(pcm) // 2)
            frame.sample_rate = SAMPLE_RATE
            frame.planes[0].update(pcm)
        return b"".join(bytes(out.planes[0])[: 2 * out.samples] for out in self._filter.resample(frame))
