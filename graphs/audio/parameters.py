"""What a caller says about the samples that it gives."""

from onnxbake.graphs.limits import CHANNELS, SAMPLING_RATES
from onnxbake.graphs.parameters import Parameter

RATE = 16000
"""The sampling rate that the features are computed at."""

_RATE_HELP = "The samples of one channel in a second of the audio."
_CHANNELS_HELP = "The audio's channels, whose samples take turns as in a WAV file."

AUDIO_PARAMETERS = {
    "sampling_rate": Parameter("sampling_rate", "integer", RATE, _RATE_HELP, *SAMPLING_RATES),
    "channels": Parameter("channels", "integer", 1, _CHANNELS_HELP, 1, CHANNELS),
}
