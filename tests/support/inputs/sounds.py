"""Audio for tests: seeded signals for tiny models, and speech from espeak-ng for real ones."""

import io
import subprocess
import wave

import numpy as np
import scipy.signal

RATE = 16000
SENTENCES = {
    "en": [
        "Hello, this is the garden center calling about your order.",
        "The apple trees have arrived, and you can collect them on Friday morning.",
        "Please call us back if you would like them delivered to your house.",
        "We are open every day from nine in the morning until six in the evening.",
        "The weather will be cold next week, so keep the young plants inside.",
        "Thank you very much, and have a wonderful day.",
    ],
    "de": [
        "Guten Tag, hier ist die Bibliothek.",
        "Das Buch ist angekommen, und Sie können es am Freitag abholen.",
        "Wir haben jeden Tag von neun bis sechs Uhr geöffnet.",
        "Vielen Dank und auf Wiederhören.",
    ],
    "es": [
        "Buenos días, le llamamos de la biblioteca.",
        "El libro ha llegado, y puede recogerlo el viernes por la mañana.",
        "Estamos abiertos todos los días hasta las seis de la tarde.",
        "Muchas gracias y hasta pronto.",
    ],
}


def tones(seconds, seed=0, rate=RATE):
    """Notes below 3.4 kHz that swell and fade. A seed gives the same sound at every rate."""
    random = np.random.default_rng(seed)
    samples = np.zeros(round(seconds * rate))
    for start in np.arange(0, seconds - 0.4, 0.2):
        first = int(np.ceil(start * rate))
        times = np.arange(first, first + int(0.4 * rate)) / rate - start
        pitches, levels = random.uniform(100, 3400, (4, 1)), random.uniform(0, 0.1, (4, 1))
        note = (levels * np.sin(2 * np.pi * pitches * times)).sum(0)
        samples[first : first + len(times)] += note * np.sin(np.pi * times / 0.4) ** 2
    return samples.astype(np.float32)


def spoken(text, language="en", rate=RATE):
    """The float samples of `text`, as espeak-ng says it."""
    voice = "en-us" if language == "en" else language
    command = ["espeak-ng", "-v", voice, "-s", "150", "--stdout", text]
    file = subprocess.run(command, check=True, capture_output=True).stdout
    with wave.open(io.BytesIO(file)) as reader:
        samples = np.frombuffer(reader.readframes(len(file)), "<i2") / 32768
        return scipy.signal.resample_poly(samples, rate, reader.getframerate()).astype(np.float32)


def speech(seconds, language="en", rate=RATE):
    """Whole sentences with pauses between them, repeated until they last at least so long."""
    sentences, parts = SENTENCES[language], []
    while sum(map(len, parts)) < seconds * rate:
        sentence = spoken(sentences[len(parts) % len(sentences)], language, rate)
        parts.append(np.pad(sentence, (0, rate // 2)))
    return np.concatenate(parts)
