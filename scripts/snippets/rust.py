"""The call in Rust, on the crate `ort`."""

from string import Template

from onnxbake.scripts.snippets.language import Language

_PROGRAM = """\
// In a project from `cargo new call`, save this as src/main.rs:
// cargo add ort@=2.0.0-rc.15 --no-default-features --features load-dynamic,api-23
// ORT_DYLIB_PATH=/path/to/libonnxruntime.so cargo run --release
use std::collections::HashMap;

use ort::memory::Allocator;
use ort::session::Session;
use ort::value::{DynTensor, DynValue, Tensor, ValueType};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

fn main() -> Result<()> {
    // $telemetry_note
    if std::env::var_os("ORT_DISABLE_TELEMETRY").is_none() {
        // SAFETY: No other thread is running yet.
        unsafe { std::env::set_var("ORT_DISABLE_TELEMETRY", "1") };
    }
    let environment = ort::init().with_telemetry(false).build()?;
    let path = $path;
    let mut session = Session::builder(&environment)?.commit_from_file(path)?;

    let mut inputs = empty_inputs(&session)?;
$body
    Ok(())
}

/// $empty_note
fn empty_inputs(session: &Session) -> Result<HashMap<String, DynValue>> {
    let mut inputs = HashMap::new();
    for input in session.inputs() {
        if let ValueType::Tensor { ty, shape, .. } = input.dtype() {
            let empty = DynTensor::new(&Allocator::default(), *ty, vec![0_i64; shape.len()])?;
            inputs.insert(input.name().to_owned(), empty.into_dyn());
        }
    }
    Ok(inputs)
}

$functions"""
_ONE_CALL = """\
let outputs = session.run(inputs)?;
$printing"""
_STREAM = """\
loop {
    $parameters
    let mut next = empty_inputs(&session)?;
    let mut outputs = session.run(inputs)?;
    print!("{}", text_at(&outputs[$output], 0)?);
    std::io::Write::flush(&mut std::io::stdout())?;
    // $paused_note
    if outputs["finish_reason"].try_extract_tensor::<i64>()?.1[0] != 3 {
        break;
    }
    for (name, value) in &mut next {
        if let Some(state) = outputs.remove(format!("next_{name}")) {
            *value = state;
        }
    }
    inputs = next;
}
println!();"""
_PRINT_ROWS = """\
let columns = [$names].map(|name| &outputs[name]);
for row in 0..columns[0].shape()[0] as usize {
    let texts: Result<Vec<_>> = columns.iter().map(|it| text_at(it, row)).collect();
    println!("{}", texts?.join("\\t"));
}"""

_UTF8_TENSOR = """\
/// Each row is UTF-8, padded with 0xFF.
fn utf8(rows: &[&str]) -> Result<DynValue> {
    let width = rows.iter().map(|row| row.len()).max().unwrap_or(0);
    let mut padded = Vec::new();
    for (n, row) in rows.iter().enumerate() {
        padded.extend(row.bytes());
        padded.resize((n + 1) * width, 0xFF_u8);
    }
    Ok(Tensor::from_array(([rows.len(), width], padded))?.into_dyn())
}"""
_STRING_TENSOR = """\
fn strings(rows: &[&str]) -> Result<DynValue> {
    let owned: Vec<String> = rows.iter().map(|row| row.to_string()).collect();
    Ok(Tensor::from_string_array(([rows.len()], &owned[..]))?.into_dyn())
}"""
_INTEGER_TENSOR = """\
fn integers(values: &[i64]) -> Result<DynValue> {
    Ok(Tensor::from_array(([values.len()], values.to_vec()))?.into_dyn())
}"""
_FLOAT_TENSOR = """\
fn floats_in(path: &str) -> Result<DynValue> {
    let bytes = std::fs::read(path)?;
    let float = |it: &[u8]| f32::from_le_bytes([it[0], it[1], it[2], it[3]]);
    let floats: Vec<f32> = bytes.chunks_exact(4).map(float).collect();
    Ok(Tensor::from_array(([floats.len()], floats))?.into_dyn())
}"""

_UTF8_AT = """\
/// Returns the first text of a row, which ends at its padding.
fn text_at(output: &DynValue, row: usize) -> Result<String> {
    let (shape, bytes) = output.try_extract_tensor::<u8>()?;
    let start = row * bytes.len() / shape[0] as usize;
    let padded = &bytes[start..][..shape[shape.len() - 1] as usize];
    let text = padded.iter().copied().take_while(|&byte| byte != 0xFF);
    Ok(String::from_utf8(text.collect())?)
}"""
_STRING_AT = """\
/// Returns the first text of a row.
fn text_at(output: &DynValue, row: usize) -> Result<String> {
    let (shape, mut texts) = output.try_extract_strings()?;
    Ok(texts.swap_remove(row * texts.len() / shape[0] as usize))
}"""
_PRINT_NUMBERS = Template("""\
fn print_numbers(output: &DynValue) -> Result<()> {
    println!("{:?}", output.try_extract_tensor::<$type>()?.1);
    Ok(())
}""")

call = Language(
    indent="    ",
    escape=lambda character: f"\\u{{{ord(character):x}}}",
    program=_PROGRAM,
    one_call=_ONE_CALL,
    stream=_STREAM,
    feeds={
        "UINT8": "inputs.insert($name.into(), utf8(&[$values])?);",
        "STRING": "inputs.insert($name.into(), strings(&[$values])?);",
        "INT64": "inputs.insert($name.into(), integers(&[$values])?);",
        "FLOAT": "inputs.insert($name.into(), floats_in($values)?);",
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
        "FLOAT": _PRINT_NUMBERS.substitute(type="f32"),
        "INT64": _PRINT_NUMBERS.substitute(type="i64"),
    },
    print_numbers="print_numbers(&outputs[$output])?;",
    print_rows=_PRINT_ROWS,
).call
