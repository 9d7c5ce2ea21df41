/** The field for speech, which takes a file or the microphone. The browser decodes both. */

import { byId, element } from "./dom.js";

export interface Recording {
  /** The channels take turns. */
  samples: Float32Array;
  sampling_rate: number;
  channels: number;
}

/** The browser resamples what it decodes to the rate of its context. This is the model's own. */
const RATE = 16000;

const chooser = element("input", { type: "file", accept: "audio/*,video/*" });
const button = element("button", { type: "button" }, "Record");
const note = element("p", { className: "note" });
let recorder: MediaRecorder | undefined;
/** The file or the recording that came last. A recording is there once it has stopped. */
let audio: Promise<Blob> | undefined;

export const RECORDING_FIELD = element(
  "div",
  {},
  element("label", {}, "Recording", chooser),
  element("div", { className: "actions" }, button, note),
);

/** Ends any recording, and returns the samples of what came last. */
export async function readRecording(): Promise<Recording> {
  stopRecording();
  if (!audio) throw new Error("Choose a file or press Record first.");
  const bytes = await (await audio).arrayBuffer();
  const decoded = await new OfflineAudioContext(1, 1, RATE).decodeAudioData(bytes).catch(() => {
    const cure = "convert it with `ffmpeg -i INPUT -ac 1 -ar 16000 converted.wav`";
    throw new Error(`This browser cannot read that recording: ${cure}`);
  });
  const channels = decoded.numberOfChannels;
  const samples = new Float32Array(decoded.length * channels);
  for (let channel = 0; channel < channels; channel++) {
    decoded.getChannelData(channel).forEach((sample, at) => {
      samples[at * channels + channel] = sample;
    });
  }
  return { samples, sampling_rate: RATE, channels };
}

/** This also turns the microphone off. */
export function stopRecording(): void {
  if (!recorder) return;
  recorder.stop();
  for (const track of recorder.stream.getTracks()) track.stop();
  recorder = undefined;
  button.textContent = "Record";
  note.textContent = "Recorded.";
}

async function record(): Promise<void> {
  const started = new MediaRecorder(await navigator.mediaDevices.getUserMedia({ audio: true }));
  audio = new Promise((resolve) => {
    started.ondataavailable = ({ data }) => resolve(data);
  });
  started.start();
  recorder = started;
  chooser.value = byId("error").textContent = "";
  button.textContent = "Stop";
  note.textContent = "Recording…";
}

chooser.onchange = () => {
  stopRecording();
  const [file] = chooser.files ?? [];
  audio = file && Promise.resolve(file);
  note.textContent = "";
};
button.onclick = async () => {
  if (recorder) return stopRecording();
  button.disabled = true; // A second press would leave the first microphone on.
  await record().catch(({ message }: Error) => {
    byId("error").textContent = `No microphone (${message}): allow one, or choose a file.`;
  });
  button.disabled = false;
};
