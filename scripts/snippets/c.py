"""The call in C99, for POSIX systems."""

from string import Template

from onnxbake.scripts.snippets.language import Language

_PROGRAM = r"""// With ONNX Runtime's headers in ORT/include, and its library in ORT/lib:
// cc call.c -o call -IORT/include -LORT/lib -Wl,-rpath,ORT/lib -lonnxruntime && ./call
#define _POSIX_C_SOURCE 200112L
#include <onnxruntime_c_api.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_RANK = 8 };

// The inputs or the outputs of a call. It owns the names and the values.
typedef struct {
  size_t count;
  char **names;
  OrtValue **values;
} Tensors;

static const OrtApi *ort;
static OrtAllocator *allocator;

static void require(int condition, const char *message) {
  if (condition) return;
  fprintf(stderr, "%s\n", message);
  exit(EXIT_FAILURE);
}

static void check(OrtStatus *status) {
  if (status) require(0, ort->GetErrorMessage(status));
}

static Tensors new_tensors(size_t count) {
  Tensors tensors = {count, calloc(count, sizeof(char *)), calloc(count, sizeof(OrtValue *))};
  require(tensors.names && tensors.values, "out of memory");
  return tensors;
}

static void release(Tensors tensors) {
  for (size_t n = 0; n < tensors.count; n++) {
    check(ort->AllocatorFree(allocator, tensors.names[n]));
    ort->ReleaseValue(tensors.values[n]);
  }
  free(tensors.names);
  free(tensors.values);
}

static OrtValue **find(Tensors tensors, const char *name) {
  size_t n = 0;
  while (n < tensors.count && strcmp(tensors.names[n], name) != 0) n++;
  if (n == tensors.count) fprintf(stderr, "%s: ", name);
  require(n < tensors.count, "the bundle has no tensor of this name");
  return &tensors.values[n];
}

static inline void *data_of(OrtValue *tensor) {
  void *data;
  check(ort->GetTensorMutableData(tensor, &data));
  return data;
}

// Fills `shape`, and returns the rank.
static size_t shape_of(OrtValue *tensor, int64_t shape[MAX_RANK]) {
  OrtTensorTypeAndShapeInfo *info;
  size_t rank;
  check(ort->GetTensorTypeAndShape(tensor, &info));
  check(ort->GetDimensionsCount(info, &rank));
  check(ort->GetDimensions(info, shape, MAX_RANK));
  ort->ReleaseTensorTypeAndShapeInfo(info);
  return rank;
}

// Replaces an input with a new tensor, which the caller then fills.
static OrtValue *new_input(Tensors inputs, const char *name, ONNXTensorElementDataType type,
                           const int64_t *shape, size_t rank) {
  OrtValue **place = find(inputs, name);
  ort->ReleaseValue(*place);
  check(ort->CreateTensorAsOrtValue(allocator, shape, rank, type, place));
  return *place;
}

// $empty_note
static Tensors empty_inputs(OrtSession *session) {
  size_t count, rank;
  check(ort->SessionGetInputCount(session, &count));
  Tensors inputs = new_tensors(count);
  for (size_t n = 0; n < count; n++) {
    OrtTypeInfo *input;
    const OrtTensorTypeAndShapeInfo *info;
    ONNXTensorElementDataType type;
    const int64_t zeros[MAX_RANK] = {0};
    check(ort->SessionGetInputName(session, n, allocator, &inputs.names[n]));
    check(ort->SessionGetInputTypeInfo(session, n, &input));
    check(ort->CastTypeInfoToTensorInfo(input, &info));
    check(ort->GetTensorElementType(info, &type));
    check(ort->GetDimensionsCount(info, &rank));
    require(rank <= MAX_RANK, "an input has too many dimensions");
    check(ort->CreateTensorAsOrtValue(allocator, zeros, rank, type, &inputs.values[n]));
    ort->ReleaseTypeInfo(input);
  }
  return inputs;
}

// Releases the inputs, and returns all the outputs.
static Tensors run(OrtSession *session, Tensors inputs) {
  size_t count;
  check(ort->SessionGetOutputCount(session, &count));
  Tensors outputs = new_tensors(count);
  for (size_t n = 0; n < count; n++) {
    check(ort->SessionGetOutputName(session, n, allocator, &outputs.names[n]));
  }
  check(ort->Run(session, NULL, (const char *const *)inputs.names,
                 (const OrtValue *const *)inputs.values, inputs.count,
                 (const char *const *)outputs.names, count, outputs.values));
  release(inputs);
  return outputs;
}

$functions

int main(void) {
  // $telemetry_note
  setenv("ORT_DISABLE_TELEMETRY", "1", 0);
  ort = OrtGetApiBase()->GetApi(23);
  require(ort != NULL, "ONNX Runtime 1.23 or later is needed");

  OrtEnv *env;
  OrtSessionOptions *options;
  OrtSession *session;
  const char *path = $path;
  check(ort->CreateEnv(ORT_LOGGING_LEVEL_FATAL, "call", &env));
  check(ort->GetAllocatorWithDefaultOptions(&allocator));
  check(ort->CreateSessionOptions(&options));
  check(ort->CreateSession(env, path, options, &session));

  Tensors inputs = empty_inputs(session);
$body

  ort->ReleaseSession(session);
  ort->ReleaseSessionOptions(options);
  ort->ReleaseEnv(env);
  return 0;
}"""
_ONE_CALL = """\
Tensors outputs = run(session, inputs);
$printing
release(outputs);"""
_STREAM = r"""for (;;) {
  $parameters
  Tensors outputs = run(session, inputs);
  print_text(*find(outputs, $output), 0);
  fflush(stdout);
  // $paused_note
  if (*(int64_t *)data_of(*find(outputs, "finish_reason")) != 3) {
    release(outputs);
    break;
  }
  inputs = empty_inputs(session);
  for (size_t n = 0; n < outputs.count; n++) {
    if (strncmp(outputs.names[n], "next_state.", strlen("next_state.")) != 0) continue;
    OrtValue **state = find(inputs, outputs.names[n] + strlen("next_"));
    ort->ReleaseValue(*state);
    *state = outputs.values[n];
    outputs.values[n] = NULL;
  }
  release(outputs);
}
putchar('\n');"""
_PRINT_ROWS = r"""const char *columns[] = {$names};
int64_t shape[MAX_RANK];
shape_of(*find(outputs, columns[0]), shape);
for (int64_t row = 0; row < shape[0]; row++) {
  for (int column = 0; column < $count; column++) {
    if (column > 0) putchar('\t');
    print_text(*find(outputs, columns[column]), row);
  }
  putchar('\n');
}"""

