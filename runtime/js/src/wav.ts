/**
 * Reads the samples of a WAV file, as `speech/wav.py` does. Mixing and resampling are left to the
 * graph. Node has no reader of its own, and a browser's is not there in a worker.
 */

import { InputError } from "./errors.js";
import type { OpenFile } from "./files.js";

/** The graph's own limit. A longer file is refused before it is decoded. */
const MAX_SAMPLES = 500_000_000;
const BLOCK_SAMPLES = 2 ** 18;

const CONVERT = "convert it with `ffmpeg -i INPUT -ac 1 -ar 16000 converted.wav`";
const RECOVER = "recover it with `ffmpeg -ignore_length 1 -i INPUT converted.wav`";
const JOIN = "join the first ones with `sox a.wav b.wav joined.wav`";
const SPLIT =
  "split it with `ffmpeg -i INPUT -ac 1 -ar 16000 -f segment -segment_time 3600 part%d.wav`";

const [PCM, FLOAT, A_LAW, MU_LAW, EXTENSIBLE] = [1, 3, 6, 7, 0xfffe];
/** A program that writes to a pipe cannot go back to the header. It says 0, or at least this. */
const UNKNOWN_SIZE = 0x7fff0000;

type Decoder = (data: DataView, at: number) => number;

/** By the encoding, and the bytes of a sample. */
const DECODERS: Record<number, Record<number, Decoder>> = {
  [PCM]: {
    1: (data, at) => (data.getUint8(at) - 128) / 2 ** 7,
    2: (data, at) => data.getInt16(at, true) / 2 ** 15,
    3: (data, at) => (data.getInt16(at + 1, true) * 256 + data.getUint8(at)) / 2 ** 23,
    4: (data, at) => data.getInt32(at, true) / 2 ** 31,
  },
  [FLOAT]: {
    4: (data, at) => data.getFloat32(at, true),
    8: (data, at) => data.getFloat64(at, true),
  },
  [A_LAW]: { 1: (data, at) => aLaw(data.getUint8(at)) / 2 ** 15 },
  [MU_LAW]: { 1: (data, at) => muLaw(data.getUint8(at)) / 2 ** 15 },
};

export interface Wav {
  /** The channels take turns. */
  samples: Float32Array;
  sampling_rate: number;
  channels: number;
}

export function readWav(file: OpenFile): Wav {
  const { name, size } = file;
  if (!size) throw new InputError(`${name} is empty: copy or record it again`);
  if (tagAt(file, 0) !== "RIFF" || tagAt(file, 8) !== "WAVE") {
    throw new InputError(`${name} is not a plain WAV file: ${CONVERT}`);
  }
  let [form, at] = [view(file, 0, 0), 12];
  while (at + 8 <= size && tagAt(file, at) !== "data") {
    if (tagAt(file, at) === "fmt ") form = view(file, at + 8, Math.min(sizeAt(file, at), 26));
    at = after(file, at);
  }
  if (at + 8 > size || form.byteLength < 16) {
    throw new InputError(`${name} has a damaged WAV header: copy it again`);
  }

  const field = (place: number) => (place + 2 <= form.byteLength ? form.getUint16(place, true) : 0);
  const [channels, rate, frameBytes] = [field(2), form.getUint32(4, true), field(12)];
  const width = Math.ceil(field(14) / 8);
  const decode = DECODERS[field(0) === EXTENSIBLE ? field(24) : field(0)]?.[width];
  if (!decode) throw new InputError(`${name} is not in PCM, float, A-law or mu-law: ${CONVERT}`);
  if (!frameBytes || frameBytes !== width * channels || !rate) {
    throw new InputError(`${name} has an unusual or damaged WAV header: ${CONVERT}`);
  }
  const count = Math.floor(dataSize(file, at, rate * frameBytes) / frameBytes) * channels;
  if (count > MAX_SAMPLES) {
    throw new InputError(`${name} has more than ${MAX_SAMPLES} samples: ${SPLIT}`);
  }
  const samples = new Float32Array(count);
  for (let first = 0; first < count; first += BLOCK_SAMPLES) {
    const block = samples.subarray(first, first + BLOCK_SAMPLES);
    const data = view(file, at + 8 + first * width, block.length * width);
    for (let index = 0; index < block.length; index++) block[index] = decode(data, index * width);
  }
  return { samples, sampling_rate: rate, channels };
}

/** The bytes of samples. It throws where the header is wrong, since speech would be lost. */
function dataSize(file: OpenFile, chunk: number, bytesPerSecond: number): number {
  const [size, present] = [sizeAt(file, chunk), file.size - chunk - 8];
  if (size === 0 || (size >= UNKNOWN_SIZE && present < UNKNOWN_SIZE)) return present;
  if (size > present) {
    throw new InputError(`${file.name} is cut short: copy it again, or ${RECOVER}`);
  }
  const following = after(file, chunk);
  for (let at = following; isNamed(file, at); at = after(file, at)) {
    if (["RIFF", "data"].includes(tagAt(file, at))) {
      throw new InputError(`${file.name} is several WAV files, end to end: ${JOIN}`);
    }
  }
  const rest = file.size - following;
  const isChunk = isNamed(file, following) && sizeAt(file, following) < rest;
  if (rest > bytesPerSecond / 10 && !isChunk) {
    throw new InputError(`${file.name} has more samples than its header says: ${RECOVER}`);
  }
  return size;
}

/** Returns fewer bytes where the file ends before `length` of them. */
function view(file: OpenFile, start: number, length: number): DataView {
  const { buffer, byteOffset, byteLength } = file.read(start, start + length);
  return new DataView(buffer, byteOffset, byteLength);
}

/** Where the next chunk starts. */
function after(file: OpenFile, chunk: number): number {
  const size = sizeAt(file, chunk);
  return chunk + 8 + size + (size % 2);
}

function isNamed(file: OpenFile, chunk: number): boolean {
  return /^[ -~]{4}$/.test(tagAt(file, chunk));
}

function tagAt(file: OpenFile, chunk: number): string {
  return String.fromCharCode(...file.read(chunk, chunk + 4));
}

function sizeAt(file: OpenFile, chunk: number): number {
  return file.read(chunk + 4, chunk + 8).reduceRight((size, byte) => size * 256 + byte, 0);
}

/** The 16-bit sample of a byte, by the standard G.711. */
function muLaw(code: number): number {
  const [exponent, mantissa] = [(~code >> 4) & 7, ~code & 15];
  const size = ((mantissa * 8 + 132) << exponent) - 132;
  return code & 128 ? size : 0 - size;
}

function aLaw(code: number): number {
  const [exponent, mantissa] = [((code ^ 0x55) >> 4) & 7, (code ^ 0x55) & 15];
  const size = exponent ? (mantissa * 16 + 264) << (exponent - 1) : mantissa * 16 + 8;
  return code & 128 ? size : -size;
}
