"""The call in Go, on the binding github.com/yalue/onnxruntime_go."""

from string import Template

from onnxbake.scripts.snippets.language import Language

BINDING = "github.com/yalue/onnxruntime_go@v1.38.1"

_PROGRAM = """\
// This version of the binding needs cgo, and ONNX Runtime 1.31 or later. Save this as main.go:
// go mod init call && go get $binding
// ORT_DYLIB_PATH=/path/to/libonnxruntime.so go run .
package main

import (
	"fmt"
	"log"
	"os"

	ort "github.com/yalue/onnxruntime_go"
)

// The inputs or the outputs of a call, by name.
type tensors map[string]ort.Value

type bundle struct {
	session         *ort.DynamicAdvancedSession
	inputs, outputs []ort.InputOutputInfo
}

func main() {
	// $telemetry_note
	if _, isSet := os.LookupEnv("ORT_DISABLE_TELEMETRY"); !isSet {
		check(os.Setenv("ORT_DISABLE_TELEMETRY", "1"))
	}
	ort.SetSharedLibraryPath(os.Getenv("ORT_DYLIB_PATH"))
	check(ort.InitializeEnvironment(ort.WithLogLevelFatal()))
	defer ort.DestroyEnvironment()
	model := open($path)
	defer model.session.Destroy()

	inputs := model.emptyInputs()
$body
}

// The binding tells a file's signature only by loading it, so the file is loaded twice.
func open(path string) bundle {
	inputs, outputs, err := ort.GetInputOutputInfo(path)
	check(err)
	session := must(ort.NewDynamicAdvancedSession(path, names(inputs), names(outputs), nil))
	return bundle{session, inputs, outputs}
}

func names(infos []ort.InputOutputInfo) (all []string) {
	for _, info := range infos {
		all = append(all, info.Name)
	}
	return all
}

// $empty_note
func (b bundle) emptyInputs() tensors {
	inputs := tensors{}
	for _, info := range b.inputs {
		zeros := make(ort.Shape, len(info.Dimensions))
		if info.DataType == ort.TensorElementDataTypeString {
			inputs[info.Name] = must(ort.NewStringTensor(zeros))
		} else {
			// The binding asks for at least one byte, even where the shape needs none.
			inputs[info.Name] = must(ort.NewCustomDataTensor(zeros, []byte{0}, info.DataType))
		}
	}
	return inputs
}

// Destroys the inputs, and returns all the outputs.
func (b bundle) run(inputs tensors) tensors {
	defer inputs.destroy()
	var feeds []ort.Value
	for _, info := range b.inputs {
		feeds = append(feeds, inputs[info.Name])
	}
	results := make([]ort.Value, len(b.outputs))
	check(b.session.Run(feeds, results))
	outputs := tensors{}
	for n, info := range b.outputs {
		outputs[info.Name] = results[n]
	}
	return outputs
}

func (t tensors) set(name string, value ort.Value) {
	if t[name] == nil {
		log.Fatalf("the bundle has no input %s", name)
	}
	check(t[name].Destroy())
	t[name] = value
}

func (t tensors) destroy() {
	for _, value := range t {
		check(value.Destroy())
	}
}

$functions

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}"""
_ONE_CALL = """\
outputs := model.run(inputs)
defer outputs.destroy()
$printing"""
_STREAM = """\
for {
	$parameters
	outputs := model.run(inputs)
	fmt.Print(textAt(outputs[$output], 0))
	// $paused_note
	if outputs["finish_reason"].(*ort.Tensor[int64]).GetData()[0] != 3 {
		outputs.destroy()
		break
	}
	inputs = model.emptyInputs()
	for name := range inputs {
		if state, isState := outputs["next_"+name]; isState {
			inputs.set(name, state)
			delete(outputs, "next_"+name)
		}
	}
	outputs.destroy()
}
fmt.Println()"""
_PRINT_ROWS = """\
columns := []string{$names}
for row := int64(0); row < outputs[columns[0]].GetShape()[0]; row++ {
	line := textAt(outputs[columns[0]], row)
	for _, name := range columns[1:] {
		line += "\\t" + textAt(outputs[name], row)
	}
	fmt.Println(line)
}"""

_UTF8_TENSOR = """\
// Each row is UTF-8, padded with 0xFF.
func utf8Tensor(rows ...string) ort.Value {
	width := 0
	for _, row := range rows {
		width = max(width, len(row))
	}
	var padded []byte
	for n, row := range rows {
		padded = append(padded, row...)
		for len(padded) < (n+1)*width {
			padded = append(padded, 0xFF)
		}
	}
	return must(ort.NewTensor(ort.NewShape(int64(len(rows)), int64(width)), padded))
}"""
_STRING_TENSOR = """\
func stringTensor(rows ...string) ort.Value {
	tensor := must(ort.NewStringTensor(ort.NewShape(int64(len(rows)))))
	check(tensor.SetContents(rows))
	return tensor
}"""
_INTEGER_TENSOR = """\
func integerTensor(values ...int64) ort.Value {
	return must(ort.NewTensor(ort.NewShape(int64(len(values))), values))
}"""
_FLOAT_TENSOR = """\
func floatsIn(path string) ort.Value {
	bytes := must(os.ReadFile(path))
	shape := ort.NewShape(int64(len(bytes) / 4))
	return must(ort.NewCustomDataTensor(shape, bytes, ort.TensorElementDataTypeFloat))
}"""

_UTF8_AT = """\
// Returns the first text of a row, which ends at its padding.
func textAt(output ort.Value, row int64) string {
	bytes, shape := output.(*ort.Tensor[uint8]).GetData(), output.GetShape()
	text := bytes[row*shape[1:].FlattenedSize():][:shape[len(shape)-1]]
	for len(text) > 0 && text[len(text)-1] == 0xFF {
		text = text[:len(text)-1]
	}
	return string(text)
}"""
_STRING_AT = """\
// Returns the first text of a row.
func textAt(output ort.Value, row int64) string {
	shape := output.GetShape()
	return must(output.(*ort.StringTensor).GetElement(row * shape.FlattenedSize() / shape[0]))
}"""
_PRINT_NUMBERS = Template("""\
func printNumbers(output ort.Value) {
	fmt.Print("[")
	for n, number := range output.(*ort.Tensor[$type]).GetData() {
		if n > 0 {
			fmt.Print(", ")
		}
		fmt.Print(number)
	}
	fmt.Println("]")
}""")

call = Language(
    indent="\t",
    escape=lambda character: f"\\U{ord(character):08x}",
    program=Template(_PROGRAM).safe_substitute(binding=BINDING),
    one_call=_ONE_CALL,
    stream=_STREAM,
    feeds={
        "UINT8": "inputs.set($name, utf8Tensor($values))",
        "STRING": "inputs.set($name, stringTensor($values))",
        "INT64": "inputs.set($name, integerTensor($values))",
        "FLOAT": "inputs.set($name, floatsIn($values))",
    },
    feeders={
        "UINT8": _UTF8_TENSOR,
        "STRING": _STRING_TENSOR,
        "INT64": _INTEGER_TENSOR,
        "FLOAT": _FLOAT_TENSOR,
    },
    printers={
        "UINT8": _UTF8_AT,
        "STRING": _STRING_AT,
        "FLOAT": _PRINT_NUMBERS.substitute(type="float32"),
        "INT64": _PRINT_NUMBERS.substitute(type="int64"),
    },
    print_numbers="printNumbers(outputs[$output])",
    print_rows=_PRINT_ROWS,
).call