_FEED_UTF8 = """\
// Each row is UTF-8, padded with 0xFF.
static void feed_utf8(Tensors inputs, const char *name, const char **rows, int64_t count) {
  int64_t width = 0;
  for (int64_t n = 0; n < count; n++) {
    if ((int64_t)strlen(rows[n]) > width) width = strlen(rows[n]);
  }
  const int64_t shape[] = {count, width};
  char *bytes = data_of(new_input(inputs, name, ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT8, shape, 2));
  if (width == 0) return;
  memset(bytes, 0xFF, count * width);
  for (int64_t n = 0; n < count; n++) memcpy(bytes + n * width, rows[n], strlen(rows[n]));
}"""
_FEED_STRINGS = """\
static void feed_strings(Tensors inputs, const char *name, const char **rows, int64_t count) {
  OrtValue *tensor = new_input(inputs, name, ONNX_TENSOR_ELEMENT_DATA_TYPE_STRING, &count, 1);
  check(ort->FillStringTensor(tensor, rows, count));
}"""
_FEED_INTEGERS = """\
static void feed_integers(Tensors inputs, const char *name, const int64_t *values, int64_t count) {
  OrtValue *tensor = new_input(inputs, name, ONNX_TENSOR_ELEMENT_DATA_TYPE_INT64, &count, 1);
  memcpy(data_of(tensor), values, count * sizeof *values);
}"""
_FEED_FLOATS = """\
static void feed_floats_in(Tensors inputs, const char *name, const char *path) {
  FILE *file = fopen(path, "rb");
  require(file != NULL && fseek(file, 0, SEEK_END) == 0, "cannot read the samples");
  int64_t count = ftell(file) / sizeof(float);
  OrtValue *tensor = new_input(inputs, name, ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT, &count, 1);
  rewind(file);
  require(fread(data_of(tensor), sizeof(float), count, file) == (size_t)count, "a short read");
  fclose(file);
}"""

_PRINT_UTF8 = """\
// Prints the first text of a row, which ends at its padding.
static void print_text(OrtValue *output, int64_t row) {
  int64_t shape[MAX_RANK];
  size_t rank = shape_of(output, shape);
  int64_t width = shape[rank - 1], start = row * width * (rank == 3 ? shape[1] : 1);
  const unsigned char *bytes = data_of(output);
  for (int64_t n = start; n < start + width && bytes[n] != 0xFF; n++) putchar(bytes[n]);
}"""
_PRINT_STRING = """\
// Prints the first text of a row.
static void print_text(OrtValue *output, int64_t row) {
  int64_t shape[MAX_RANK];
  size_t rank = shape_of(output, shape), index = row * (rank == 2 ? shape[1] : 1), size;
  check(ort->GetStringTensorElementLength(output, index, &size));
  char *text = malloc(size + 1);
  require(text != NULL, "out of memory");
  check(ort->GetStringTensorElement(output, size, index, text));
  fwrite(text, 1, size, stdout);
  free(text);
}"""
_PRINT_NUMBERS = Template("""\
static void print_numbers(OrtValue *output) {
  int64_t shape[MAX_RANK], count = 1;
  size_t rank = shape_of(output, shape);
  for (size_t axis = 0; axis < rank; axis++) count *= shape[axis];
  const $type *numbers = data_of(output);
  putchar('[');
  for (int64_t n = 0; n < count; n++) printf(n > 0 ? ", %.9g" : "%.9g", (double)numbers[n]);
  puts("]");
}""")

call = Language(
    indent="  ",
    # An octal escape has at most three digits, whereas a hex escape would take in what follows.
    escape=lambda character: "".join(f"\\{byte:03o}" for byte in character.encode()),
    program=_PROGRAM,
    one_call=_ONE_CALL,
    stream=_STREAM,
    feeds={
        "UINT8": "feed_utf8(inputs, $name, (const char *[]){$values}, $count);",
        "STRING": "feed_strings(inputs, $name, (const char *[]){$values}, $count);",
        "INT64": "feed_integers(inputs, $name, (const int64_t[]){$values}, $count);",
        "FLOAT": "feed_floats_in(inputs, $name, $values);",
    },
    feeders={
        "UINT8": _FEED_UTF8,
        "STRING": _FEED_STRINGS,
        "INT64": _FEED_INTEGERS,
        "FLOAT": _FEED_FLOATS,
    },
    printers={
        "UINT8": _PRINT_UTF8,
        "STRING": _PRINT_STRING,
        "FLOAT": _PRINT_NUMBERS.substitute(type="float"),
        "INT64": _PRINT_NUMBERS.substitute(type="int64_t"),
    },
    print_numbers="print_numbers(*find(outputs, $output));",
    print_rows=_PRINT_ROWS,
).call
